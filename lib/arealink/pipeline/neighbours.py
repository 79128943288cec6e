"""Finding all the close pairs of a sample of records, and ranking each among the pairs of its record."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from arealink.engines import Inbox, Step, scatter
from arealink.files.storage import Folder
from arealink.method.arrays import Array, Flags, Floats, Ints, Words
from arealink.method.compare.comparer import Comparer
from arealink.method.compare.tile import Pairs
from arealink.method.estimate import ranks
from arealink.method.estimate.closeness import Closeness
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.ranks import Capacity, Ranked
from arealink.method.runs import add_up, find, number
from arealink.method.tables import table_of, to_numpy
from arealink.pipeline.count import Counted
from arealink.pipeline.homes import LOTS
from arealink.pipeline.job import Job, part
from arealink.pipeline.unit import kept_answers, unit_passes

SAMPLED_RECORDS = 30_000
"""Of the larger file. The other is sampled at the same rate."""
SAMPLED_PAIRS = 4e6
CLOSE = -5.0
"""The log odds, by rarity alone, from which a pair is close."""
PRIOR_RECORDS = 2
PAIRS_PER_RECORD = 5
"""Where fields are too weak for many pairs to be close, the closest are taken up to this number."""


@dataclass(frozen=True)
class _Search:
    closeness: Closeness
    counted: Folder
    least: float
    lots: int
    """A record is sampled if its `lot` is below this."""
    hashes: Words
    """Of the pooled patterns, in order."""
    tasks: int


@dataclass(frozen=True)
class Neighbours:
    capacity: Capacity
    crossing: Floats
    """[2, areas + 1]: the sure matches of each side's records whose partners are not in the same area."""
    rate: float
    """The share of the records that was sampled."""

    def crossing_shares(self, records: Ints) -> Floats:
        """[2, areas + 1]: how the matches that are not within one area are shared among areas of so many `records`.

        They gather where codes were changed, and among records with no area. An area that is little sampled is taken to
        be like the rest.
        """
        sampled = records * self.rate
        usual = (self.crossing.sum(axis=1, keepdims=True) + 1) / (sampled.sum(axis=1, keepdims=True) + 1)
        matches = records * (self.crossing + PRIOR_RECORDS * usual) / (sampled + PRIOR_RECORDS)
        return np.asarray(matches / matches.sum(axis=1, keepdims=True))


def find_neighbours(job: Job, counted: Counted, closeness: Closeness) -> Neighbours:
    pool, setting = counted.pool, closeness.setting
    log_odds = closeness.log_odds(setting.columns.levels(pool.pattern))
    order = np.argsort(-log_odds)
    few = order[np.cumsum(pool.count[order]) <= PAIRS_PER_RECORD * min(setting.sizes)]
    least = float(log_odds[few].min(initial=CLOSE))
    rate = min(SAMPLED_RECORDS / max(setting.sizes), SAMPLED_PAIRS / max(pool.count[log_odds >= least].sum(), 1))
    lots = int(np.clip(rate * LOTS, 1, LOTS))
    search = _Search(closeness, counted.folder, least, lots, pool.hashes, len(counted.homes))
    parts = job.engine.run([
        Step("find close pairs", len(counted.units), partial(_find, search)),
        Step("rank close pairs", search.tasks, _rank),
    ])  # fmt: skip
    crossing = np.zeros((2, len(counted.pairs)))
    for side, area, pairs in (each for each in parts if not isinstance(each, Ranked)):
        crossing[side, area] += pairs
    crossing = crossing + crossing[::-1] if job.spec.dedupe else crossing
    ranked = ranks.summed(*(each for each in parts if isinstance(each, Ranked)))
    capacity = ranks.capacity(ranked, log_odds >= least, job.spec.exclusive, job.spec.dedupe)
    return Neighbours(capacity, crossing, lots / LOTS)


def _find(search: _Search, unit: int, _: Inbox) -> Iterator[Any]:
    if not (search.counted / "units").has(part(unit)):
        return
    setting, records = search.closeness.setting, (search.counted / "units").read(part(unit))
    comparer, numbers = Comparer(setting.columns.layout, records), to_numpy(records["number"])
    sampled = to_numpy(records["lot"]) < search.lots
    everyone = bool(sampled.all())
    sides = [(None, None)] if everyone else [(sampled, None), (~sampled, sampled)]
    for left, right in sides:
        for p, pairs in unit_passes(setting.spec, setting.columns.layout, records, left, right):
            answers = kept_answers(search.counted, unit, p) if everyone else comparer.ask(pairs)
            yield from _close_pairs(search, comparer, p, pairs, answers, sampled, numbers)


def _close_pairs(
    search: _Search, comparer: Comparer, p: int, pairs: Pairs, answers: Array | None, sampled: Flags, numbers: Ints
) -> Iterator[Any]:
    """Send each sampled record's close pairs of one pass, counted by pattern, to the task that ranks them."""
    setting, counted = search.closeness.setting, comparer.count(pairs, answers)
    keys = number(counted.key)[0]
    levels = setting.columns.levels(counted.pattern[keys])
    log_odds = search.closeness.log_odds(levels)
    close = np.flatnonzero(log_odds >= search.least)
    if not len(close):
        return
    keys, log_odds, sure = keys[close], log_odds[close], search.closeness.sure(levels[close], log_odds[close])
    row = find(search.hashes, Counts(np.full(len(keys), p, np.int8), counted.pattern[keys], log_odds).hashes)
    found = comparer.pick(pairs, counted.key[keys], answers)
    for side, end in enumerate((found.left, found.right)):
        entries, count = np.unique((end * len(keys) + found.key_row)[sampled[end]], return_counts=True)
        record, key = np.divmod(entries, len(keys))
        table = table_of(
            record=numbers[record],
            side=np.full(len(key), side * (not setting.spec.dedupe), np.int8),
            row=row[key],
            log_odds=log_odds[key],
            sure=sure[key],
            pairs=count.astype(float),
        )
        yield from scatter("pairs", table, numbers[record] % search.tasks)
        crossing = (sure & (counted.area[keys] < 0))[key]
        areas, place = np.unique(comparer.records.area[record[crossing]], return_inverse=True)
        yield side, areas, add_up(place, count[crossing], len(areas))


def _rank(_: int, inbox: Inbox) -> Iterator[Ranked]:
    none = np.zeros(0, np.int64)
    columns = map(to_numpy, inbox["pairs"].columns) if "pairs" in inbox else (none, none, none, *np.zeros((3, 0)))
    yield ranks.rank_pairs(*columns)
