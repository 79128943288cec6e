"""Choosing passes: greedily, each for the most further matches that it would find for its cost."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_, or_

import numpy as np

from arealink.method.arrays import Flags, Hashes, Ints
from arealink.method.tables import to_numpy
from arealink.method.tasks import RECORD_COST, measure_blocks
from arealink.propose.aligned import Aligned, Matches
from arealink.propose.matches import ENOUGH
from arealink.spec.linkage import AREA, SOURCE_BITS
from arealink.spec.source import Pairing

ALL_PAIRS = 2e6
LEAST_BUDGET, BUDGET_PER_RECORD = 4e7, 700
"""In comparisons of a pair."""
MOST_PASSES = 10
_LEAST_GAIN = 2e-4
_LEAST_DERIVED_GAIN = 1e-2  # a derived key is one more field to model, and overlaps its own field's near levels
_WIDEST = 0.04  # of all pairs. A wider pass adds matches that agree on too little to be linked
_TRIALS = 16_384
_COUNTED_ROWS = 40_000
_SEARCHED = 600
_MOST_KEYS = 16
# Likely matches are the cleaner ones. To stand for all matches, each is given further errors, and some a move.
_ERROR, _MOVE = 0.08, 0.08

_Pass = tuple[int, ...]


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
    """For the counted rows of each sample in turn."""
    agrees: int
    """A bit for each trial match."""


@dataclass(frozen=True)
class _PassSearch:
    keys: list[_Key]
    pairings: Sequence[Pairing]
    scale: float
    """The pairs in the whole files, for each pair of the counted rows."""
    source: Hashes
    """Of each counted row."""
    rich: bool
    """Whether there are so many telling fields that a match which agrees on only part of a date can still be linked."""
    counts: dict[_Pass, float] = field(default_factory=dict)

    def pairs(self, own: _Pass) -> float:
        """That a pass would propose in the whole files."""
        if own not in self.counts:
            rows = np.flatnonzero(np.logical_and.reduce([self.keys[k].codes >= 0 for k in own]))
            key = np.zeros(len(rows), np.uint64)
            for k in own:
                key = key * np.uint64(0x9E3779B97F4A7C15) + self.keys[k].codes[rows].view(np.uint64)
            found = measure_blocks(key << np.uint64(SOURCE_BITS) | self.source[rows], self.pairings)
            self.counts[own] = float(found.pairs * self.scale)
        return self.counts[own]

    def finds(self, own: _Pass) -> int:
        return reduce(and_, (self.keys[k].agrees for k in own))

    def gain(self, own: _Pass, others: Sequence[_Pass]) -> float:
        """The share of the trial matches that this pass finds and the others do not."""
        return (self.finds(own) & ~reduce(or_, map(self.finds, others), 0)).bit_count() / _TRIALS

    def best(self, chosen: Sequence[_Pass], room: float, overhead: float) -> _Pass:
        """Branch and bound: a further key can only lower a pass's gain, and is tried only while the pass is costly."""
        missed, keys = ~reduce(or_, map(self.finds, chosen), 0), self.keys
        queue: list[tuple[float, _Pass]] = []
        seen: set[_Pass] = set()

        def extend(own: _Pass) -> None:
            for k, key in enumerate(keys):
                if (more := tuple(sorted({*own, k}))) not in seen and _go_together(key, [keys[j] for j in own]):
                    seen.add(more)
                    gain = (self.finds(more) & missed).bit_count() / _TRIALS
                    new = [keys[j] for j in more if keys[j].name != keys[j].field and all(j not in p for p in chosen)]
                    costly = any(not self.rich or each.name.startswith("prefix(") for each in new)
                    if gain >= (_LEAST_DERIVED_GAIN if costly else _LEAST_GAIN):
                        heapq.heappush(queue, (-gain * 0.5 ** len(new), more))

        extend(())
        top: tuple[float, _Pass] = (0.0, ())
        for _ in range(_SEARCHED):
            if not queue or -queue[0][0] / overhead <= top[0]:
                break
            loss, own = heapq.heappop(queue)
            if self.pairs(own) <= room:
                top = max(top, (-loss / (self.pairs(own) + overhead), own))
            if self.pairs(own) > min(overhead / 10, room):
                extend(own)
        return top[1]


