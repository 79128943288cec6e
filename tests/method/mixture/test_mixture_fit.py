"""The fit against published values, the paper's equations, and sums over complete tables."""

import csv
import json
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from arealink.errors import InputError
from arealink.method.mixture import (
    MISSING,
    Mixture,
    Patterns,
    Prior,
    best_fit,
    closed_form,
    fit,
    labelled_start,
    log_joint,
    posterior,
    random_starts,
)

SIZES = (2, 3, 2, 4, 2, 3)
INTERACTIONS = [[(0, 1), (1, 2), (0, 2)], [(3, 5), (0, 4)]]


def read(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))[1:]


def summed_out(mixture, klass, row):
    table = mixture.joint(klass, range(len(row)))
    return table[tuple(slice(None) if level == MISSING else level for level in row)].sum()


def test_reaches_the_nine_published_log_likelihoods(shared_data):
    published = read(shared_data / "latent_class" / "loglik.csv")
    assert len(published) == 9
    for name, classes, expected, _ in published:
        columns = np.array(read(shared_data / "latent_class" / f"{name}.csv")).T
        levels = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns])
        patterns = Patterns(*np.unique(levels, axis=0, return_counts=True), levels.max(axis=0) + 1)
        assert best_fit(patterns, int(classes)).convergence.log_likelihood[0] == pytest.approx(
            float(expected), abs=0.01
        )


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_log_joint_sums_out_missing_fields(plant, store):
    rng = np.random.default_rng(0)
    mixture = plant(rng, SIZES, INTERACTIONS)
    levels = np.where(rng.random((200, 6)) < [0.1, 0.8, 0.3, 0, 0.3, 0.5], MISSING, mixture.sample(0, 200, rng))
    classes = np.array([[0, 1], [1, 0], [-1, 1], [0, -1]] * 50)
    offsets = rng.normal(size=classes.shape)
    patterns = Patterns(store(levels), np.ones(200), SIZES, classes, offsets)
    joint = np.exp(offsets) * [
        [mixture.shares[0, k] * summed_out(mixture, k, row) if k >= 0 else 0 for k in slots]
        for row, slots in zip(levels, classes, strict=True)
    ]
    np.testing.assert_allclose(np.exp(log_joint(mixture, patterns)), joint)
    weights = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(posterior(mixture, patterns), weights)

    result = fit(patterns, mixture, max_iterations=0)
    seen = np.hstack([levels[:, [field]] == np.arange(size) for field, size in enumerate(SIZES)])
    by_class = np.array([(weights * (classes == k)).sum(axis=1) for k in range(2)])
    np.testing.assert_allclose(result.expected.marginals[0], by_class @ seen, atol=1e-9)
    np.testing.assert_allclose(result.expected.totals[0], by_class.sum(axis=1))
    assert result.convergence.log_likelihood[0] == pytest.approx(np.log(joint.sum(axis=1)).sum())


@pytest.mark.parametrize(("alpha", "share_alpha", "delta"), [(1.01, 2, 0), (1, 1, 0.3)])
def test_one_step_follows_equations_11_to_15(alpha, share_alpha, delta):
    rng = np.random.default_rng(1)
    words, counts, labelled = rng.integers(2, size=(40, 5)), rng.integers(1, 9, 40), np.arange(40) < 10
    classes = np.tile([0, 1, 2], (40, 1))
    classes[:5, 1:] = classes[5:10, 0] = -1
    start = random_starts((2,) * 5, 3, 1, rng)
    mu = start.marginals()[0, :, 1::2]
    z = np.where(words[:, None], mu, 1 - mu).prod(axis=2) * (classes >= 0)
    z = z / z.sum(axis=1, keepdims=True) * (2 * np.where(labelled, 0.8, 0.2) * counts)[:, None]
    smoothed = z + 2 * 0.8 * delta * (classes >= 0)
    totals = smoothed.sum(axis=0)

    patterns = Patterns(words, counts, (2,) * 5, classes, labelled=labelled)
    options = {"prior": Prior.dirichlet(alpha, share_alpha), "label_weight": 0.8, "delta": delta}
    stepped = fit(patterns, start, max_iterations=1, **options).mixture
    expected = (alpha - 1 + smoothed.T @ words) / (2 * (alpha - 1) + totals[:, None])
    np.testing.assert_allclose(stepped.marginals()[0, :, 1::2], expected)
    np.testing.assert_allclose(stepped.shares[0], (share_alpha - 1 + totals) / (3 * (share_alpha - 1) + totals.sum()))
    np.testing.assert_allclose(fit(patterns, start, max_iterations=0, **options).expected.totals[0], z.sum(axis=0))


