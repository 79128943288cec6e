"""What each area's expected matches say of a record, and of a pair, before either is looked at."""

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.odds import log_odds_of
from arealink.spec.source import Pairing

LEAST_UNMATCHED = 0.005
PRIOR_RECORDS = 2
EDGES_PER_RECORD = 10
WEIGHT_BINS = np.arange(-60, 141)
"""The lower edges of the histogram of weights, which are log2 odds less the prior."""


def crossing_shares(crossing: Floats, records: Ints, rate: float) -> Floats:
    """[2, areas + 1]: how the matches that are not within one area are shared among areas of so many `records`.

    `crossing` counts such sure matches among the records that were sampled at this `rate`. They gather where codes were
    changed, and among records with no area. An area that is little sampled is taken to be like the rest.
    """
    sampled = records * rate
    usual = (crossing.sum(axis=1, keepdims=True) + 1) / (sampled.sum(axis=1, keepdims=True) + 1)
    matches = records * (crossing + PRIOR_RECORDS * usual) / (sampled + PRIOR_RECORDS)
    return np.asarray(matches / matches.sum(axis=1, keepdims=True))


def area_priors(pairing: Pairing, records: Ints, matches: Floats, crossing: Floats) -> tuple[Floats, Floats]:
    """From each side's `records` [2, areas + 1], and the expected `matches` within each area and then across areas:

    - [2, areas + 1]: the log odds that a left, or a right, record has no match; infinite if it may have many.
    - [areas + 1]: the log odds of a match between one of the area's left records and any right record.
    """
    totals, matched = records.sum(axis=1, keepdims=True), np.append(matches[:-1], 0) + matches[-1] * crossing
    share = np.maximum((np.maximum(records - matched, 0) + 1) / (records + 2), LEAST_UNMATCHED)
    unmatched = np.where(np.array(pairing.exclusive)[:, None], log_odds_of(share), np.inf)
    pairs = pairing.all_pairs(records[0], totals[1])
    overall = (matches.sum() + 0.5) / (pairs.sum() + 1)
    probability = np.clip((matched[0] + 0.5) / (pairs + 0.5 / overall), 1e-300, 0.5)
    return unmatched, log_odds_of(probability)


def least_log_odds(log_odds: Floats, pairs: Floats, records: int) -> float:
    """The log odds below which pairs are let go, where fields too weak to rule pairs out would keep a flood of them.

    `log_odds` and `pairs` are by pooled pattern.
    """
    order = np.argsort(-log_odds)
    excess = order[np.cumsum(pairs[order]) > EDGES_PER_RECORD * records]
    return float(min(log_odds[excess].max(initial=-np.inf), np.log(FLOOR)))
