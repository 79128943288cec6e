"""Constrained fits against a general optimiser, isotonic regression, and the ascent property."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from arealink.errors import InputError
from arealink.method.mixture import (
    Mixture,
    Patterns,
    Prior,
    fit,
    fixed_levels,
    level_bound,
    ordered_levels,
    random_starts,
    share_bound,
)

SIZES = (2, 3, 4, 2, 3)
CLIQUES = st.lists(st.sets(st.integers(0, 4), min_size=2, max_size=3), max_size=3)


@given(
    seed=st.integers(0, 10_000),
    interactions=st.tuples(CLIQUES, CLIQUES, CLIQUES),
    switches=st.tuples(*[st.booleans()] * 5),
    n=st.sampled_from([8, 300, 20_000]),
)
def test_the_objective_never_falls_and_the_bounds_hold(plant, draw, seed, interactions, switches, n):
    bounded, smoothed, margins_only, accelerate, gaps = switches
    rng = np.random.default_rng(seed)
    patterns = draw(rng, plant(rng, SIZES, interactions), n, missing=0.3 * gaps)
    label = rng.choice(3, len(patterns), p=[0.8, 0.1, 0.1])
    patterns = replace(patterns, classes=np.array([[0, 1, 2], [0, -1, -1], [1, 2, -1]])[label], labelled=label > 0)
    bounds = [
        share_bound("few", 0, upper=0.1),
        *ordered_levels("order", 0, 2, [3, 2, 1, 0]),
        fixed_levels("fixed", 0, 0, 1, 0.9),
        level_bound("sum", 1, 1, [0, 1], 0.2, 0.4),
        level_bound("floor", 1, 4, 2, lower=0.6),
    ]
    result = fit(
        patterns,
        plant(rng, SIZES, interactions),
        prior=Prior.toward(plant(rng, SIZES, [[(0, 4)], [], []]), 3 * smoothed, smoothed),
        constraints=bounds * bounded,
        label_weight=rng.uniform(0.1, 0.9),
        delta=0.1 * smoothed,
        margins_only=margins_only,
        accelerate=accelerate,
        max_iterations=20,
    )
    trace, mixture = result.convergence.trace[:, 0], result.mixture
    assert trace[-1] > trace[0]
    assert np.diff(trace).min() >= -1e-11 * abs(trace[0])
    if bounded:
        assert mixture.shares[0, 0] <= 0.1 + 1e-9
        assert np.diff(mixture.marginal(0, 2)).min() >= -1e-9
        assert mixture.marginal(0, 0)[0, 1] == pytest.approx(0.9, abs=1e-9)
        assert 0.2 - 1e-9 <= mixture.marginal(1, 1)[0, :2].sum() <= 0.4 + 1e-9
        assert mixture.marginal(1, 4)[0, 2] >= 0.6 - 1e-9


@given(st.lists(st.sampled_from([0, 0, 1, 5, 40, 1000, 10**6]), min_size=2, max_size=9).filter(any))
def test_ordered_levels_give_the_isotonic_regression(counts):
    size = len(counts)
    patterns = Patterns(np.arange(size)[:, None], counts, (size,))
    bounds = ordered_levels("order", 0, 0, range(size))
    result = fit(patterns, Mixture.from_marginals([1], [[np.ones(size)]]), constraints=bounds)
    expected = optimize.isotonic_regression(np.divide(counts, sum(counts)), increasing=False).x
    np.testing.assert_allclose(result.mixture.tables[0], expected, atol=1e-5)


@pytest.mark.parametrize("cliques", [[(0, 1, 2)], [(0, 1), (1, 2)], [(0,), (1,), (2,)]])
@pytest.mark.parametrize("seed", range(4))
def test_bounds_on_interacting_fields_reach_the_constrained_maximum(plant, cliques, seed):
    rng, sizes = np.random.default_rng(seed), (2, 3, 3)
    levels = np.array(list(product(*map(range, sizes))))
    counts = rng.integers(1, 60, len(levels))
    start = plant(rng, sizes, [[(0, 1, 2)] if len(cliques) == 3 else cliques])
    bounds = [fixed_levels("a", 0, 0, 0, 0.8), level_bound("b", 0, 1, 0, upper=0.1), level_bound("c", 0, 2, 1, 0.5)]
    result = fit(Patterns(levels, counts, sizes), start, constraints=bounds, margins_only=len(cliques) == 3)

    keys = [np.unique(levels[:, clique], axis=0, return_inverse=True)[1] for clique in cliques]
    design = np.hstack([np.eye(key.max() + 1)[key] for key in keys])

    def table(theta):
        return special.softmax(np.log(start.tables[0]) + design @ theta)

    reference = optimize.minimize(
        lambda theta: -counts @ np.log(table(theta)) / counts.sum(),
        np.zeros(design.shape[1]),
        method="SLSQP",
        constraints=[
            {"type": "eq", "fun": lambda theta: table(theta) @ (levels[:, 0] == 0) - 0.8},
            {"type": "ineq", "fun": lambda theta: 0.1 - table(theta) @ (levels[:, 1] == 0)},
            {"type": "ineq", "fun": lambda theta: table(theta) @ (levels[:, 2] == 1) - 0.5},
        ],
        options={"ftol": 1e-13, "maxiter": 500},
    )
    np.testing.assert_allclose(result.mixture.tables[0], table(reference.x), atol=1e-5)


def test_each_group_has_its_own_share_bound():
    patterns = Patterns(np.zeros((9, 1)), [5, 3, 2] * 3, (1,), [[0], [1], [2]] * 3, group=np.repeat(range(3), 3))
    start = random_starts((1,), 3, 3, np.random.default_rng(0))
    shares = fit(patterns, start, constraints=[share_bound("few", 0, upper=[0.9, 1e-6, 0])]).mixture.shares
    np.testing.assert_allclose(shares, [[p, 0.6 * (1 - p), 0.4 * (1 - p)] for p in (0.5, 1e-6, 0)], atol=1e-11)


@pytest.mark.parametrize("spare", [1, 15])
def test_the_fewest_conflicting_constraints_are_named(spare):
    start = random_starts((3, 2), 2, 1, np.random.default_rng(0), [[(0, 1)], []])
    bounds = [
        *(level_bound(f"loose {i}", 0, 0, 0, upper=0.95) for i in range(spare)),
        *ordered_levels("order", 0, 0, [0, 1, 2]),
        share_bound("few", 0, upper=0.2),
        level_bound("last is common", 0, 0, 2, lower=0.4),
    ]
    patterns = Patterns([[0, 0]], [1], (3, 2))
    with pytest.raises(InputError, match='constraints "order", "last is common" cannot all be met'):
        fit(patterns, start, constraints=bounds)
    with pytest.raises(InputError, match='constraint "backwards" cannot be met'):
        fit(patterns, start, constraints=[*bounds, share_bound("backwards", 1, 0.9, 0.85)])
