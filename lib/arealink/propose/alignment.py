"""Aligning the traits of the files into fields."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Floats, Ints
from arealink.method.standardise import infer_readings, standardise
from arealink.method.standardise.parts import SECOND_PARTS
from arealink.method.standardise.roles import full_name
from arealink.method.standardise.strings import distinct, fold, has, sub
from arealink.method.tables import take, to_arrow, to_numpy
from arealink.propose.codings import beyond_chance, is_coded, recodings, translation
from arealink.propose.contents import NO_YEAR
from arealink.propose.hints import words_of
from arealink.propose.traits import File, Trait
from arealink.spec.field import MAX_VALUES, ROLES, Field
from arealink.spec.source import Source

_SETTINGS: dict[str, dict[str, Any]] = {
    "middle_name": {"role": "text", "levels": ["exact", "typo", "initial"]},
    "other_name": {"role": "text"},
    "address_line": {"role": "text", "household": True},
    "area": {"role": "category", "household": True},
    "birthplace": {"role": "category"},
    "year": {"role": "number", "levels": ["exact", "within 1"]},
    "email": {"role": "text", "levels": ["exact", "typo", "words 0.6"]},
    "id": {"role": "identifier", "levels": ["exact"]},
}
PERSONAL = ("given_name", "full_name", "business_name", "birth_date", "identifier", "email")
_HASHED_ROLES = ("given_name", "surname", "full_name", "identifier", "address", "street", "town")
"""Their standardisers leave a hash whole."""
_LONG_NAMES = 0.02
"""The share of full names with a third word, or a nickname, from which each part gets a second value."""
_VAGUE = ("category", "text", "number", "date")
_AKIN = {
    frozenset(("year", "birth_date")): "birth_date",
    frozenset(("date", "birth_date")): "birth_date",
    frozenset(("initial", "middle_name")): "initial",
    frozenset(("id", "identifier")): "identifier",
}
# Quick stand-ins for the parsers, which are too slow for a sample. They serve the estimates alone.
_PARTS = {
    "given": " .*",
    "surname": ".* ",
    "middle": r"^\S+ ?| ?\S+$",
    "house_number": r"^(\d*).*",
    "street": r"^\d\S* |(?:,| APT\b| UNIT\b| #).*",
    "town": r"^[^,]*$|^[^,]*, ?|,.*|(?: [A-Z]{2})? \d{5}.*",
    "postcode": r"^.*?(\d{5})?(?:-\d{4})?$",
}
FilePair = tuple[int, int]
Matches = dict[FilePair, Ints]
"""For each two files, or a file with itself, the sampled rows [pairs, 2] that likely match."""


@dataclass(frozen=True)
class Aligned:
    """A field, with its standardised values in each file's sample as `codes` into `values`; -1 is missing."""

    kind: str
    traits: tuple[Trait | None, ...]
    """None for a file that lacks the field."""
    settings: dict[str, Any]
    codes: tuple[Ints, ...]
    values: pa.Array
    question: str | None
    """What the user must settle before the files can be linked."""

    @property
    def present(self) -> list[Trait]:
        return [trait for trait in self.traits if trait is not None]

    @property
    def first_file(self) -> int:
        return next(k for k, trait in enumerate(self.traits) if trait)

    def between(self, files: FilePair) -> "Aligned | None":
        """The field in two files alone, or in one with itself, if both have it. `filled`, `u` and `personal` are of
        that."""
        own = list(dict.fromkeys(files))
        if any(self.traits[k] is None for k in own):
            return None
        return (
            self
            if len(own) == len(self.traits)
            else replace(self, traits=tuple(self.traits[k] for k in own), codes=tuple(self.codes[k] for k in own))
        )

    def views(self, matches: Matches) -> list[tuple["Aligned", Ints]]:
        """`between` each two files that have the field, with their likely matches."""
        return [(view, own) for files, own in matches.items() if (view := self.between(files))]

    @cached_property
    def field(self) -> Field:
        return Field.model_validate({key: value for key, value in self.settings.items() if key != "gaps"})

    @cached_property
    def frequency(self) -> Floats:
        """Of each value, among the records that have one."""
        counts = np.bincount(np.concatenate(self.codes) + 1, minlength=len(self.values) + 1)[1:]
        return counts / max(int(counts.sum()), 1)

    @cached_property
    def ends(self) -> list[Ints]:
        """For a name, codes of each value's first and of its last letters. A typo seldom changes both."""
        cuts = ((0, 3), (-3, None)) if self.field.role.endswith("name") and len(self.values) else ()
        return [to_numpy(pc.utf8_slice_codeunits(self.values, *cut).dictionary_encode().indices) for cut in cuts]

    @cached_property
    def filled(self) -> float:
        """The share of pairs in which both records have a value."""
        return float((self.codes[0] >= 0).mean() * (self.codes[-1] >= 0).mean())

    @property
    def personal(self) -> bool:
        """Whether it tells one member of a household from another, in a good part of the pairs."""
        return self.kind in PERSONAL and self.filled > 0.25

    @cached_property
    def u(self) -> float:
        """That two records drawn at random agree."""
        left, right = (np.bincount(self.codes[k] + 1, minlength=len(self.values) + 1)[1:] for k in (0, -1))
        return float(left @ right / max(int(left.sum() * right.sum()), 1))


