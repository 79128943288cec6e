"""Learning the collective model without labels, by EM over the matchings of a sample of whole components."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arealink.method.arrays import Array, Flags, Floats, Ints
from arealink.method.compiled import compiled
from arealink.method.decide.collective import (
    APART,
    CELLS,
    SITUATIONS,
    CollectiveModel,
    PairFeatures,
    edge_weights,
    lift_of,
)
from arealink.method.decide.housemates import HOUSEHOLD_STATUSES
from arealink.method.decide.rivals import rivals_of
from arealink.method.grouping import add_up, number
from arealink.method.odds import probability_of

ROUNDS = 20
TOLERANCE = 2e-5
"""The mean change in a record's probabilities at which the rounds stop."""
SPREAD = 1.0
"""The prior standard deviation of the first term, which serves as the intercept, and of all the others together."""
SMOOTHING = 10.0


@dataclass(frozen=True)
class Graph:
    """One pairing's records, and the edges (left[k], right[k]) between them."""

    rows: Ints
    """Where the records stand among those of all the sources."""
    is_right: Flags
    household_status: Ints
    lacking: Flags
    """[records, fields]"""
    unmatched: Floats
    """The mixture's log odds that each record has no match."""
    left: Ints
    right: Ints
    answer: Ints
    exclusive: tuple[bool, bool]

    def unmatched_in(self, collective: CollectiveModel) -> Floats:
        """The log odds that each record has no match, given its household status and the fields that it lacks."""
        record, field = self.gaps
        known = field < collective.lacking.shape[1]
        gaps = collective.lacking[self.is_right[record[known]].astype(int), field[known]]
        household_status = collective.unmatched.ravel()[self.is_right * len(HOUSEHOLD_STATUSES) + self.household_status]
        return np.asarray(self.unmatched + household_status + add_up(record[known], gaps, len(household_status)))

    @cached_property
    def gaps(self) -> tuple[Ints, Ints]:
        """The record and the field of each missing value, field by field."""
        field, record = np.nonzero(self.lacking.T)
        return record, field

    def weights(self, log_odds: Floats, collective: CollectiveModel) -> Floats:
        lift = lift_of(self.unmatched_in(collective))
        return edge_weights(log_odds + lift[self.left] + lift[self.right], self.answer)


def neutral(features: int, fields: int) -> CollectiveModel:
    return CollectiveModel(
        unmatched=np.zeros((2, len(HOUSEHOLD_STATUSES))),
        situations=np.zeros(SITUATIONS),
        taken=np.zeros(SITUATIONS),
        corrections=np.zeros((features, CELLS)),
        lacking=np.zeros((2, fields)),
    )


def learn(
    graph: Graph, features: PairFeatures, pruned_weight: float, saved: CollectiveModel | None = None
) -> CollectiveModel:
    """`features` are those of the graph's edges and then of pruned edges, each worth `pruned_weight`.

    A `saved` model keeps its corrections. The rest depends on how common matches are, and is learned anew. Without one,
    the corrections are learned first and then held in the same way, so that a saved model gives its own run again.
    """
    if saved is None and any(graph.exclusive):
        saved = _rounds(graph, features, pruned_weight, None)
    return _rounds(graph, features, pruned_weight, saved)


def _rounds(
    graph: Graph, features: PairFeatures, pruned_weight: float, saved: CollectiveModel | None
) -> CollectiveModel:
    """In turn, the edges' probabilities under the model, and the model that those probabilities suggest."""
    collective, edges = neutral(len(features.cells), graph.lacking.shape[1]), len(graph.left)
    collective = collective if saved is None else replace(collective, corrections=saved.corrections)
    if not edges:
        return collective
    worth = np.where(np.arange(len(features.kind)) < edges, 1.0, pruned_weight)
    example, row = number(features.kind * 4096 + np.rint(np.clip(features.base, -100, 100) * 2).astype(np.int64))
    kind, pairs = features.kind[example], add_up(row, worth, len(example))
    base, cells = (
        add_up(row, worth * features.base, len(example)) / pairs,
        np.ascontiguousarray(features.cells[:, kind]),
    )
    probability, situation = np.zeros(edges), features.situation[features.kind[:edges]]
    precision = np.append(1, np.full(len(cells) - 1, len(cells) - 1)) / SPREAD**2
    for turn in range(ROUNDS):
        weight = graph.weights(features.log_odds(collective)[:edges], collective)
        if turn in (0, 3):
            rivals = rivals_of(graph.exclusive, len(graph.rows), graph.left, graph.right, weight, group=6)
        probability, before = rivals.solve(weight, sweeps=10, tolerance=1e-3), probability
        if np.abs(probability - before).sum() < TOLERANCE * len(graph.is_right):
            break
        matches = add_up(row[:edges], probability, len(example))
        collective = _unmatched(graph, probability, collective)
        collective = replace(collective, situations=_situations(features.situation[kind], matches, pairs - matches))
        if any(graph.exclusive):
            collective = replace(
                collective,
                taken=_taken(
                    graph, collective, situation, features.situation[kind], pairs - matches, probability, weight
                ),
            )
        if any(graph.exclusive) and saved is None:
            log_odds = base + (collective.situations[features.situation] + features.correction(collective))[kind]
            _correct(collective.corrections, precision, cells, np.exp(np.clip(log_odds, -200, 200)), matches, pairs)
    return collective


