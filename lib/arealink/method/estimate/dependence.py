"""Columns that depend on other columns within a class: a town on its state, a full name on its parts.

The columns are put in an order, and each may depend on a few earlier ones, its parents, by a multinomial logit:

    p(level | parents) is proportional to base[class, level] * product over the parents of factor[its state, level]

That is a Bayesian network, so each class stays a distribution however many columns are joined, and its size grows only
with their number. A parent's state is its level, or "missing". The classes of one family, such as the other pairs of
every pass, share the factors. The mixture holds the classes' margins, and takes log(p / margin) as an offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from arealink.method.arrays import Floats, Ints, Levels
from arealink.method.compare.layout import DIFFERENT, EXACT
from arealink.method.compiled import compiled
from arealink.method.estimate.logit import fit_logit

MOST_PARENTS = 3
SLACK = 0.05
"""The error in the log of a count that is let pass however many pairs show it, since pairs are not independent."""
SIGNIFICANT = 10.0
"""The squared z-score from which a cell speaks for a dependence."""
NESTED = float(np.log(100))
SPREAD = 3.0
"""The prior standard deviation of the log of a factor."""


@dataclass(frozen=True)
class Conditional:
    """How one column depends on its parents, in each class of a family."""

    column: int
    first_level: int
    """Where the column's levels start among those of all columns."""
    parents: tuple[int, ...]
    factors: tuple[Floats, ...]
    """For each parent, [its states, levels]."""
    base: Floats
    margin: Floats
    """[classes, levels]"""

    @cached_property
    def probabilities(self) -> Floats:
        """[classes, each parent's states..., levels]"""
        table = self.base
        for factor in self.factors:
            table = table[..., None, :] * factor
        return np.asarray(table / table.sum(axis=-1, keepdims=True))

    def nested_in(self) -> list[int]:
        """The parents whose disagreement all but rules out some level of agreement, as a state's does for a town."""
        log_odds = (np.log(factor[EXACT] / factor[DIFFERENT]) for factor in self.factors)
        return [
            parent for parent, own in zip(self.parents, log_odds, strict=True) if own.max() - own[DIFFERENT] > NESTED
        ]

    def cells(self, states: Levels, klass: Ints) -> Ints:
        """Each row's place in a table by class, each parent's state and the column's own."""
        cell = klass.astype(np.int32)
        for column, size in zip((*self.parents, self.column), self.shape[1:], strict=True):
            cell *= size
            cell += states[column]
        return cell

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.base), *map(len, self.factors), self.base.shape[1] + 1

    def fits(self, sizes: Sequence[int], classes: int) -> bool:
        """Whether its arrays have the shapes that columns of these sizes call for."""
        if max((self.column, *self.parents)) >= len(sizes) or self.first_level != sum(sizes[: self.column]):
            return False
        shapes = [(classes, sizes[self.column])] * 2 + [(sizes[c] + 1, sizes[self.column]) for c in self.parents]
        return shapes == [each.shape for each in (self.base, self.margin, *self.factors)]

    def to_dict(self) -> dict[str, Any]:
        places = {"column": self.column, "first_level": self.first_level, "parents": list(self.parents)}
        arrays = {"base": self.base.tolist(), "margin": self.margin.tolist()}
        return places | arrays | {"factors": [factor.tolist() for factor in self.factors]}

    @staticmethod
    def from_dict(saved: dict[str, Any]) -> "Conditional":
        factors, arrays = tuple(map(np.array, saved["factors"])), (np.array(saved[key]) for key in ("base", "margin"))
        return Conditional(saved["column"], saved["first_level"], tuple(saved["parents"]), factors, *arrays)


def states_of(levels: Levels, sizes: Sequence[int]) -> Levels:
    """[columns, rows]: the levels, with a column's size in place of MISSING."""
    return np.minimum(levels.T, np.array(sizes, np.uint8)[:, None], order="C")