def align(
    files: Sequence[File], matches: Matches, repeating: Collection[int]
) -> list[tuple[str, tuple[Trait | None, ...]]]:
    """Each field's kind, and its trait in each file. The traits that are most alike join first.

    A trait that no other file has is a field only in a file that is `repeating`, and so is compared with itself.
    """
    traits = [_with_parts(file, [other for other in files if other is not file] or files) for file in files]
    values, scored = [[_spread(trait) for trait in own] for own in traits] if files[1:] else [], []
    for f, g in combinations(range(len(files)), 2):
        rows = matches.get((f, g))
        seen = [
            [None if rows is None else _plain(_cells(files[own], trait, rows[:2000, end])[0]) for trait in traits[own]]
            for end, own in enumerate((f, g))
        ]
        scored += [
            (_affinity(a, b, _overlap(values[f][j], values[g][k]), seen[0][j], seen[1][k]), (f, j), (g, k))
            for j, a in enumerate(traits[f])
            for k, b in enumerate(traits[g])
        ]
    joined = {(f, j): {f: j} for f, own in enumerate(traits) for j in range(len(own))}
    for score, first, second in sorted(scored, key=lambda each: -each[0]):
        if score >= 1 and joined[first].keys().isdisjoint(joined[second]):
            both = joined[first] | joined[second]
            joined |= dict.fromkeys(both.items(), both)
    fields = [
        own for place, own in joined.items() if place == min(own.items()) and (len(own) > 1 or place[0] in repeating)
    ]
    found = [tuple(traits[f][own[f]] if f in own else None for f in range(len(files))) for own in fields]
    return [(_common_kind([trait for trait in own if trait]), own) for own in found]


def read_field(files: Sequence[File], kind: str, traits: tuple[Trait | None, ...], **more: Any) -> Aligned:
    """Standardise a field as a linkage would. An InputError says why it cannot be."""
    present = {file.side: (file, trait) for file, trait in zip(files, traits, strict=True) if trait}
    settings = _SETTINGS.get(kind, {"role": kind}) | more
    if missing := sorted({value for _, trait in present.values() for value in _fillers(trait)}):
        settings["missing"] = missing
    also = {side: list(trait.also) for side, (_, trait) in present.items() if trait.also}
    most = max(
        file.several.get(trait.first.name, 1) + sum(file.several.get(name, 1) for name in trait.also)
        for file, trait in present.values()
        if trait
    )
    parted = [trait.first for _, trait in present.values() if trait.part in SECOND_PARTS]
    most += any(column.share(r'\w\w\S* \w\w\S* \w\w|[("]') > _LONG_NAMES for column in parted)
    if all(trait.first.hashed for _, trait in present.values()):
        role = settings["role"] if settings["role"] in _HASHED_ROLES else "category"
        household = {"household": True} if Field.model_validate(settings).in_household and role == "category" else {}
        settings = {"role": role, "levels": ["exact"], **household}
    if most > 1:
        settings["values"] = min(most, MAX_VALUES)
    if also:
        settings["also"] = (
            also if len(also) < len(files) or len({*map(tuple, also.values())}) > 1 else next(iter(also.values()))
        )
    field = Field.model_validate(settings)
    cells = {side: _cells(*own) for side, own in present.items()}
    heads = {side: [column[:20_000] for column in columns] for side, columns in cells.items()}
    readings, question = None, None
    for source in (Source(), Source(date_order="dmy", decimal="."), Source(date_order="mdy")):
        try:
            readings = readings or infer_readings(
                next(filter(None, traits)).first.name, field, heads, dict.fromkeys(cells, source)
            )
        except InputError as error:
            question = question or str(error)
    if readings is None:
        raise InputError(question)
    arrays = [standardise(field, readings[side], columns)[0] for side, columns in cells.items()]
    if field.kind == "place":
        arrays = [pc.add(pc.multiply(pc.round(each.field(0), 4), 1e7), each.field(1)) for each in arrays]
    coded = pa.concat_arrays([a.dictionary_decode() if field.kind == "text" else a for a in arrays]).dictionary_encode()
    codes = iter(np.split(to_numpy(coded.indices, -1).astype(np.int64), np.cumsum([*map(len, arrays)])))
    by_file = (next(codes) if file.side in present else np.full(len(file.sample.table), -1) for file in files)
    return Aligned(kind, traits, settings, tuple(by_file), coded.dictionary, question)


