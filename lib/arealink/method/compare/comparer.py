"""Running the kernel over a table of encoded records."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Ints, Levels
from arealink.method.compare.counting import fill_table
from arealink.method.compare.kernel import walk
from arealink.method.compare.layout import ABSENT, DIFFERENT, EXACT, Layout
from arealink.method.compare.prepare import records_of, rules_of, scratch_for
from arealink.method.compare.similarities import call_functions
from arealink.method.compare.tile import (
    COUNT,
    EVERY,
    FIRST,
    PATTERN,
    PICK,
    SECOND,
    TAG,
    TILE,
    Pairs,
    Similarities,
    tile_starts,
)
from arealink.method.grouping import add_up, number, spread
from arealink.spec.field import SLOT_LEVELS

BATCH = 1 << 19
"""About the most rows that the kernel gives out at a time."""
NO_KEYS, NO_RANK = np.zeros((0, 0), np.uint64), np.zeros(0, np.int64)


@dataclass(frozen=True)
class PatternCounts:
    """Areas and packed patterns, each with its count and the key that `pick` knows it by. A few may come twice.

    The area is -1 for pairs whose records are not in one area.
    """

    area: Ints
    pattern: Array
    count: Ints
    key: Ints


@dataclass(frozen=True)
class Found:
    """Pairs as rows of the records, with their patterns and, from `pick`, which of the keys each had."""

    left: Ints
    right: Ints
    pattern: Array
    key_row: Ints


class Comparer:
    """Compares records that have the columns of `encode` and, for counting, `area`. Not to be shared by threads."""

    def __init__(self, layout: Layout, records: pa.Table) -> None:
        self.layout, self.table = layout, records
        self.rules, self.records = rules_of(layout), records_of(layout, records)
        self.scratch = scratch_for(layout, records)

    def similarities(self, pairs: Pairs) -> Levels:
        """What the fields' Python functions say of these pairs. `count` and `pick` take it, to call them only once."""
        return call_functions(self.layout, self.table, pairs)

    def count(self, pairs: Pairs, similarities: Levels | None = None) -> PatternCounts:
        area = self.records.area[pairs.left[pairs.tiles[:, 0]]]
        areas = max(len(np.unique(area)), 1)
        # A table no larger than an area needs leaves the cache to the records.
        table = 1 << int(np.clip(np.log2(tile_starts(pairs.tiles)[-1] / areas + 1) - 1, 12, 16))
        order = np.argsort(area, kind="stable")
        out = np.concatenate([*self._walk(COUNT, pairs, similarities, np.zeros(2 * table, np.uint64), order)])
        count = out[:, FIRST].copy()
        if len(out) > table // 3 * areas:  # an area has filled the table again and again
            example, row = number(out[:, TAG])
            count, out = add_up(row, count, len(example)).astype(np.int64), out.take(example, axis=0)
        return PatternCounts(out[:, SECOND].astype(np.int32), self._patterns(out), count, out[:, TAG].copy())

    def pick(self, pairs: Pairs, keys: Ints, similarities: Levels | None = None) -> Iterator[Found]:
        """The pairs that have one of the `keys` from `count`, in batches, since they may far outnumber the records."""
        table = np.zeros(32 << len(keys).bit_length(), np.uint64)  # sparse, since nearly every look-up misses
        fill_table(table, np.array(keys, np.int64).view(np.uint64))
        return map(self._found, self._walk(PICK, pairs, similarities, table, np.arange(len(pairs.tiles))))

    def every(self, pairs: Pairs) -> Found:
        batches = self._walk(EVERY, pairs, None, np.zeros(4, np.uint64), np.arange(len(pairs.tiles)))
        return self._found(np.concatenate([*batches]))

    def _found(self, out: Array) -> Found:
        return Found(out[:, FIRST].copy(), out[:, SECOND].copy(), self._patterns(out), out[:, TAG].copy())

    def _patterns(self, out: Array) -> Array:
        return np.ascontiguousarray(out.view(np.uint32)[:, 2 * PATTERN : 2 * PATTERN + self.layout.pattern_width])

    def _walk(self, mode: int, pairs: Pairs, passed: Levels | None, table: Array, order: Ints) -> Iterator[Array]:
        """The kernel's output in batches, from the tiles in this order."""
        similarities = Similarities(
            self.similarities(pairs) if passed is None else np.array(passed), tile_starts(pairs.tiles)[order]
        )
        pairs, tile = pairs._replace(tiles=pairs.tiles.take(order, axis=0)), 0
        none = np.zeros((0, PATTERN + len(self.scratch.patterns)), np.int64)
        batch, rows = [none], 0
        while tile < len(order):
            out = np.empty((2 * TILE * TILE, none.shape[1]), np.int64)
            tile, used = walk(mode, self.rules, self.records, similarities, pairs, self.scratch, table, out, tile)
            batch.append(out[:used])
            if (rows := rows + used) >= BATCH:
                yield np.concatenate(batch)
                batch, rows = [none], 0
        yield np.concatenate(batch)


