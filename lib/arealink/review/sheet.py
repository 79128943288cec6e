"""Questions and answers as a workbook or CSV, for offices that review in a spreadsheet."""

import json
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from arealink.errors import InputError
from arealink.files.sheets import guard_ids, plain_ids, sheet_bytes, workbook_bytes
from arealink.files.storage import Folder
from arealink.labels.answers import Answer, Label, Marks, disputed, latest, marks_of, opinions, sure, unchanged
from arealink.labels.stated import LabelRow, check_agreement, check_found, label_rows, refuse, stated_pairs
from arealink.method.tables import table_of, texts
from arealink.review.journal import REVIEW, Journal, current
from arealink.review.queue import Question
from arealink.review.records import Candidate, Records
from arealink.runs.names import IDS, Key, Pair

_CHECK = TypeAdapter(tuple[Marks, Marks])


@dataclass(frozen=True)
class Imported:
    labels: Counter[Label]
    """The answers that are new."""
    changed: int
    """How many of them replace one by the same reviewer."""
    repeated: int
    set_aside: list[int]
    """The rows whose ids no longer mean the people that the sheet showed."""
    disputed: list[LabelRow]
    """Those that say the opposite of another reviewer, or of a review or an audit."""


def shared_out(questions: Sequence[Question], reviewers: Sequence[str]) -> dict[str, list[Question]]:
    """Each group of rivals goes whole, and with its questions together, to whoever has the fewest so far."""
    groups: dict[int, list[Question]] = {}
    for question in questions:
        groups.setdefault(question.group, []).append(question)
    shares: dict[str, list[Question]] = {name: [] for name in reviewers or [""]}
    for group in groups.values():
        min(shares.values(), key=len).extend(group)
    return shares


def export_sheets(
    records: Records, shares: Mapping[str, Sequence[Question]], path: str, *, blind: bool = False, again: bool = False
) -> list[str]:
    """Write each reviewer's questions with an empty `label` to fill in, and return the files' names.

    A `blind` sheet has no probabilities, lest they sway. One of pairs that are asked `again` is a voice of its own.
    """
    stem, ending = os.path.splitext(path)
    paths = [f"{stem}-{name}{ending}" if len(shares) > 1 else path for name in shares]
    for own, (folder, name) in zip(paths, map(Folder.of_file, paths), strict=True):
        if folder.has(name):
            raise InputError(f"{own} exists, and may hold someone's answers. Choose another name, or remove it")
    for own, (reviewer, questions) in zip(paths, shares.items(), strict=True):
        table = _table(records, questions, f"{reviewer} second look".strip() if again else reviewer, blind)
        if workbook := ending.lower() == ".xlsx":  # its cells keep their type, so only an apostrophe needs a guard
            ids = (pc.if_else(pc.equal(plain_ids(ids), ids), ids, _apostrophe(ids)) for ids in table.columns[:2])
        else:
            ids = (guard_ids(ids) for ids in table.columns[:2])
        table = pa.Table.from_arrays([*ids, *table.columns[2:]], table.column_names)
        choices = {"label": ["same", "different", "unsure"]}
        contents = workbook_bytes(table, choices) if workbook else sheet_bytes(table, bom=True)
        folder, name = Folder.of_file(own)
        try:
            with folder.writing(name, private=True) as stream:  # it holds personal data, outside the run folder
                stream.write(contents)
        except OSError:
            raise InputError(f"cannot write {own}. Check that its folder exists and is yours to write") from None
    return paths


