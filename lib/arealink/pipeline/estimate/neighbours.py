"""Finding all the close pairs of a sample of records, and ranking each among the pairs of its record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from arealink.engines import Inputs, Output, Step, Total, added, by_key
from arealink.method.arrays import Array, Flags, Floats, Hashes, Levels
from arealink.method.compare.comparer import Comparer
from arealink.method.compare.layout import Layout
from arealink.method.compare.tile import Pairs
from arealink.method.decide.priors import crossing_shares
from arealink.method.estimate import ranks
from arealink.method.estimate.closeness import Closeness
from arealink.method.estimate.counts import Counts, stack
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.ranks import Capacity, Ranked
from arealink.method.grouping import add_up, find, number
from arealink.method.hashing import LOTS, number_hashes
from arealink.method.pair_tables import TaskPairs, of_pairing, with_pairing
from arealink.method.tables import table_of, to_numpy
from arealink.pipeline.job import Job
from arealink.schemas import CLOSE_PAIRS, SIMILARITIES, TASK_RECORDS
from arealink.schemas.stages import Counted, Standardised
from arealink.spec.source import Pairing

_CROSSING: Total[dict[int, Floats]] = Total("crossing", by_key(added))
"""[2, areas + 1]: the sure matches of each side's sampled records whose partners are not in the same area."""
_RANKED: Total[dict[int, Ranked]] = Total("ranked", by_key(lambda parts: ranks.summed(*parts)))
"""Both are by pairing."""


@dataclass(frozen=True)
class _Search:
    closeness: Closeness
    least: float
    lots: int
    """A record is sampled if its `lot` is below this."""
    hashes: Hashes
    """Of the pooled patterns, in order."""
    areas: int
    rankers: int


def find_neighbours(
    job: Job, known: Standardised, counted: Counted, settings: Sequence[Setting]
) -> list[tuple[Capacity, Floats]]:
    """For each pairing: what the records can hold of each pooled pattern, and the areas' `crossing_shares`."""
    searches, close, areas, rankers = [], [], len(known.areas) + 1, len(counted.partitions)
    for setting, counts in zip(settings, counted.pairings, strict=True):
        closeness, pool = Closeness(setting), counts.pool
        log_odds = closeness.log_odds(setting.columns.levels(pool.pattern))
        least, rate = ranks.sampling(log_odds, pool.count, setting.sizes)
        searches.append(_Search(closeness, least, int(np.clip(rate * LOTS, 1, LOTS)), pool.hashes, areas, rankers))
        close.append(log_odds >= least)
    outputs = job.engine.run([
        Step("find close pairs", len(counted.tasks), partial(_find, job.layout, searches),
             [counted.task_records, counted.similarities], [CLOSE_PAIRS, _CROSSING]),
        Step("rank close pairs", rankers, partial(_rank, job.spec.pairings), [CLOSE_PAIRS], [_RANKED], light=True),
    ])  # fmt: skip
    found = []
    for k, pairing in enumerate(job.spec.pairings):
        crossing = outputs.get(_CROSSING, {}).get(k, np.zeros((2, areas)))
        crossing = crossing + crossing[::-1] if pairing.within else crossing
        shares = crossing_shares(crossing, known.of(pairing), searches[k].lots / LOTS)
        found.append((ranks.capacity(outputs[_RANKED][k], close[k], pairing), shares))
    return found


def _find(layout: Layout, searches: Sequence[_Search], _: int, inputs: Inputs) -> Iterator[Output]:
    if TASK_RECORDS not in inputs:
        return
    task = TaskPairs(layout, inputs[TASK_RECORDS], inputs.get(SIMILARITIES))
    for search in searches:
        sampled, pairing = to_numpy(task.records["lot"]) < search.lots, search.closeness.setting.pairing
        sides = [(None, None)] if sampled.all() else [(sampled, None), (~sampled, sampled)]
        joins = [each for left, right in sides for each in task.of(pairing, left, right) if len(each[1].tiles)]
        found = [*_close_pairs(search, task.comparer, joins, sampled)] if joins else []
        if not found:
            continue
        record, side, row, log_odds, sure, count, crossing = map(np.concatenate, zip(*found, strict=True))
        numbers, own = to_numpy(task.records["number"])[record], (side * (not pairing.within)).astype(np.int8)
        table = table_of(record=numbers, side=own, row=row, log_odds=log_odds, sure=sure, pairs=count.astype(float))
        yield from CLOSE_PAIRS.scatter(with_pairing(table, pairing), numbers % search.rankers)
        cell = side * search.areas + task.comparer.records.area[record] % search.areas
        yield _CROSSING.of({pairing.number: add_up(cell, count * (sure & crossing), 2 * search.areas).reshape(2, -1)})


def _close_pairs(
    search: _Search, comparer: Comparer, joins: Sequence[tuple[int, Pairs, Levels]], sampled: Flags
) -> Iterator[tuple[Array, ...]]:
    """The sampled records' close pairs, counted by pattern. `joins` are as `TaskPairs.of` gives them.

    An entry is a record, its side, the pattern's pooled row and log odds, whether it is sure, how many pairs have it,
    and whether they cross areas.
    """
    counted = [comparer.count(pairs, similarities) for _, pairs, similarities in joins]
    every = stack(
        [
            Counts(np.full(len(own.key), p, np.int8), own.pattern, own.count.astype(float))
            for (p, *_), own in zip(joins, counted, strict=True)
        ]
    )
    example, kind = number_hashes(hashes := every.hashes)
    levels = search.closeness.setting.columns.levels(every.pattern[example])
    log_odds = search.closeness.log_odds(levels)
    sure, row = search.closeness.sure(levels, log_odds), find(search.hashes, hashes[example])
    kinds = np.split(kind, np.cumsum([len(own.key) for own in counted]))
    for (_, pairs, similarities), own, kind in zip(joins, counted, kinds, strict=False):
        close = np.flatnonzero(log_odds[kind] >= search.least)
        close = close[number(own.key[close])[0]]
        for found in comparer.pick(pairs, own.key[close], similarities) if len(close) else ():
            for side, end in enumerate((found.left, found.right)):
                entries, count = np.unique((end * len(close) + found.key_row)[sampled[end]], return_counts=True)
                record, key = np.divmod(entries, len(close))
                k, crossing = kind[close[key]], own.area[close[key]] < 0
                yield record, np.full(len(key), side), row[k], log_odds[k], sure[k], count, crossing


def _rank(pairings: Sequence[Pairing], _: int, inputs: Inputs) -> Iterator[Output]:
    none = np.zeros(0, np.int64)
    for pairing in pairings:
        columns: list[Any] = [none, none, none, *np.zeros((3, 0))]
        if CLOSE_PAIRS in inputs:
            columns = [*map(to_numpy, of_pairing(inputs[CLOSE_PAIRS], pairing).drop_columns("pairing").columns)]
        yield _RANKED.of({pairing.number: ranks.rank_pairs(*columns)})
