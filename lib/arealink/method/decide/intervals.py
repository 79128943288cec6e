"""Error estimates without truth, and the dual-system estimate of the population.

An estimate adds up the model's probabilities. Its interval must also allow for the model being wrong, so each count is
reached by a second route, which takes from the model only the order of the pairs and counts how many lie where.
"""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Floats

Z = 1.96
BANDS = np.log([0.1, 1, 10, 100, 10_000])
"""The edges, in log odds, of the bands in which pairs are counted."""
SLOWEST = 0.9
"""The ratio of one band to the next that a tail is given if it does not seem to thin."""


@dataclass(frozen=True)
class Estimate:
    """A count with a 95% interval. `high` is infinite where nothing bounds it."""

    value: Floats
    low: Floats
    high: Floats

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


def tail(near: float, far: float) -> tuple[float, float]:
    """How many matches lie below even odds, if they go on thinning as they do from the `far` band above to the `near`
    one; and the variance of that."""
    ratio = min((near + 0.5) / (far + 0.5), SLOWEST)
    count = near * ratio / (1 - ratio)
    return count, count + count**2 * (4 / (near + 0.5) + 1 / (far + 0.5))


def valley(below: float, above: float) -> float:
    """How many non-matches lie above even odds, from the pairs in the bands either side. Where the two classes meet,
    each has half of the pairs, and the emptier band shows how many pairs that is."""
    return min(below, above) / 2


def count_estimate(value: Floats, variance: Floats, other: Floats, other_variance: Floats) -> Estimate:
    """A count whose interval covers those of both routes to it."""
    (low, high), (other_low, other_high) = _interval(value, variance), _interval(other, other_variance)
    return Estimate(value, np.minimum(low, other_low), np.maximum(high, other_high))


def _interval(value: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """On the square-root scale a small count's interval is lopsided, as a Poisson interval is, and never negative."""
    reach = Z * np.sqrt(variance / np.maximum(value, 1e-12)) / 2
    return np.maximum(np.sqrt(value) - reach, 0) ** 2, (np.sqrt(value) + reach) ** 2


def dual_system(people: Floats, links: Floats, false: Estimate, missed: Estimate) -> Estimate:
    """Chapman's estimator, on the links less the false ones plus the missed ones, pooled over every two sources.

    `people` [sources, rows] are how many each lists. It assumes that being in one does not change the chance of being
    in another. Each end of the interval has the sampling error and the errors of the two corrections.
    """
    left, right = (people[rows] for rows in np.triu_indices(len(people), 1))

    def population(false_links: Floats, missed_links: Floats) -> tuple[Floats, Floats]:
        both = np.clip(links - false_links + missed_links, 0, np.minimum(left, right).sum(axis=0))
        return ((left + 1) * (right + 1)).sum(axis=0) / (both + len(left)) - 1, both

    value, both = population(false.value, missed.value)
    # Given the sources' sizes, the overlaps are uncorrelated and each is hypergeometric.
    share = (left + 1) * (right + 1) / ((left + 1) * (right + 1)).sum(axis=0)
    apart = (np.maximum(left - both * share, 0) * np.maximum(right - both * share, 0)).sum(axis=0)
    reach = Z * np.sqrt(apart / ((both + 1) * (both + 2) * (value + 1)))
    # The estimate goes by the inverse of the overlap, so its sampling error is taken on the log scale: wider above.
    below, above = (
        np.sqrt(
            ((value + 1) * np.expm1(sign * reach)) ** 2
            + (population(f, missed.value)[0] - value) ** 2
            + (population(false.value, m)[0] - value) ** 2
        )
        for sign, f, m in ((-1, false.low, missed.high), (1, false.high, missed.low))
    )
    return Estimate(value, np.maximum(value - below, people.max(axis=0)), value + above)
