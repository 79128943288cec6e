from itertools import combinations

import numpy as np

from arealink.method.decide.clusters import cluster


def clusters(nodes, edges, answers=()):
    left, right, probability = map(np.array, zip(*edges, strict=True))
    answer = np.array([dict(answers).get(edge[:2], 0) for edge in edges])
    return cluster(nodes, left, right, probability, answer, (probability >= 0.9) & (answer >= 0)).tolist()


def clique(*records):
    return [(a, b, 0.999) for a, b in combinations(records, 2)]


def test_one_bridge_does_not_join_two_people():
    assert clusters(6, [*clique(0, 1, 2), *clique(3, 4, 5), (2, 3, 0.95)]) == [0, 0, 0, 3, 3, 3]
    assert clusters(4, [*clique(0, 1), *clique(2, 3), (1, 2, 0.95)]) == [0, 0, 2, 2]


def test_a_record_that_resembles_two_people_joins_only_one():
    assert clusters(7, [*clique(0, 1, 2), *clique(3, 4, 5), (2, 6, 0.97), (3, 6, 0.95)]) == [0, 0, 0, 3, 3, 3, 0]


def test_groups_that_support_each_other_are_one_person():
    assert clusters(5, [*clique(0, 1), *clique(2, 3), (0, 2, 0.95), (1, 3, 0.6)]) == [0, 0, 0, 0, 4]


def test_pairs_in_review_join_nothing():
    assert clusters(2, [(0, 1, 0.8)]) == [0, 1]


def test_a_rejected_pair_is_never_in_one_cluster_and_a_confirmed_one_always_is():
    found = clusters(3, [(0, 1, 0.99), (0, 2, 0.98), (1, 2, 0.0)], {(1, 2): -1})
    assert found == [0, 0, 2]
    assert clusters(6, [*clique(0, 1, 2), *clique(3, 4, 5), (2, 3, 1.0)], {(2, 3): 1}) == [0] * 6
