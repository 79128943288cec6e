"""A field: where its values come from, what role it has, and the levels at which two values can agree."""

import re
from dataclasses import dataclass
from typing import Any, Self

import pydantic
from pydantic import model_validator

from arealink.spec.base import Section
from arealink.spec.comparators import COMPARATORS, Kind
from arealink.spec.source import Side

SLOT_LEVELS = 8
"""How many levels the kernel tests together. A field with more takes further slots, and compares more slowly."""
MAX_LEVELS = 50
MAX_VALUES = 4


@dataclass(frozen=True)
class Role:
    """What a role brings unless the field says otherwise."""

    kind: Kind
    levels: tuple[str, ...]
    frequency: bool = False
    household: bool = False


_CLOSE, _LOOSE = "jaro_winkler 0.86", "jaro_winkler 0.72"
_PHRASE = ("exact", "typo", "words 0.8", "double", "jaro_winkler 0.94", "words 0.55", _CLOSE, "words 0.3")
ROLES = {
    "given_name": Role(
        "text", ("exact", "nickname", "typo", _CLOSE, "initial", "phonetic", _LOOSE, "swapped"), frequency=True
    ),
    "surname": Role("text", ("exact", "typo", "double", _CLOSE, "phonetic", _LOOSE), frequency=True, household=True),
    "full_name": Role("text", _PHRASE, frequency=True),
    "initial": Role("text", ("exact",), frequency=True),
    "suffix": Role("text", ("exact",)),
    "business_name": Role("text", _PHRASE, frequency=True),
    "sex": Role("text", ("exact",)),
    "birth_date": Role(
        "date",
        ("exact", "partial", "day_month_swapped", "january_first", "typo", "one_part", "year", "near_year"),
        frequency=True,
    ),
    "date": Role("date", ("exact", "typo", "year", "near_year"), frequency=True),
    "age": Role("number", ("exact", "within 1", "within 3")),
    "number": Role("number", ("exact",), frequency=True),
    "address": Role(
        "text",
        ("exact", "typo", "words 0.8", "double", "jaro_winkler 0.92", "words 0.5"),
        frequency=True,
        household=True,
    ),
    "house_number": Role("text", ("exact", "typo"), household=True),
    "street": Role("text", ("exact", "typo", "jaro_winkler 0.88"), frequency=True, household=True),
    "unit": Role("text", ("exact",), household=True),
    "town": Role("text", ("exact", "jaro_winkler 0.9"), frequency=True, household=True),
    "postcode": Role("text", ("exact", "typo"), frequency=True, household=True),
    "phone": Role("text", ("exact", "typo"), frequency=True, household=True),
    "coordinates": Role("place", ("exact", "km 0.1", "km 1", "km 10"), household=True),
    "identifier": Role("text", ("exact", "typo", "edits 2"), frequency=True),
    "category": Role("text", ("exact",), frequency=True),
    "text": Role("text", _PHRASE, frequency=True),
}
PERSONAL = ("given_name", "birth_date", "full_name", "identifier")
"""The roles that tell one member of a household from another."""

PARTS = ("given", "middle", "surname", "nickname", "house_number", "street", "unit", "town", "postcode")


@dataclass(frozen=True)
class Level:
    """A test on two values, written `test` or `test threshold`."""

    name: str
    test: str
    threshold: float


def parse_level(text: str, kind: Kind) -> Level:
    """The level that `text` spells, or a ValueError that lists the choices."""
    test, _, rest = " ".join(text.split()).partition(" ")
    choices = [name for name, comparator in COMPARATORS.items() if kind in comparator.kinds]
    if test not in choices:
        raise ValueError(f'"{text}" is not a level of a {kind} field. Choose from: {", ".join(choices)}')
    bounds = COMPARATORS[test].thresholds
    if bounds is None:
        if rest:
            raise ValueError(f'the level "{test}" takes no threshold')
        return Level(test, test, 0.0)
    if not re.fullmatch(r"-?\d*\.?\d+", rest) or not bounds[0] <= float(rest) <= bounds[1]:
        raise ValueError(f'the level "{text}" needs a threshold from {bounds[0]} to {bounds[1]} after its name')
    return Level(f"{test} {rest}", test, float(rest))


Columns = str | tuple[str, ...]


