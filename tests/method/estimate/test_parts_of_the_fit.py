"""Ranks, dependence and the count of unproposed matches, each against a plain loop or a planted truth."""

from collections import Counter

import numpy as np
import pytest

from arealink.method.compare.layout import DIFFERENT, EXACT, lay_out
from arealink.method.estimate import ranks, variation
from arealink.method.estimate.dependence import Family
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.table import Columns
from arealink.method.estimate.unproposed import unproposed_share
from arealink.spec.linkage import Spec
from arealink.spec.source import Pairing


def test_a_rank_counts_the_records_pairs_that_are_about_as_close_or_closer():
    rng = np.random.default_rng(0)
    record, odds = np.repeat(np.arange(50), 6), rng.normal(0, 3, 300)
    ranked = ranks.rank_pairs(record, 0 * record, np.arange(300), odds, odds > 2, np.ones(300))
    for row, rank, degree in zip(ranked.row, ranked.rank, ranked.degree, strict=True):
        own = odds[record == record[row]]
        assert (rank, degree) == ((own >= odds[row] - 1).sum(), (own > 2).sum())


def test_summing_keeps_every_two_ranks_apart():
    record = np.arange(40)
    ranked = ranks.rank_pairs(record, 0 * record, 0 * record, np.zeros(40), record < 0, record + 1.0)
    alone = Counter()
    for pairs in record + 1.0:
        one = ranks.rank_pairs(*np.zeros((3, 1), int), np.zeros(1), np.zeros(1, bool), np.array([pairs]))
        alone[one.rank[0]] += pairs
    assert dict(zip(ranked.rank, ranked.pairs, strict=True)) == alone


def test_a_pattern_that_each_record_has_four_times_holds_a_match_in_four_at_most():
    record, row = np.repeat(np.arange(100), 2), np.tile([0, 1], 100)
    ranked = ranks.rank_pairs(record, 0 * record, row, 8.0 - 6 * row, row == 0, 1.0 + 2 * row)
    assert ranks.capacity(ranked, np.ones(2, bool), Pairing(0, (0, 1), (True, True), (0, 0))).most == pytest.approx(
        [1, 1 / 4]
    )


def test_a_planted_dependence_is_found_and_no_other():
    rng, rows = np.random.default_rng(0), 200_000
    state, sex = rng.random(rows) < 0.2, rng.random(rows) < 0.5
    town = rng.random(rows) < np.where(state, 0.3, 0.001)
    states, none = np.array([state, sex, town], np.uint8), np.zeros(rows)
    family = Family((2, 2, 2), states, none.astype(np.int8), none + 1, none, np.ones((1, 6)))
    assert family.learn(1, [0]) is None
    found = family.learn(2, [0, 1])
    assert found.parents == (0,)
    assert found.probabilities[0, :2, 1] == pytest.approx([town[~state].mean(), town[state].mean()], rel=0.02)


def test_the_matches_that_every_pass_misses_are_counted_from_those_that_some_catch():
    spec = {"fields": dict.fromkeys("abc", "sex"), "passes": [["a"], ["b"], ["c"]], "right": {}}
    caught = np.random.default_rng(0).random((100_000, 3)) < 0.6
    levels = np.where(caught, EXACT, DIFFERENT)[caught.any(axis=1)]
    spec = Spec.model_validate(spec)
    setting = Setting(spec, spec.pairings[0], Columns(lay_out(spec)), (1, 1), [], np.ones(3), np.zeros(3, int))
    share = unproposed_share(setting, levels, np.ones(len(levels)))
    assert share == pytest.approx(0.4**3, rel=0.05)


def strength_of(rates, pairs, rng):
    """The strength of shrinkage that is measured in areas whose pairs agree at these rates."""
    columns = Columns(lay_out(Spec.model_validate({"fields": {"a": "sex"}, "passes": [[]], "right": {}})))
    seen, agree = np.zeros((len(rates), 1, sum(columns.sizes))), rng.binomial(pairs, rates)
    seen[:, 0, EXACT], seen[:, 0, DIFFERENT] = agree, pairs - agree
    return variation.measure(columns, seen, np.ones_like(seen)).strength[0, 0]


def test_the_strength_of_shrinkage_is_that_of_the_distribution_that_the_areas_were_drawn_from():
    rng = np.random.default_rng(0)
    assert strength_of(rng.beta(40, 10, 2000), 500, rng) == pytest.approx(50, rel=0.1)


def test_small_areas_that_differ_by_chance_alone_mostly_share_the_pools_values():
    rng = np.random.default_rng(0)
    strengths = [strength_of(np.full(500, 0.8), 4, rng) for _ in range(100)]
    assert strengths.count(variation.STRONGEST) > 75
