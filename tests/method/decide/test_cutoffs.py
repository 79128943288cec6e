import numpy as np
import pytest

from arealink.method.decide.cutoffs import EDGES, bin_of, choose
from arealink.method.decide.intervals import count_estimate, dual_system, tail
from arealink.spec.settings import DecisionOptions

P = 1 / (1 + np.exp(-np.random.default_rng(0).normal(3, 3, 50_000)))


def cutoffs(unproposed=0.0, **bounds):
    pairs, matches = (np.bincount(bin_of(P), weights, len(EDGES))[None] for weights in (np.ones(len(P)), P))
    return choose(DecisionOptions(**bounds), pairs, matches, np.array([unproposed]), np.array([1e9]))


def test_a_bound_on_the_false_share_is_met_with_room_for_39_percent_of_model_error():
    assert 0.0095 < 1.39 * (1 - P[cutoffs(false_share=0.01).link[0] <= P]).mean() <= 0.01


def test_mu_is_a_share_of_all_non_matching_pairs():
    assert 0.95e-7 < 1.39 * (1 - P[cutoffs(mu=1e-7).link[0] <= P]).sum() / (1e9 - P.sum()) <= 1e-7


def test_the_missed_share_counts_blocking_losses_and_lambda_does_not():
    missed = P[cutoffs(500, missed_share=0.02).review[0] > P].sum()
    assert 0.019 < (missed + 500) / (P.sum() + 500) <= 0.02
    assert 0.019 < P[cutoffs(500, lambda_=0.02).review[0] > P].sum() / P.sum() <= 0.02


def test_a_bound_that_cannot_be_met_is_reported_with_what_can():
    (message,) = cutoffs(P.sum() / 9, missed_share=0.01).unmet
    assert message == "missed_share = 0.01 cannot be met. The least that can is 0.1."


def test_intervals_cover_counts_drawn_from_the_probabilities():
    rng, p = np.random.default_rng(1), np.full(2000, 0.01)
    estimate = count_estimate(*[p.sum(), (p * (1 - p)).sum()] * 2)
    counts = rng.binomial(len(p), 0.01, 100_000)
    assert ((estimate.low <= counts) & (counts <= estimate.high)).mean() == pytest.approx(0.95, abs=0.01)


def test_an_interval_covers_both_routes_to_a_count():
    estimate = count_estimate(*np.array([10.0, 10, 100, 100]))
    assert estimate.value == 10 and estimate.low < 6 and estimate.high > 118


def test_matches_that_halve_from_band_to_band_have_as_many_again_below():
    assert tail(near=500, far=1000)[0] == pytest.approx(250 + 125 + 62.5 + 31.25 + 31.25, rel=0.01)


def test_the_dual_system_estimate_is_corrected_for_link_errors():
    """10,000 people; the files catch 80% and 50%, so 4,000 are in both. 300 of those are missed and 100 links false."""
    false, missed = (count_estimate(*np.full(4, count)) for count in (100.0, 300.0))
    estimate = dual_system(np.array([8000.0, 5000.0]), np.array(3800.0), false, missed)
    assert estimate.value == pytest.approx(10_000, abs=1)
    assert estimate.low < 9900 < 10_100 < estimate.high
