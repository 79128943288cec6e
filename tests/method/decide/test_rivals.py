"""Probabilities and assignment against brute force over all matchings."""

import numpy as np
import pytest

from arealink.method.decide.assign import assign
from arealink.method.decide.rivals import Rivals, upper_bounds


def matchings(left, right, start=0, used=frozenset()):
    yield []
    for k in range(start, len(left)):
        if left[k] not in used and right[k] not in used:
            yield from ([k, *rest] for rest in matchings(left, right, k + 1, used | {left[k], right[k]}))


def brute_force(left, right, weight):
    sums, total = np.zeros(len(weight)), 0.0
    for edges in matchings(left.tolist(), right.tolist()):
        sums[edges] += weight[edges].prod()
        total += weight[edges].prod()
    return sums / total


def solve(left, right, weight):
    return Rivals(left, right, weight, int(right.max()) + 1).solve(weight)


def random_graph(rng, lefts, rights, density):
    left, right = np.nonzero(rng.random((lefts, rights)) < density)
    return np.append(left, 0), np.append(right + lefts, lefts + rights), np.exp(rng.normal(3, 5, len(left) + 1))


@pytest.mark.parametrize("seed", range(30))
def test_small_graphs_are_within_a_thousandth_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    left, right, weight = random_graph(rng, rng.integers(1, 6), rng.integers(1, 6), 0.6)
    exact = brute_force(left, right, weight)
    assert np.abs(solve(left, right, weight) - exact).max() < 1e-3
    assert (upper_bounds(left, right, weight, right.max() + 1) >= exact - 1e-9).all()


@pytest.mark.parametrize("siblings", [2, 3])
@pytest.mark.parametrize("strength", [1e2, 1e8, 1e20])
def test_twins_and_triplets_are_exact(siblings, strength):
    left, right = np.divmod(np.arange(siblings**2), siblings)
    weight = strength * np.where(left == right, 1.2, 1.0)
    assert solve(left, right + siblings, weight) == pytest.approx(brute_force(left, right + siblings, weight))


@pytest.mark.parametrize("seed", range(5))
def test_twins_in_a_component_too_large_to_solve_whole_stay_within_two_hundredths(seed):
    """Five pairs of twins, each with a spare record, chained by weaker edges: 25 records."""
    rng = np.random.default_rng(seed)
    twins = [(3 * h + i, 20 + 2 * h + j, 1e6 * rng.uniform(1, 2)) for h in range(5) for i in (0, 1) for j in (0, 1)]
    chain = [(3 * h + 2, 20 + 2 * g, np.exp(rng.uniform(0, 13))) for h in range(4) for g in (h, h + 1)]
    left, right, weight = map(np.array, zip(*twins, *chain, strict=True))
    assert np.abs(solve(left, right, weight) - brute_force(left, right, weight)).max() < 0.02


def test_many_identical_rivals_share_one_record_equally():
    left, right = np.zeros(40, int), np.arange(1, 41)
    assert solve(left, right, np.full(40, 1e6)) == pytest.approx(1 / 40, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_no_record_of_a_large_graph_has_more_than_one_partner_in_all(seed):
    left, right, weight = random_graph(np.random.default_rng(seed), 200, 200, 0.03)
    probability = solve(left, right, weight)
    assert max(np.bincount(left, probability).max(), np.bincount(right, probability).max()) <= 1 + 1e-9


def test_assignment_gives_up_the_best_pair_for_two_good_ones():
    chosen = assign(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([0.95, 0.94, 0.93, 0.01]), (True, True))
    assert chosen.tolist() == [False, True, True, False]


@pytest.mark.parametrize("seed", range(10))
def test_assignment_is_the_best_of_all_matchings(seed):
    rng = np.random.default_rng(seed)
    left, right, _ = random_graph(rng, 5, 4, 0.6)
    worth = rng.random(len(left))
    best = max(matchings(left.tolist(), right.tolist()), key=lambda edges: worth[edges].sum())
    assert np.flatnonzero(assign(left, right, worth, (True, True))).tolist() == best


def test_many_to_one_limits_only_the_left_records():
    chosen = assign(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([0.4, 0.3, 0.2]), (True, False))
    assert chosen.tolist() == [True, False, True]
