"""A whole configuration."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, Self

import pydantic
from pydantic import field_validator, model_validator

from arealink.spec.base import Section
from arealink.spec.comparators import Kind
from arealink.spec.field import MAX_VALUES, Field
from arealink.spec.rules import MAX_RULES, Rule, RuleOptions
from arealink.spec.settings import Cardinality, DecisionOptions, ModelOptions, OutputOptions, WorkOptions
from arealink.spec.source import LEFT_AND_RIGHT, Pairing, Side, Source

AREA = "area"
MAX_FIELDS = 100
MAX_PASSES = 32  # a record's passes travel as the bits of one integer
SOURCE_BITS = 5
MAX_SOURCES = 1 << SOURCE_BITS  # a record's source travels in the lowest bits of its keys
DERIVATIONS: dict[str, Kind] = {
    **dict.fromkeys(("prefix", "suffix", "soundex", "metaphone", "nysiis"), "text"),
    **dict.fromkeys(("year", "month", "day"), "date"),
}


@dataclass(frozen=True)
class Key:
    """One part of a pass's key: a field or column, or something derived from one, such as `prefix(zip, 3)`."""

    source: str
    derivation: str | None = None
    length: int = 0

    @property
    def name(self) -> str:
        if self.derivation is None:
            return self.source
        return (
            f"{self.derivation}({self.source}, {self.length})" if self.length else f"{self.derivation}({self.source})"
        )


def parse_key(text: str) -> Key:
    call = re.fullmatch(r"\s*(\w+)\(\s*([^,]+?)\s*(?:,\s*(\d+)\s*)?\)\s*", text)
    if call is None:
        return Key(text)
    derivation, source, length = call[1], call[2], int(call[3] or 0)
    if derivation not in DERIVATIONS:
        raise ValueError(f'"{text}" is not a derived key. Choose from: {", ".join(DERIVATIONS)}')
    if (derivation in ("prefix", "suffix")) != (length > 0):
        raise ValueError(f'"{text}": prefix and suffix take a length, as in "prefix(zip, 3)", and the others none')
    return Key(source, derivation, length)


@cache
def pairings_among(once: tuple[bool, ...], *, within: bool) -> tuple[Pairing, ...]:
    """Every two sources and, with `within`, each that does not list a person `once` with itself."""
    found, slots = list[Pairing](), [0] * len(once)
    for a, b in combinations_with_replacement(range(len(once)), 2):
        if a != b or (within and not once[a]):
            found.append(Pairing(len(found), (a, b), (once[b], once[a]), (slots[a], slots[b])))
            slots[a], slots[b] = slots[a] + 1, slots[b] + 1
    return tuple(found)