def _with_parts(file: File, others: Sequence[File]) -> list[Trait]:
    """A file's traits, with a full name both whole and split, and an address in a form that the others can take."""
    traits, other = [], replace(file, traits=[trait for each in others for trait in each.traits])
    for trait in file.traits:
        parts: dict[str, str] = {}
        if trait.kind == "full_name" and not trait.first.hashed and not (file.of("given_name") and file.of("surname")):
            (given, surname), (last_given, last_surname) = trait.first.known("first"), trait.first.known("last")
            ends = ("given", "surname") if given + last_surname >= surname + last_given else ("surname", "given")
            parts = dict(zip(("given_name", "surname"), ends, strict=True))
            if ends[0] == "given" and trait.first.share(r"\S \S+ \S") > 0.2:
                parts["initial"] = "middle"
        elif trait.kind == "address" and other.of("street") and not other.of("address") and _number_first(trait):
            parts = {"house_number": "house_number", "street": "street"}
            parts |= {"town": "town"} if trait.first.share(",") > 0.5 else {}
            parts |= {"postcode": "postcode"} if trait.first.share(r"\D\d{5}(-\d{4})?$") > 0.5 else {}
        split = [Trait(kind, trait.columns, part, trait.also) for kind, part in parts.items()]
        split = [part for part in split if not any(_holds(own, part) for own in file.of(part.kind))]
        traits += [trait, *split] if trait.kind == "full_name" else split or [trait]
    if other.of("full_name") and not file.of("full_name") and file.of("given_name") and file.of("surname"):
        names = file.of("given_name")[:1] + file.of("middle_name", "initial")[:1] + file.of("surname")[:1]
        traits.append(Trait("full_name", tuple(name.first for name in names)))
    # The address parser expects the number first. Where it comes last, the other file's parts are joined.
    with suppress(IndexError):
        street, number = file.of("street")[0], file.of("house_number")[0]
        if not file.of("address") and not other.of("street") and not _number_first(other.of("address")[0]):
            whole = Trait("address", street.columns + number.columns)
            traits = [whole if trait is street else trait for trait in traits if trait is not number]
    return traits


def _holds(trait: Trait, part: Trait) -> bool:
    """Whether a column of its own makes a part needless: its heading says so, or its values are much the same."""
    return trait.first.hint is not None or _overlap(_spread(trait), _spread(part)) > 0.3


def _number_first(address: Trait) -> bool:
    return address.first.share(r"^\d") > 0.5


def _cells(file: File, trait: Trait, rows: Ints | None = None) -> list[pa.Array]:
    columns = [file.sample.table[name].combine_chunks() for name in trait.names]
    columns = columns if rows is None else [take(column, rows) for column in columns]
    if trait.part is None:
        return columns
    codes, values = distinct(columns[0])
    return [_part(fold(values), trait.part).take(to_arrow(codes))]


def _part(values: pa.Array, part: str) -> pa.Array:
    whole = full_name(values) if part in ("given", "middle", "surname") else values
    return sub(whole, _PARTS[part], r"\1" if part in ("house_number", "postcode") else "")


def _plain(values: pa.Array) -> pa.Array:
    """Near enough to standardised for telling which columns hold the same things."""
    return sub(sub(fold(values), r"^0+(\d)|\.0$", r"\1"), "[^A-Z0-9]", "")


def _spread(trait: Trait) -> tuple[pa.Array, Floats]:
    column = trait.first
    coded = _plain(column.values if trait.part is None else _part(column.values, trait.part)).dictionary_encode()
    return coded.dictionary, np.bincount(to_numpy(coded.indices), column.counts) / column.filled


def _overlap(left: tuple[pa.Array, Floats], right: tuple[pa.Array, Floats]) -> float:
    """The share that two distributions of values have in common."""
    found = to_numpy(pc.index_in(left[0], value_set=right[0]), -1)
    return float(np.minimum(left[1], np.append(right[1], 0)[found]).sum())


def _agreement(left: pa.Array | None, right: pa.Array | None, *, coded: bool) -> float:
    """How much more often than by chance two columns agree, row for row. `coded` ones may use different codes."""
    if left is None or right is None:
        return 0.0
    ends = to_numpy(pa.concat_arrays([left, right]).dictionary_encode().indices, -1).astype(np.int64).reshape(2, -1)
    ends = ends[:, (ends >= 0).all(axis=0)]
    if ends.shape[1] < 20:
        return 0.0
    return translation(*ends)[1] if coded else beyond_chance(*ends)