def log_ratios(
    conditionals: Sequence[Conditional], states: Levels, klass: Ints, marginals: Floats, spans: Ints | None = None
) -> Floats:
    """[rows]: the log of how much likelier each row is in its class than if these columns were independent.

    `marginals` [groups, classes, all levels] are the mixture's. Where they differ from a conditional's own, as an
    area's do, they tilt its base. `spans` [groups, 2] are each group's first row and its end. Other rows get 0.
    """
    total, spans = np.zeros(len(klass)), np.array([[0, len(klass)]]) if spans is None else spans
    for each in conditionals:
        tilt = marginals[:, :, each.first_level : each.first_level + each.base.shape[1]] / each.margin
        table, columns = each.probabilities.reshape(-1, each.base.shape[1]), np.array([*each.parents, each.column])
        _add_ratios(states, klass, spans, columns, np.array(each.shape[1:]), table, each.margin, tilt, total)
    return total


@compiled
def _add_ratios(
    states: Levels, klass: Ints, spans: Ints, columns: Ints, shape: Ints, table: Floats, margin: Floats, tilt: Floats,
    total: Floats,
) -> None:  # fmt: skip
    """`columns` are the parents and then the column itself, and `table` is by class and parents' states, and by level.

    Each cell's ratio is worked out once for each group that has it.
    """
    own, levels = states[columns[-1]], table.shape[1]
    done, ratio = np.full(table.size, -1, np.int32), np.empty(table.size)
    for group in range(len(spans)):
        for row in range(np.uint64(spans[group, 0]), np.uint64(spans[group, 1])):
            level, stratum = own[row], np.int64(klass[row])
            if level == levels:
                continue
            for k in range(len(columns) - 1):
                stratum = stratum * shape[k] + states[np.uint64(columns[k]), row]
            cell = np.uint64(stratum * levels + level)
            if done[cell] != group:
                mass = 0.0
                for other in range(levels):
                    mass += table[stratum, other] * tilt[group, klass[row], other]
                done[cell], ratio[cell] = group, np.log(table[stratum, level] / (margin[klass[row], level] * mass))
            total[row] += ratio[cell]


