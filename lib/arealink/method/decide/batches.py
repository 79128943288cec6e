"""What a batch of new records says of itself: how many of its people are known, and whether the model still fits."""

from collections.abc import Iterator, Sequence

import numpy as np

from arealink.method.arrays import Floats
from arealink.method.odds import log_odds_of, probability_of

PRIOR_RECORDS = 100
"""A batch is taken to be like its source, by the weight of so many records."""
FEWEST = 30
"""Fewer pairs or records than this say nothing of the fit."""
SHORTFALL = 0.2
"""A share this far below the run's own is more than a batch of that size shows by chance."""
_ITERATIONS = 200


def shift_of(known: Floats, usual: float) -> float:
    """What to add to the log odds of a batch's pairs with earlier records, for how common matches are in it.

    `known` is each of its records' probability of matching an earlier one, given that the `usual` share do. The share
    is found by EM (Saerens, Latinne and Decaestecker 2002, "Adjusting the Outputs of a Classifier to New a Priori
    Probabilities").
    """
    usual, log_odds, shift = float(np.clip(usual, 0.001, 0.99)), log_odds_of(known[known > 0].clip(max=1 - 1e-12)), 0.0
    for _ in range(_ITERATIONS):
        share = (probability_of(log_odds + shift).sum() + PRIOR_RECORDS * usual) / (len(known) + PRIOR_RECORDS)
        shift = float(log_odds_of(share) - log_odds_of(usual))
    return shift


def shortfalls(names: Sequence[str], found: Floats, among: Floats, usual: Floats) -> Iterator[str]:
    """The fields of which the share `found` / `among` falls well short of the `usual` one, with both shares."""
    share = found / np.maximum(among, 1)
    for f in np.flatnonzero(
        (among >= FEWEST) & (share < usual - SHORTFALL - 1 / np.sqrt(np.maximum(among, 1)))
    ).tolist():
        yield f"{names[f]} ({share[f]:.0%} against {usual[f]:.0%})"
