"""Choosing passes: greedily, each for the most further matches that it would find for its cost."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from arealink.method.arrays import Flags, Ints
from arealink.method.tables import to_numpy
from arealink.method.units import RECORD_COST
from arealink.propose.contents import joint
from arealink.propose.matches import ENOUGH, PERSONAL
from arealink.propose.pairing import Paired
from arealink.spec.linkage import AREA

ALL_PAIRS = 2e6
LEAST_BUDGET, BUDGET_PER_RECORD = 4e7, 700
"""In comparisons of a pair."""
MOST_PASSES = 10
_LEAST_GAIN = 5e-4
_LEAST_DERIVED_GAIN = 1e-2  # a derived key is one more field to compare and to model
_WIDEST = 0.04  # of all pairs. A wider pass adds matches that agree on too little to be linked
_TRIALS = 16_384
_COUNTED_ROWS = 40_000
_SEARCHED = 300
_MOST_KEYS = 16
# Likely matches are the cleaner ones. To stand for all matches, each is given further errors, and some a move.
_ERROR, _MOVE = 0.08, 0.08


@dataclass(frozen=True)
class Choice:
    keys: tuple[str, ...]
    pairs: float
    gain: float
    """The estimated share of the matches that it finds and no earlier pass does."""


@dataclass(frozen=True)
class _Key:
    name: str
    field: str
    codes: Ints
    """For the counted rows of one sample and then of the other."""
    agrees: Flags
    """In each trial match."""


def choose_passes(fields: Mapping[str, Paired], matches: Ints, records: Sequence[int]) -> list[Choice]:
    """Passes within a budget that grows with the files, or the one pass of all pairs if they are small."""
    every = records[0] * (records[0] - 1) / 2 if len(records) == 1 else float(records[0]) * records[1]
    if every <= ALL_PAIRS:
        return [Choice((), every, 1.0)]
    keys = _keys(fields, matches)
    counted = [min(len(codes), _COUNTED_ROWS) for codes in next(iter(fields.values())).codes]
    budget = max(LEAST_BUDGET, BUDGET_PER_RECORD * sum(records))
    moving = RECORD_COST * sum(records)
    overhead = max(moving, budget / MOST_PASSES)  # a pass also adds a class to the model

    @cache
    def pairs(chosen: tuple[int, ...]) -> float:
        codes = keys[chosen[0]].codes
        for k in chosen[1:]:
            codes = joint(codes, keys[k].codes)
        left, right = (
            np.bincount(c + 1, minlength=codes.max() + 2)[1:] for c in (codes[: counted[0]], codes[-counted[-1] :])
        )
        if len(records) == 1:
            return float(left @ (left - 1) / max(counted[0] * (counted[0] - 1), 1) * every)
        return float(left @ right / counted[0] / counted[1] * every)

    def best(missed: Flags, room: float) -> tuple[int, ...]:
        """Branch and bound: a further key can only lower a pass's gain, and is tried only while the pass is costly."""
        agrees = [key.agrees[missed] * 1.0 for key in keys]
        queue = [(-float(each.sum()), (k,)) for k, each in enumerate(agrees)]
        heapq.heapify(queue)
        top: tuple[float, tuple[int, ...]] = (0.0, ())
        seen = set()
        for _ in range(_SEARCHED):
            if not queue or -queue[0][0] / overhead <= top[0]:
                break
            loss, own = heapq.heappop(queue)
            derived = sum(keys[k].name != keys[k].field and all(k not in p for p in chosen) for k in own)
            if pairs(own) <= room and -loss >= _TRIALS * (_LEAST_DERIVED_GAIN if derived else _LEAST_GAIN):
                top = max(top, (-loss * 0.5**derived / (pairs(own) + overhead), own))
            if pairs(own) > overhead / 10 or pairs(own) > room:
                found = np.prod([agrees[k] for k in own], axis=0)
                for k in range(len(keys)):
                    if (more := tuple(sorted({*own, k}))) not in seen and _go_together(keys[k], [keys[j] for j in own]):
                        seen.add(more)
                        heapq.heappush(queue, (-float(found @ agrees[k]), more))
        return top[1]

    def finds(own: tuple[int, ...]) -> Flags:
        return np.logical_and.reduce([keys[k].agrees for k in own])  # type: ignore[no-any-return]

    # Among codes alone, likely matches are mostly chance, and can say nothing of what other passes would add.
    if not any(each.kind in PERSONAL for each in fields.values()):
        for k in (k for k, key in enumerate(keys) if key.name == AREA and pairs((k,)) + moving <= budget):
            return [Choice((AREA,), pairs((k,)), float(finds((k,)).mean()))]
    chosen: list[tuple[int, ...]] = []
    missed, choices = np.ones(_TRIALS, bool), []
    while len(chosen) < MOST_PASSES and (
        own := best(missed, min(every * _WIDEST, budget - sum(pairs(p) + moving for p in chosen) - moving))
    ):
        chosen.append(own)
        missed &= ~finds(own)
    chosen = chosen or [tuple(k for k, key in enumerate(keys) if key.name == key.field)]
    for own in chosen[::-1]:  # a later pass may have made an earlier one all but needless
        others = [other for other in chosen if other != own]
        if others and (finds(own) & ~np.any([*map(finds, others)], axis=0)).mean() < _LEAST_GAIN:
            chosen = others
    missed[:] = True
    for own in chosen:
        choices.append(Choice(tuple(keys[k].name for k in own), pairs(own), float((missed & finds(own)).mean())))
        missed &= ~finds(own)
    return choices