@dataclass(frozen=True)
class Family:
    """Classes that share their factors, and the weighted rows that they are learned from."""

    sizes: Sequence[int]
    states: Levels
    klass: Ints
    weight: Floats
    contested: Floats
    """For each row, how much it holds the factors of its cells toward 1."""
    prior: Floats
    """[classes, all levels]: pseudo-counts."""

    def learn(self, column: int, candidates: Sequence[int]) -> Conditional | None:
        """Give a column its parents one at a time, for as long as one of the `candidates` is significant."""
        if not candidates:
            return None
        first = sum(self.sizes[:column])
        prior = self.prior[:, first : first + self.sizes[column]]
        centre = prior / prior.sum(axis=1, keepdims=True)
        current = self.refit(Conditional(column, first, (), (), centre, centre))
        while (rest := [c for c in candidates if c not in current.parents]) and len(current.parents) < MOST_PARENTS:
            if not (gain := self._gains(current, rest)).any():
                break
            parent = rest[int(gain.argmax())]
            factors = (*current.factors, np.ones((self.sizes[parent] + 1, self.sizes[column])))
            current = self.refit(replace(current, parents=(*current.parents, parent), factors=factors))
        return current if current.parents else None

    def refit(self, start: Conditional) -> Conditional:
        """Go on from `start` to the factors of highest posterior density.

        A class's base is the centre of its prior, times a factor that all classes share and one of its own.
        """
        cells, levels = start.cells(self.states, self.klass), self.sizes[start.column]
        stratum, counts, contested = _by_stratum(cells, self.weight, self.contested, prod(start.shape[:-1]), levels)
        prior = self.prior[:, start.first_level : start.first_level + levels]
        centre, starts = prior / prior.sum(axis=1, keepdims=True), np.cumsum([1, *start.shape[:-1]])
        # The terms are the shared factor, each class's, and then each state's of each parent.
        where = np.column_stack([0 * stratum, *np.unravel_index(stratum, start.shape[:-1])]) + np.append(0, starts[:-1])
        observed, held = (_by_term(where, sums, starts[-1]) for sums in (counts, contested))
        precision, usual = held + SPREAD**-2, observed[0].argmax()
        own = np.log(start.base / centre)
        logs = np.vstack([np.zeros(levels), own, *map(np.log, start.factors)])
        logs -= logs[:, [usual]]
        # With the commonest level and each parent's commonest state as references, the other factors are odds ratios,
        # which a prior can hold.
        for low, high in pairwise(starts[1:]):
            reference = low + observed[low:high].sum(axis=1).argmax()
            logs[1 : starts[1]] += logs[reference]
            logs[low:high] -= logs[reference].copy()
            precision[reference] = np.inf
        precision[0], precision[:, usual] = held[0] + (10 * SPREAD) ** -2, np.inf
        # Half a pair in each class keeps a probability for a level that was never seen.
        lone = np.tile(
            where[counts.sum(axis=1).argmax()] if len(where) else np.append(0, starts[:-1]), (len(centre), 1)
        )
        lone[:, 1] = np.arange(len(centre)) + 1
        where, counts = np.vstack([where, lone]), np.vstack([counts, centre / 2])
        fit_logit(where, counts, np.log(centre)[where[:, 1] - 1], precision, logs)
        margin = observed[1 : starts[1]] + prior
        _, own, *factors = np.split(np.exp(logs), starts[:-1])
        base = centre * own * np.exp(logs[0])
        return replace(start, factors=tuple(factors), base=base, margin=margin / margin.sum(axis=1, keepdims=True))

    def _gains(self, current: Conditional, candidates: Sequence[int]) -> Floats:
        """For each candidate, how far its table with the column lies from what `current` expects, beyond chance."""
        levels = self.sizes[current.column]
        stratum = current.cells(self.states, self.klass) // (levels + 1)
        observed, expected = np.full((2, len(candidates), max(self.sizes) + 1, levels), 1e-9)
        table = current.probabilities.reshape(-1, levels)
        _cross(self.states, current.column, np.array(candidates), stratum, self.weight, table, observed, expected)
        expected *= observed.sum(axis=1, keepdims=True) / expected.sum(axis=1, keepdims=True)
        deviance = 2 * (observed * np.log(observed / expected) - observed + expected)
        squared = deviance / (1 + SLACK**2 * np.maximum(observed, expected))
        return np.asarray(np.maximum(squared - SIGNIFICANT, 0).sum(axis=(1, 2)))


@compiled
def _by_term(where: Ints, sums: Floats, terms: int) -> Floats:
    """[terms, levels]: the `sums` of the strata that have each term."""
    total = np.zeros((terms, sums.shape[1]))
    for k in range(len(where)):
        for term in where[k]:
            for level in range(sums.shape[1]):
                total[term, level] += sums[k, level]
    return total


@compiled
def _by_stratum(cells: Ints, weight: Floats, contested: Floats, size: int, levels: int) -> tuple[Ints, Floats, Floats]:
    """The classes and parents' states that occur, and for each the sums by level of `weight` and of `contested`."""
    place, stratum, used = np.full(size, -1, np.int32), np.empty(min(size, len(cells)), np.int64), 0
    sums = np.zeros((2, len(stratum), levels))
    for row in range(len(cells)):
        own, level = divmod(cells[row], levels + 1)
        if level < levels:
            if place[own] < 0:
                place[own], stratum[used], used = used, own, used + 1
            sums[0, place[own], level] += weight[row]
            sums[1, place[own], level] += contested[row]
    return stratum[:used], sums[0, :used], sums[1, :used]


@compiled
def _cross(
    states: Levels, column: int, candidates: Ints, stratum: Ints, weight: Floats, probabilities: Floats,
    observed: Floats, expected: Floats,
) -> None:  # fmt: skip
    """Add up the observed and the expected counts [candidates, their states, the column's levels]."""
    levels = probabilities.shape[1]
    for row in range(len(weight)):
        if states[column, row] < levels:
            for k in range(len(candidates)):
                state = states[candidates[k], row]
                observed[k, state, states[column, row]] += weight[row]
                for level in range(levels):
                    expected[k, state, level] += weight[row] * probabilities[stratum[row], level]
