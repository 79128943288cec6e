"""What the kernel works on: records, the rules of their fields, tiles of pairs, and one tile's buffers."""

from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Array, Hashes
from arealink.spec.comparators import COMPARATORS

TILE = 384  # records on a side, in whole lanes: a tile's states then fit the processor's second cache
SPREAD = np.uint64(0x9E3779B97F4A7C15)
ONE = np.uint64(1)
EQUALITY, TEXT, DATE, NUMBER, PLACE = range(5)
COUNT, PICK, EVERY = range(3)
FIRST, SECOND, TAG, PATTERN = range(4)
"""The columns of the output. Counting: count (its place in the table, until it is drained), area, key.
Otherwise: left record, right record, the key's row."""
TESTS = tuple(COMPARATORS)
(
    TYPO, JARO_WINKLER, STRCMP95, EDITS, NICKNAME, INITIAL, PHONETIC, DOUBLE, TOKENS, WORDS,
    PARTIAL, DAY_MONTH_SWAPPED, JANUARY_FIRST, ONE_PART, YEAR, NEAR_YEAR, WITHIN, KM,
) = map(TESTS.index, (
    "typo", "jaro_winkler", "strcmp95", "edits", "nickname", "initial", "phonetic", "double", "tokens", "words",
    "partial", "day_month_swapped", "january_first", "one_part", "year", "near_year", "within", "km",
))  # fmt: skip


class Rules(NamedTuple):
    """A layout as arrays by slot, which the kernel treats as a field. `swap` is the two fields and the level, or -1.

    After the slots of the pattern come those that compare a field's further values.
    """

    field: Array
    """Of each of the pattern's slots."""
    column: Array
    """[slots, 2]: the left and the right record's column of `KernelRecords.codes`."""
    row: Array
    """Its column of `Scratch.rows`."""
    further: Array
    """[n, 3]: a slot of the pattern, and the range of the columns of `Scratch.rows` for its further values."""
    kind: Array
    uses: Array
    """[fields, tests]: the levels that use each test, as bits."""
    thresholds: Array
    """[fields, levels]: the least score that passes. A distance scores its negative."""
    most_edits: Array
    needs: Array
    """[fields, 3]: `jaro_needs` at the loosest threshold."""
    banded: Array
    text: Array
    """[slots, 2]: which row of `KernelRecords.starts` has the left record's text, and which the right's."""
    rarity: Array
    """Likewise for the rarity of its words, or -1."""
    sound: Array
    """Likewise in `KernelRecords.sounds`, or -1."""
    function: Array
    """Which row of `Similarities.passed`, or -1."""
    swap: Array
    related: Array
    """`Nicknames.related`."""


class KernelRecords(NamedTuple):
    codes: Array
    """[records, value columns], int64."""
    starts: Array
    """[rows, records + 1]: where each text, or its words' rarities, starts in `heap`. The next record's follow."""
    heap: Array
    sounds: Array
    """[fields that have one, records]"""
    area: Array
    """[records]: the area's number, or -1."""


class Pairs(NamedTuple):
    """Each tile, [first, end) of `left` by [first, end) of `right`, less pairs whose left record's `keys` and right
    record's `far_keys` [records, joins] agree in one of the first `earlier` joins and, if `rank` is not empty,
    less pairs whose left record does not rank before their right."""

    tiles: Array
    left: Array
    right: Array
    keys: Hashes
    far_keys: Hashes
    earlier: int
    rank: Array


def tile_starts(tiles: Array) -> Array:
    """How many pairs come before each tile, and then how many there are."""
    return np.append(0, np.cumsum((tiles[:, 1] - tiles[:, 0]) * (tiles[:, 3] - tiles[:, 2])))


class Similarities(NamedTuple):
    """What `call_functions` gave, and where each tile's pairs start in it."""

    passed: Array
    starts: Array


class Across(NamedTuple):
    """One field of a tile's right records, a record to a lane. Only what the field's levels need is filled."""

    present: Array
    """A mask, which is also clear past the last record."""
    value: Array
    """The code without its band."""
    quarters: Array
    """[4, records]: the same, 16 bits at a time, which lanes compare faster."""
    band: Array
    letters: Array
    """[place + 1, records]: a text, or a date's digits, with one zero before it and `TRAILING` after."""
    length: Array
    short: Array
    """The length, or one more than `SHORT` for any longer text."""
    places: Array
    """[letter's class, records]: where among the first 16 letters the class stands, as bits."""
    window: Array
    """The places that a first letter may match, as bits."""
    phonetic: Array
    """[4, records], in quarters."""
    nickname: Array
    tokens: Array
    """[word, records]: `hash_tokens`, and then zeros."""
    token_count: Array
    token_rarity: Array
    """The rarities of a text's words, added up."""
    year: Array
    month_day: Array
    point: Array
    """[3, records]: a place on the unit sphere."""


class Scratch(NamedTuple):
    across: Across
    codes: Array
    """[2, fields, records]: the left records', and the right's."""
    own_letters: Array
    own_places: Array
    own_tokens: Array
    """Like those of `Across`, for the left value in hand."""
    taken: Array
    costs: Array
    passed: Array
    unknown: Array
    """For the left value in hand: the levels passed, as bits, and a mask of pairs that are missing if none is."""
    close: Array
    seen: Array
    seen_code: Array
    states: Array
    """A row of states, by right record, for each distinct left value of each field. The first is all zeros."""
    rows: Array
    """[left records, slots]: where the record's row starts in `states`."""
    packed: int
    """How many of those make the pattern: its slots, made even."""
    earlier: Array
    """[joins, 4, right records]: their keys, in quarters."""
    ranks: Array
    live: Array
    """[left records, TILE / LANES]: the pairs to compare, as bits."""
    names: Array
    """[2, right records]: 16 bits of each of the two values that may be swapped."""
    areas: Array
    salts: Array
    bytes: Array
    patterns: Array
    keys: Array
    """For the left record in hand, by right record: its patterns in bytes, then in 64-bit integers, and their keys."""
    found: Array
