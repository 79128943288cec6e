"""From the kernel's patterns to the estimator's table.

The estimator's columns are the fields, and then a frequency column for each banded field, present only where the
field agrees exactly. Its classes are the matches, the housemates, and then the other pairs of each pass: a pass's
key distorts its non-matches, but its matches are just those matches whose pattern has the key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arealink.method.arrays import Array, Flags, Floats, Ints, Levels
from arealink.method.compare.comparer import further_levels
from arealink.method.compare.layout import ABSENT, BANDS, EXACT, FIRST_BAND, Layout
from arealink.method.compiled import compiled
from arealink.method.estimate.dependence import Conditional, log_ratios, states_of
from arealink.method.mixture import MISSING, Mixture, Patterns

MATCH, HOUSEHOLD, OTHER = 0, 1, 2
"""The classes. That of pass p's other pairs is OTHER + p."""
CLASS_NAMES = ("match", "household", "other")

_STATE = np.arange(ABSENT + 1)
_LEVEL = np.where(_STATE == ABSENT, MISSING, np.where(_STATE >= FIRST_BAND, EXACT, _STATE)).astype(np.uint8)
_BAND = np.where((_STATE >= FIRST_BAND) & (_STATE < ABSENT), _STATE - FIRST_BAND, MISSING).astype(np.uint8)


@dataclass(frozen=True)
class Columns:
    layout: Layout

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.layout.names, *(f"{self.layout.names[f]} frequency" for f in self.layout.banded))

    @cached_property
    def level_names(self) -> tuple[tuple[str, ...], ...]:
        return (*(field.levels for field in self.layout.fields), *(BANDS for _ in self.layout.banded))

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.level_names))

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *self.sizes])

    @cached_property
    def address(self) -> list[int]:
        """The fields that say where someone lives."""
        fields = self.layout.fields
        surnames = self.layout.with_role("surname")
        return [f for f, field in enumerate(fields) if field.field.in_household and not {f, field.parent} & {*surnames}]

    @cached_property
    def shared(self) -> Flags:
        """For each column, whether housemates tend to share its field."""
        return np.array([self.layout.fields[self.field(c)].field.in_household for c in range(len(self.sizes))])

    def span(self, column: int) -> slice:
        """A column's place among all levels."""
        return slice(self.starts[column], self.starts[column + 1])

    def field(self, column: int) -> int:
        """The field that a column describes."""
        fields = len(self.layout.fields)
        return column if column < fields else self.layout.banded[column - fields]

    def observed(self, marginals: Floats, present: Floats) -> Floats:
        """[classes, all levels]: the share of pairs that have each level's column, given the share with each field."""
        fields = [self.field(c) for c in range(len(self.sizes))]
        exact = np.where(np.arange(len(fields)) < len(present), 1, marginals[:, self.starts[fields] + EXACT])
        return np.repeat(present[fields] * exact, self.sizes, axis=1)

    def levels(self, pattern: Array) -> Levels:
        """[rows, columns], with MISSING for no value."""
        levels = np.empty((len(pattern), len(self.sizes)), np.uint8)
        fields = np.array([self.field(c) for c in range(len(self.sizes))])
        tables = np.array([_LEVEL if c == f else _BAND for c, f in enumerate(fields)])
        _look_up(np.array(pattern, np.uint32, order="C").view(np.uint8), fields, tables, levels)
        for field, rows, level in further_levels(self.layout, pattern):
            levels[rows, field] = level
        return levels


@compiled
def _look_up(pattern: Levels, fields: Ints, tables: Levels, levels: Levels) -> None:
    for row in range(len(levels)):
        for c in range(len(fields)):
            levels[row, c] = tables[c, pattern[row, np.uint64(fields[c] >> 1)] >> 4 * (fields[c] & 1) & 15]


@dataclass(frozen=True)
class Classes:
    """Which classes a pair may belong to."""

    households: bool
    key_present: Floats
    """[passes]: the share of all pairs in which both records have the key. Summing out missing values assumes that
    they are as common in every class, but a pass's own pairs never lack its key; this makes up for that."""
    dependence: tuple[tuple[Conditional, ...], ...] = ((), (), ())
    """Among matches, among housemates and among other pairs: the columns that depend on other columns."""
    ignored: tuple[int, ...] = ()
    """Columns that are taken as missing, since they only copy another."""
    tied: tuple[int, ...] = ()
    """Columns of frequency bands, in which a fit gives matches and housemates one distribution."""

    def tie(self, columns: Columns, mixture: Mixture) -> Mixture:
        """The mixture with one table for both classes in each `tied` column: their mean, by the pairs that have it."""
        if not self.tied:
            return mixture
        layout, cells, marginals = mixture.layout, mixture.cells(), mixture.marginals()[:, :OTHER]
        for c in self.tied:
            pairs = mixture.shares[:, :OTHER, None] * marginals[:, :, [columns.starts[columns.field(c)] + EXACT]]
            both = (pairs * marginals[:, :, columns.span(c)]).sum(axis=1) / pairs.sum(axis=1)
            for component in layout.component[:OTHER, c]:
                cells[:, layout.cells(component)] = both
        return Mixture.from_cells(layout, cells)

    def heeded(self, levels: Levels) -> Levels:
        if self.ignored:
            levels = levels.copy()
            levels[:, self.ignored] = MISSING
        return levels

    def patterns(
        self, columns: Columns, passes: Ints, levels: Levels, counts: Floats, group: Ints | None = None
    ) -> Patterns:
        """Rows with three slots: match, household and other."""
        levels = self.heeded(levels)
        classes = np.empty((len(passes), 3), np.int16)
        classes[:, MATCH], classes[:, HOUSEHOLD], classes[:, OTHER] = (
            MATCH,
            HOUSEHOLD if self.households else -1,
            passes + OTHER,
        )
        offsets = np.log(np.maximum(self.key_present, 1e-9))[:, None] * [1.0, 1.0, 0.0]
        return Patterns(levels, counts, columns.sizes, classes, offsets[passes], group=group)

    def offsets(self, patterns: Patterns) -> Callable[[Ints, Floats], Floats]:
        """A function that gives the patterns' offsets [rows, 3], with the dependence added for the rows of some groups.

        It takes those groups, and their marginals [groups, classes, all levels].
        """
        assert patterns.classes is not None and patterns.offsets is not None
        states, plain = states_of(patterns.levels, patterns.sizes), patterns.offsets
        only, passes = np.zeros(len(patterns), np.int8), (patterns.classes[:, OTHER] - OTHER).clip(0).astype(np.int8)

        def with_dependence(groups: Ints, marginals: Floats) -> Floats:
            starts, offsets = patterns.group_starts(groups.max() + 1), plain.copy()
            spans = np.stack([starts[groups], starts[groups + 1]], axis=1)
            for slot, conditionals in enumerate(self.dependence):
                klass, own = (only, marginals[:, slot : slot + 1]) if slot < OTHER else (passes, marginals[:, OTHER:])
                offsets[:, slot] += log_ratios(conditionals, states, klass, own, spans)
            return offsets

        return with_dependence
