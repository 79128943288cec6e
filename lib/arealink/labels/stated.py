"""Reading a file of labels, and checking that they can all hold."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from arealink.errors import InputError
from arealink.files.columns import WithOthers
from arealink.files.sheets import plain_ids
from arealink.files.sources import open_source
from arealink.files.storage import Folder
from arealink.labels.answers import LABELS, Answer, Label, latest, read_entries
from arealink.labels.implied import Implied
from arealink.method.arrays import Ints
from arealink.method.standardise import as_text
from arealink.method.tables import with_columns
from arealink.runs.names import IDS, SOURCES, Pair, keys_of, pair_of, pairing_of, qualified, with_names
from arealink.spec.linkage import Spec
from arealink.spec.source import Source

MAX_LABELS = 1_000_000
OVERRULE = "Remove the label, or change the answer with `arealink review RUN --import`"
_SPELLINGS: dict[str, Label] = {
    **dict.fromkeys(("match", "same", "link", "true", "yes", "y", "1"), "match"),
    **dict.fromkeys(("nonmatch", "different", "nonlink", "false", "no", "n", "0"), "nonmatch"),
    **dict.fromkeys(("unsure", "unknown", ""), "unsure"),
}


@dataclass(frozen=True)
class Stated:
    """A file of labels: for each pair of ids, whether it is a match and which record of the file first says so."""

    name: str
    pairs: dict[Pair, tuple[bool, int]]
    answers: list[Answer] = field(default_factory=list)
    """The run folder's own, from review."""


def label_rows(spec: Spec, path: str, option: str) -> Iterator[tuple[int, Pair, Label]]:
    """Each record of a file with id_left, id_right and label, by its number. One with no label is passed over."""
    wanted = dict.fromkeys((*IDS, "label"), option)
    table = open_source(Source(path=path), WithOthers(wanted) if qualified(spec) else wanted, "table").head(
        MAX_LABELS + 1
    )
    if len(table) > MAX_LABELS:
        raise InputError(f"{path} has over {MAX_LABELS:,} labels. Give a sample of them")
    table = with_columns(table, label=as_text(table["label"]), **{own: plain_ids(as_text(table[own])) for own in IDS})
    table = with_names(spec, table) if {*SOURCES} <= {*table.column_names} else table
    columns = (table[name].to_pylist() for name in wanted)
    for row, (left, right, label) in enumerate(zip(*columns, strict=True), 1):
        if label is None:
            continue
        spelling = "".join(filter(str.isalnum, label.lower()))
        signed = label.startswith("-") and spelling != ""
        if (
            spelling not in _SPELLINGS
            or signed
            or left is None
            or right is None
            or len({*keys_of(spec, (left, right))}) < 2
        ):
            raise InputError(f"{path}, record {row}: give the ids of two records, and match, nonmatch or unsure")
        keys = keys_of(spec, (left, right))
        if min(keys)[0] < 0:
            remedy = f"Write it as {spec.sides[0]}:17, or add the columns source_left and source_right"
            raise InputError(f"{path}, record {row}: an id does not name one of the sources. {remedy}")
        if pairing_of(spec, pair := pair_of(spec, *keys)) is None:
            cause = f"both records are of {spec.sides[keys[0][0]]}, which lists each person once"
            raise InputError(f"{path}, record {row}: {cause}. Remove it, or remove once = true")
        yield row, pair, _SPELLINGS[spelling]


def stated_pairs(path: str, rows: Iterable[tuple[int, Pair, Label]]) -> Stated:
    """The rows that are sure. No pair may have opposite labels."""
    pairs: dict[Pair, tuple[bool, int]] = {}
    for row, pair, label in (each for each in rows if each[2] != "unsure"):
        said, first = pairs.setdefault(pair, (label == "match", row))
        if said != (label == "match"):
            raise InputError(f"{path}: records {first} and {row} give one pair opposite labels. Remove one")
    return Stated(path, pairs)


def check_agreement(spec: Spec, stated: Stated, answered: Mapping[Pair, bool], remedy: str = OVERRULE) -> None:
    """Refuse labels that cannot all hold, among themselves or beside the `answered` pairs that they leave alone."""
    standing = Implied(spec, {pair: match for pair, match in answered.items() if pair not in stated.pairs}).stated
    implied = Implied(spec, {**standing, **{pair: match for pair, (match, _) in stated.pairs.items()}})
    for clash in implied.clashes.items():
        rows = sorted(stated.pairs[pair][1] for pair in clash if pair in stated.pairs)
        fault, other = f"give one record two matches, but the linkage is {spec.cardinality}", "change the cardinality"
        if not implied.stated[clash[1]]:
            fault, other = "disagree: a chain of matches would join two records that are a nonmatch", "mend the chain"
        elif spec.sources is not None:
            fault, other = "give one person two records in a source that lists people once", "remove once = true"
        if len(rows) == 2:
            raise InputError(f"{stated.name}: records {rows[0]} and {rows[1]} {fault}. Remove one, or {other}")
        which = f"record {rows[0]}" if rows else "its labels"
        raise InputError(f"{stated.name}: {which} and an answer from review {fault}. {remedy}")


def check_found(name: str, rows: Ints, left: Ints, right: Ints) -> None:
    """Refuse the labels in `rows` of a file whose records were not found."""
    for column, found in (("id_left", left), ("id_right", right)):
        if (found < 0).any():
            some = ", ".join(map(str, rows[found < 0][:5]))
            cause = f"{(found < 0).sum():,} labels have an {column} that is not in the input, such as record {some}"
            raise InputError(f"{name}: {cause}. Check that the columns are not swapped, or remove these")


def read_labels(spec: Spec, path: str | None, run: Folder | None = None) -> Stated:
    """Read a file of labels, and the answers in the `run` folder. Labels must not contradict each other."""
    entries = [] if run is None else read_entries(run)
    rows = list(label_rows(spec, path, "--labels")) if path else []
    if path and run and os.path.realpath(Folder.at(path).uri) == os.path.realpath((run / LABELS).uri):
        # What this file merely repeats is taken from the answers, which know the people that they were about.
        given = {(answer.pair, answer.label) for entry in entries for answer in entry.answers}
        rows = [row for row in rows if row[1:] not in given]
    stated = stated_pairs(path or "", rows)
    check_agreement(spec, stated, {})
    return replace(stated, answers=[answer for answer in latest(entries).values() if answer.label != "unsure"])