def choose_passes(
    fields: Mapping[str, Aligned], matches: Matches, records: Sequence[int], pairings: Sequence[Pairing]
) -> list[Choice]:
    """Passes within a budget that grows with the files, or the one pass of all pairs if they are small."""
    every = _all_pairs(pairings, records)
    if every <= ALL_PAIRS:
        return [Choice((), every, 1.0)]
    sampled = np.array([len(codes) for codes in next(iter(fields.values())).codes])
    counted = np.minimum(sampled, _COUNTED_ROWS)
    if len(pairings) > 1:  # one rate for all the files, so that one scale serves all their pairs
        counted = (
            np.ceil(np.array(records) * min((sampled / records).min(), counted.sum() / sum(records)))
            .astype(int)
            .clip(max=sampled)
        )
    views = {name: [view for view, _ in each.views(matches)] for name, each in fields.items()}
    telling = sum(any(each.u < 0.05 and (each.codes[0] >= 0).mean() > 0.5 for each in own) for own in views.values())
    source, scale = (
        np.arange(len(records), dtype=np.uint64).repeat(counted),
        every / _all_pairs(pairings, counted.tolist()),
    )
    search = _PassSearch(_keys(fields, matches, counted), pairings, scale, source, telling > 3)
    budget, moving = max(LEAST_BUDGET, BUDGET_PER_RECORD * sum(records)), RECORD_COST * sum(records)
    overhead = max(moving, budget / MOST_PASSES)  # a pass also adds a class to the model
    chosen: list[_Pass] = []
    # Among codes alone, likely matches are mostly chance, and can say nothing of what other passes would add.
    if not any(each.personal for own in views.values() for each in own):
        chosen = [(k,) for k, key in enumerate(search.keys) if key.name == AREA and search.pairs((k,)) <= budget]
    for _ in range(0 if chosen else MOST_PASSES):
        room = budget - moving - sum(search.pairs(own) + moving for own in chosen)
        if not (own := search.best(chosen, min(every * _WIDEST, room), overhead)):
            break
        chosen.append(own)
    for own in chosen[::-1]:  # a later pass may have made an earlier one all but needless
        if search.gain(own, others := [other for other in chosen if other != own]) < _LEAST_GAIN:
            chosen = others or chosen
    # District 5 of one area is not District 5 of another, and a pass's non-matches should be of one kind.
    area = tuple(k for k, key in enumerate(search.keys) if key.name == AREA)
    local = [(k,) for k, key in enumerate(search.keys) if fields[key.field].kind == "area" and key.name != AREA]
    chosen = list(dict.fromkeys(tuple(sorted(own + area)) if own in local else own for own in chosen))
    chosen = chosen or [tuple(k for k, key in enumerate(search.keys) if key.name == key.field)]
    return [
        Choice(tuple(search.keys[k].name for k in own), search.pairs(own), search.gain(own, chosen[:number]))
        for number, own in enumerate(chosen)
    ]


def _all_pairs(pairings: Sequence[Pairing], records: Sequence[int]) -> float:
    return float(sum(each.all_pairs(*(records[source] for source in each.sources)) for each in pairings))


def _go_together(key: _Key, others: Sequence[_Key]) -> bool:
    """Two parts of a date do. Nothing goes with what it is made from."""
    same = [other for other in others if other.field == key.field]
    return not same or (len(same) == 1 and key.field not in (key.name, same[0].name) and key is not same[0])


def _trials(matches: Matches, sizes: Sequence[int], rng: np.random.Generator) -> tuple[Ints, Flags]:
    """[2, _TRIALS]: rows of the stacked samples, from each two files alike; and whether each is a likely match. Where
    there are too few of those, it is two rows at random."""
    starts, rows, known = np.cumsum([0, *sizes]), [], []
    for (files, own), size in zip(
        matches.items(), map(len, np.array_split(np.arange(_TRIALS), len(matches))), strict=True
    ):
        known.append(np.full(size, enough := len(own) >= ENOUGH))
        drawn = own[rng.integers(len(own), size=size)].T if enough else rng.integers(1 << 30, size=(2, size))
        rows.append([starts[file] + end % sizes[file] for file, end in zip(files, drawn, strict=True)])
    return np.hstack(rows), np.concatenate(known)


def _keys(fields: Mapping[str, Aligned], matches: Matches, counted: Ints) -> list[_Key]:
    rng = np.random.default_rng(0)
    trials, known = _trials(matches, [len(codes) for codes in next(iter(fields.values())).codes], rng)
    views = {name: [view for view, _ in each.views(matches)] for name, each in fields.items()}
    u = {name: max(view.u for view in own) for name, own in views.items()}
    carelessness, moved = rng.gamma(2, 0.5, _TRIALS), rng.random(_TRIALS) < _MOVE
    keys = []
    usable = [(name, each) for name, each in fields.items() if not each.settings.get("gaps") and each.kind != "age"]
    if {"given_name", "surname"} <= {
        each.kind for name, each in usable if sum(view.filled > 0.5 for view in views[name]) == len(matches)
    }:
        usable = [(name, each) for name, each in usable if each.kind != "full_name"]  # its parts find its pairs too
    for name, each in sorted(usable or fields.items(), key=lambda item: u[item[0]])[:_MOST_KEYS]:
        left, right = np.concatenate(each.codes)[trials]
        right = np.where(known | (right < 0), right, left)
        wrong = rng.random(_TRIALS) < _ERROR * carelessness * (1 - u[name]) * np.where(known, 1, 2)
        gone = moved & each.field.in_household & (each.kind != "surname")
        codes = np.concatenate([own[:size] for own, size in zip(each.codes, counted, strict=True)])
        where = rng.integers(4, size=_TRIALS)  # which part an error hits; the last stands for all of them
        for part, (key, recode) in enumerate(_derived(name, each).items()):
            a, b = (np.append(recode, -1)[side] for side in (left, right))
            spoilt = wrong if key == name else wrong & ((where == part - 1) | (where == 3))
            agrees = int.from_bytes(np.packbits((a == b) & (a >= 0) & ~spoilt & ~gone).tobytes())
            keys.append(_Key(key, name, np.append(recode, -1)[codes], agrees))
    return keys


def _derived(name: str, aligned: Aligned) -> dict[str, Ints]:
    """The field itself and the keys made from it, each as a code for every value."""
    codes: dict[str, Ints] = {name: np.arange(len(aligned.values))}
    if aligned.field.kind == "date":
        dates = to_numpy(aligned.values)
        parts = {"year": dates // 10_000, "month": dates // 100 % 100, "day": dates % 100}
        codes[name] = np.where(np.all(list(parts.values()), axis=0), codes[name], -1)
        codes |= {f"{part}({name})": np.where(values > 0, values, -1) for part, values in parts.items()}
    elif aligned.ends:
        codes[f"prefix({name}, 3)"] = aligned.ends[0]
    return {key: values.astype(np.int64) for key, values in codes.items()}
