"""Residuals against scipy's G test, and the search against planted structure."""

from itertools import product
from math import prod

import numpy as np
import pytest
from scipy import sparse, stats

from arealink.method.mixture import MISSING, Mixture, Patterns, choose_interactions, dependences, fit, posterior

M, U = [0.9, 0.85, 0.8, 0.9, 0.75, 0.85], [0.02, 0.05, 0.1, 0.3, 0.05, 0.2]


def binary(share, m, u):
    return Mixture.from_marginals([share, 1 - share], [[[1 - p, p] for p in rates] for rates in (m, u)])


def associated(mixture, odds):
    """The complete table of a mixture of binary fields, with agreement on two fields of a class made likelier."""
    levels = np.array(list(product(range(2), repeat=len(mixture.sizes))))
    tables = [mixture.joint(k, range(len(mixture.sizes))).ravel() for k in range(2)]
    for (klass, a, b), ratio in odds.items():
        tables[klass] = tables[klass] * ratio ** (levels[:, a] * levels[:, b])
    return levels, mixture.shares[0] @ [table / table.sum() for table in tables]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_g_squared_is_that_of_the_posterior_weighted_table(plant, draw, store):
    rng, sizes = np.random.default_rng(0), (2, 3, 4, 2)
    drawn = draw(rng, plant(rng, sizes, [[(0, 1, 2)], [(1, 3)]]), 5000, missing=0.4)
    mixture = plant(rng, sizes, [[(0, 3)], []])
    weights = drawn.counts[:, None] * posterior(mixture, drawn)
    found = dependences(mixture, Patterns(store(drawn.levels), drawn.counts, sizes))
    assert len(found) == 11
    for pair in found:
        both = (drawn.levels[:, pair.fields] != MISSING).all(axis=1)
        table = np.zeros([sizes[field] for field in pair.fields])
        np.add.at(table, tuple(drawn.levels[both][:, pair.fields].T), weights[both, pair.klass])
        test = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
        assert (pair.g_squared, pair.degrees, pair.counted) == pytest.approx((test.statistic, test.dof, table.sum()))
        np.testing.assert_allclose(pair.log_ratio, np.log((table + 0.5) / (test.expected_freq + 0.5)), atol=1e-9)


def test_association_that_a_chain_explains_leaves_no_residual(plant):
    mixture = plant(np.random.default_rng(1), (2, 3, 2), [[(0, 1), (1, 2)]])
    patterns = Patterns(list(product(range(2), range(3), range(2))), 1e6 * mixture.tables[0], mixture.sizes)
    assert [(pair.fields, round(pair.g_squared, 4)) for pair in dependences(mixture, patterns)] == [((0, 2), 0)]
    assert dependences(mixture.with_interactions(None), patterns, fields=[0, 2])[0].g_squared > 100


def test_finds_planted_pairs_and_ignores_a_slight_one_among_many_rows():
    start = binary(0.05, M, U)
    levels, p = associated(start, {(0, 2, 4): 6, (1, 0, 1): 5, (1, 3, 5): 1.1})
    patterns = Patterns(levels, 1e8 * p, start.sizes)
    result, added = choose_interactions(patterns, fit(patterns, start))
    assert {(pair.klass, *pair.fields) for pair in added} == {(0, 2, 4), (1, 0, 1)}
    assert result.mixture.shares[0, 0] == pytest.approx(0.05, rel=0.01)


def test_independent_fields_gain_no_interaction(draw):
    planted = binary(0.2, M, U)
    patterns = draw(np.random.default_rng(2), planted, 5000, missing=0.1)
    assert choose_interactions(patterns, fit(patterns, planted))[1] == []


@pytest.mark.parametrize(("share", "copied"), [(0.001, 0), (0.01, 3), (0.3, 3)])
def test_a_column_given_twice_is_joined_in_every_class_and_counts_once(share, copied):
    planted = binary(share, M, U)
    levels, p = associated(planted, {})
    twice = Patterns(np.column_stack([levels, levels[:, copied]]), 1e7 * p, (2,) * 7)
    result, _ = choose_interactions(twice, fit(twice, binary(0.1, [0.8] * 7, [0.2] * 7)))
    assert result.mixture.interactions == (((copied, 6),),) * 2
    once = posterior(planted, Patterns(levels, p, planted.sizes))
    np.testing.assert_allclose(posterior(result.mixture, twice), once, atol=1e-3)


def test_the_search_keeps_to_its_limits():
    start = binary(0.3, M, U)
    levels, p = associated(start, {(1, a, a + 1): 4 for a in range(5)})
    patterns = Patterns(levels, 1e6 * p, start.sizes)
    result, added = choose_interactions(
        patterns, fit(patterns, start), max_cells=27, allowed=lambda pair: pair.klass == 1
    )
    layout = result.mixture.layout
    assert {pair.klass for pair in added} == {1}
    assert max(prod(3 for _ in layout.fields(component)) for component in layout.joined) == 27
