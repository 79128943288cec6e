"""A proposal in words: as a commented configuration, and as a short account. Neither shows a person's values."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from arealink.propose.aligned import Aligned, Matches
from arealink.propose.matches import agreement
from arealink.propose.proposal import Proposal

_CARDINALITIES = {
    "one-to-one": "Each record has one partner at most.",
    "one-to-many": "The right file has several records of some people, so a left record may have many partners.",
    "many-to-one": "The left file has several records of some people, so a right record may have many partners.",
    "many-to-many": "Both files have several records of some people.",
}


def as_toml(proposal: Proposal, folder: Path) -> str:
    """The configuration, for a file in `folder`."""
    files = proposal.files
    own: dict[str, list[str | None]] = {
        "id": [file.id for file in files],
        "area": [t.first.name for t in proposal.area.present] if proposal.area else [],
    }
    shared = {key: names[0] for key, names in own.items() if len(set(names)) == 1 and names[0]}
    # At the top level, the area's column is also another name for the area in a pass.
    if shared.get("area") in proposal.fields:
        del shared["area"]
    lines = ["# Proposed by `arealink init`. Every line is a guess that you can change.", ""]
    lines += [_comment(note) for note in _notes(proposal)]
    lines += [f"{key} = {_value(name)}" for key, name in shared.items()]
    if proposal.household:
        lines.append(f"household = {_value(proposal.household)}")
    if len(files) == 2:
        lines += [
            "",
            _comment(_CARDINALITIES[_cardinality(proposal)]),
            f"cardinality = {_value(_cardinality(proposal))}",
        ]
    lines += ["", "# A pair is compared if it agrees on every key of some pass. `arealink blocks` counts them exactly."]
    lines += ["passes = [", *(f"    {_value(keys)},  # {note}" for keys, note in _passes(proposal)), "]"]
    for k, file in enumerate(files):
        source = file.sample.source
        lines += [
            "",
            f"[sources.{_key(file.side)}]" if files[2:] else f"[{file.side}]",
            f"path = {_value(from_folder(str(source.path), folder))}",
        ]
        lines += [f"once = {_value(proposal.once[k])}  # whether it lists each person once"] if files[2:] else []
        lines += [f"encoding = {_value(source.encoding)}"] if source.encoding != "utf-8" else []
        lines += [f"sheet = {_value(source.sheet)}"] if source.sheet else []
        lines += ["header = false  # so its columns are column_1, column_2 and so on"] if source.header is False else []
        lines += [
            f"{key} = {_value(names[k])}" for key, names in own.items() if key not in shared and names and names[k]
        ]
    lines += ["", "# A field's role brings its standardisation and its levels.", "[fields]"]
    tables: list[str] = []
    for name, aligned in proposal.fields.items():
        settings = _settings(name, aligned, [file.side for file in files])
        note = _agreement(aligned, proposal.matches)
        if recode := settings.pop("recode", None):
            tables += ["", f"[fields.{name}]{note}", *(f"{key} = {_value(value)}" for key, value in settings.items())]
            for side, own in recode.items():
                tables += [
                    "",
                    "# Likely matches show that these codes go together.",
                    f"[fields.{name}.recode.{_key(side)}]",
                ]
                tables += [f"{_key(code)} = {_value(label)}" for code, label in own.items()]
        else:
            lines.append(f"{name} = {_value(settings if len(settings) > 1 else settings['role'])}{note}")
    return "\n".join([*lines, *tables, "", *map(_comment, _left_out(proposal))]).rstrip() + "\n"


def describe(proposal: Proposal) -> str:
    lines = [
        *_notes(proposal),
        *([_CARDINALITIES[_cardinality(proposal)]] if len(proposal.files) == 2 else []),
        "Fields:",
    ]
    for aligned in proposal.fields.values():
        columns = dict.fromkeys(" + ".join(t.names) + (f" ({t.part})" if t.part else "") for t in aligned.present)
        lines.append(f"  {' with '.join(columns)}: {aligned.field.role}{', recoded' * bool(aligned.field.recode)}")
    lines += ["Passes:", *(f"  {' + '.join(keys) or 'all pairs'}: {note}" for keys, note in _passes(proposal))]
    return "\n".join(map(_printable, [*lines, *_left_out(proposal)]))


def _agreement(aligned: Aligned, matches: Matches) -> str:
    shares, pairs = np.reshape([(agreement(view, own), len(own)) for view, own in aligned.views(matches)], (-1, 2)).T
    if not (known := ~np.isnan(shares)).any():
        return ""
    return f"  # {np.average(shares[known], weights=pairs[known]):.0%} of likely matches agree exactly"


def _cardinality(proposal: Proposal) -> str:
    return "-to-".join("one" if once else "many" for once in proposal.once)


def _notes(proposal: Proposal) -> Iterator[str]:
    for file, once in zip(proposal.files, proposal.once, strict=True):
        sample = file.sample
        size = f"{sample.records:,} records" if sample.whole else f"about {sample.records:,} records, not all read"
        ids = f"its id is {file.id}" if file.id else "no column is a unique id, so row numbers serve"
        people = " It lists each person once." if once else " It has several records of some people."
        yield f"The {file.side} file has {size}; {ids}." + people * (len(proposal.files) > 2)
    if area := proposal.area:
        yield f"The area is {area.present[0].first.name}: each of its {len(area.values):,} values gets its own model."
    else:
        yield "No column looks like an area, so one model serves all records."
    if proposal.household:
        yield f"{proposal.household} tells who lives together."
    yield from (f"To settle before linking: {each.question}." for each in proposal.fields.values() if each.question)


def _passes(proposal: Proposal) -> Iterator[tuple[tuple[str, ...], str]]:
    for number, choice in enumerate(proposal.passes):
        pairs = f"about {float(f'{choice.pairs:.2g}'):,.0f} pairs"
        gain = f"perhaps {choice.gain:.1%} {'more' if number else 'of the matches'}"
        yield choice.keys, f"{pairs}, {gain}" if choice.keys else f"{pairs}, which is few enough to compare them all"


def _left_out(proposal: Proposal) -> Iterator[str]:
    if any(proposal.left_out):
        yield "Left out:"
    for k, (file, own) in enumerate(zip(proposal.files, proposal.left_out, strict=True)):
        for name, reason in own.items():
            if any(other.get(name) != reason for other in proposal.left_out):
                yield f"  {name} ({file.side}): {reason}"
            elif k == 0:
                yield f"  {name}: {reason}"


def _settings(name: str, aligned: Aligned, sides: list[str]) -> dict[str, Any]:
    """With two files, a key for each source is written in short: `left`, `right_part`, `gap`."""
    traits = {side: trait for side, trait in zip(sides, aligned.traits, strict=True) if trait}
    columns = {side: trait.names if trait.names[1:] else trait.names[0] for side, trait in traits.items()}
    settings = {"role": aligned.settings["role"]} | ({"sources": [*traits]} if len(traits) < len(sides) else {})
    gaps = dict(zip(sides, aligned.settings.get("gaps", ()), strict=False))
    for key, short, values, default in (
        ("column", "{}", columns, name),
        ("part", "{}_part", {side: trait.part for side, trait in traits.items()}, None),
        ("gap", "gap", gaps, 0),
    ):
        own = {side: value for side, value in values.items() if value != default}
        if own and len({*values.values()}) == 1:
            settings[key] = next(iter(own.values()))
        elif own:
            settings |= {f"{key}s": own} if sides[2:] else {short.format(side): value for side, value in own.items()}
    return settings | {key: value for key, value in aligned.settings.items() if key != "gaps"}


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)


def from_folder(path: str, folder: Path) -> str:
    """A relative path stays relative, so that the configuration and the files can be moved together."""
    if "://" in path or os.path.isabs(path):
        return path
    above, name = os.path.split(path.rstrip("/"))
    relative = os.path.relpath(os.path.join(os.path.realpath(above), name), os.path.realpath(folder))
    return f"./{relative}" if relative.startswith("~") else relative


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        escaped = re.sub(r'(["\\])', r"\\\1", value)
        return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'
    return str(value).lower()


def _comment(text: str) -> str:
    return f"# {_printable(text)}"


def _printable(text: str) -> str:
    """A line break in a column's name would end a comment, and an escape code would reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
