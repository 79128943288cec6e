"""Probabilities over partitions, against a plain sum over every partition and every spanning tree."""

import math
from itertools import combinations

import numpy as np
import pytest

from arealink.method.decide import clusters as module
from arealink.method.decide.clusters import learn_people, partition
from arealink.method.decide.collective import edge_weights
from arealink.method.decide.people import People, WeighedEdges
from arealink.method.decide.rules import Conflicts


def model(sizes, present_in, people, scale):
    alike = np.ones_like(scale := np.array(scale))
    return People(np.array(sizes, float), np.array(present_in), np.array(people), scale, 0.05 * alike, 2.8 * alike)


ONE_FILE = model([[0, 600, 200, 90, 40, 20, 10, 5, 3, 2]], [1], [970.0], [[1.6]])
# Two sources that list a person once, and one of visits.
THREE = model(
    [[300, 700, 0, 0, 0], [400, 600, 0, 0, 0], [500, 250, 150, 70, 30]],
    range(1, 8),
    [100.0, 80, 320, 120, 180, 100, 100],
    [[1, 80, 16], [80, 1, 12], [16, 12, 15.0]],
)


def weighed(edges, answers=()):
    left, right, log_odds = map(np.array, zip(*edges, strict=True))
    answer = np.array([dict(answers).get(edge[:2], 0) for edge in edges])
    alone = np.where(answer, answer > 0, 1 / (1 + np.exp(-log_odds)))
    return WeighedEdges(left, right, edge_weights(log_odds.astype(float), answer), alone, answer, np.ones(len(edges)))


def conflicts_of(source, once=(), years=None):
    """No cluster may hold two records of a source in `once`, or `years` that are over 10 apart."""
    key = (np.isin(source, once) * (source + 1)).astype(np.uint64)
    low = np.zeros((len(source), 0)) if years is None else np.array(years, float)[:, None]
    return Conflicts(key, low, low + 10, np.zeros(low.shape[1], int))


def solve(records, edges, answers=(), source=None, years=None):
    people, once = (ONE_FILE, ()) if source is None else (THREE, (0, 1))
    source = np.zeros(records, int) if source is None else np.array(source)
    probability, cluster = partition(people, source, conflicts_of(source, once, years), weighed(edges, answers))
    return probability, np.unique(cluster, return_index=True)[1][np.unique(cluster, return_inverse=True)[1]].tolist()


def partitions(items):
    if not items:
        yield []
    for rest in partitions(items[1:]) if items else ():
        yield [[items[0]], *rest]
        yield from ([*rest[:k], [items[0], *rest[k]], *rest[k + 1 :]] for k in range(len(rest)))


def spans(members, tree):
    reached = {members[0]}
    for _ in tree:
        reached |= {end for a, b, _ in tree if {a, b} & reached for end in (a, b)}
    return len(reached) == len(members)


def brute_force(people, source, edges, answers=(), allowed=lambda members: True):
    def weight(members):
        own = [edge for edge in edges if edge[0] in members and edge[1] in members]
        trees = (tree for tree in combinations(own, len(members) - 1) if spans(members, tree))
        evidence = sum(math.prod(math.exp(x) / people.scale[source[a], source[b]] for a, b, x in t) for t in trees)
        support = sum(math.log(1 + 19 / (1 + math.exp(-x))) for *_, x in own)
        counts = np.bincount([source[k] for k in members], minlength=len(people.scale))
        return allowed(members) * evidence * math.exp(people.log_weight(counts[None], support)[0])

    weights, total, together = {}, 0, np.zeros(len(edges))
    for clusters in partitions(list(range(len(source)))):
        same = {edge[:2]: any({*edge[:2]} <= {*members} for members in clusters) for edge in edges}
        if all(same[pair] == (answer > 0) for pair, answer in dict(answers).items()):
            for members in (members for members in clusters if tuple(members) not in weights):
                weights[tuple(members)] = weight(members)
            own = math.prod(weights[tuple(members)] for members in clusters)
            total, together = total + own, together + own * np.array([*same.values()])
    return together / total


