"""A run folder's answers from review: how they are stored, and whether they are still about the same people."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Literal

from pydantic import TypeAdapter

from arealink.errors import InputError
from arealink.files.storage import Folder, read_bytes
from arealink.method.compare.layout import Layout
from arealink.method.estimate.table import Columns
from arealink.runs.names import Pair

ANSWERS, LABELS = "answers.jsonl", "labels.csv"
FORMAT = 1
Label = Literal["match", "nonmatch", "unsure"]
Marks = dict[str, str]
"""A short digest of each value of a record, by field."""


@dataclass(frozen=True)
class Answer:
    left: str
    right: str
    label: Label
    marks: tuple[Marks, Marks]

    @property
    def pair(self) -> Pair:
        return self.left, self.right


@dataclass(frozen=True)
class Entry:
    """One line of the file, which is there whole or not at all: some answers, or the undoing of an earlier line."""

    time: str
    purpose: str
    answers: list[Answer] = field(default_factory=list)
    undoes: int | None = None
    """The place of an entry, counted from 0."""
    reviewer: str = ""


Voice = tuple[str, str]
"""A purpose and a reviewer. A voice may change its own answer, but not another's."""


def parse_entries(data: bytes, name: str) -> list[Entry]:
    """A last line with no end was being written when the machine stopped. It was never acknowledged, and is ignored."""
    entries, adapter, lines = [], None, data.split(b"\n")[:-1]
    for number, line in enumerate(lines, 1):
        try:
            if adapter is not None:
                entries.append(adapter.validate_json(line))
            elif (found := json.loads(line)["format"]) == FORMAT:
                adapter = TypeAdapter(Entry)
            else:
                raise InputError(
                    f"{name} has answer format {found}, and this arealink reads {FORMAT}. Upgrade arealink"
                )
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{name} is damaged at line {number}. Restore it from a copy") from None
    return entries


def read_entries(run: Folder) -> list[Entry]:
    name = f"{run.uri}/{ANSWERS}"
    return parse_entries(read_bytes(name), name) if run.has(ANSWERS) else []


def standing(entries: Sequence[Entry]) -> dict[int, Entry]:
    """The entries that hold answers and have not been undone, by place."""
    undone = {entry.undoes for entry in entries}
    return {place: entry for place, entry in enumerate(entries) if entry.answers and place not in undone}


def opinions(entries: Sequence[Entry], purpose: str | None = None) -> dict[Pair, dict[Voice, Answer]]:
    """What each voice last said of each pair, the latest last.

    A sure answer to a pair that is already disputed settles it. So does any answer about records that have changed.
    """
    said: dict[Pair, dict[Voice, Answer]] = {}
    for entry in (entry for entry in standing(entries).values() if purpose in (None, entry.purpose)):
        for answer in entry.answers:
            earlier, voice = said.pop(answer.pair, {}), (entry.purpose, entry.reviewer)
            settles = answer.label != "unsure" and disputed(earlier)
            kept = {key: own for key, own in earlier.items() if key != voice and own.marks == answer.marks}
            said[answer.pair] = ({} if settles else kept) | {voice: answer}
    return said


def disputed(said: Mapping[Voice, Answer]) -> bool:
    return {"match", "nonmatch"} <= {answer.label for answer in said.values()}


def latest(entries: Sequence[Entry], purpose: str | None = None) -> dict[Pair, Answer]:
    """The answer in force for each pair, oldest first. One's doubt leaves another's answer, and a dispute none."""
    found = {}
    for pair, said in opinions(entries, purpose).items():
        surest = min(reversed(said.values()), key=lambda answer: answer.label == "unsure")
        found[pair] = replace(surest, label="unsure") if disputed(said) else surest
    return found


def withdrawn(entries: Sequence[Entry]) -> set[Pair]:
    """The pairs whose every answer has been undone."""
    return {answer.pair for entry in entries for answer in entry.answers} - opinions(entries).keys()


def sure(answers: Mapping[Pair, Answer]) -> dict[Pair, bool]:
    """Whether each pair is a match, for the answers that say."""
    return {pair: answer.label == "match" for pair, answer in answers.items() if answer.label != "unsure"}


def marks_of(values: Mapping[str, str]) -> Marks:
    """Case, spaces and punctuation leave no mark."""
    plain = {name: "".join(filter(str.isalnum, value.casefold())) for name, value in values.items()}
    return {name: sha256(value.encode()).hexdigest()[:8] for name, value in plain.items() if value}


def unchanged(layout: Layout, then: Sequence[Marks], now: Sequence[Marks]) -> bool:
    """Whether a pair's records are still the people that they were.

    An address may be new, and a blank filled. Any other change could be a twin's record under the old id.
    """
    address = {layout.names[f] for f in Columns(layout).address}

    def same(old: Marks, new: Marks) -> bool:
        shared = old.keys() & new.keys()
        telling = shared - address or shared
        return all(old[name] == new[name] for name in telling) and (bool(telling) or old == new)

    return all(map(same, then, now))