def tiled(
    left: Ints,
    right: Ints,
    blocks: Ints,
    keys: tuple[Array, Array] = (NO_KEYS, NO_KEYS),
    earlier: int = 0,
    rank: Ints = NO_RANK,
) -> Pairs:
    """The pairs of `blocks` [n, 4], each [first, end) of `left` by [first, end) of `right`, cut into even tiles."""
    rows, columns = blocks[:, 1] - blocks[:, 0], blocks[:, 3] - blocks[:, 2]
    if max(rows.max(initial=0), columns.max(initial=0)) > TILE:
        down, along = -(-rows // TILE), -(-columns // TILE)
        block, place = spread(down * along)
        (i, j), start = np.divmod(place, along[block]), blocks[block]
        rows, columns, down, along = rows[block], columns[block], down[block], along[block]
        cuts = [start[:, 0] + rows * k // down for k in (i, i + 1)] + [
            start[:, 2] + columns * k // along for k in (j, j + 1)
        ]
        blocks = np.stack(cuts, axis=1)
    blocks, left, right, rank = (np.array(array, np.int64, order="C") for array in (blocks, left, right, rank))
    return Pairs(blocks, left, right, *keys, earlier, rank)


def listed(left: Ints, right: Ints) -> Pairs:
    """Just the pairs (left[k], right[k]), in that order."""
    k = np.arange(len(left))
    return tiled(left, right, np.stack([k, k + 1, k, k + 1], axis=1))


def crossed(left: Ints, right: Ints, rank: Ints = NO_RANK) -> Pairs:
    return tiled(left, right, np.array([[0, len(left), 0, len(right)]]), rank=rank)


def states(layout: Layout, pattern: Array) -> Levels:
    """Packed patterns as each field's state [rows, fields]. A level past its first slot shows as that slot's last."""
    own = _slot_states(pattern)[:, : len(layout.fields)]
    for field, rows, _ in further_levels(layout, pattern):
        own[rows, field] = SLOT_LEVELS
    return own


def further_levels(layout: Layout, pattern: Array) -> Iterator[tuple[int, Ints, Levels]]:
    """For the levels past fields' first slots: a field, the rows whose first level passed is one, and that level."""
    further = list(enumerate(layout.slots))[len(layout.fields) :]
    state = _slot_states(pattern[: len(pattern) * bool(further)])
    for k, slot in further:
        undecided = np.isin(state[:, slot.field], (DIFFERENT, ABSENT))
        rows = np.flatnonzero(undecided & (state[:, k] > EXACT) & (state[:, k] < ABSENT))
        state[rows, slot.field] = SLOT_LEVELS
        yield slot.field, rows, state[rows, k] + np.uint8(slot.skipped)


def _slot_states(pattern: Array) -> Levels:
    packed = np.ascontiguousarray(pattern, "<u4").view(np.uint8)
    unpacked = np.empty((len(packed), 2 * packed.shape[1]), np.uint8)
    unpacked[:, 0::2], unpacked[:, 1::2] = packed & 15, packed >> 4
    return unpacked
