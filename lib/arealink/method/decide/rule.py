"""The Fellegi-Sunter rule for pairs, and what follows from it for each record."""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.decide.assign import assign
from arealink.method.grouping import add_up

DECISIONS = ("link", "review", "nonlink")
LINK, REVIEW, NONLINK = range(3)
STATUSES = ("linked", "in review", "lost to a rival", "scored too low", "no candidate")
LINKED, IN_REVIEW, LOST, TOO_LOW, NO_CANDIDATE = range(5)
SURE_ALONE = 0.9


@dataclass(frozen=True)
class Edges:
    rows: Ints
    """[edges, 2]: the two records, with -1 for one that is held elsewhere."""
    alone: Floats
    probability: Floats
    answer: Ints
    """As `method.decide.rules` describes it."""

    def take(self, rows: Ints) -> "Edges":
        return Edges(*(values[rows] for values in vars(self).values()))


def decide_pairs(
    edges: Edges, records: int, exclusive: tuple[bool, bool], link: Floats, review: Floats
) -> tuple[Ints, Flags]:
    """Each edge's decision at its own cutoffs, and whether it is one of a record's several equally good partners.

    Those are likely duplicates in the other file. They go to review however many share the probability.
    """
    rows, p = edges.rows, edges.probability
    sure = np.flatnonzero((p >= np.where(edges.answer > 0, 1, link)) & (rows[:, 1] >= 0) & (edges.answer >= 0))
    linked = np.zeros(len(p), bool)
    linked[sure] = assign(rows[sure, 0], rows[sure, 1], p[sure], exclusive)
    tied = np.zeros(len(p), bool)
    for side in (side for side in (0, 1) if exclusive[side]):
        record, best = rows[:, side] + 1, best_of(rows[:, side] + 1, p, records + 1)[0]
        close = (record > 0) & (edges.alone >= SURE_ALONE) & (p >= best[record] / 2) & (edges.answer >= 0)
        tied |= (
            close & ((add_up(record, close, records + 1) > 1) & (add_up(record, p * close, records + 1) >= 0.5))[record]
        )
    doubtful = ((p >= review) | tied) & (edges.answer == 0)
    return np.where(linked, LINK, np.where(doubtful, REVIEW, NONLINK)), tied


def record_status(edges: Edges, decision: Ints, compared: Flags, best_alone: Floats, exclusive: Flags) -> Ints:
    """Each record's status. It has lost to a rival if a pair was likely on its own and is now not even in review.

    `exclusive` says whether each record's source is in a pairing that has rivals.
    """
    status = np.append(np.where(compared, np.where(exclusive & (best_alone >= 0.5), LOST, TOO_LOW), NO_CANDIDATE), 0)
    status[edges.rows] = np.minimum(status[edges.rows], TOO_LOW)
    status[edges.rows[decision == REVIEW]] = IN_REVIEW
    status[edges.rows[decision == LINK]] = LINKED
    return status[:-1]


def best_of(record: Ints, worth: Floats, records: int) -> tuple[Floats, Ints]:
    """For each record, the most that one of its items is worth, and the last such item or -1."""
    best, item = np.zeros(records), np.full(records, -1)
    np.maximum.at(best, record, worth)
    top = np.flatnonzero(worth == best[record])
    item[record[top]] = top
    return best, item