def _apostrophe(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_replace_slice(ids, 0, 0, "'")


def _table(records: Records, questions: Sequence[Question], reviewer: str, blind: bool) -> pa.Table:
    pairs = [question.pair for question in questions]
    keys = [records.keys(pair) for pair in pairs]
    involved = {key for both in keys for key in both}
    rivals: dict[Key, list[Candidate]] = {}
    for candidate in records.candidates(involved):
        for key in records.keys(candidate.pair):
            rivals.setdefault(key, []).append(candidate)
    best = [_best_rival(records, pair, rivals) for pair in pairs]
    found = records.find(involved | {key for key in best if key})
    columns = {
        **{name: texts([pair[k] for pair in pairs]) for k, name in enumerate(IDS)},
        "label": texts([None] * len(pairs)),
        **({} if blind else {"probability": np.round(np.array([own.probability for own in questions], float), 4)}),
    }
    for field in next((record.shown for record in found.values()), ()):
        for side, prefix in enumerate(("left", "right")):
            columns[f"{prefix}_{field}"] = texts([found[both[side]].shown[field] or None for both in keys])
    columns["best_rival"] = texts(
        [key and f"{found[key].name}: {' | '.join(found[key].shown.values())}" for key in best]
    )
    columns["reviewer"] = texts([reviewer or None] * len(pairs))
    columns["check"] = texts([json.dumps([marks_of(found[key].values) for key in both]) for both in keys])
    return table_of(**columns)


def import_sheet(
    records: Records,
    journal: Journal,
    path: str,
    purpose: str = REVIEW,
    sample: Collection[Pair] | None = None,
    reviewer: str | None = None,
) -> Imported:
    """Store every answer of a sheet, or none if it has a fault. An audit's must be about pairs of its `sample`."""
    spec, layout, rows = records.run.spec, records.run.layout, label_rows(records.run.spec, path, "--import")
    marks = dict(zip((row.pair for row in rows), records.marks([row.pair for row in rows]), strict=True))
    set_aside = _about_other_people(records, path, rows, marks)
    rows = [row for row in rows if row.number not in set_aside]
    stated, names = stated_pairs(path, rows), {row.others.get("reviewer") for row in rows} - {None}
    if reviewer is None and len(names) > 1:
        raise InputError(f"{path} has the answers of several reviewers. Import each one's sheet, or give --reviewer")
    voice = purpose, reviewer or next(iter(names), None) or ""
    left, right = (np.array([-(marks[row.pair][side] is None) for row in rows], int) for side in (0, 1))
    check_found(path, np.array([row.number for row in rows], int), left, right)
    if sample is None:
        remedy = "Remove the label, or add a row that changes the earlier answer"
        check_agreement(spec, stated, sure(current(records, latest(journal.entries))), remedy)
    else:
        remedy = "Remove it, or import the file with `arealink review`"
        strays = (row.number for row in rows if row.pair not in sample)
        refuse(path, [f"row {number}: the pair is outside the audit's sample. {remedy}" for number in strays])
    given = {
        pair: Answer(*pair, label, (marks[pair][0] or {}, marks[pair][1] or {}))
        for _, pair, label, _ in rows
        if label != "unsure" or pair not in stated.pairs
    }
    # Each voice's own last word, even where a dispute has been settled against it since.
    every = (journal.entries[place].answers for place in journal.given(*voice))
    earlier = {own.pair: own for answers in every for own in answers if own.pair in given}
    earlier = {pair: own for pair, own in earlier.items() if unchanged(layout, own.marks, given[pair].marks)}
    new = [answer for pair, answer in given.items() if pair not in earlier or earlier[pair].label != answer.label]
    if new:
        journal.add(purpose, new, voice[1])
    said, changed = opinions(journal.entries), sum(own.pair in earlier for own in new)
    opposed = [row for row in rows if disputed(said.get(row.pair, {}))]
    return Imported(Counter(own.label for own in new), changed, len(given) - len(new), sorted(set_aside), opposed)


def _about_other_people(
    records: Records, path: str, rows: Sequence[LabelRow], marks: Mapping[Pair, tuple[Marks | None, ...]]
) -> set[int]:
    """The rows whose `check`, a digest of the records that the sheet showed, does not fit today's records."""
    found, faults = set(), []
    for row in (row for row in rows if row.others.get("check")):
        try:
            then, now = _CHECK.validate_json(row.others["check"] or ""), marks[row.pair]
        except ValueError:
            faults.append(f"row {row.number}: its check has been changed. Restore it, or empty it to go by the ids")
            continue
        if now[0] is None or now[1] is None or not unchanged(records.run.layout, then, (now[0], now[1])):
            found.add(row.number)
    refuse(path, faults)
    return found


def _best_rival(records: Records, pair: Pair, rivals: dict[Key, list[Candidate]]) -> Key | None:
    keys = records.keys(pair)
    others = [candidate for key in keys for candidate in rivals.get(key, [])[:2] if candidate.pair != pair]
    if not others:
        return None
    return next(key for key in records.keys(max(others, key=lambda c: c.probability).pair) if key not in keys)
