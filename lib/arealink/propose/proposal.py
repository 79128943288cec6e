"""From files to a proposed configuration."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from pydantic import ValidationError

from arealink.errors import InputError
from arealink.method.arrays import Ints
from arealink.method.standardise.strings import has
from arealink.method.tables import to_numpy
from arealink.propose.aligned import Aligned, FilePair, Matches, read_field, recoded, shifted
from arealink.propose.alignment import align
from arealink.propose.contents import together
from arealink.propose.hints import about_birth, words_of
from arealink.propose.matches import information, kappa, likely_matches, repeats
from arealink.propose.passes import Choice, choose_passes
from arealink.propose.sample import draw
from arealink.propose.traits import File, Trait, understand
from arealink.spec.linkage import AREA, MAX_PASSES, MAX_SOURCES, pairings_among, parse_key
from arealink.spec.source import LEFT_AND_RIGHT, Source, source_name

MOST_FIELDS = 20
_FAMILY = 6
_AREAS, _AREA_RECORDS = (2, 20_000), 50
_LEAST_INFORMATION = 0.02
_UNPROVEN = ("id", "date", "number", "age")
"""Such columns are often made anew for each file or event, so they have no part in finding likely matches."""

_Key = tuple[str, tuple[tuple[tuple[str, ...], str | None] | None, ...]]


@dataclass(frozen=True)
class Proposal:
    files: list[File]
    fields: dict[str, Aligned]
    area: Aligned | None
    household: str | None
    once: list[bool]
    """Whether each file lists a person once."""
    passes: list[Choice]
    matches: Matches
    left_out: list[dict[str, str]]
    """For each file, the reason for each column that is not used."""


def propose(
    paths: Sequence[str],
    encodings: Sequence[str] = ("utf-8",),
    headers: Sequence[bool | None] = (None,),
    sheets: Sequence[str | None] = (None,),
    sides: Sequence[str] = (),
) -> Proposal:
    """A configuration for linking several files, or for deduplicating one. The same files give the same proposal."""
    if len(paths) > MAX_SOURCES:
        raise InputError(
            f"there are {len(paths)} files, and the limit is {MAX_SOURCES}. Put those of one source in a folder"
        )
    files = [
        understand(side, draw(_source(paths[k], k, encodings, headers, sheets), k))
        for k, side in enumerate(sides or _sides(paths))
    ]
    records = [file.sample.records for file in files]
    reasons: list[dict[str, str]] = [dict(file.left_out) for file in files]
    done: dict[_Key, Aligned] = {}

    def leave_out(traits: Sequence[Trait | None], reason: str) -> None:
        for own, trait in zip(reasons, traits, strict=True):
            own.update(dict.fromkeys(trait.names if trait else (), reason))

    def read(matches: Matches, repeating: Collection[int]) -> list[Aligned]:
        fields = []
        for kind, traits in align(files, matches, repeating):
            key = kind, tuple((trait.names, trait.part) if trait else None for trait in traits)
            try:
                plain = done.get(key) or done.setdefault(key, read_field(files, kind, traits))
                fields.append(recoded(files, plain, matches))
            except InputError as error:
                leave_out(traits, str(error))
        return fields

    def search(fields: list[Aligned], pairs: Iterable[FilePair]) -> Matches:
        return {pair: _search(_between(fields, pair), max(records[k] for k in pair)) for pair in pairs}

    pairs, repeating = [*combinations(range(len(files)), 2)] or [(0, 0)], [0] * (len(files) == 1)
    fields = read({}, repeating)
    matches = search(fields, pairs)
    if files[1:] and [*map(id, again := read(matches, repeating))] != [*map(id, fields)]:
        fields, matches = again, search(again, pairs)
    if len(files) > 2 and (repeating := _repeating(files, fields, matches)):
        fields = read(matches, repeating)
        matches |= search(fields, [(k, k) for k in repeating])
    fields = [shifted(each, matches) if each.kind == "age" else each for each in fields]
    fields = [read_field(files, "date", each.traits) if _not_a_birth(each, matches) else each for each in fields]
    for each in fields:
        objections = [
            _objection(view, _between(fields, pair), own)
            for pair, own in matches.items()
            if (view := each.between(pair))
        ]
        if all(objections):
            leave_out(each.traits, str(objections[0]))
            fields = [other for other in fields if other is not each]
    fields.sort(key=lambda each: (each.first_file, each.present[0].first.position))
    for each in sorted(fields, key=lambda each: -sum(_worth(*view) for view in each.views(matches)))[MOST_FIELDS:]:
        leave_out(each.traits, f"{MOST_FIELDS} other fields say more")
        fields = [other for other in fields if other is not each]
    for k in (k for k in range(len(files)) if not any(each.traits[k] for each in fields)):
        others = paths[-1 - k] if len(files) == 2 else "the other files"
        cause = "has no column that can tell its records apart" if len(files) == 1 else f"and {others} share no column"
        raise InputError(f"{paths[k]} {cause}. Check the files, or write the configuration by hand")
    area = _area(fields, matches, records)
    fields += _lone_suffixes(files, fields)
    named = _named([_refined(each, fields) for each in fields if each is not area])
    households = {file.household for file in files}
    household = households.pop() if len(households) == 1 else None
    for k, file in enumerate(files):
        used = {
            file.id,
            household,
            *(name for each in fields if (own := each.traits[k]) for name in (*own.names, *own.also)),
        }
        alone = (
            "it is of no use for comparing",
            "the other file has nothing like it",
            "no other file has anything like it",
        )[min(len(files), 3) - 1]
        reasons[k] = {name: reasons[k].get(name, alone) for name in file.sample.table.column_names if name not in used}
    repeating = _repeating(files, fields, matches) if len(files) == 2 else repeating
    once = [k not in repeating for k in range(len(files))]
    pairings = pairings_among(tuple(once), within=len(files) != 2)
    keys = {name: each for name, each in {AREA: area, **named}.items() if each and each.views(matches)}
    passes = choose_passes(keys, matches, records, pairings)
    counts = np.cumsum([np.prod([keys[parse_key(key).source].field.values or 1 for key in own.keys]) for own in passes])
    passes = passes[: max(int((counts <= MAX_PASSES).sum()), 1)]
    return Proposal(files, named, area, household, once, passes, matches, reasons)


def _sides(paths: Sequence[str]) -> list[str]:
    """One or two files are `left` and `right`. More are named by their files, with a number where a name is taken."""
    if len(paths) <= 2:
        return list(LEFT_AND_RIGHT[: len(paths)])
    names: list[str] = []
    for path in paths:
        base = "".join(c if c.isprintable() and c != ":" else "_" for c in source_name(path)).strip() or "source"
        taken = {"model", "labels", *map(str.casefold, names)}
        names.append(
            next(name for name in (base, *(f"{base}_{k}" for k in range(2, 99))) if name.casefold() not in taken)
        )
    return names


def _lone_suffixes(files: Sequence[File], fields: Sequence[Aligned]) -> list[Aligned]:
    """A column of Jr. and Sr. counts even if one file alone has it, since the others may have them within names."""
    traits = tuple(next(iter(file.of("suffix")), None) for file in files)
    return [read_field(files, "suffix", traits)] if any(traits) and all(f.kind != "suffix" for f in fields) else []


def _between(fields: Sequence[Aligned], pair: FilePair) -> list[Aligned]:
    return [view for each in fields if (view := each.between(pair))]


def _search(fields: Sequence[Aligned], records: int) -> Ints:
    sound = [each for each in _distinct(fields) if each.kind not in _UNPROVEN and each.u]
    if any(each.personal for each in sound):  # a survey's many answers would drown them
        sound = [each for each in sound if each.kind != "category" or each.u < 0.05]
    return likely_matches(sound, records)


def _repeating(files: Sequence[File], fields: Sequence[Aligned], matches: Matches) -> list[int]:
    """The files that have several records of some people, as their matches with any other file show."""
    found = set()
    for pair, own in matches.items():
        many = repeats(_distinct(_between(fields, pair)), own, [files[k].sample.share for k in pair])
        found |= {k for k, repeated in zip(pair, many, strict=True) if repeated}
    return sorted(found)


def _source(
    path: str, k: int, encodings: Sequence[str], headers: Sequence[bool | None], sheets: Sequence[str | None]
) -> Source:
    """File number `k`. The last encoding, header and sheet given also serve the files after theirs."""
    try:
        return Source(
            path=path, encoding=encodings[: k + 1][-1], header=headers[: k + 1][-1], sheet=sheets[: k + 1][-1]
        )
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _distinct(fields: Sequence[Aligned]) -> list[Aligned]:
    """The fields without a full name whose parts are among them, for sums that would count it twice."""
    split = {"given_name", "surname"} <= {each.kind for each in fields if each.filled > 0.5}
    return [each for each in fields if not (split and each.kind == "full_name")]


def _not_a_birth(aligned: Aligned, matches: Matches) -> bool:
    """Whether a date that no heading calls a birth date changes from one of a person's records to the next."""
    guessed = not any(about_birth(trait.first.name) for trait in aligned.present)
    return aligned.kind == "birth_date" and guessed and all(kappa(*view) < 0.5 for view in aligned.views(matches))


