"""Belin and Rubin's (1995) false-match rates, from a mixture of two transformed normal distributions of the weights.

Calibration data, whose truth is known, give each class a Box-Cox power and give the ratio of the two variances.
EM then fits the two means, the common scale and the share of false matches to the weights of the linkage at hand.
"""

from dataclasses import dataclass

import numpy as np

from arealink.errors import InputError
from arealink.method.arrays import Floats

LEAST_LABELS = 20
MOST_OVERLAP = 0.32
"""The area that two densities share. Two equal normals share this much at the distance where their sum gets a dip."""
MOST_MISFIT = 0.05
"""How far a fitted distribution function may lie from its labelled class's, beyond what chance explains."""
POWERS = np.linspace(-2, 10, 121)
RESAMPLES = 200
_REMEDY = "Belin and Rubin's method does not apply. Use the audit sample, which assumes nothing about the weights"


@dataclass(frozen=True)
class Curves:
    """The two classes, false matches first. Weights have been shifted to be positive."""

    power: Floats
    centre: Floats
    """The geometric means by which the transforms are scaled."""
    mean: Floats
    variance: Floats
    share: Floats

    def transformed(self, weights: Floats) -> Floats:
        """[2, weights]"""
        return _box_cox(weights, self.power[:, None], self.centre[:, None])

    def scores(self, weights: Floats) -> Floats:
        """[2, weights]: standard normal within each class."""
        return (self.transformed(weights) - self.mean[:, None]) / np.sqrt(self.variance)[:, None]

    def log_density(self, weights: Floats) -> Floats:
        """[2, weights], on the scale of the weights."""
        stretch = (self.power[:, None] - 1) * np.log(weights / self.centre[:, None])
        return stretch - (self.scores(weights) ** 2 + np.log(2 * np.pi * self.variance[:, None])) / 2

    def posterior(self, weights: Floats) -> Floats:
        """[2, weights]"""
        logs = self.log_density(weights) + np.log(self.share)[:, None]
        return np.exp(logs - np.logaddexp(*logs))  # type: ignore[no-any-return]

    def false_rates(self, cutoffs: Floats) -> Floats:
        """The share of false matches among the pairs at or above each cutoff."""
        from scipy.special import log_ndtr

        above = log_ndtr(-self.scores(cutoffs)) + np.log(self.share)[:, None]
        return np.exp(above[0] - np.logaddexp(*above))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class FalseRates:
    """Arrays are by cutoff. The 95% interval is from resampling both sets of weights; it trusts the curves' form."""

    estimate: Floats
    low: Floats
    high: Floats
    curves: Curves
    shift: float
    overlap: float


def false_match_rates(
    false: Floats, true: Floats, weights: Floats, counts: Floats, cutoffs: Floats, seed: int = 0
) -> FalseRates:
    """From the weights of known `false` and `true` matches, and a histogram of the linkage's own.

    Refuses where the classes do not separate, or where the fitted curves do not describe the known pairs.
    """
    if min(len(false), len(true)) < LEAST_LABELS:
        cause = f"the labels give {len(true):,} matches and {len(false):,} non-matches to calibrate with"
        raise InputError(f"{cause}. Label at least {LEAST_LABELS} of each, drawn at random from records' best pairs")
    if (shared := _sample_overlap(false, true)) > MOST_OVERLAP:
        raise InputError(f"the weights do not separate: the labelled classes overlap by {shared:.0%}. {_REMEDY}")
    if min(len(np.unique(each)) for each in (false, true)) < 5:
        raise InputError(f"the weights of a labelled class take too few values to fit a curve to. {_REMEDY}")
    shift = 1 - min(false.min(), true.min(), weights.min(), cutoffs.min())
    known, weights, cutoffs = [false + shift, true + shift], weights + shift, cutoffs + shift
    curves = _fit(_calibrate(known), weights, counts)
    grid = np.linspace(1, weights.max(), 2000)
    overlap = float(np.exp(curves.log_density(grid).min(axis=0)).sum() * (grid[1] - grid[0]))
    if overlap > MOST_OVERLAP:
        raise InputError(f"the weights do not separate: the fitted curves overlap by {overlap:.0%}. {_REMEDY}")
    if not _describes(curves, known) or curves.share.min() * counts.sum() < 1:
        raise InputError(f"the two curves fitted to the weights are not those of the labelled classes. {_REMEDY}")
    rng, total = np.random.default_rng(seed), round(counts.sum())
    again = [
        _fit(
            _calibrate([rng.choice(each, len(each)) for each in known]),
            weights,
            rng.multinomial(total, counts / counts.sum()).astype(float),
        ).false_rates(cutoffs)
        for _ in range(RESAMPLES)
    ]
    rates, (low, high) = curves.false_rates(cutoffs), np.quantile(again, [0.025, 0.975], axis=0)
    return FalseRates(rates, np.minimum(low, rates), np.maximum(high, rates), curves, float(shift), overlap)


def _box_cox(values: Floats, power: Floats, centre: Floats) -> Floats:
    """Scaled to have a slope of 1 at `centre`, so that variances under different powers can be compared."""
    power = np.where(np.abs(power) < 1e-9, 1e-9, power)
    return centre * np.expm1(power * np.log(values / centre)) / power


def _calibrate(known: list[Floats]) -> Curves:
    """Each class by maximum likelihood, which for a scaled transform is the power of least variance."""
    rows = []
    for values in known:
        centre = np.exp(np.log(values).mean())
        tried = _box_cox(values, POWERS[:, None], centre)
        best = tried.var(axis=1).argmin()
        rows.append((POWERS[best], centre, tried[best].mean(), max(tried[best].var(), 1e-6), 0.5))
    return Curves(*np.array(rows).T)


def _fit(curves: Curves, weights: Floats, counts: Floats) -> Curves:
    """EM from the calibrated curves, keeping their transforms and the ratio of their variances."""
    values, ratio = curves.transformed(weights), curves.variance / curves.variance[1]
    for _ in range(1000):
        mass = curves.posterior(weights) * counts + 1e-300
        totals = mass.sum(axis=1)
        mean = (mass * values).sum(axis=1) / totals
        scale = max(((mass * (values - mean[:, None]) ** 2).sum(axis=1) / ratio).sum() / totals.sum(), 1e-6)
        before, curves = curves, Curves(curves.power, curves.centre, mean, scale * ratio, totals / totals.sum())
        if np.abs(mean - before.mean).max() < 1e-4 and np.abs(np.log(curves.share / before.share)).max() < 1e-5:
            break
    return curves


def _describes(curves: Curves, known: list[Floats]) -> bool:
    """Kolmogorov's test at 1%, with slack. EM may have spent the false matches' curve on the tail of the true ones."""
    from scipy.special import ndtr

    for k, values in enumerate(known):
        gaps = ndtr(curves.scores(np.sort(values))[k]) - (np.arange(len(values)) + 0.5) / len(values)
        if np.abs(gaps).max() > MOST_MISFIT + 1.63 / np.sqrt(len(values)):
            return False
    return True


def _sample_overlap(false: Floats, true: Floats) -> float:
    """At the best cutoff, the share of false matches above it plus the share of true ones at or below it."""
    cutoffs = np.concatenate([false, true])
    below = [np.searchsorted(np.sort(each), cutoffs, "right") / len(each) for each in (false, true)]
    return float(1 - (below[0] - below[1]).max())
