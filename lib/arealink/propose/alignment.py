"""Deciding which traits of the files are one field."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Floats
from arealink.method.standardise.strings import fold, sub
from arealink.method.tables import to_numpy
from arealink.propose.aligned import Matches, cells_of, rough_part
from arealink.propose.codings import beyond_chance, is_coded, translation
from arealink.propose.hints import words_of
from arealink.propose.traits import File, Trait

_VAGUE = ("category", "text", "number", "date")
_AKIN = {
    frozenset(("year", "birth_date")): "birth_date",
    frozenset(("date", "birth_date")): "birth_date",
    frozenset(("initial", "middle_name")): "initial",
    frozenset(("id", "identifier")): "identifier",
}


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
            [
                None if rows is None else _plain(cells_of(files[own], trait, rows[:2000, end])[0])
                for trait in traits[own]
            ]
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


def _plain(values: pa.Array) -> pa.Array:
    """Near enough to standardised for telling which columns hold the same things."""
    return sub(sub(fold(values), r"^0+(\d)|\.0$", r"\1"), "[^A-Z0-9]", "")


def _spread(trait: Trait) -> tuple[pa.Array, Floats]:
    column = trait.first
    coded = _plain(column.values if trait.part is None else rough_part(column.values, trait.part)).dictionary_encode()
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
