"""What the records themselves say of a pattern: how many of its pairs can be matches, and how many should count.

Counts of patterns do not show that a thousand pairs belong to fifty records. A sample of records with all their close
pairs does. A pair's *rank* is how many of its record's pairs are about as close or closer, and a record's *degree* is
how many sure matches it has.

- A record has only so many matches, so a pattern whose pairs are of high rank holds few. This keeps a common kind of
  pair, such as two people of one forename and country, out of the match class.
- One person with k records makes k * k / 2 pairs. A record of unusual degree is weighted down, so that no person
  counts for much more than others do.
"""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.grouping import add_up, number
from arealink.spec.source import Pairing

SAMPLED_RECORDS = 30_000
"""Of the larger file. The other is sampled at the same rate."""
SAMPLED_PAIRS = 4e6
CLOSE = -5.0
"""The log odds, by rarity alone, from which a pair is close."""
PAIRS_PER_RECORD = 5
"""Where fields are too weak for many pairs to be close, the closest are taken up to this number."""
ABOUT_AS_CLOSE = 1.0
"""In log odds."""
USUAL = 0.95
"""The usual degree is the one that this share of the people who have a match do not pass."""
CROWD = 3
"""A record with more than this many times the usual degree is weighted down to that."""
_STEPS = 4
"""Ranks and degrees are kept to so many steps in each doubling."""


@dataclass(frozen=True)
class Ranked:
    """The close pairs of sampled records, counted once for each end that was sampled."""

    row: Ints
    """The pattern's row in the pooled counts, or -1."""
    side: Ints
    rank: Ints
    degree: Ints
    pairs: Floats
    records: Floats
    """How many records have this side and degree. Each is counted in one of its rows."""


@dataclass(frozen=True)
class Capacity:
    """Arrays are by row of the pooled counts."""

    close: Flags
    """Whether the pattern's pairs were ranked. Only those can teach the match class."""
    most: Floats
    """The largest share of the pattern's pairs that can be matches."""
    weight: Floats
    """How much each of its pairs counts."""


def sampling(log_odds: Floats, pairs: Floats, sizes: tuple[int, int]) -> tuple[float, float]:
    """The log odds from which a pair is close, and the share of the records to sample, given the pooled patterns."""
    order = np.argsort(-log_odds)
    few = order[np.cumsum(pairs[order]) <= PAIRS_PER_RECORD * min(sizes)]
    least = float(log_odds[few].min(initial=CLOSE))
    return least, min(SAMPLED_RECORDS / max(sizes), SAMPLED_PAIRS / max(pairs[log_odds >= least].sum(), 1))


def rank_pairs(record: Ints, side: Ints, row: Ints, log_odds: Floats, sure: Flags, pairs: Floats) -> Ranked:
    """Rank some records' close pairs, which must all be here. An entry is the `pairs` of one record and pattern."""
    record = number(record)[1]
    span = np.ptp(log_odds) + 2 * ABOUT_AS_CLOSE if len(record) else 0
    place = record * span - log_odds.round(6)
    order = np.argsort(place, kind="stable")
    before = np.append(0, np.cumsum(pairs[order]))
    first = np.searchsorted(record[order], record)
    rank = before[np.searchsorted(place[order], place + ABOUT_AS_CLOSE + 5e-7)] - before[first]
    degree = add_up(record, pairs * sure, 0)[record]
    leads = order[first] == np.arange(len(record))
    return summed(Ranked(row, side, _rounded(rank), _rounded(degree), pairs, leads.astype(float)))


def summed(*parts: Ranked) -> Ranked:
    """One entry for each pattern, side, rank and degree."""
    row, side, rank, degree, pairs, records = map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True))
    steps = [np.rint(_STEPS * np.log2(np.maximum(each, 0.5)) + _STEPS).astype(np.int64) for each in (rank, degree)]
    example, group = number(((row.astype(np.int64) * 2 + side) * 256 + steps[0]) * 256 + steps[1])
    pairs, records = add_up(group, pairs, len(example)), add_up(group, records, len(example))
    return Ranked(row[example], side[example], rank[example], degree[example], pairs, records)


def capacity(ranked: Ranked, close: Flags, pairing: Pairing) -> Capacity:
    """A pattern that no sampled record has is left as it is."""
    rows, exclusive, within = len(close), pairing.exclusive, pairing.within
    most, weight = np.ones(rows), np.ones(rows)
    for side in (0, 1):
        own = ranked.side == (0 if within else side)
        allowed = 1.0 if exclusive[side] else _usual_degree(ranked.degree[own], ranked.records[own], within)
        own &= ranked.row >= 0
        row, pairs, degree = ranked.row[own], ranked.pairs[own], np.maximum(ranked.degree[own], allowed)
        counted = pairs * np.minimum(CROWD * allowed / degree, 1) ** 2  # its partners are taken to be like it
        room = degree * (1 if exclusive[side] else 2)  # not all of a record's matches are sure
        seen, kept, possible = (
            add_up(row, each, rows) for each in (pairs, counted, counted * np.minimum(room / ranked.rank[own], 1))
        )
        weight = np.minimum(weight, np.divide(kept, seen, out=np.ones(rows), where=seen > 0))
        most *= np.divide(possible, kept, out=np.ones(rows), where=seen > 0)
    return Capacity(close, most, weight)


def _usual_degree(degree: Ints, records: Floats, within: bool) -> float:
    """A person with many records has many of high degree, and counts once.

    It is at least two. Weak fields make few pairs sure, which is no sign that a record has only one match.
    """
    order = np.argsort(degree)
    people = np.cumsum((records * (degree > 0) / np.maximum(degree + within, 1))[order])
    return float(max(degree[order][np.searchsorted(people, USUAL * people[-1])], 2)) if len(order) else 2.0


def _rounded(counts: Floats) -> Ints:
    """Whole numbers, the larger ones to the nearest step."""
    steps = np.rint(_STEPS * np.log2(np.maximum(counts, 1e-9)))
    return np.asarray(np.rint(2 ** (steps / _STEPS)), np.int64)
