import numpy as np
import pytest

from arealink.errors import InputError
from arealink.method.belin_rubin import false_match_rates

CUTOFFS = np.array([8.0, 14.0, 18.0])


def skewed(rng, false, true):
    """False matches with a long tail upward, and true ones with a long tail downward."""
    return np.exp(rng.normal(2.2, 0.35, false)), np.sqrt(np.abs(rng.normal(900, 230, true)))


def rates(known, weights):
    values, counts = np.unique(np.round(np.concatenate(weights), 1), return_counts=True)
    return false_match_rates(*known, values, counts.astype(float), CUTOFFS)


def test_planted_rates_are_recovered_whatever_the_mix_of_the_labels():
    rng = np.random.default_rng(1)
    false, true = skewed(rng, 10_000, 90_000)
    found = rates(skewed(rng, 1000, 1000), (false, true))
    actual = np.array([(false >= c).sum() / ((false >= c).sum() + (true >= c).sum()) for c in CUTOFFS])
    assert found.estimate == pytest.approx(actual, rel=0.25)
    assert ((found.low <= actual) & (actual <= found.high)).all() and (found.high < 2 * actual).all()
    assert found.curves.share[0] == pytest.approx(0.1, abs=0.005)
    assert found.curves.power[0] < 0.6 < 1.4 < found.curves.power[1]


def test_it_refuses_when_the_true_matches_tail_would_pass_for_false_ones():
    rng = np.random.default_rng(3)

    def true(count):
        return np.where(rng.random(count) < 0.05, rng.normal(20, 3, count), rng.normal(31, 1.5, count))

    with pytest.raises(InputError, match="not those of the labelled classes"):
        rates((rng.normal(12, 4, 200), true(200)), (rng.normal(12, 4, 1000), true(50_000)))


def test_it_refuses_what_it_cannot_estimate():
    rng = np.random.default_rng(2)
    apart, close = skewed(rng, 300, 300), (rng.normal(15, 4, 300), rng.normal(19, 4, 300))
    for known, weights, told in (
        (close, close, "labelled classes overlap"),
        (apart, [rng.normal(20, 4, 5000)], "does not apply"),
        (apart, [rng.normal(30, 3, 5000), rng.normal(55, 3, 5000)], "does not apply"),
        ((apart[0][:5], apart[1]), apart, "at least 20"),
        ((np.full(30, 3.0), apart[1]), apart, "too few values"),
    ):
        with pytest.raises(InputError, match=told):
            rates(known, weights)
