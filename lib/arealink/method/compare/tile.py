"""What the kernel works on: records, the rules of their fields, tiles of pairs, and one tile's buffers."""

from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Array, Levels, Words
from arealink.method.compiled import inner

TILE = 384  # records on a side: a tile's patterns then fit the processor's second cache
SPREAD = np.uint64(0x9E3779B97F4A7C15)
ONE = np.uint64(1)
EQUALITY, TEXT, DATE, DISTANCE = range(4)
COUNT, PICK, EVERY = range(3)
FIRST, SECOND, TAG, PATTERN = range(4)
"""The columns of the output. Counting: count (the slot, until it is drained), area, key. Otherwise: left record,
right record, the key's row."""


class Rules(NamedTuple):
    """A layout as arrays, by field. `swap` is the two fields and the level, or -1."""

    kind: Array
    uses: Array
    """[fields, tests]: the levels that use each test, as bits."""
    thresholds: Array
    """[fields, levels], negated where a test is on a distance."""
    limits: Array
    """[fields, tests]: the loosest threshold, or -1 for a test not used."""
    needs: Array
    """[fields, 4]: `jaro_needs` at the loosest threshold."""
    banded: Array
    text: Array
    """Which column of `Records.starts` and `Records.sounds` is the field's."""
    swap: Array
    related: Levels


class Records(NamedTuple):
    words: Array
    """[records, fields], int64."""
    starts: Array
    """[records + 1, text fields]: where each text starts in `heap`. It ends where the next record's starts."""
    heap: Array
    sounds: Array
    area: Array
    """[records]: the area's number, or -1."""


class Pairs(NamedTuple):
    """Each tile, [first, end) of `left` by [first, end) of `right`, less pairs that share one of the first `earlier`
    `keys` [records, passes] and, if `rank` is not empty, pairs whose left record does not rank before their right."""

    tiles: Array
    left: Array
    right: Array
    keys: Words
    earlier: int
    rank: Array


class Values(NamedTuple):
    """The distinct words of one field on one side of a tile."""

    word: Array
    value: Array
    """The word without its band."""
    text: Array
    """[values, 3]: where its text starts and ends, and its sound."""
    sketch: Array
    last: Array
    """The last record that has it."""
    code: Array
    previous: Array
    """[records]: each record's value or -1, and the record before it with the same value or -1."""


class Scratch(NamedTuple):
    left: Values
    right: Values
    seen: Array
    common: Array
    through: Array
    found: Array
    unlike: Array
    absent: Array
    places: Array
    states: Array
    patterns: Array
    live: Array
    across: Array
    keys: Array
    letters: Array


@inner
def padded(n: int) -> int:
    """A row's length in whole vectors, so that no loop ends an item at a time. What lies past n is never read."""
    return n + 15 & ~15