def test_lambda_does_nothing_without_labels(plant, draw):
    rng = np.random.default_rng(2)
    mixture = plant(rng, SIZES, INTERACTIONS)
    patterns = draw(rng, mixture, 500)
    patterns = replace(patterns, labelled=np.zeros(len(patterns)))
    low, high = (fit(patterns, mixture, prior=Prior.dirichlet(3), label_weight=weight) for weight in (0.1, 1))
    np.testing.assert_array_equal(low.mixture.tables, high.mixture.tables)


def test_recovers_planted_interactions_through_missing_values(plant, draw):
    rng = np.random.default_rng(3)
    planted = plant(rng, SIZES, INTERACTIONS)
    result = best_fit(draw(rng, planted, 400_000, missing=0.25), 2, starts=6, interactions=INTERACTIONS)
    assert result.convergence.converged[0]
    np.testing.assert_allclose(result.mixture.cells(), planted.cells(), atol=0.015)


def test_a_class_of_one_in_a_thousand_is_fitted_from_either_side():
    levels = np.array(list(product(range(2), repeat=5)))
    m, u = np.array([0.9, 0.85, 0.8, 0.95, 0.7]), np.array([0.01, 0.05, 0.1, 0.5, 0.02])
    joint = np.column_stack([p * np.where(levels, r, 1 - r).prod(axis=1) for p, r in [(0.001, m), (0.999, u)]])
    patterns = Patterns(levels, 3e8 * joint.sum(axis=1), (2,) * 5)
    sides = [[[0.3, 0.7]] * 5, [[0.8, 0.2]] * 5]
    for match in (0, 1):
        result = fit(patterns, Mixture.from_marginals([0.5, 0.5], [sides[match], sides[1 - match]]))
        assert result.convergence.converged[0]
        np.testing.assert_allclose(result.mixture.marginals()[0, match, 1::2], m, atol=1e-4)
        links = posterior(result.mixture, patterns)[:, match] > 0.5
        np.testing.assert_array_equal(links, joint[:, 0] > joint[:, 1])


def test_the_cap_is_not_convergence(plant, draw):
    rng = np.random.default_rng(4)
    planted = plant(rng, SIZES, INTERACTIONS)
    patterns = draw(rng, planted, 2000)
    for cap in range(6):
        record = fit(patterns, planted, max_iterations=cap).convergence
        assert (record.iterations[0], record.converged[0], len(record.trace)) == (cap, False, cap + 1)


def test_groups_fitted_together_equal_groups_fitted_alone(plant, draw):
    rng = np.random.default_rng(5)
    centre = plant(rng, SIZES, INTERACTIONS)
    parts = [draw(rng, plant(rng, SIZES, INTERACTIONS), n, missing=0.2) for n in (50, 0, 3000)]
    group = np.repeat(range(3), [len(part) for part in parts])
    patterns = Patterns(np.vstack([p.levels for p in parts]), np.hstack([p.counts for p in parts]), SIZES, group=group)
    options = {"prior": Prior.toward(centre, 10, 1), "tolerance": 1e-9}
    alone = Mixture.stack([fit(part, centre, **options).mixture for part in parts])
    np.testing.assert_allclose(fit(patterns, centre, **options).mixture.cells(), alone.cells(), atol=1e-6)


def test_margins_only_keeps_odds_ratios_and_shrinks_margins():
    start = Mixture((2, 2), [[(0, 1)]], [1], [0.4, 0.1, 0.2, 0.3])
    patterns = Patterns([[0, 0], [0, 1], [1, 0], [1, 1]], [5, 25, 60, 10], (2, 2))
    prior = Prior.toward(start, [[25, 100]])
    table = fit(patterns, start, prior=prior, margins_only=True, tolerance=1e-10).mixture.joint(0, [0, 1])
    assert table[0, 0] * table[1, 1] / table[0, 1] / table[1, 0] == pytest.approx(6)
    assert [table[0].sum(), table[:, 0].sum()] == pytest.approx([(30 + 50 * 0.5) / 150, (65 + 50 * 0.6) / 150])


