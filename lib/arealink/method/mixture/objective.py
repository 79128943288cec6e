"""One fitting problem: its weights, prior and constraints, and the E and M steps on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arealink.errors import InputError
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.mixture.cells import CellLayout, Margins
from arealink.method.mixture.constraints import Bound, Region, region_of
from arealink.method.mixture.indexing import IndexedTerms, Rows, index_terms
from arealink.method.mixture.mixture import Mixture
from arealink.method.mixture.patterns import Patterns
from arealink.method.mixture.prior import Prior
from arealink.method.mixture.steps import expect, maximise, scatter

MOST_CYCLES = 8


class Point(NamedTuple):
    """Parameters for some groups, with what an E step finds there."""

    cells: Floats
    counts: Floats  # [groups, terms]
    log_likelihood: Floats
    objective: Floats

    def take(self, index: Ints | Flags) -> "Point":
        return Point(*(array[index] for array in self))

    def put(self, index: Ints | Flags, other: "Point") -> None:
        for array, values in zip(self, other, strict=True):
            array[index] = values


@dataclass(frozen=True, eq=False)
class Objective:
    layout: CellLayout
    rows: Rows
    terms: IndexedTerms
    observed: tuple[Ints, Ints]
    margins: Margins
    weights: Floats  # [rows]
    delta: Floats  # [groups]
    table_prior: Floats  # [cells]
    share_prior: Floats  # [groups, classes]
    cycles: Ints  # [groups]
    region: Region | None
    offsets: Callable[[Ints, Floats], Floats] | None = None
    tie: Callable[[Mixture], Mixture] | None = None

    def e_step(self, groups: Ints, cells: Floats) -> Point:
        counts, sums = np.zeros((len(groups), self.terms.used.shape[1])), np.zeros((len(groups), 2))
        rows = self.rows
        if self.offsets is not None:
            marginals = scatter(cells, *self.layout.cell_levels, self.layout.classes * sum(self.layout.sizes))
            rows = rows._replace(offsets=self.offsets(groups, marginals.reshape(len(groups), self.layout.classes, -1)))
        expect(rows, self.terms, groups, cells, self.weights, self.delta, counts, sums, np.zeros((0, 0)))
        objective = sums.sum(axis=1) + (self.share_prior[groups] * np.log(cells[:, : self.layout.classes])).sum(axis=1)
        if self.table_prior.any():
            objective += np.einsum("gc,c->g", np.log(cells), self.table_prior)
        return Point(cells, counts, sums[:, 0], objective)

    def log_joint(self, cells: Floats) -> Floats:
        """[rows, slots]: log share + log p(row | class) + offset, for a problem of one group."""
        joint, counts, sums = np.empty(self.rows.classes.shape), np.zeros(self.terms.used.shape), np.zeros((1, 2))
        expect(self.rows, self.terms, np.arange(1), cells, self.weights, self.delta, counts, sums, joint)
        return joint

    def m_step(self, groups: Ints, point: Point) -> tuple[Floats, Flags]:
        """The next parameters, and whether they meet the constraints, as they do whenever `point` does."""
        cells, feasible = self._cycle(groups, point.cells, point.counts, again=False)
        for cycle in range(1, self.cycles[groups].max(initial=0)):
            more = self.cycles[groups] > cycle
            cells[more], feasible[more] = self._cycle(groups[more], cells[more], point.counts[more], again=True)
        return self.tie(Mixture.from_cells(self.layout, cells)).cells() if self.tie else cells, feasible

    def marginals(self, counts: Floats) -> Floats:
        """Counts of terms, as counts of observed levels [groups, classes, sum(sizes)]."""
        classes, levels = self.layout.classes, sum(self.layout.sizes)
        return scatter(counts, *self.observed, classes * levels).reshape(len(counts), classes, levels)

    def _cycle(self, groups: Ints, old: Floats, counts: Floats, *, again: bool) -> tuple[Floats, Flags]:
        cells, targets = old.copy(), np.empty_like(old)
        priors = self.table_prior, self.share_prior
        maximise(self.terms, self.margins, self.layout.cell_start, groups, counts, *priors, again, cells, targets)
        if self.region is None:
            return cells, np.ones(len(groups), bool)
        return cells, self.region.enforce(self.margins, groups, old, targets, cells)


def row_weights(patterns: Patterns, groups: int, label_weight: float) -> tuple[Floats, Floats]:
    """Each row's weighted count, and the weight of a labelled row in each group: 2 lambda, or 1 if it has none."""
    if not 0 <= label_weight <= 1:
        raise InputError(f"The weight of labelled rows is {label_weight}. Give a value from 0 to 1.")
    if patterns.labelled is None:
        return patterns.counts, np.ones(groups)
    group = np.zeros(len(patterns), int) if patterns.group is None else patterns.group
    labelled = np.where(np.bincount(group, patterns.counts * patterns.labelled, groups) > 0, 2 * label_weight, 1.0)
    return patterns.counts * np.where(patterns.labelled, labelled[group], 2 - labelled[group]), labelled


def objective_of(
    patterns: Patterns,
    start: Mixture,
    prior: Prior,
    constraints: Sequence[Bound],
    label_weight: float,
    delta: float,
    margins_only: bool,
) -> Objective:
    if not 0 <= delta < np.inf:
        raise InputError(f"delta is {delta}. Give a count of 0 or more.")
    layout = start.layout
    rows, terms, observed = index_terms(layout, patterns, start.groups)
    weights, labelled = row_weights(patterns, start.groups, label_weight)
    # A cycle costs cells and an E step costs rows, so a long table can afford several cycles for each E step.
    affordable = np.diff(rows.group_start) * rows.classes.shape[1] // (2 * layout.cell_start[-1])
    return Objective(
        layout,
        rows,
        terms,
        observed,
        layout.field_margins if margins_only else layout.interaction_margins,
        weights,
        delta * labelled,
        prior.table_counts(layout),
        np.array(np.broadcast_to(prior.share_counts, start.shares.shape), order="C"),
        np.clip(affordable, 1, MOST_CYCLES if layout.joined else 1),
        region_of(constraints, layout, start.groups) if constraints else None,
    )