class Field(Section):
    """An entry of `[fields]`. A bare role, `dob = "birth_date"`, stands for `{ role = "birth_date" }`."""

    role: str = "category"
    column: Columns | None = None
    """Its column in every source, by default its own name. A list is year, month and day for a date; latitude and
    longitude for coordinates; and for text, parts to join with a space."""
    left: Columns | None = None
    right: Columns | None = None
    columns: dict[Side, Columns] = pydantic.Field(default_factory=dict)
    """Its column in each source that has its own. `left` and `right` are short for two of these."""
    also: tuple[str, ...] | dict[Side, tuple[str, ...]] = ()
    """Columns that hold further values, such as a maiden name: in every source, or by source."""
    values: int | None = pydantic.Field(default=None, ge=1, le=MAX_VALUES)
    """How many values of a record are compared. By default, one for each of its columns."""
    sources: tuple[Side, ...] | None = None
    """The sources that have it, by default all."""
    part: str | None = None
    """Take one of `PARTS` from a full name or a one-line address."""
    left_part: str | None = None
    right_part: str | None = None
    parts: dict[Side, str] = pydantic.Field(default_factory=dict)
    missing: tuple[str, ...] = ()
    """Further placeholders that mean no value."""
    recode: dict[Side, dict[str, str]] = pydantic.Field(default_factory=dict)
    """For a source with codes of its own, what to read in place of each. Values that are not listed stay."""
    levels: tuple[str, ...] | None = None
    gap: float = 0.0
    """For a number: how much greater the right file's value is expected to be, such as the years between censuses."""
    gaps: dict[Side, float] = pydantic.Field(default_factory=dict)
    function: str | None = None
    """`module:name` of a similarity on two strings, for levels such as `function 0.8`."""
    frequency: bool | None = None
    household: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_role(cls, value: Any) -> Any:
        return {"role": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.role not in ROLES:
            raise ValueError(f'"{self.role}" is not a role. Choose from: {", ".join(ROLES)}')
        for part in (self.part, self.left_part, self.right_part, *self.parts.values()):
            if part not in (None, *PARTS):
                raise ValueError(f'"{part}" is not a part. Choose from: {", ".join(PARTS)}')
        tests = [level.test for level in self.tests]
        if len(tests) > MAX_LEVELS or len({level.name for level in self.tests}) < len(tests):
            raise ValueError(f'a field has at most {MAX_LEVELS} levels, "exact" among them, and none twice')
        if ("function" in tests) != (self.function is not None):
            raise ValueError('function = "module:name" and a level such as "function 0.8" go together')
        if self.function and (self.also or (self.values or 1) > 1):
            raise ValueError("a field with a function takes one value")
        if self.recode and self.kind != "text":
            raise ValueError("only a field of text, such as a category, can be recoded")
        if (self.gap or self.gaps) and self.kind != "number":
            raise ValueError("only an age or a number has a gap")
        return self

    @property
    def kind(self) -> Kind:
        return ROLES[self.role].kind

    @property
    def tests(self) -> tuple[Level, ...]:
        """The levels in the order that they are tried. The first is always `exact`."""
        given = ROLES[self.role].levels if self.levels is None else self.levels
        levels = [parse_level(text, self.kind) for text in ("exact", *(t for t in given if t.strip() != "exact"))]
        # `swapped` is tried last wherever it stands, and the kernel needs it in the field's first slot.
        for late in (level for level in levels[SLOT_LEVELS:] if level.test == "swapped"):
            levels.remove(late)
            levels.insert(SLOT_LEVELS - 1, late)
        return tuple(levels)

    @property
    def by_frequency(self) -> bool:
        return ROLES[self.role].frequency if self.frequency is None else self.frequency

    @property
    def in_household(self) -> bool:
        return ROLES[self.role].household if self.household is None else self.household

    def columns_in(self, name: str, side: Side) -> tuple[str, ...]:
        """The columns that the field called `name` reads in one source: none, if that source lacks it."""
        if self.sources is not None and side not in self.sources:
            return ()
        columns = {"left": self.left, "right": self.right, **self.columns}.get(side) or self.column or name
        return (columns,) if isinstance(columns, str) else columns

    def also_in(self, side: Side) -> tuple[str, ...]:
        if self.sources is not None and side not in self.sources:
            return ()
        return self.also.get(side, ()) if isinstance(self.also, dict) else self.also

    @property
    def has_parts(self) -> bool:
        return bool(self.part or self.left_part or self.right_part or self.parts)

    def part_of(self, side: Side) -> str | None:
        return {"left": self.left_part, "right": self.right_part, **self.parts}.get(side) or self.part

    def gap_in(self, side: Side) -> float:
        return {"right": self.gap, **self.gaps}.get(side, 0.0)
