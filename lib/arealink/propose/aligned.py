"""A field of the proposal, with its values in each file's sample, read as a linkage would read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
from arealink.propose.codings import is_coded, recodings
from arealink.propose.contents import NO_YEAR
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
    cells = {side: cells_of(*own) for side, own in present.items()}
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


def cells_of(file: File, trait: Trait, rows: Ints | None = None) -> list[pa.Array]:
    """A trait's columns in the file's sample, or in these rows of it."""
    columns = [file.sample.table[name].combine_chunks() for name in trait.names]
    columns = columns if rows is None else [take(column, rows) for column in columns]
    if trait.part is None:
        return columns
    codes, values = distinct(columns[0])
    return [rough_part(fold(values), trait.part).take(to_arrow(codes))]


def rough_part(values: pa.Array, part: str) -> pa.Array:
    """One part of whole names or addresses, such as the surname."""
    whole = full_name(values) if part in ("given", "middle", "surname") else values
    return sub(whole, _PARTS[part], r"\1" if part in ("house_number", "postcode") else "")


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
