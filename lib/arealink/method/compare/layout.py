"""The fields that a pair is compared on, and how their states are numbered.

Every part of a pass's key is compared too. A pattern therefore tells which pass proposed its pair, and one match
class can serve every pass.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from arealink.errors import InputError
from arealink.spec.field import SLOT_LEVELS, Columns, Field, Level
from arealink.spec.linkage import AREA, MAX_PASSES, Key, Spec
from arealink.spec.source import Side

# A slot's state in four bits. Its levels count from EXACT; past them lie exact agreements, by frequency band.
DIFFERENT, EXACT, FIRST_BAND, ABSENT = 0, 1, SLOT_LEVELS + 1, 15
BANDS = ("very rare", "rare", "uncommon", "average", "common", "very common")
STATES_PER_INTEGER = 8


@dataclass(frozen=True)
class Compared:
    """A configured field, the area, or a part of a key. A derived key names the field that it is made from."""

    name: str
    field: Field
    key: Key | None = None
    parent: int | None = None
    values: int = 1
    """How many values of a record are compared."""

    @cached_property
    def levels(self) -> tuple[str, ...]:
        return ("different", *(level.name for level in self.field.tests))

    @cached_property
    def fuzzy(self) -> bool:
        """Whether the kernel needs the text itself, and not only its hash."""
        return self.field.kind == "text" and any(level.test not in ("exact", "swapped") for level in self.field.tests)

    @cached_property
    def by_words(self) -> bool:
        """Whether the kernel needs the rarity of each word of the text."""
        return any(level.test == "words" for level in self.field.tests)


@dataclass(frozen=True)
class Slot:
    """Four bits of a packed pattern: which of up to SLOT_LEVELS tests of one field a pair passes first."""

    field: int
    tests: tuple[Level, ...]
    """The first is always `exact`."""
    skipped: int
    """What to add to a state above EXACT to have the field's level."""


@dataclass(frozen=True, eq=False)
class Layout:
    fields: tuple[Compared, ...]
    passes: tuple[tuple[int, ...], ...]
    pass_names: tuple[str, ...]
    banded: tuple[int, ...]
    """The fields whose exact agreements are told apart by frequency."""
    area: int | None
    swap: tuple[int, int] | None
    """The two fields that may hold each other's values. The first has the level; the second is then left out."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """Slot f is field f's. Those for any field's further levels come after."""
        tests, more = [compared.field.tests for compared in self.fields], SLOT_LEVELS - 1
        slots = (
            Slot(f, (own[0], *own[1 + skipped :][:more]), skipped)
            for f, own in enumerate(tests)
            for skipped in range(0, max(len(own) - 1, 1), more)
        )
        return tuple(sorted(slots, key=lambda slot: slot.skipped))

    @cached_property
    def value_columns(self) -> tuple[tuple[int, int], ...]:
        """The field and the value of each column of codes. `codes` has the first values, and `others` the rest."""
        every = ((f, k) for f, field in enumerate(self.fields) for k in range(field.values))
        return tuple(sorted(every, key=lambda column: column[1] > 0))

    def columns_of(self, f: int) -> list[int]:
        return [c for c, (own, _) in enumerate(self.value_columns) if own == f]

    @cached_property
    def key_columns(self) -> tuple[tuple[int, tuple[int, ...]], ...]:
        """A pass, and the `value_columns` of its key, for each key that a record has. Column p is pass p's first."""
        every = [(p, own) for p, key in enumerate(self.passes) for own in product(*map(self.columns_of, key))]
        return tuple(sorted(every, key=lambda column: column[1] != self.passes[column[0]]))

    @cached_property
    def joins(self) -> tuple[tuple[int, int, int], ...]:
        """Each way to propose a pair, in order: a pass, and a left and a right one of its `key_columns`."""
        own = [[c for c, (of, _) in enumerate(self.key_columns) if of == p] for p in range(len(self.passes))]
        return tuple((p, *two) for p, columns in enumerate(own) for two in product(columns, columns))

    @property
    def pattern_width(self) -> int:
        """How many 32-bit integers hold a packed pattern."""
        return -(-len(self.slots) // STATES_PER_INTEGER)

    def field(self, name: str) -> Compared:
        return self.fields[self.names.index(name)]

    @property
    def by_words(self) -> list[int]:
        return [f for f, field in enumerate(self.fields) if field.by_words]

    def read_in(self, side: Side) -> Iterator[tuple[Compared, tuple[str, ...]]]:
        """Each field that is not derived from another, with its columns in one source: none, if that lacks it."""
        return ((each, each.field.columns_in(each.name, side)) for each in self.fields if each.key is None)

    def plain_columns(self, groups: Sequence[str]) -> list[str]:
        """The groups that are plain columns. A text field is grouped by its standardised value."""
        return [name for name in groups if name not in self.names or self.field(name).field.kind != "text"]

    def with_role(self, *roles: str) -> list[int]:
        return [f for f, field in enumerate(self.fields) if field.parent is None and field.field.role in roles]


def lay_out(spec: Spec) -> Layout:
    fields = {name: Compared(name, field, values=spec.values_of(name)) for name, field in spec.fields.items()}
    if spec.has_area:
        columns: dict[Side, Columns] = {side: column for side in spec.sides if (column := spec.area_column(side))}
        fields[AREA] = Compared(AREA, Field(frequency=False, household=True, columns=columns, sources=tuple(columns)))
    for key in (key for keys in spec.keys for key in keys):
        if key.source not in fields:
            role = "date" if key.derivation in ("year", "month", "day") else "category"
            fields[key.source] = Compared(key.source, Field(role=role, levels=(), frequency=False))
        if key.derivation:
            derived = Field(frequency=False, household=fields[key.source].field.in_household)
            fields.setdefault(
                key.name, Compared(key.name, derived, key, list(fields).index(key.source), fields[key.source].values)
            )
    panels = [rule for rule in spec.all_rules if rule.test == "once_per"]
    for name in (rule.field for rule in panels if rule.field not in fields):
        sources = tuple(rule.other for rule in panels if rule.field == name)
        fields[name] = Compared(name, Field(levels=(), frequency=False, sources=sources))
    names, compared = list(fields), tuple(fields.values())
    swappers = [f for f, field in enumerate(compared) if "swapped" in field.levels]
    surnames = [f for f, field in enumerate(compared) if field.field.role == "surname" and f not in swappers[:1]]
    layout = Layout(
        fields=compared,
        passes=tuple(tuple(names.index(key.name) for key in keys) for keys in spec.keys),
        pass_names=tuple(" + ".join(key.name for key in keys) or "all pairs" for keys in spec.keys),
        banded=tuple(f for f, field in enumerate(compared) if field.field.by_frequency and spec.model.frequencies),
        area=names.index(AREA) if spec.has_area else None,
        swap=(swappers[0], surnames[0]) if swappers and surnames else None,
    )
    if len(layout.key_columns) > MAX_PASSES:
        cause = f"the passes give a record {len(layout.key_columns)} keys, counting each of a field's values"
        raise InputError(f"{cause}, and the limit is {MAX_PASSES}. Use fewer passes, or lower values under [fields]")
    return layout
