"""Questions and answers as CSV, for offices that review in a spreadsheet."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from arealink.errors import InputError
from arealink.files.sheets import guard_ids, sheet_bytes
from arealink.files.storage import Folder
from arealink.labels.answers import Answer, Label, latest, sure, unchanged
from arealink.labels.stated import check_agreement, check_found, label_rows, stated_pairs
from arealink.method.tables import table_of, texts
from arealink.review.journal import REVIEW, Journal, current
from arealink.review.records import Candidate, Records
from arealink.runs.names import Key, Pair


@dataclass(frozen=True)
class Imported:
    labels: Counter[Label]
    """The answers that are new."""
    changed: int
    """How many of them replace another."""
    repeated: int


def export_sheet(records: Records, pairs: Sequence[Pair], probabilities: Sequence[float] | None, path: str) -> None:
    """Write a row for each pair, with an empty `label` to fill in. An audit gives no probabilities, lest they sway."""
    folder, name = Folder.of_file(path)
    if folder.has(name):
        raise InputError(f"{path} exists, and may hold someone's answers. Choose another name, or remove it")
    keys = [records.keys(pair) for pair in pairs]
    involved = {key for both in keys for key in both}
    rivals: dict[Key, list[Candidate]] = {}
    for candidate in records.candidates(involved):
        for key in records.keys(candidate.pair):
            rivals.setdefault(key, []).append(candidate)
    best = [_best_rival(records, pair, rivals) for pair in pairs]
    found = records.find(involved | {key for key in best if key})
    columns = {
        "id_left": guard_ids(texts([left for left, _ in pairs])),
        "id_right": guard_ids(texts([right for _, right in pairs])),
        "label": texts([None] * len(pairs)),
        **({} if probabilities is None else {"probability": np.round(np.array(probabilities, float), 4)}),
    }
    for field in (field.name for field in records.run.layout.fields if field.key is None):
        for side, prefix in enumerate(("left", "right")):
            columns[f"{prefix}_{field}"] = texts([found[both[side]].values[field] or None for both in keys])
    columns["best_rival"] = texts(
        [key and f"{found[key].name}: {' | '.join(found[key].values.values())}" for key in best]
    )
    try:
        with folder.writing(name, private=True) as stream:  # it holds personal data, and lies outside the run folder
            stream.write(sheet_bytes(table_of(**columns), bom=True))
    except OSError:
        raise InputError(f"cannot write {path}. Check that its folder exists and is yours to write") from None


def import_sheet(
    records: Records, journal: Journal, path: str, purpose: str = REVIEW, sample: Collection[Pair] | None = None
) -> Imported:
    """Store every answer of a sheet, or none if it has a fault. An audit's must be about pairs of its `sample`."""
    spec, rows = records.run.spec, list(label_rows(records.run.spec, path, "--import"))
    stated, marks = stated_pairs(path, rows), records.marks([pair for _, pair, _ in rows])
    left, right = (np.array([-(each[side] is None) for each in marks], int) for side in (0, 1))
    check_found(path, np.array([row for row, _, _ in rows], int), left, right)
    if sample is None:
        remedy = "Remove the label, or add a row that changes the earlier answer, which labels.csv lists"
        check_agreement(spec, stated, sure(current(records, latest(journal.entries))), remedy)
    elif strays := [row for row, pair, _ in rows if pair not in sample]:
        cause = f"{len(strays):,} answers are for pairs outside the audit's sample, such as record {strays[0]}"
        raise InputError(f"{path}: {cause}. Remove them, or import the file with `arealink review`")
    given = {
        pair: Answer(*pair, label, (first or {}, second or {}))
        for (_, pair, label), (first, second) in zip(rows, marks, strict=True)
        if label != "unsure" or pair not in stated.pairs
    }
    earlier = latest(journal.entries, None if sample is None else purpose)
    earlier = {
        p: a for p, a in earlier.items() if p in given and unchanged(records.run.layout, a.marks, given[p].marks)
    }
    new = [answer for pair, answer in given.items() if pair not in earlier or earlier[pair].label != answer.label]
    if new:
        journal.add(purpose, new)
    return Imported(Counter(a.label for a in new), sum(a.pair in earlier for a in new), len(given) - len(new))


def _best_rival(records: Records, pair: Pair, rivals: dict[Key, list[Candidate]]) -> Key | None:
    keys = records.keys(pair)
    others = [candidate for key in keys for candidate in rivals.get(key, [])[:2] if candidate.pair != pair]
    if not others:
        return None
    return next(key for key in records.keys(max(others, key=lambda c: c.probability).pair) if key not in keys)
