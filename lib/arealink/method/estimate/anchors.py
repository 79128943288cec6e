"""Anchoring the match class: what matches do on a field is learned from pairs that the other fields vouch for.

Left free, EM lets a field vouch for itself: a class that favours one town of birth takes in that town's pairs, and so
favours it more. Here a pattern's expected matches count in a field's table by the probability of a match with that
field hidden, so a pair that only this field speaks for counts for next to nothing. They count by their own probability
once more, so that what the other classes explain about as well is left to those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arealink.method.arrays import Floats, Ints, Levels
from arealink.method.compare.layout import EXACT
from arealink.method.estimate.dependence import Conditional, log_ratios
from arealink.method.estimate.fitted import match_log_odds
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.table import HOUSEHOLD, MATCH, OTHER
from arealink.method.mixture import Mixture
from arealink.method.mixture.cells import connected
from arealink.method.odds import probability_of


@dataclass(frozen=True)
class Anchors:
    setting: Setting
    tables: Sequence[tuple[int, ...]]
    """The sets of fields that the match class holds in one table."""

    @cached_property
    def views(self) -> list[list[int]]:
        """The sets of columns that are hidden together: a table's, or one field's, with its frequency.

        A full name and its parts give each other away, so each is hidden with the others.
        """
        columns, layout = self.setting.columns, self.setting.columns.layout
        groups = [*self.tables, *((f,) for f in range(len(layout.fields)))]
        if layout.with_role("full_name"):
            groups.append(tuple(layout.with_role("full_name", "given_name", "surname", "initial")))
        return [[c for c in range(len(columns.sizes)) if columns.field(c) in own] for own in connected(groups)]

    def vouched(
        self, mixture: Mixture, dependence: Sequence[Sequence[Conditional]], states: Levels, passes: Ints, logs: Floats
    ) -> Floats:
        """[columns, rows]: the probability of a match with each column's view hidden. `logs` are [rows, 3]."""
        parts = self._parts(mixture, dependence, states, passes)
        probabilities = np.empty(states.shape)
        for view in self.views:
            rest = logs.T - parts[:, view].sum(axis=1)
            probabilities[view] = probability_of(match_log_odds(rest.T))
        return probabilities

    def _parts(
        self, mixture: Mixture, dependence: Sequence[Sequence[Conditional]], states: Levels, passes: Ints
    ) -> Floats:
        """[3, columns, rows]: each column's term in each slot's log probability. A table's goes to its first column."""
        columns, marginals = self.setting.columns, mixture.marginals()
        parts = np.zeros((3, *states.shape))
        for slot, classes in enumerate(([MATCH], [HOUSEHOLD], list(range(OTHER, mixture.classes)))):
            klass = (passes * (slot == OTHER)).astype(np.int8)
            for c in range(len(columns.sizes)):
                table = np.log(np.column_stack([marginals[0, classes, columns.span(c)], np.ones(len(classes))]))
                parts[slot, c] = table[klass, states[c]]
            for fields in map(list, self.tables):
                parts[slot, fields] = 0
                joint = np.array([_with_missing(mixture.joint(k, fields)) for k in classes])
                parts[slot, fields[0]] = np.log(joint + 1e-300)[(klass, *states[fields])]
            for conditional in dependence[slot]:
                parts[slot, conditional.column] += log_ratios([conditional], states, klass, marginals[:, classes])
        # A pass's share of the pairs holds its key's evidence. With the key hidden there would be this many more.
        for p, key in enumerate(columns.layout.passes):
            for f in key:
                parts[OTHER, f, passes == p] += np.log(self.setting.u[f][EXACT])
        return parts


def match_counts(mixture: Mixture, states: Levels, weights: Floats, guess: Floats) -> Floats:
    """[cells]: the expected counts of the match class's tables, from each column's own `weights` [columns, rows].

    For each pair that a table counts, `guess` [cells] is added to it.
    """
    layout, cells = mixture.layout, mixture.cells()[0]
    counts = np.zeros(len(cells))
    for component in np.unique(layout.component[MATCH]):
        fields = list(layout.fields(component))
        table = cells[layout.cells(component)].reshape([mixture.sizes[f] for f in fields])
        wide = _with_missing(table)
        seen = np.bincount(np.ravel_multi_index(tuple(states[fields]), wide.shape), weights[fields[0]], wide.size)
        seen[-1] = 0  # nothing observed
        # A count with missing fields is spread over the cells that agree with it, in proportion to them.
        ratio = seen.reshape(wide.shape) / np.maximum(wide, 1e-300)
        for axis in range(table.ndim):
            ratio = np.delete(ratio, -1, axis) + ratio.take([-1], axis)
        counts[layout.cells(component)] = (ratio * table).ravel() + seen.sum() * guess[layout.cells(component)]
    return counts


def _with_missing(table: Floats) -> Floats:
    """A joint table with one more level on each axis, which holds the sum over that axis."""
    for axis in range(table.ndim):
        table = np.concatenate([table, table.sum(axis=axis, keepdims=True)], axis=axis)
    return table