def test_empty_classes_and_constant_or_missing_fields_stay_finite():
    start = random_starts((2, 3, 1, 2), 3, 2, np.random.default_rng(6), [[(0, 1)], [(1, 3)], []])
    patterns = Patterns([[0, MISSING, 0, 1], [0, MISSING, 0, 0]], [7, 0], (2, 3, 1, 2), classes=[[0, 1], [0, -1]])
    result = fit(patterns, start)
    assert result.convergence.converged.all()
    assert np.isfinite(result.convergence.trace).all()
    np.testing.assert_allclose(result.expected.totals.sum(axis=1), [7, 0])
    np.testing.assert_allclose(result.mixture.cells()[1], start.cells()[1])
    np.testing.assert_allclose(result.mixture.marginal(2, 1), start.marginal(2, 1))


def test_a_thousand_sparse_fields_are_learned_from_few_labels():
    rng = np.random.default_rng(7)
    truth, labelled = np.arange(2000) % 2, np.arange(2000) < 20
    words = sparse.csr_matrix(rng.random((2000, 1000)) < rng.beta(0.5, 25, (2, 1000))[truth])
    classes = np.where(labelled[:, None] & (truth[:, None] != [0, 1]), -1, [0, 1])
    patterns = Patterns(words, np.ones(2000), (2,) * 1000, classes, labelled=labelled)
    start = labelled_start(patterns, 2)
    np.testing.assert_allclose(start.marginals()[0, 1, 1::2], (words[1:20:2].toarray().sum(axis=0) + 1) / 12)
    result = fit(patterns, start, prior=Prior.dirichlet(1.01, 2))
    assert (posterior(result.mixture, patterns).argmax(axis=1) == truth).mean() > 0.99


def test_other_interactions_keep_the_distribution_or_its_margins(plant):
    mixture = plant(np.random.default_rng(8), SIZES, INTERACTIONS)
    larger = mixture.with_interactions([[(0, 1, 2), (2, 3)], [(3, 5), (0, 4), (4, 5)]])
    np.testing.assert_allclose(larger.joint(1, range(6)), mixture.joint(1, range(6)))
    chain = mixture.with_interactions([[(0, 1), (1, 2)], []])
    first, second = mixture.joint(0, [0, 1]), mixture.joint(0, [1, 2])
    np.testing.assert_allclose(chain.joint(0, [0, 1, 2]), (first / first.sum(axis=0))[:, :, None] * second)
    np.testing.assert_allclose(chain.marginals(), mixture.marginals())
    np.testing.assert_array_equal(Mixture.from_dict(json.loads(json.dumps(larger.to_dict()))).cells(), larger.cells())


@pytest.mark.parametrize("u", [[0.1, 0.2, 0.3], [0.2, 0.95, 0.1]])
def test_the_closed_form_agrees_with_em(draw, u):
    planted = Mixture.from_marginals([0.3, 0.7], [[[1 - p, p] for p in rates] for rates in ([0.9, 0.6, 0.8], u)])
    patterns = draw(np.random.default_rng(9), planted, 20_000)
    by_em = fit(patterns, planted, tolerance=1e-10).mixture
    np.testing.assert_allclose(closed_form(patterns.counts.reshape(2, 2, 2)).cells(), by_em.cells(), atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Patterns([[0, 2]], [1], (2, 2)), "Field 1 has a level outside"),
        (lambda: Patterns([[256]], [1], (2,)), "Field 0 has a level outside"),
        (lambda: Patterns([[0]], [-1], (2,)), "not negative"),
        (lambda: Patterns([[0]], [1, 1], (2,)), "one row for each"),
        (lambda: Patterns([[0]], [1], (2,), classes=[[-1]]), "allowed no class"),
        (lambda: Patterns([[0], [1]], [1, 1], (2,), group=[1, 0]), "sorted by group"),
        (lambda: best_fit(Patterns([[0]], [1], (2,), classes=[[2]]), 2), "names class 2"),
        (lambda: labelled_start(Patterns([[0]], [1], (2,)), 2), "No row is labelled"),
        (lambda: Mixture.from_marginals([1], [[np.ones(9)] * 7], [[range(7)]]), "past the limit"),
        (lambda: Prior.dirichlet(0.5), "alpha >= 1"),
        (lambda: closed_form(np.ones((2, 2, 2))), "do not identify"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_bounded_dense_fit_imports_no_sparse_matrices_or_optimiser():
    script = """
import sys
from arealink.method.mixture import Patterns, best_fit, share_bound
best_fit(Patterns([[0], [1]], [3, 4], (2,)), 2, starts=1, constraints=[share_bound("few", 0, upper=0.1)])
print([name for name in ("scipy.optimize", "scipy.sparse") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
