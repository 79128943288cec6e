"""What one file says about its people: its id, and the traits that its columns hold, alone or together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.files.columns import MAX_LENGTH
from arealink.method.standardise.strings import sub
from arealink.method.tables import among, to_arrow, to_numpy
from arealink.propose.contents import Column, joint, recognise, together
from arealink.propose.hints import about_an_event, about_birth, further_value_of
from arealink.propose.sample import FileSample
from arealink.propose.several import first_values

_CODED = ("category", "birthplace")
_ALWAYS = 0.97
_NAMED = ("given_name", "surname", "full_name")


@dataclass(frozen=True)
class Trait:
    """One side of a possible field."""

    kind: str
    columns: tuple[Column, ...]
    part: str | None = None
    also: tuple[str, ...] = ()
    """Further columns with its values."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def first(self) -> Column:
        return self.columns[0]


@dataclass(frozen=True)
class File:
    side: str
    """Its name as a source."""
    sample: FileSample
    id: str | None
    household: str | None
    traits: list[Trait]
    left_out: dict[str, str]
    """The reason for each column that is no trait."""
    several: dict[str, int]
    """How many values a cell may have, for the columns where that is over one. The sample has just the first."""

    def of(self, *kinds: str) -> list[Trait]:
        return [trait for trait in self.traits if trait.kind in kinds]


def understand(side: str, sample: FileSample) -> File:
    left_out, (sample, several) = {}, first_values(sample)
    columns = []
    for position, name in enumerate(sample.table.column_names):
        if (pc.max(pc.utf8_length(sample.table[name])).as_py() or 0) > MAX_LENGTH:
            left_out[name] = "its cells are too long to compare"
        elif (column := Column.of(name, position, sample.table[name])).filled:
            columns.append(column)
        else:
            left_out[name] = "it is empty"
    kinds = _credible(columns, {column.name: recognise(column) for column in columns})
    own_id = _find_id(sample, columns, kinds)
    traits, household = [], None
    for column in (column for column in columns if column.name != own_id):
        kind, usual = kinds[column.name], column.counts.max() / column.filled
        if kind == "household":
            household = column.name
        elif kind == "row" or _numbers_rows(column, sample):
            left_out[column.name] = "it looks like an id, and an id is never evidence"
        elif column.filled >= 20 and kind != "suffix" and usual > (0.995 if kind in _CODED else 0.95):
            left_out[column.name] = "it is nearly constant"
        else:
            traits.append(Trait(kind, (column,)))
    traits = _places(_dates(traits))
    for step in (_with_further_columns, _names, _house_numbers, _by_company):
        traits = step(traits)
    for trait, repeated in list(_repeats(traits)):
        left_out[trait.first.name] = f"it repeats {' and '.join(repeated)}"
    traits = [trait for trait in traits if trait.first.name not in left_out]
    return File(side, sample, own_id, household, traits, left_out, several)


def _with_further_columns(traits: list[Trait]) -> list[Trait]:
    """A maiden name joins the surname, an earlier address the address, and so on."""
    further = [
        (trait, kinds) for trait in traits if len(trait.columns) == 1 and (kinds := further_value_of(trait.first.name))
    ]
    own = [trait for trait in traits if all(trait is not other for other, _ in further)]
    for trait, kinds in further:
        fitting = [
            k for k, each in enumerate(own) if len(each.columns) == 1 and {each.kind, each.first.hint} & {*kinds}
        ]
        shares = [trait.first.share(among(trait.first.values, own[k].first.values)) for k in fitting]
        if fitting:
            k = fitting[int(np.argmax(shares))]
            own[k] = replace(own[k], also=(*own[k].also, trait.first.name))
        else:
            own.append(trait)
    return sorted(own, key=lambda trait: trait.first.position)


def _credible(columns: list[Column], kinds: dict[str, str]) -> dict[str, str]:
    """Each column's kind, with plain text in place of a guess that the rest of the file speaks against.

    Places and firms are named for people, so values that look like names show little. They are taken for the person's
    own name only if most records have one, few share it, and no heading has claimed that name. The same goes for a date
    of birth.
    """
    claimed = {kinds[column.name] for column in columns if column.hint is not None}
    if "full_name" in claimed or {"given_name", "surname"} <= claimed:
        claimed.update(_NAMED)
    credible = dict(kinds)
    for column in (column for column in columns if column.hint is None):
        kind = kinds[column.name]
        doubtful = kind in claimed or 2 * column.filled < len(column.codes)
        if kind == "full_name" and column.distinct < column.filled / 50:
            doubtful = True
        if doubtful and kind in (*_NAMED, "birth_date"):
            credible[column.name] = "date" if kind == "birth_date" else "text"
    return credible


