"""Between probabilities and log odds."""

import numpy as np

from arealink.method.arrays import Floats


def probability_of(log_odds: Floats) -> Floats:
    """Log odds as a probability."""
    return np.asarray(1 / (1 + np.exp(-np.maximum(log_odds, -700))))


def log_odds_of(probability: Floats | float) -> Floats:
    """A probability as log odds."""
    return np.asarray(np.log(probability / (1 - probability)))