@pytest.mark.parametrize("seed", range(20))
def test_small_groups_of_one_file_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    records = int(rng.integers(2, 8))
    edges = [(a, b, rng.normal(1, 4)) for a, b in combinations(range(records), 2) if rng.random() < 0.55 or b == 1]
    answers = {edges[-1][:2]: -1} if seed % 3 == 0 else {}
    expected = brute_force(ONE_FILE, [0] * records, edges, answers)
    assert solve(records, edges, answers)[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_small_groups_of_three_sources_under_a_rule_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    source = [0, 1, *rng.integers(3, size=rng.integers(1, 6))]
    years = rng.normal(0, 5, len(source))
    compared = [(a, b) for a, b in combinations(range(len(source)), 2) if source[a] != source[b] or source[a] == 2]
    edges = [(a, b, rng.normal(2, 4)) for a, b in compared if rng.random() < 0.7 or b == 1]

    def allowed(members):
        once = [source[k] for k in members if source[k] < 2]
        return len(once) == len(set(once)) and np.ptp(years[members]) <= 10

    expected = brute_force(THREE, source, edges, allowed=allowed)
    assert solve(len(source), edges, source=source, years=years)[0] == pytest.approx(expected, abs=1e-9)


def clique(*records, log_odds=9):
    return [(a, b, log_odds + (a + b) / 100) for a, b in combinations(records, 2)]


@pytest.mark.parametrize(
    "edges",
    [
        [*clique(0, 1, 2), *clique(3, 4, 5), (2, 6, 3), (3, 6, 2.5), (4, 6, 0)],
        [*clique(0, 1, 2, 3, 4), (0, 5, 2), (1, 6, 4), (2, 6, 1)],
        [*clique(0, 1, 2), *clique(3, 4, 5), (2, 3, 5), (5, 6, 4)],
    ],
)
def test_the_method_for_large_groups_comes_close_to_the_exact_one(edges, monkeypatch):
    exact, clusters = solve(7, edges)
    monkeypatch.setattr(module, "SMALL", 1)
    assert ((exact > 0.1) & (exact < 0.9)).any()
    assert solve(7, edges)[0] == pytest.approx(exact, abs=0.1) and solve(7, edges)[1] == clusters


def test_the_method_for_large_groups_is_close_on_average_among_rivals_of_three_sources(monkeypatch):
    rng, errors = np.random.default_rng(0), []
    for _ in range(100):
        person, source = rng.integers(3, size=8), rng.choice(3, 8, p=[0.25, 0.25, 0.5])
        compared = [(a, b) for a, b in combinations(range(8), 2) if source[a] != source[b] or source[a] == 2]
        edges = [(a, b, rng.normal(9, 4) if person[a] == person[b] else rng.normal(-8, 5)) for a, b in compared]
        edges, found = [edge for edge in edges if edge[2] > -4], []
        for small in (8, 1):
            monkeypatch.setattr(module, "SMALL", small)
            found.append(solve(8, edges, source=source)[0])
        errors += np.abs(found[0] - found[1]).tolist()
    assert 0 < np.mean(errors) < 0.03


@pytest.mark.parametrize("size", [3, 20])
def test_one_bridge_does_not_join_two_people_but_several_do(size):
    both = [*clique(*range(size)), *clique(*range(size, 2 * size))]
    probability, clusters = solve(2 * size, [*both, (0, size, 3)])
    assert clusters == [0] * size + [size] * size and probability[-1] < 0.1
    bridges = [(a, b, 9) for a in range(size) for b in range(size, 2 * size) if (a + b) % 5]
    assert solve(2 * size, [*both, *bridges])[1] == [0] * 2 * size


@pytest.mark.parametrize("source", [None, [0, 1, 2]])
def test_a_third_record_settles_a_doubtful_pair(source):
    alone = solve(3, [(0, 1, -1)], source=source)[0][0]
    helped = solve(3, [(0, 1, -1), (0, 2, 9), (1, 2, 9)], source=source)[0][0]
    assert alone < 0.5 and helped > 0.99


@pytest.mark.parametrize("size", [3, 20])
def test_a_rejected_pair_is_never_in_one_cluster_and_a_confirmed_one_beside_it_always_is(size):
    edges = [*clique(*range(size), log_odds=20), (1, size, -9)]
    probability, clusters = solve(size + 1, edges, {(0, 1): -1, (1, size): 1})
    assert clusters[0] != clusters[1] == clusters[size] and len(set(clusters)) == 2 and probability[0] == 0


@pytest.mark.parametrize("size", [4, 20])
def test_visits_do_not_join_two_records_of_a_source_that_lists_people_once(size):
    edges = [edge for edge in clique(*range(size), log_odds=20) if edge[:2] != (0, 1)]
    clusters = solve(size, edges, source=[0, 0] + [2] * (size - 2))[1]
    assert clusters[0] != clusters[1] and len(set(clusters)) == 2


@pytest.mark.parametrize("size", [3, 20])
def test_a_rule_holds_between_records_that_are_no_edge(size):
    edges = [edge for edge in clique(*range(size), log_odds=20) if edge[:2] != (0, 1)]
    clusters = solve(size, edges, years=[0, 12] + [6] * (size - 2))[1]
    assert clusters[0] != clusters[1] and len(set(clusters)) == 2


def test_how_many_records_people_have_is_learned():
    rng, edges, first = np.random.default_rng(0), [], 0
    sizes = rng.choice([1, 2, 12], 600, p=[0.5, 0.4, 0.1])
    for size in sizes:
        edges += [edge for edge in clique(*range(first, first + size), log_odds=12) if size == 2 or rng.random() < 0.8]
        first += size
    source = np.zeros(first, int)
    people = learn_people(source, conflicts_of(source), weighed(edges), np.array([[2 * len(edges) / first]]))
    assert people.sizes.tolist() == [np.bincount(sizes).tolist()]
    assert people.unsupported[0, 0] == pytest.approx(0.2, abs=0.03)