def _find_id(sample: FileSample, columns: list[Column], kinds: dict[str, str]) -> str | None:
    """The likeliest column that is unique. A national number is worth more as evidence, so it is never chosen."""

    def rank(column: Column) -> int:
        kind = kinds[column.name]
        if kind in ("row", "id"):
            return 5 if kind == "row" else 4
        if column.hint is not None or kind not in ("identifier", "number", "category", "text", "postcode"):
            return 0
        if _numbers_rows(column, sample):  # plain numbers say no more than the row numbers do
            return 2 if column.share(r"^\d+$") == 1 else 3
        return int(column.position == 0 and column.share(r"\d") > 0.9)

    distinct = (column for column in columns if column.distinct == len(column.codes) and rank(column))
    return next(
        (column.name for column in sorted(distinct, key=lambda c: -rank(c)) if sample.unique(column.name)), None
    )


def _numbers_rows(column: Column, sample: FileSample) -> bool:
    """Whether it counts up through the file, perhaps after some letters."""
    if column.hint or column.distinct < 0.95 * len(column.codes) or column.share(r"^\D*\d{1,15}\D*$") < 0.99:
        return False
    digits = pc.utf8_slice_codeunits(sub(column.values, r"\D", ""), 0, 15)
    numbers = to_numpy(pc.ascii_lpad(digits, 1, "0").cast(pa.int64()))
    return bool(np.ptp(numbers) < 3 * sample.records and len(np.unique(numbers)) == len(numbers))


def _dates(traits: list[Trait]) -> list[Trait]:
    """Put a year together with the nearest month and day. A month or day that is left over is a category."""
    traits = list(traits)
    for year in sorted((t for t in traits if t.kind == "year"), key=lambda t: not about_birth(t.first.name)):
        parts = [year]
        for kind in ("month", "day"):
            near = [(abs(t.first.position - year.first.position), k) for k, t in enumerate(traits) if t.kind == kind]
            if not near:
                break
            parts.append(traits[min(near)[1]])
        if len(parts) == 3 or (len(parts) == 2 and parts[1].first.hint):
            name = year.first.name
            born = about_birth(name) or (np.nanstd(year.first.numbers) > 8 and not about_an_event(name))
            date = Trait("birth_date" if born else "date", tuple(part.first for part in parts))
            traits = [date if t is year else t for t in traits if not any(t is part for part in parts[1:])]
    return [replace(t, kind="category") if t.kind in ("month", "day") else t for t in traits]


def _places(traits: list[Trait]) -> list[Trait]:
    halves = [t for t in traits if t.kind in ("latitude", "longitude", "degrees")]
    halves.sort(key=lambda t: t.kind == "longitude" or t.first.between(-90, 90) < 0.95)
    others = [t for t in traits if t.kind not in ("latitude", "longitude", "degrees")]
    if len(halves) != 2:
        return others + [replace(t, kind="number") for t in halves]
    return [*others, Trait("coordinates", (halves[0].first, halves[1].first))]


def _names(traits: list[Trait]) -> list[Trait]:
    """Names in a language that we have no list for: a given name tells the sex, and a surname stands beside it."""
    sexes = [t.first.codes for t in traits if t.kind == "sex"]
    unknown = [t for t in traits if t.kind == "text" and t.first.hint is None and t.first.share(r"^[^\d ]+$") > 0.7]
    if sexes and not any(t.kind in ("given_name", "full_name") for t in traits):
        unsure = unknown + [t for t in traits if t.kind == "surname" and t.first.hint is None]
        traits = _recast(traits, [t for t in unsure if together(t.first.codes, sexes[0]) > 0.6][:1], "given_name")
    given = [t.first for t in traits if t.kind == "given_name"]
    if given and not any(t.kind == "surname" for t in traits):
        unsure = [t for t in traits if t.kind in ("text", "given_name") and t.first.hint in (None, "name")]
        beside = [t for t in unsure if t.first is not given[0] and abs(t.first.position - given[0].position) <= 2]
        full = [t for t in beside if t.first.filled > 0.8 * given[0].filled]
        traits = _recast(traits, sorted(full, key=lambda t: -t.first.distinct)[:1], "surname")
    parts = [t.first for kind in ("given_name", "surname") for t in [t for t in traits if t.kind == kind][:1]]
    if len(parts) == 2 and not any(t.kind == "full_name" for t in traits):
        texts = (t for t in traits if t.kind == "text" and t.first.share(" ") > 0.5)
        wholes = [t for t in texts if _nearly_always(lambda whole, a, b: a in whole and b in whole, t.first, *parts)]
        traits = _recast(traits, wholes[:1], "full_name")
    for kind, lesser in (("given_name", "middle_name"), ("surname", "other_name")):
        rivals = [t for t in traits if t.kind == kind]
        rivals.sort(key=lambda t: (t.first.hint != kind, -round(5 * t.first.filled / len(t.first.codes))))
        traits = _recast(traits, rivals[1:], lesser)
    return traits


