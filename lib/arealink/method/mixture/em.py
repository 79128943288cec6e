"""The EM loop (Winkler 2000, section 3), with safeguarded SQUAREM steps (Varadhan and Roland 2008)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.mixture.constraints import Bound
from arealink.method.mixture.mixture import Mixture, normalised
from arealink.method.mixture.objective import Objective, Point, objective_of
from arealink.method.mixture.patterns import Patterns
from arealink.method.mixture.prior import Prior
from arealink.method.mixture.scores import covering
from arealink.method.mixture.steps import SMALLEST, TINY

STEP_GROWTH = 4.0
# A leap that sent a cell to nearly 0 would take EM many iterations to undo.
LONGEST_LOG_LEAP = 10.0


@dataclass(frozen=True, eq=False)
class Convergence:
    """For each group. `trace` is [most iterations + 1, groups]; a group that has stopped repeats its last value."""

    iterations: Ints
    converged: Flags
    objective: Floats
    log_likelihood: Floats
    trace: Floats


@dataclass(frozen=True, eq=False)
class Expected:
    """Expected counts, unsmoothed: of classes [groups, classes], of observed levels [groups, classes, levels]."""

    totals: Floats
    marginals: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    mixture: Mixture
    convergence: Convergence
    expected: Expected

    def take(self, groups: ArrayLike) -> "Fit":
        index, record = np.asarray(groups), self.convergence
        kept = record.iterations[index], record.converged[index], record.objective[index], record.log_likelihood[index]
        return Fit(
            self.mixture.take(index),
            Convergence(*kept, record.trace[: kept[0].max(initial=0) + 1, index]),
            Expected(self.expected.totals[index], self.expected.marginals[index]),
        )


def fit(
    patterns: Patterns,
    start: Mixture,
    *,
    prior: Prior | None = None,
    constraints: Sequence[Bound] = (),
    label_weight: float = 0.5,
    delta: float = 0.0,
    margins_only: bool = False,
    max_iterations: int = 1000,
    tolerance: float = 1e-6,
    accelerate: bool = True,
    offsets: Callable[[Ints, Floats], Floats] | None = None,
    tie: Callable[[Mixture], Mixture] | None = None,
) -> Fit:
    """Maximise the penalised likelihood of each group from `start`, whose interactions the result keeps.

    A group has converged when, before the cap, a plain EM step moves no expected count of a class or of its levels by
    more than `tolerance` times the size of that class. `margins_only` keeps the start's odds ratios. A class with no
    rows in a group keeps its starting tables there. With `max_iterations=0` the start is evaluated as it stands.
    `offsets` gives the rows' offsets anew for each E step, from some groups and their marginals
    [groups, classes, levels]. `tie` is applied after each M step, to make some tables the same in several classes.
    """
    start = covering(start, patterns)
    problem = objective_of(patterns, start, prior or Prior.dirichlet(), constraints, label_weight, delta, margins_only)
    problem = replace(problem, offsets=offsets, tie=tie)
    everyone = groups = np.arange(start.groups)
    cells = start.cells()
    cells[cells == 0] = SMALLEST
    if problem.region is not None and max_iterations > 0:
        cells = problem.region.entered(problem.margins, cells)
    point = problem.e_step(groups, cells)
    final, trace = point.take(groups), [point.objective]
    iterations, converged = np.zeros(len(groups), int), np.zeros(len(groups), bool)
    reach = np.full(len(groups), STEP_GROWTH)

    def record(objective: Floats) -> None:
        trace.append(trace[-1].copy())
        trace[-1][groups] = objective
        iterations[groups] += 1

    while len(groups) and len(trace) <= max_iterations:
        before, point = point, problem.e_step(groups, problem.m_step(groups, point)[0])
        record(point.objective)
        if len(trace) <= max_iterations and (done := _change(problem, before, point) <= tolerance).any():
            converged[groups[done]] = True
            final.put(groups[done], point.take(done))
            groups, before, point = groups[~done], before.take(~done), point.take(~done)
        if accelerate and len(groups) and len(trace) + 2 <= max_iterations:
            record(point.objective)
            point, reach[groups] = _leap(problem, groups, before, point, reach[groups])
            record(point.objective)
    final.put(groups, point)

    counts = replace(problem, delta=0 * problem.delta).e_step(everyone, final.cells).counts if delta else final.counts
    return Fit(
        Mixture.from_cells(problem.layout, final.cells),
        Convergence(iterations, converged, final.objective, final.log_likelihood, np.array(trace)),
        Expected(counts[:, : start.classes].copy(), problem.marginals(counts)),
    )


class Steps:
    """The E and M steps on one group of patterns, one at a time, for a fit that weighs the rows in its own way."""

    def __init__(self, patterns: Patterns, start: Mixture, prior: Prior, constraints: Sequence[Bound] = ()) -> None:
        self._problem = objective_of(replace(patterns, group=None), start, prior, constraints, 0.5, 0.0, False)
        self._group, self._cells = np.zeros(1, np.int64), np.maximum(start.cells(), SMALLEST)
        if self._problem.region is not None:
            self._cells = self._problem.region.entered(self._problem.margins, self._cells)
        self.logs = self._problem.log_joint(self._cells)
        """`log_joint` of the current mixture, [rows, slots]."""

    @property
    def mixture(self) -> Mixture:
        return Mixture.from_cells(self._problem.layout, self._cells)

    def maximise(self, weights: Floats, more: Floats, tie: Callable[[Mixture], Mixture] | None = None) -> None:
        """Take an M step in which each row counts `weights` [rows, slots] times in each of its classes.

        `more` [cells] are further counts for the shares and the tables. `tie` is as in `fit`.
        """
        problem, rows = self._problem, self._problem.rows
        possible = np.isfinite(self.logs)
        # With these offsets, the E step divides each row among its classes as the weights do.
        shift = np.log(weights + TINY) - np.where(possible, self.logs, 0)
        offsets = shift + rows.offsets if len(rows.offsets) else shift
        weighted = replace(problem, rows=rows._replace(offsets=offsets), weights=(weights * possible).sum(axis=1))
        point = weighted.e_step(self._group, self._cells)
        classes = problem.layout.classes
        added = replace(
            problem, table_prior=problem.table_prior + more, share_prior=problem.share_prior + more[:classes], tie=tie
        )
        self._cells = added.m_step(self._group, point)[0]
        self.logs = problem.log_joint(self._cells)


def _change(problem: Objective, before: Point, after: Point) -> Floats:
    """The largest move of an expected count, relative to its class. A class smaller than one row counts as one."""
    classes = problem.layout.classes
    moved, totals = after.counts - before.counts, after.counts[:, :classes]
    largest = np.maximum(np.abs(problem.marginals(moved)).max(axis=2), np.abs(moved[:, :classes]))
    # Counts given as proportions have no "one row", so the floor follows their total down.
    floor = np.clip(totals.sum(axis=1, keepdims=True) / 1000, TINY, 1)
    shift = after.cells - before.cells
    # Labelled rows have fixed counts while a table with overlapping or missing fields is still moving.
    return np.asarray(
        np.maximum((largest / np.maximum(totals, floor)).max(axis=1), np.abs(shift, out=shift).max(axis=1))
    )


def _leap(problem: Objective, groups: Ints, before: Point, point: Point, reach: Floats) -> tuple[Point, Floats]:
    """Two iterations: extrapolate three iterates, then take an EM step. A group that would lose takes a plain step.

    Extrapolating logs keeps each class in its log-linear family. Returns the point and the next limit on the step.
    """
    plain = problem.m_step(groups, point)[0]
    first, bend = np.log(point.cells / before.cells), np.log(plain / point.cells)
    bend -= first
    speed, curve = (np.einsum("gc,gc,gc->g", plain, move, move) for move in (first, bend))
    step = np.clip(np.sqrt(speed / (curve + TINY)), 1, reach)
    first *= 2 * (step[:, None] - 1)
    bend *= step[:, None] ** 2 - 1
    beyond = np.add(first, bend, out=first)
    # One scale for a whole component, since clipping single cells would leave the family.
    longest = np.maximum.reduceat(np.abs(beyond, out=bend), problem.layout.cell_start[:-1], axis=1)
    beyond /= np.repeat(np.maximum(longest / LONGEST_LOG_LEAP, 1), np.diff(problem.layout.cell_start), axis=1)
    leapt = normalised(problem.layout, np.multiply(np.exp(beyond, out=beyond), plain, out=beyond))
    np.maximum(leapt, TINY, out=leapt)
    cells, feasible = problem.m_step(groups, problem.e_step(groups, leapt))
    landed = problem.e_step(groups, cells)
    lost = ~(feasible & (landed.objective >= point.objective - 1e-13 * np.abs(point.objective)))
    if lost.any():
        landed.put(lost, problem.e_step(groups[lost], plain[lost]))
    return landed, np.where(lost, np.maximum(step / STEP_GROWTH, 1), np.maximum(reach, step * STEP_GROWTH))