def _worth(aligned: Aligned, matches: Ints) -> float:
    """For ranking the fields. One that too few likely matches have is taken to agree half the time."""
    known = information(aligned, matches)
    return aligned.filled * (-np.log(max(aligned.u, 1e-6)) / 2 if np.isnan(known) else known)


def _objection(aligned: Aligned, fields: Sequence[Aligned], matches: Ints) -> str | None:
    """Why a field should not be compared, if there is a reason. In doubt it stays, and the fit decides its worth."""
    # Such fields can agree nearly even if they never do exactly.
    near = (
        aligned.ends or aligned.field.kind in ("date", "place") or aligned.field.role in ("address", "street", "text")
    )
    if not len(aligned.values):
        return "it holds only placeholders"
    if not aligned.u and len(aligned.values) < 30 and aligned.kind in ("sex", "category", "area"):
        return "the two files code it differently. Recode one, and add it"
    if information(aligned, matches) < _LEAST_INFORMATION and not near:
        return "likely matches agree on it about as often as strangers do"
    for other in fields:
        if aligned.kind == "age" and other.kind in ("birth_date", "year") and _follows_from(aligned, other):
            return f"it repeats {other.present[0].first.name}"
    return None


def _follows_from(age: Aligned, born: Aligned) -> bool:
    """Whether the ages were worked out from the births. An age that was asked for still tells when a date is wrong."""
    years = np.append(to_numpy(born.values) // (10_000 if born.kind == "birth_date" else 1), np.nan)
    ages = np.append(to_numpy(age.values), np.nan)
    for own, birth in zip(age.codes, born.codes, strict=True):
        then = (ages[own] + years[birth])[own >= 0]
        if np.isnan(then).all() or (np.abs(then - np.nanmedian(then)) <= 1).mean() < 0.99:
            return False
    return True


def _area(fields: Sequence[Aligned], matches: Matches, records: Sequence[int]) -> Aligned | None:
    """The finest geographic column that most records have, and whose areas are large enough to learn from."""

    def suits(each: Aligned) -> bool:
        enough = _AREAS[0] <= len(each.values) <= min(_AREAS[1], sorted(records)[-2:][0] / _AREA_RECORDS)
        plain = all(trait and len(trait.columns) == 1 and trait.part is None for trait in each.traits)
        return (
            each.kind == "area"
            and enough
            and plain
            and "recode" not in each.settings
            and all(view.filled > 0.8 and not kappa(view, own) < 0.7 for view, own in each.views(matches))
        )

    return min(filter(suits, fields), key=lambda each: each.u, default=None) if fields[1:] else None


def _refined(aligned: Aligned, fields: Sequence[Aligned]) -> Aligned:
    """Settings that depend on the other fields or on the values."""
    settings = dict(aligned.settings)
    if aligned.kind == "postcode" and aligned.present[0].first.share("[A-Z]") > 0.5:
        settings["levels"] = ["exact", "typo", "edits 2"]  # such codes are long, and nearby ones differ at the end
    if aligned.kind in ("given_name", "middle_name") and _several_words(aligned):
        settings["levels"] = [
            "exact",
            "nickname",
            "typo",
            "double",
            "jaro_winkler 0.88",
            "words 0.4",
            "initial",
            "jaro_winkler 0.72",
        ]
    if aligned.kind in ("text", "category", "number") and _in_families(aligned, fields) > 0.6:
        settings["household"] = True
    return replace(aligned, settings=settings)


def _several_words(aligned: Aligned) -> bool:
    """Whether many records have several words in a field, of which another record may have only some."""
    return bool(aligned.frequency @ has(aligned.values, " ") > 0.25)


def _in_families(aligned: Aligned, fields: Sequence[Aligned]) -> float:
    """How well different people with the same rare surname agree on a field."""
    k = aligned.first_file
    first, u = {each.kind: each for each in reversed(fields) if each.traits[k]}, aligned.frequency @ aligned.frequency
    if "surname" not in first or "given_name" not in first or u > 0.2:
        return 0.0
    surname, given = first["surname"].codes[k], first["given_name"]
    rare = np.where(np.bincount(surname + 1)[surname + 1] <= _FAMILY, surname, -1)
    one_person = [np.append(end, -1)[given.codes[k]] for end in given.ends]
    one_person += [each.codes[k] for each in fields if each.kind == "birth_date"]
    return together(rare, aligned.codes[k], one_person)


def _named(fields: Sequence[Aligned]) -> dict[str, Aligned]:
    """A field takes its column's name where that is one plain word, so that a pass can name it."""
    named: dict[str, Aligned] = {}
    for each in fields:
        trait = each.present[0]
        whole = trait.part is None and len(trait.columns) == 1
        plain = trait.first.name if re.fullmatch(r"\w+", trait.first.name, re.ASCII) else words_of(trait.first.name)
        name = base = (whole and plain.replace(" ", "_")[:40]) or each.kind
        number = 1
        while name in named or name == AREA:
            number += 1
            name = f"{base}_{number}"
        named[name] = each
    return named
