"""Reading a file of labels, and checking that they can all hold."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from arealink.errors import InputError
from arealink.files.columns import WithOthers
from arealink.files.delimited import Delimited
from arealink.files.sheets import lenient_utf8, plain_ids
from arealink.files.sources import open_source
from arealink.files.storage import Folder
from arealink.labels.answers import LABELS, Answer, Label, latest, read_entries
from arealink.labels.implied import Implied
from arealink.method.arrays import Ints
from arealink.method.standardise import as_text
from arealink.method.tables import with_columns
from arealink.runs.names import IDS, SOURCES, Pair, keys_of, pair_of, pairing_of, with_names
from arealink.spec.linkage import Spec
from arealink.spec.source import Source

MAX_LABELS = 1_000_000
OVERRULE = "Remove the label, or change the answer with `arealink review RUN --import`"
_SPELLINGS: dict[str, Label] = {
    **dict.fromkeys(("match", "same", "link", "true", "yes", "y", "1", "✓", "✔", "✅"), "match"),
    **dict.fromkeys(("nonmatch", "different", "nonlink", "false", "no", "n", "0", "✗", "✘", "❌"), "nonmatch"),
    **dict.fromkeys(("unsure", "unknown"), "unsure"),
}
_SHOWN_FAULTS = 200


class LabelRow(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    pair: Pair
    label: Label
    others: dict[str, str | None]
    """Its cells in the columns `check` and `reviewer`, which an exported sheet has."""


@dataclass(frozen=True)
class Stated:
    """A file of labels: for each pair of ids, whether it is a match and which row of the file first says so."""

    name: str
    pairs: dict[Pair, tuple[bool, int]]
    answers: list[Answer] = field(default_factory=list)
    """The run folder's own, from review."""


def label_rows(spec: Spec, path: str, option: str) -> list[LabelRow]:
    """Each row of a file with id_left, id_right and label. One with no label is passed over."""
    wanted = dict.fromkeys((*IDS, "label"), option)
    opened = open_source(Source(path=path, encoding=lenient_utf8()), WithOthers(wanted), "table")
    if len(table := opened.head(MAX_LABELS + 1)) > MAX_LABELS:
        raise InputError(f"{path} has over {MAX_LABELS:,} labels. Give a sample of them")
    table = with_columns(table, label=as_text(table["label"]), **{own: plain_ids(as_text(table[own])) for own in IDS})
    table = with_names(spec, table) if {*SOURCES} <= {*table.column_names} else table
    file, *more = (split.records for split in opened.splits)
    numbers = file.spreadsheet_rows() if isinstance(file, Delimited) and not more else range(1, len(table) + 1)
    others = {name: as_text(table[name]).to_pylist() for name in ("check", "reviewer") if name in table.column_names}
    rows, faults = [], []
    for k, (left, right, word) in enumerate(zip(*(table[name].to_pylist() for name in wanted), strict=True)):
        if word is None:
            continue
        if (label := _SPELLINGS.get(re.sub(r"(?<=non)[ _-]|\.$|\ufe0f", "", word.lower()))) is None:
            faults.append(f"row {numbers[k]}: write the label as same, different or unsure")
        elif fault := _fault_of_ids(spec, left, right):
            faults.append(f"row {numbers[k]}: {fault}")
        else:
            pair = pair_of(spec, *keys_of(spec, (left, right)))
            rows.append(LabelRow(numbers[k], pair, label, {name: cells[k] for name, cells in others.items()}))
    refuse(path, faults)
    return rows


def _fault_of_ids(spec: Spec, left: str | None, right: str | None) -> str | None:
    if left is None or right is None or len({*(keys := keys_of(spec, (left, right)))}) < 2:
        return "give the ids of two records"
    if min(keys)[0] < 0:
        remedy = f"Write it as {spec.sides[0]}:17, or add the columns source_left and source_right"
        return f"an id does not name one of the sources. {remedy}"
    if pairing_of(spec, pair_of(spec, *keys)) is None:
        cause = f"both records are of {spec.sides[keys[0][0]]}, which lists each person once"
        return f"{cause}. Remove it, or remove once = true"
    return None


def refuse(name: str, faults: Sequence[str]) -> None:
    """Raise all of a file's faults at once, so that they can be mended in one go."""
    if len(faults) == 1:
        raise InputError(f"{name}, {faults[0]}")
    if faults:
        rest = [f"and {len(faults) - _SHOWN_FAULTS:,} more"] * (len(faults) > _SHOWN_FAULTS)
        raise InputError("\n  ".join([f"{name} has {len(faults):,} faults:", *faults[:_SHOWN_FAULTS], *rest]))


def stated_pairs(path: str, rows: Iterable[LabelRow]) -> Stated:
    """The rows that are sure. No pair may have opposite labels."""
    pairs: dict[Pair, tuple[bool, int]] = {}
    faults = []
    for number, pair, label, _ in (row for row in rows if row.label != "unsure"):
        said, first = pairs.setdefault(pair, (label == "match", number))
        if said != (label == "match"):
            faults.append(f"rows {first} and {number} give one pair opposite labels. Remove one")
    refuse(path, faults)
    return Stated(path, pairs)


def check_agreement(spec: Spec, stated: Stated, answered: Mapping[Pair, bool], remedy: str = OVERRULE) -> None:
    """Refuse labels that cannot all hold, among themselves or beside the `answered` pairs that they leave alone."""
    standing = Implied(spec, {pair: match for pair, match in answered.items() if pair not in stated.pairs}).stated
    implied, faults = Implied(spec, {**standing, **{pair: match for pair, (match, _) in stated.pairs.items()}}), []
    for clash in implied.clashes.items():
        rows = sorted(stated.pairs[pair][1] for pair in clash if pair in stated.pairs)
        fault, other = f"give one record two matches, but the linkage is {spec.cardinality}", "change the cardinality"
        if not implied.stated[clash[1]]:
            fault, other = "disagree: a chain of matches would join two records that are a nonmatch", "mend the chain"
        elif spec.sources is not None:
            fault, other = "give one person two records in a source that lists people once", "remove once = true"
        if len(rows) == 2:
            faults.append(f"rows {rows[0]} and {rows[1]} {fault}. Remove one, or {other}")
        else:
            which, ids = f"row {rows[0]}" if rows else "its labels", next(p for p in clash if p not in stated.pairs)
            faults.append(f"{which} and the answer from review for {ids[0]} and {ids[1]} {fault}. {remedy}")
    refuse(stated.name, faults)


def check_found(name: str, rows: Ints, left: Ints, right: Ints) -> None:
    """Refuse the labels in `rows` of a file whose records were not found."""
    refuse(name, [
        f"row {row}: its {column} is not in the input. Check that the columns are not swapped, or remove it"
        for column, found in (("id_left", left), ("id_right", right))
        for row in rows[found < 0]
    ])  # fmt: skip


def read_labels(spec: Spec, path: str | None, run: Folder | None = None) -> Stated:
    """Read a file of labels, and the answers in the `run` folder. Labels must not contradict each other."""
    entries = [] if run is None else read_entries(run)
    rows = label_rows(spec, path, "--labels") if path else []
    if path and run and os.path.realpath(Folder.at(path).uri) == os.path.realpath((run / LABELS).uri):
        # What this file merely repeats is taken from the answers, which know the people that they were about.
        given = {(answer.pair, answer.label) for entry in entries for answer in entry.answers}
        rows = [row for row in rows if (row.pair, row.label) not in given]
    stated = stated_pairs(path or "", rows)
    check_agreement(spec, stated, {})
    return replace(stated, answers=[answer for answer in latest(entries).values() if answer.label != "unsure"])
