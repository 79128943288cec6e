"""Running the kernel over a table of encoded records."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Ints, Levels
from arealink.method.compare.answers import IN_PYTHON, NO_ANSWERS, ask, python_fields
from arealink.method.compare.encode import has_sound
from arealink.method.compare.kernel import walk
from arealink.method.compare.layout import ABSENT, Layout
from arealink.method.compare.levels import EDITS, JARO_WINKLER, TESTS
from arealink.method.compare.nicknames import nicknames
from arealink.method.compare.screen import SKETCH_ROWS, jaro_needs
from arealink.method.compare.tally import fill_slots
from arealink.method.compare.tile import (
    COUNT,
    DATE,
    DISTANCE,
    EVERY,
    FIRST,
    PATTERN,
    PICK,
    SECOND,
    TAG,
    TEXT,
    TILE,
    Pairs,
    Records,
    Rules,
    Scratch,
    Values,
)
from arealink.method.runs import add_up, number, spread
from arealink.method.tables import text_bytes, to_numpy
from arealink.spec.field import MAX_LEVELS

SLOTS = 1 << 15
NO_KEYS, NO_RANK = np.zeros((0, 0), np.uint64), np.zeros(0, np.int64)


@dataclass(frozen=True)
class Counted:
    """Areas and patterns [rows, words], each with its count and the key that `pick` knows it by. A few may come twice.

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
        self.rules, self.records, self.scratch = _rules(layout), _records(layout, records), _scratch(layout, records)
        self.slots = np.zeros(2 * SLOTS, np.int64)

    def count(self, pairs: Pairs) -> Counted:
        area = self.records.area[pairs.left[pairs.tiles[:, 0]]]
        pairs = pairs._replace(tiles=pairs.tiles.take(np.argsort(area, kind="stable"), axis=0))
        out = np.concatenate(list(self._walk(COUNT, pairs, self.slots)))
        count = out[:, FIRST].copy()
        if len(out) > SLOTS // 3 * len(np.unique(area)):  # an area has filled the table again and again
            example, row = number(out[:, TAG])
            count, out = add_up(row, count, len(example)).astype(np.int64), out.take(example, axis=0)
        return Counted(out[:, SECOND].astype(np.int32), out[:, PATTERN:].astype(np.uint32), count, out[:, TAG].copy())

    def pick(self, pairs: Pairs, keys: Ints) -> Found:
        """The pairs that have one of the `keys` from `count`."""
        slots = np.zeros(32 << len(keys).bit_length(), np.int64)  # sparse, since nearly every look-up misses
        fill_slots(slots, np.array(keys, np.int64))
        return self._found(PICK, pairs, slots)

    def every(self, pairs: Pairs) -> Found:
        return self._found(EVERY, pairs, np.zeros(4, np.int64))

    def _found(self, mode: int, pairs: Pairs, slots: Array) -> Found:
        out = np.concatenate(list(self._walk(mode, pairs, slots)))
        return Found(
            out[:, FIRST].copy(), out[:, SECOND].copy(), out[:, PATTERN:].astype(np.uint32), out[:, TAG].copy()
        )

    def _walk(self, mode: int, pairs: Pairs, slots: Array) -> Iterator[Array]:
        """The kernel's output, in one batch or more."""
        answers = ask(self.layout, self.table, _chunks(pairs)) if python_fields(self.layout) else NO_ANSWERS
        tile = 0
        while True:
            out = np.empty((2 * TILE * TILE, PATTERN + self.layout.words), np.int64)
            tile, used = walk(mode, self.rules, self.records, answers, pairs, self.scratch, slots, out, tile)
            yield out[:used]
            if tile == len(pairs.tiles):
                return