def _go_together(key: _Key, others: Sequence[_Key]) -> bool:
    """Two parts of a date do. Nothing goes with what it is made from."""
    same = [other for other in others if other.field == key.field]
    return not same or (len(same) == 1 and key.field not in (key.name, same[0].name) and key is not same[0])


def _keys(fields: Mapping[str, Paired], matches: Ints) -> list[_Key]:
    rng = np.random.default_rng(0)
    known = len(matches) >= ENOUGH
    trials = matches[rng.integers(len(matches), size=_TRIALS)].T if known else rng.integers(1 << 30, size=(2, _TRIALS))
    carelessness, moved = rng.gamma(2, 0.5, _TRIALS), rng.random(_TRIALS) < _MOVE
    keys = []
    usable = [(name, each) for name, each in fields.items() if not each.settings.get("gap") and each.kind != "age"]
    for name, each in sorted(usable or fields.items(), key=lambda item: item[1].chance)[:_MOST_KEYS]:
        left, right = (each.codes[side][trials[side] % len(each.codes[side])] for side in (0, -1))
        right = right if known else np.where(right < 0, -1, left)
        wrong = rng.random(_TRIALS) < _ERROR * carelessness * (1 - each.chance) * (1 if known else 2)
        gone = moved & each.field.in_household & (each.kind != "surname")
        codes = np.concatenate([own[:_COUNTED_ROWS] for own in each.codes])
        where = rng.integers(4, size=_TRIALS)  # which part an error hits; the last stands for all of them
        for part, (key, recode) in enumerate(_derived(name, each).items()):
            a, b = (np.append(recode, -1)[side] for side in (left, right))
            spoilt = wrong if key == name else wrong & ((where == part - 1) | (where == 3))
            keys.append(_Key(key, name, np.append(recode, -1)[codes], (a == b) & (a >= 0) & ~spoilt & ~gone))
    return keys


def _derived(name: str, paired: Paired) -> dict[str, Ints]:
    """The field itself and the keys made from it, each as a code for every value."""
    codes = {name: np.arange(len(paired.values))}
    if paired.field.kind == "date":
        dates = to_numpy(paired.values)
        parts = {"year": dates // 10_000, "month": dates // 100 % 100, "day": dates % 100}
        codes[name] = np.where(np.all(list(parts.values()), axis=0), codes[name], -1)
        codes |= {f"{part}({name})": np.where(values > 0, values, -1) for part, values in parts.items()}
    elif paired.ends:
        codes[f"prefix({name}, 3)"] = paired.ends[0]
    return {key: values.astype(np.int64) for key, values in codes.items()}