def _house_numbers(traits: list[Trait]) -> list[Trait]:
    """Tell ages from house numbers, where no heading does."""
    numbers = [t for t in traits if t.kind == "number" and t.first.hint in (None, "row")]
    ages = [t for t in numbers if t.first.between(0, 110) > 0.98 and 20 < np.nanmedian(t.first.numbers) < 70]
    words = [t for t in traits if t.kind in ("street", "text")]
    if not any(t.kind in ("house_number", "address") for t in traits):
        for number in numbers:
            after = [t for t in words if t.first.position == number.first.position + 1]
            streets = [t for t in words if t.kind == "street"] or after
            surnames = [t.first.codes for t in traits if t.kind == "surname"]
            if not streets:
                continue
            shared = together(reduce(joint, surnames, streets[0].first.codes), number.first.codes)
            beside = abs(streets[0].first.position - number.first.position) == 1
            # Standing side by side shows nothing unless the words are known to be streets, or there are surnames.
            beside = beside and bool(surnames or streets is not after)
            if shared > 0.4 or (beside and np.isnan(shared)) or (beside and not any(number is t for t in ages)):
                traits = _recast(_recast(traits, [number], "house_number"), streets[:1], "street")
                break
    return traits if any(t.kind == "age" for t in traits) else _recast(traits, ages[:1], "age")


def _by_company(traits: list[Trait]) -> list[Trait]:
    """What shows in the records that share a value: housemates share a phone, and a postcode lies in one area."""
    first = {trait.kind: trait.first.codes for trait in reversed(traits)}
    for trait in [t for t in traits if t.first.hint is None]:
        codes, kind = trait.first.codes, trait.kind
        if kind == "identifier" and (own_name := first.get("given_name", first.get("full_name"))) is not None:
            if together(codes, own_name) < 0.3 < together(codes, first.get("surname", codes)):
                digits = trait.first.share(r"^\+?(?:\d\D*){7,}$") > 0.9
                traits = _recast(traits, [trait], "phone" if digits else "address_line")
        elif kind in ("category", "number", "text", "postcode", "other_name") and "postcode" in first:
            finest = max((t.first for t in traits if t.kind == "postcode"), key=lambda column: column.distinct)
            one_person = [first[kind] for kind in ("given_name", "surname", "full_name") if kind in first]
            if trait.first is not finest and together(finest.codes, codes, one_person) > 0.75:
                traits = _recast(traits, [trait], "town" if kind in ("text", "other_name") else "area")
    return traits


def _recast(traits: list[Trait], chosen: list[Trait], kind: str) -> list[Trait]:
    return [replace(t, kind=kind) if any(t is each for each in chosen) else t for t in traits]


def _repeats(traits: list[Trait]) -> Iterator[tuple[Trait, list[str]]]:
    """Each trait that says nothing beyond what others say, in next to every row that has it.

    One that only overlaps with others stays, since the model allows for fields that depend on each other.
    """
    first = {trait.kind: trait.first for trait in reversed(traits)}
    for trait in traits:
        own = trait.first
        if trait.kind == "address" and {"house_number", "street"} <= first.keys():
            parts = [first["house_number"], first["street"]]
            if _nearly_always(
                lambda whole, *rest: sorted(whole.split()) == sorted(" ".join(rest).split()), own, *parts
            ):
                yield trait, [part.name for part in parts]
        elif trait.kind == "year" and "birth_date" in first:
            if _nearly_always(lambda year, date: year in date, own, first["birth_date"]):
                yield trait, [first["birth_date"].name]
        elif trait.kind == "initial":
            names = (t.first for t in traits if t.kind.endswith("_name"))
            yield from ((trait, [n.name]) for n in names if _nearly_always(lambda a, b: a[0] == b[:1], own, n))
        elif len(trait.columns) == 1:
            # Of two such columns, the fuller one stays, or else the one with a heading that we know, or the first.
            for other in (other.first for other in traits if len(other.columns) == 1):
                if _standing(other) > _standing(own) and _says_the_same(own, other):
                    yield trait, [other.name]


def _standing(column: Column) -> tuple[int, bool, int]:
    return column.filled, column.hint is not None, -column.position


def _says_the_same(column: Column, other: Column) -> bool:
    """Whether the rows that have a column have the same value in another, or a label for its code."""
    both = joint(column.codes, other.codes)
    if (both >= 0).sum() <= _ALWAYS * column.filled:
        return False
    counts = (column.distinct, other.distinct, len(np.unique(other.codes[both >= 0])), both.max() + 1)
    coded = min(counts) > _ALWAYS * max(counts) and column.distinct < column.filled / 2
    return coded or _nearly_always(str.__eq__, column, other)


def _nearly_always(holds: Callable[..., bool], column: Column, *others: Column) -> bool:
    """Whether a test holds of the column's value and the others', in a sample of the rows that have the column."""
    rows = np.flatnonzero(column.codes >= 0)[:300]
    cells = (each.values.take(to_arrow(each.codes[rows], each.codes[rows] < 0)) for each in (column, *others))
    examples = zip(*(own.to_pylist() for own in cells), strict=True)
    return sum(holds(*(value or "" for value in row)) for row in examples) > _ALWAYS * len(rows)