def tiled(
    left: Ints, right: Ints, blocks: Ints, keys: Array = NO_KEYS, earlier: int = 0, rank: Ints = NO_RANK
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
    return Pairs(blocks, left, right, keys, earlier, rank)


def listed(left: Ints, right: Ints) -> Pairs:
    """Just the pairs (left[k], right[k]), in that order."""
    k = np.arange(len(left))
    return tiled(left, right, np.stack([k, k + 1, k, k + 1], axis=1))


def crossed(left: Ints, right: Ints, rank: Ints = NO_RANK) -> Pairs:
    return tiled(left, right, np.array([[0, len(left), 0, len(right)]]), rank=rank)


def states(layout: Layout, pattern: Array) -> Levels:
    """Patterns [rows, words] as each field's state [rows, fields]."""
    packed = np.ascontiguousarray(pattern, "<u4").view(np.uint8)
    unpacked = np.empty((len(packed), 2 * packed.shape[1]), np.uint8)
    unpacked[:, 0::2], unpacked[:, 1::2] = packed & 15, packed >> 4
    return unpacked[:, : len(layout.fields)]


def _chunks(pairs: Pairs) -> Iterator[tuple[Ints, Ints]]:
    """Every pair of every tile, about a million at a time."""
    tiles = pairs.tiles
    sizes = (tiles[:, 1] - tiles[:, 0]) * (tiles[:, 3] - tiles[:, 2])
    for chunk in np.split(np.arange(len(tiles)), np.flatnonzero(np.diff(np.cumsum(sizes) >> 20)) + 1):
        tile, place = spread(sizes[chunk])
        first, _, start, end = tiles[chunk][tile].T
        yield pairs.left[first + place // (end - start)], pairs.right[start + place % (end - start)]


def _rules(layout: Layout) -> Rules:
    fields = layout.fields
    uses, thresholds = np.zeros((len(fields), len(TESTS)), np.int64), np.zeros((len(fields), MAX_LEVELS))
    limits, kinds = np.full((len(fields), len(TESTS)), -1.0), np.zeros(len(fields), np.int64)
    for f, compared in enumerate(fields):
        for t, level in enumerate(compared.field.tests):
            test = TESTS.index("answered" if level.test in IN_PYTHON else level.test)
            uses[f, test] |= 1 << t
            thresholds[f, t] = -level.threshold if level.test in ("edits", "within", "km") else level.threshold
            loosest = max if test == EDITS or limits[f, test] < 0 else min
            limits[f, test] = loosest(limits[f, test], max(level.threshold, 0))
        if compared.fuzzy:
            kinds[f] = TEXT
        elif compared.field.kind == "date":
            kinds[f] = DATE
        elif compared.field.kind != "text" and len(compared.levels) > 2:
            kinds[f] = DISTANCE
    swap = (*layout.swap, fields[layout.swap[0]].levels.index("swapped")) if layout.swap else (-1, -1, -1)
    related = nicknames().related if any("nickname" in field.levels for field in fields) else np.zeros((1, 1), np.uint8)
    banded, text = np.isin(np.arange(len(fields)), layout.banded), np.cumsum(kinds == TEXT) - 1
    return Rules(
        kinds, uses, thresholds, limits, jaro_needs(limits[:, JARO_WINKLER]), banded, text, np.array(swap), related
    )


def _records(layout: Layout, table: pa.Table) -> Records:
    fuzzy = [f for f, field in enumerate(layout.fields) if field.fuzzy]
    starts, sounds = np.zeros((len(table) + 1, len(fuzzy)), np.int64), np.zeros((len(table), len(fuzzy)), np.int64)
    heaps, size = [np.zeros(0, np.uint8)], 0
    for t, f in enumerate(fuzzy):
        offsets, data = text_bytes(table[f"text_{f}"])
        starts[:, t] = offsets
        starts[:, t] += size - int(offsets[0])
        heaps.append(data[offsets[0] : offsets[-1]])
        size += len(heaps[-1])
        if has_sound(layout.fields[f]):
            sounds[:, t] = to_numpy(table[f"sound_{f}"]).view(np.int64)
    area = to_numpy(table["area"]) if "area" in table.column_names else np.zeros(len(table))
    words = to_numpy(table["words"]).view(np.int64)
    words.flags.writeable = False  # one type for the compiler, wherever the memory came from
    return Records(words, starts, np.concatenate(heaps), sounds, area.astype(np.int32))


def _scratch(layout: Layout, table: pa.Table) -> Scratch:
    def values() -> Values:
        (word, value), (last, code, previous) = np.zeros((2, TILE), np.int64), np.zeros((3, TILE), np.int16)
        return Values(
            word, value, np.zeros((TILE, 3), np.int64), np.zeros((SKETCH_ROWS, TILE), np.int32), last, code, previous
        )

    offsets = (text_bytes(table[name])[0] for name in table.column_names if name.startswith("text_"))
    longest = max((int(np.diff(ends).max(initial=0)) for ends in offsets), default=0)
    return Scratch(
        left=values(),
        right=values(),
        seen=np.zeros(4 * TILE, np.int16),
        common=np.zeros(TILE, np.int32),
        through=np.zeros(TILE + 8, np.uint8),
        found=np.zeros(TILE + 1, np.uint16),
        unlike=np.zeros(TILE, np.uint8),
        absent=np.full(TILE, ABSENT, np.uint8),
        places=np.zeros(256, np.int64),
        states=np.empty(TILE * TILE, np.uint8),
        patterns=np.empty((layout.words, TILE * TILE), np.uint32),
        live=np.empty(TILE * TILE, np.uint8),
        across=np.zeros(TILE, np.int64),
        keys=np.zeros(TILE, np.int64),
        letters=np.zeros(2 * longest + 2, np.int32),
    )
