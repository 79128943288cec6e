"""What the page shows for one pair: the two records, their rivals and their housemates, with differences marked."""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

import numpy as np

from arealink.errors import InputError
from arealink.method.tables import table_of, texts
from arealink.review.known import Known
from arealink.review.records import Record, Records
from arealink.runs.names import IDS, Key, Pair, name_of, pair_of

MOST_RIVALS = 100
MOST_HOUSEMATES = 20


def case_of(records: Records, pair: Pair, known: Known, blind: bool) -> dict[str, Any]:
    """A `blind` case says nothing of what the run or anyone else made of it."""
    keys = records.keys(pair)
    two = records.find(keys)
    if len(two) < 2:
        raise InputError("that pair is not in this run. Reload the page")
    households = [records.housemates(two[key], MOST_HOUSEMATES) for key in keys]
    kept = records.candidates([*keys, *(mate.key for mates, _ in households for mate in mates)])
    ids = {name: texts([each.pair[k] for each in kept]) for k, name in enumerate(IDS)}
    now = known.probabilities(table_of(**ids, probability=np.array([each.probability for each in kept], float)))
    posterior, answers = dict(zip((each.pair for each in kept), now.tolist(), strict=True)), known.answers
    ends = [records.keys(candidate.pair) for candidate in kept if candidate.pair != pair]
    rivals = [[both[both[0] == key] for both in ends if key in both] for key in keys]
    found = records.find([key for some in rivals for key in some[:MOST_RIVALS]])

    names = [record.name for record in (two | found).values()] * (records.run.spec.clustered and not blind)
    cluster = dict(zip(names, records.clusters(texts(names)).to_pylist(), strict=True)) if names else {}

    def judged(own: Pair) -> dict[str, Any]:
        said = {"probability": posterior.get(own), "answer": answers[own].label if own in answers else None}
        together = cluster[own[0]] == cluster[own[1]] if cluster else None
        return {"pair": own, **({} if blind else said | {"together": together})}

    def joining(side: int, other: Key) -> Pair:
        return pair_of(records.run.spec, keys[side], other)

    def linked(side: int, mate: Record) -> str | None:
        across = {other.key for other in households[1 - side][0]}
        likely = (records.keys(own) for own, probability in posterior.items() if probability >= 0.5)
        return next(
            (
                name_of(records.run.spec, a)
                for both in likely
                for a, b in (both, both[::-1])
                if b == mate.key and a in across
            ),
            None,
        )

    sides = [
        {
            "source": records.run.spec.sides[key[0]],
            "record": _row(two[key], two[keys[1 - side]]),
            "rivals": [
                {**_row(found[rival], two[key]), **judged(joining(side, rival))}
                for rival in (sorted if blind else list)(rivals[side][:MOST_RIVALS])
            ],
            "more_rivals": max(len(rivals[side]) - MOST_RIVALS, 0),
            "housemates": [
                {**_row(mate, None), "linked": None if blind else linked(side, mate)} for mate in households[side][0]
            ],
            "more_housemates": households[side][1] - len(households[side][0]),
        }
        for side, key in enumerate(keys)
    ]
    return {**judged(pair), "fields": list(two[keys[0]].shown), "sides": sides}


def _row(record: Record, against: Record | None) -> dict[str, Any]:
    cells = [_cell(value, against.shown[name] if against else None) for name, value in record.shown.items()]
    return {"id": record.name, "cells": cells}


def _cell(value: str, other: str | None) -> dict[str, Any]:
    """A value's state beside another, and its text in pieces, of which every second one differs."""
    own, theirs = ([letter.casefold() for letter in text] for text in (value, other or ""))
    if not value or not other or own == theirs:
        return {"state": "missing" if not value else "same" if other else "plain", "pieces": [value]}
    matcher = SequenceMatcher(None, own, theirs, autojunk=False)
    shortened = all(a == b for a, b in zip(own, theirs, strict=False))
    if matcher.ratio() < 0.6 and not shortened:  # letters in common would be a coincidence
        return {"state": "different", "pieces": ["", value]}
    cuts = [0, *(end for start, _, size in matcher.get_matching_blocks() for end in (start, start + size))]
    return {"state": "near", "pieces": ["", *(value[a:b] for a, b in pairwise(cuts))]}