class Spec(Section):
    """What to link, and how: any number of `sources`, or `left` and `right`, or `left` alone to deduplicate it."""

    left: Source = Source()
    right: Source | None = None
    sources: dict[Side, Source] | None = pydantic.Field(None, min_length=1, max_length=MAX_SOURCES)
    id: str | None = None
    """The id column. Without one, row numbers serve."""
    area: str | None = None
    household: str | tuple[str, ...] | None = None
    """Columns that identify a household within each file. They are never compared between records."""
    cardinality: Cardinality = "one-to-one"
    fields: dict[str, Field] = pydantic.Field(min_length=1, max_length=MAX_FIELDS)
    passes: tuple[tuple[str, ...], ...] | None = pydantic.Field(None, min_length=1, max_length=MAX_PASSES)
    groups: tuple[str, ...] = ()
    """Fields or columns by which errors are estimated."""
    rules: RuleOptions = RuleOptions()
    model: ModelOptions = ModelOptions()
    decision: DecisionOptions = DecisionOptions()
    work: WorkOptions = WorkOptions()
    output: OutputOptions = OutputOptions()

    @field_validator("passes", mode="before")
    @classmethod
    def _single_keys(cls, passes: Any) -> Any:
        return [[key] if isinstance(key, str) else key for key in passes] if isinstance(passes, list) else passes

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_sources()
        self._check_rules()
        if self.has_area and AREA in self.fields:
            raise ValueError('the area is compared already: remove "area" from [fields]')
        if self.has_area and self.sources is None and not all(self.area_column(side) for side in self.sides):
            raise ValueError("only one file has an area column: name it for both, or for neither")
        if self.passes is None and not self.has_area:
            raise ValueError('say which pairs to compare: set area, or passes such as [["zip"], ["surname", "dob"]]')
        if len(self.keys) > MAX_PASSES:
            raise ValueError(f"there may be {MAX_PASSES} passes at most, counting one for each trusted field")
        for key in (key for keys in self.keys for key in keys):
            kind = self.fields[key.source].kind if key.source in self.fields else None
            if key.derivation and kind not in (None, DERIVATIONS[key.derivation]):
                raise ValueError(f'passes: "{key.name}" needs a {DERIVATIONS[key.derivation]} field')
        if len({frozenset(keys) for keys in self.keys}) < len(self.keys):
            raise ValueError("passes: the same pass is listed twice")
        for side in self.sides:
            compared = {column for name, field in self.fields.items() for column in field.columns_in(name, side)}
            if self.id_column(side) in compared | {key.source for keys in self.keys for key in keys}:
                raise ValueError("the id column is never evidence: remove it from [fields] and passes")
        named = [name for group in self.model.interactions for name in group]
        for name in named + [constraint.field for constraint in self.model.constraints if constraint.field]:
            if name not in self.fields:
                raise ValueError(f'[model] names the field "{name}". The fields are: {", ".join(self.fields)}')
        return self

    def _check_sources(self) -> None:
        if self.sources is None:
            if any("once" in self.source(side).model_fields_set for side in self.sides):
                raise ValueError("once belongs under [sources.NAME]. For [left] and [right], set cardinality")
            if self.right is not None and (self.left.once_per or self.right.once_per):
                raise ValueError("to use once_per with two files, name them as [sources.NAME]")
        elif self.left != Source() or self.right is not None or "cardinality" in self.model_fields_set:
            raise ValueError(
                "[sources] takes the place of [left], [right] and cardinality. Say once = true in a source"
            )
        for name in self.sides:
            if not (name.isprintable() and name == name.strip() != "") or ":" in name or name in ("model", "labels"):
                raise ValueError(f'a source cannot be called "{name}". Use no colon, and not "model" or "labels"')
        if len({name.casefold() for name in self.sides}) < len(self.sides):
            raise ValueError("two sources' names differ only in letter case. Rename one")
        for side in (side for side in self.sides if self.source(side).history):
            if self.source(side).prefix_ids or not self.id_column(side):
                raise ValueError(f"history = true needs an id column in {side}, with no prefix_ids")
        if not self.pairings:
            raise ValueError("the only source lists each person once, so there is nothing to link. Add a source")
        for name, field in self.fields.items():
            named = [*field.columns, *field.parts, *field.gaps, *field.recode, *(field.sources or ())]
            named += [*field.also] if isinstance(field.also, dict) else []
            if self.sources is not None:
                named += ["left"] * bool(field.left or field.left_part)
                named += ["right"] * bool(field.right or field.right_part or field.gap)
            if unknown := [side for side in named if side not in (self.sources or LEFT_AND_RIGHT)]:
                raise ValueError(f'fields.{name} names the source "{unknown[0]}". They are: {", ".join(self.sides)}')
            if not any(field.columns_in(name, side) for side in self.sides):
                raise ValueError(f"fields.{name} is in no source. List some under its sources, or remove it")

    def _check_rules(self) -> None:
        if len(self.all_rules) > MAX_RULES:
            raise ValueError(f"there may be {MAX_RULES} rules at most")
        for rule in self.rules.stated:
            names = [rule.field, rule.other] if rule.test == "never_after" else [rule.field]
            if unknown := [name for name in names if name not in self.fields]:
                raise ValueError(f'[rules] names the field "{unknown[0]}". The fields are: {", ".join(self.fields)}')
            if any(self.values_of(name) > 1 for name in names):
                raise ValueError(f"rules.{rule.test}: a rule takes fields with one value, and {rule.field} has several")
            kinds = {self.fields[name].kind for name in names}
            if rule.test in ("at_most_apart", "never_after") and kinds not in ({"date"}, {"number"}):
                raise ValueError(f"rules.{rule.test}: {' and '.join(names)} must hold dates alone, or numbers alone")

    @property
    def sides(self) -> tuple[Side, ...]:
        """The name of each source, by its number."""
        return tuple(self.sources or LEFT_AND_RIGHT[: 1 + (self.right is not None)])

    @property
    def once(self) -> tuple[bool, ...]:
        """Whether each source lists a person once."""
        if self.right is None:
            return tuple(self.source(side).once for side in self.sides)
        return self.cardinality.startswith("one"), self.cardinality.endswith("one")

    @property
    def pairings(self) -> tuple[Pairing, ...]:
        """Every two sources, and each that may repeat a person with itself. `left` and `right` are one pairing only."""
        return pairings_among(self.once, within=self.right is None)

    @property
    def pairings_by_sources(self) -> dict[tuple[int, int], Pairing]:
        return {each.sources: each for each in self.pairings}

    @property
    def clustered(self) -> bool:
        """Whether a person can have three records that are all compared. If not, a partition is just a matching."""
        return len(self.pairings) > 1 or self.pairings[0].within

    @property
    def all_rules(self) -> list[Rule]:
        """The stated rules, and then those that follow from the sources and the names."""
        panels = [Rule("once_per", column, side) for side in self.sides if (column := self.source(side).once_per)]
        return [*self.rules.stated, *panels, *[Rule("generation"), Rule("newborn")] * self.rules.suffixes]

    @property
    def has_area(self) -> bool:
        return any(self.area_column(side) for side in self.sides)

    @property
    def keys(self) -> tuple[tuple[Key, ...], ...]:
        """Each pass's key. An empty one proposes every pair. A trusted field has a pass of its own."""
        passes = ((AREA,),) if self.passes is None else self.passes
        passes += tuple((name,) for name in dict.fromkeys(self.rules.trusted) if {(name,), ()}.isdisjoint(passes))
        texts = ([AREA if text == self.area else text for text in keys] for keys in passes)
        return tuple(tuple(dict.fromkeys(parse_key(text) for text in keys)) for keys in texts)

    @property
    def household_columns(self) -> tuple[str, ...]:
        return (self.household,) if isinstance(self.household, str) else self.household or ()

    def values_of(self, name: str) -> int:
        """How many values of a field are compared. A history brings three of each that can change and is in no rule."""
        field = self.fields[name]
        ruled = any(name in (rule.field, rule.other) for rule in self.rules.stated)
        changing = field.kind == "text" and field.role != "sex" and not (ruled or field.function)
        usual = 3 if changing and any(self.source(side).history for side in self.sides) else 1
        return field.values or min(max(usual, *(1 + len(field.also_in(side)) for side in self.sides)), MAX_VALUES)

    def source(self, side: Side) -> Source:
        if self.sources is not None:
            return self.sources[side]
        return self.left if side == "left" or self.right is None else self.right

    def names_of(self, pairing: Pairing) -> tuple[Side, Side]:
        return self.sides[pairing.sources[0]], self.sides[pairing.sources[1]]

    def id_column(self, side: Side) -> str | None:
        return self.source(side).id or self.id

    def area_column(self, side: Side) -> str | None:
        return self.source(side).area or self.area