def _affinity(a: Trait, b: Trait, overlap: float, left: pa.Array | None, right: pa.Array | None) -> float:
    """From 1 up, two traits can be one field. `left` and `right` are their values in the likely matches."""
    first, second = words_of(a.first.name), words_of(b.first.name)
    # Headings such as c1 and V2 give a position, which is seldom the same in two files.
    telling = max(map(len, (first + " ").split(" "))) > 1 and not first.rpartition(" ")[2].isdigit()
    same = first.replace(" ", "") == second.replace(" ", "") and a.part == b.part
    name = (1.0 if telling or a.first.hint else 0.3) if same else 0.3 * SequenceMatcher(None, first, second).ratio()
    alike = a.kind == b.kind or frozenset((a.kind, b.kind)) in _AKIN
    kind = (0.2 if a.kind in _VAGUE and b.kind in _VAGUE else 1.0) if alike else 0.0
    if len(a.columns) + len(b.columns) > 2 and not alike:
        return 0.0
    return name + kind + 0.9 * overlap + 2 * _agreement(left, right, coded=is_coded(a) and is_coded(b))


def _common_kind(traits: Sequence[Trait]) -> str:
    """Where files suggest different kinds, a heading counts for more than a guess, and a guess than none."""
    surest = max(
        traits, key=lambda t: (t.part is not None, t.first.hint == t.kind, t.kind not in (*_VAGUE, "identifier"))
    )
    kinds = {trait.kind for trait in traits}
    return next((kind for akin, kind in _AKIN.items() if akin <= kinds), surest.kind)


def _fillers(trait: Trait) -> list[str]:
    """Values such as 00000 and 1900-01-01, if far more records have them than have any real value; and the year 0."""
    column = trait.first
    if len(trait.columns) > 1 or trait.part:
        return []
    if trait.kind == "year" and column.between(1000, 2200) > column.between(1, 99):
        return list(take(column.values, has(column.values, NO_YEAR)).to_pylist())
    if trait.kind not in ("postcode", "birth_date", "house_number"):
        return []
    filler = has(column.values, r"^(?:0{4,}|9{4,}|1[89]00\W?0?1\W?0?1|0?1\W0?1\W1[89]00)$")
    usual = np.quantile(column.counts[~filler], 0.95) if not filler.all() else np.inf
    found = take(column.values, filler & (column.counts > 5 * usual + 5))
    if ROLES[trait.kind].kind == "date":
        found = sub(found, r"^.*(1[89]00).*$", r"\1-01-01")
    return list(found.to_pylist())


def recoded(files: Sequence[File], aligned: Aligned, matches: Matches) -> Aligned:
    """A field in one coding, if likely matches show that its files have several."""
    if aligned.field.kind != "text" or not all(map(is_coded, aligned.present)):
        return aligned
    codes = {k: own for k, own in enumerate(aligned.codes) if aligned.traits[k]}
    both = {
        (f, g): np.column_stack([codes[f][rows[:, 0]], codes[g][rows[:, 1]]])
        for (f, g), rows in matches.items()
        if f != g and f in codes and g in codes
    }
    ends = {pair: known for pair, own in both.items() if len(known := own[(own >= 0).all(axis=1)]) >= 20}
    if not (found := recodings(aligned.values.to_pylist(), codes, ends)):
        return aligned
    kind = "category" if aligned.kind == "text" else aligned.kind
    return read_field(files, kind, aligned.traits, recode={files[k].side: own for k, own in found.items()})


def shifted(aligned: Aligned, matches: Matches) -> Aligned:
    """An age with the gaps that likely matches show, from the first file that has it."""
    ages, gaps = np.append(to_numpy(aligned.values), np.nan), [0] * len(aligned.codes)
    for (f, g), rows in matches.items():
        found = ages[aligned.codes[g][rows[:, 1]]] - ages[aligned.codes[f][rows[:, 0]]]
        if f != g and f == aligned.first_file and np.isfinite(found).sum() >= 10:
            gaps[g] = round(np.nanmedian(found))
    if not any(gaps):
        return aligned
    values, codes = np.unique(np.concatenate([ages[:-1] - gap for gap in gaps]), return_inverse=True)
    recoded = (np.append(own, -1)[old] for own, old in zip(np.split(codes, len(gaps)), aligned.codes, strict=True))
    return replace(aligned, settings={**aligned.settings, "gaps": gaps}, codes=tuple(recoded), values=to_arrow(values))
