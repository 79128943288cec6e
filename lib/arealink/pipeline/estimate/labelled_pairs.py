"""The stage "labels": find the records of the labelled and the answered pairs, and compare them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.labels.answers import Answer, marks_of, unchanged
from arealink.labels.implied import Implied
from arealink.labels.stated import OVERRULE, Stated, check_agreement, check_found
from arealink.method.pair_tables import compare_listed
from arealink.method.tables import to_numpy
from arealink.pipeline.job import Job
from arealink.runs.lookup import Lookup, as_arrays, rows_of, values_of
from arealink.runs.names import Pair, keys_of, pairing_of
from arealink.schemas.stages import Labels


def find_labels(job: Job, lookup: Lookup, stated: Stated, _: Folder) -> Labels:
    if not stated.pairs and not stated.answers:
        return _no_labels(job, [])
    pairs = list(dict.fromkeys([*stated.pairs, *(answer.pair for answer in stated.answers)]))
    source, ids = as_arrays([key for pair in pairs for key in keys_of(job.spec, pair)])
    records = lookup.find("id", ids)
    left, right = rows_of(records, source, ids).reshape(-1, 2).T
    rows = np.array([row for _, row in stated.pairs.values()], int)
    check_found(stated.name, rows, left[: len(rows)], right[: len(rows)])
    pairings = {pair: own.number for pair in pairs if (own := pairing_of(job.spec, pair))}
    places = {
        pair: ends if pair in pairings else (-1, -1)
        for pair, ends in zip(pairs, zip(left, right, strict=True), strict=True)
    }
    answered, warnings = _still_holding(job, records, places, stated.answers)
    if opposed := [row for pair, (match, row) in stated.pairs.items() if answered.get(pair, match) != match]:
        some = ", ".join(map(str, opposed[:5]))
        cause = f"{len(opposed):,} labels say the opposite of an answer from review, such as row {some}"
        raise InputError(f"{stated.name}: {cause}. {OVERRULE}")
    check_agreement(job.spec, stated, answered)
    matches = {**answered, **{pair: match for pair, (match, _) in stated.pairs.items()}}
    if records is None or not matches:
        return _no_labels(job, warnings)
    (left, right), match = np.array([places[pair] for pair in matches]).T, np.array(list(matches.values()))
    number = to_numpy(records["number"])
    source = to_numpy(records["source"])
    left, right = np.where(
        (source[left] == source[right]) & (number[left] > number[right]), (right, left), (left, right)
    )
    areas, passes, pattern = compare_listed(job.layout, records, left, right)
    return Labels(
        number[left],
        number[right],
        match,
        areas,
        passes,
        pattern,
        np.array([pairings[pair] for pair in matches]),
        list(matches),
        warnings,
    )


def _no_labels(job: Job, warnings: list[str]) -> Labels:
    none, patterns = np.zeros(0, np.int64), np.zeros((0, job.layout.pattern_width), np.uint32)
    return Labels(none, none, none.astype(bool), none.reshape(0, 2), none, patterns, none, [], warnings)


def _still_holding(
    job: Job, records: pa.Table | None, places: Mapping[Pair, tuple[int, int]], answers: list[Answer]
) -> tuple[dict[Pair, bool], list[str]]:
    """The answers that can be applied to these files, and what to say of the rest."""
    marks = [marks_of(values) for values in values_of(records)] if answers and records else []
    current = {
        answer.pair: answer.label == "match"
        for answer in answers
        if min(rows := places[answer.pair]) >= 0 and unchanged(job.layout, answer.marks, [marks[row] for row in rows])
    }
    implied, warnings = Implied(job.spec, current), []
    if gone := len(answers) - len(current):
        warnings.append(
            f"{gone:,} of {len(answers):,} answers from review are not applied: a record of theirs is gone, or no "
            "longer shows the same person. They are kept. To go by id alone, give --labels a copy of labels.csv."
        )
    if implied.clashes:
        warnings.append(
            f"{len(implied.clashes):,} matches from review are not applied, since other answers rule them out. "
            "labels.csv has a note beside each."
        )
    return implied.stated, warnings
