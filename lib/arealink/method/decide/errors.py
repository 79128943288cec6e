"""Error estimates without truth, and the dual-system estimate of the population."""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Floats

MODEL_ERROR = 0.2
"""The standard deviation allowed for the log of an expected count, since the probabilities are themselves estimates."""
UNSEEN_ERROR = 0.5
"""The same for matches among pairs that were never kept, which the model can only extrapolate to."""
Z = 1.96


@dataclass(frozen=True)
class Estimate:
    """A count with a 95% interval."""

    value: Floats
    low: Floats
    high: Floats


def count_estimate(seen: Floats, variance: Floats, unseen: Floats | float = 0.0) -> Estimate:
    """The sum of some probabilities with its `variance`, plus an expected count of `unseen` events."""
    value = seen + unseen
    spread = variance + unseen + (MODEL_ERROR * seen) ** 2 + (UNSEEN_ERROR * unseen) ** 2
    # On the square-root scale a small count's interval is lopsided, as a Poisson interval is, and never negative.
    reach = Z * np.sqrt(spread / np.maximum(value, 1e-12)) / 2
    return Estimate(value, np.maximum(np.sqrt(value) - reach, 0) ** 2, (np.sqrt(value) + reach) ** 2)


def dual_system(left: Floats, right: Floats, links: Floats, false: Estimate, missed: Estimate) -> Estimate:
    """Chapman's estimator, on the links less the false ones plus the missed ones.

    It assumes that each file lists a person once, and that being in one does not change the chance of being in the
    other. The interval has the sampling variance and that of the two corrections.
    """
    both = np.clip(links - false.value + missed.value, 0, np.minimum(left, right))
    value = (left + 1) * (right + 1) / (both + 1) - 1
    sampling = (value + 1) * (left - both) * (right - both) / ((both + 1) * (both + 2))
    linking = (
        sum(((error.high - error.low) / (2 * Z)) ** 2 for error in (false, missed)) * ((value + 1) / (both + 1)) ** 2
    )
    reach = Z * np.sqrt(sampling + linking)
    return Estimate(value, np.maximum(value - reach, left + right - both), value + reach)