def _unmatched(graph: Graph, probability: Floats, collective: CollectiveModel) -> CollectiveModel:
    """Newton steps toward the shifts at which as many records of each kind are unmatched as the model expects."""
    nodes, exclusive = len(graph.is_right), np.array(graph.exclusive)
    free = 1 - np.minimum(add_up(graph.left, probability, nodes) + add_up(graph.right, probability, nodes), 1)
    log_odds, shifts, lacking = graph.unmatched_in(collective), collective.unmatched, collective.lacking.copy()

    def step(rows: Ints | slice, cell: Ints, shifts: Floats, counts: Flags) -> Floats:
        expected = probability_of(log_odds[rows])
        slope = add_up(cell, free[rows] - expected, len(shifts)) - shifts / 4
        move = np.clip(slope / (add_up(cell, expected * (1 - expected), len(shifts)) + 1 / 4), -1, 1) * counts
        log_odds[rows] += move[cell]
        return np.asarray(shifts + move)

    cell, (record, field) = graph.is_right * len(HOUSEHOLD_STATUSES) + graph.household_status, graph.gaps
    for _ in range(3):
        shifts = step(slice(None), cell, shifts.ravel(), exclusive.repeat(len(HOUSEHOLD_STATUSES))).reshape(2, -1)
    for f, rows in enumerate(np.split(record, np.searchsorted(field, np.arange(1, lacking.shape[1])))):
        lacking[:, f] = step(rows, graph.is_right[rows].astype(int), lacking[:, f], exclusive)
    return replace(collective, unmatched=shifts, lacking=lacking)


def _taken(
    graph: Graph,
    collective: CollectiveModel,
    situation: Ints,
    row_situation: Ints,
    others: Floats,
    probability: Floats,
    weight: Floats,
) -> Floats:
    """`CollectiveModel.taken`, from the edges' probabilities and their weights in the matching.

    `situation` is by edge; `others` are the expected non-matches of rows that have `row_situation`.
    """
    both_free = add_up(situation, probability / np.maximum(weight, 1e-300), SITUATIONS)
    predicted = add_up(situation, 1 / graph.weights(np.zeros(len(weight)), collective).clip(1), SITUATIONS)
    predicted *= add_up(row_situation, others, SITUATIONS) / np.maximum(add_up(situation, None, SITUATIONS), 1)
    return np.log((predicted + SMOOTHING) / (both_free + SMOOTHING))


def _situations(situation: Ints, matches: Floats, others: Floats) -> Floats:
    """log P(household statuses | match) / P(household statuses | non-match), for each state of the address."""
    together = situation >= APART
    counts = np.array([add_up(situation[~together], own[~together], APART) for own in (matches, others)])
    counts = counts.reshape(2, -1, len(HOUSEHOLD_STATUSES) ** 2)
    overall = (counts.sum(axis=0) + 1e-3) / (counts.sum(axis=0) + 1e-3).sum(axis=-1, keepdims=True)
    shares = (counts + SMOOTHING * overall) / (counts.sum(axis=-1, keepdims=True) + SMOOTHING)
    return np.append(np.log(shares[0] / shares[1]), np.zeros(SITUATIONS - APART))


@compiled
def _correct(
    corrections: Floats, precision: Floats, cells: Array, odds: Floats, matches: Floats, pairs: Floats
) -> None:
    """One Newton step for each term in turn, of the logistic regression of `matches` out of `pairs`."""
    slope, curve = np.empty(CELLS), np.empty(CELLS)
    for term in range(len(cells)):
        for cell in range(CELLS):
            slope[cell], curve[cell] = -precision[term] * corrections[term, cell], precision[term]
        for row in range(len(odds)):
            p = odds[row] / (1 + odds[row])
            slope[cells[term, row]] += matches[row] - pairs[row] * p
            curve[cells[term, row]] += pairs[row] * p * (1 - p)
        for cell in range(CELLS):
            step = max(min(slope[cell] / curve[cell], 1.0), -1.0)
            corrections[term, cell] += step
            slope[cell] = np.exp(step)
        for row in range(len(odds)):
            odds[row] *= slope[cells[term, row]]
