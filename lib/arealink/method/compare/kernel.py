"""The compiled kernel. Pairs exist only here, in one tile's buffers: out of it come counts, or a few picked pairs."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.across import equals, put_quarters
from arealink.method.compare.best import keep_best
from arealink.method.compare.counting import count_tile, drain
from arealink.method.compare.lanes import LANES, as_written, bits_of, every, load, prefetch
from arealink.method.compare.states import compare_field, mark_swaps
from arealink.method.compare.tile import COUNT, TILE, KernelRecords, Pairs, Rules, Scratch, Similarities
from arealink.method.compiled import compiled, inner


@compiled
def walk(
    mode: int, rules: Rules, records: KernelRecords, similarities: Similarities, pairs: Pairs, s: Scratch, table: Array,
    out: Array, tile: int,
) -> tuple[int, int]:  # fmt: skip
    """Go through the tiles from `tile` on, until done or `out` might not hold another.

    `table` [2 ** n] is a hash table, each key followed by its value. A key stands for an area and a pattern; its
    value is its count in COUNT, and its row among the keys to pick in PICK.
    Returns the next tile and the rows used.
    """
    as_written()
    used = drained = area = 0
    while tile < len(pairs.tiles) and used + TILE * TILE <= len(out):
        left = pairs.left[pairs.tiles[tile, 0] : pairs.tiles[tile, 1]]
        right = pairs.right[pairs.tiles[tile, 2] : pairs.tiles[tile, 3]]
        tile += 1
        if tile < len(pairs.tiles):
            _fetch_ahead(records, pairs, tile)
        if not _mark_live(pairs, left, right, s):
            continue
        for side, rows in enumerate((left, right)):  # all at once, so that the waits for memory overlap
            for k in range(len(rows)):
                for f in range(len(rules.kind)):
                    s.codes[side, f, k] = records.codes[np.uint64(rows[k]), np.uint64(rules.column[f, side])]
        start, filled = similarities.starts[tile - 1], TILE
        for f in range(len(rules.kind)):
            filled = compare_field(f, rules, records, similarities.passed, start, left, right, s, filled)
        filled = keep_best(rules, len(left), len(right), s, filled)
        if rules.swap[0] >= 0:
            mark_swaps(rules, len(left), len(right), s, filled)
        if mode == COUNT and area != records.area[left[0]] and used - drained > len(table) // 64:
            drained = drain(table, out, drained, used)
        area = records.area[left[0]]
        used, drained = count_tile(mode, records.area, left, right, s, table, out, used, drained)
    drain(table, out, drained, used if mode == COUNT else 0)
    return tile, used


@inner
def _fetch_ahead(records: KernelRecords, pairs: Pairs, tile: int) -> None:
    """Start fetching the next tile's records, and the text of this one's: in small tiles, waiting for memory is most
    of the work."""
    as_written()
    for side in range(2):
        rows, keys = (pairs.right, pairs.far_keys) if side else (pairs.left, pairs.keys)
        for k in range(pairs.tiles[tile, 2 * side], pairs.tiles[tile, 2 * side + 1]):
            for table in (records.starts, records.sounds):
                for t in range(len(table)):
                    prefetch(table[t].ctypes.data + np.uint64(rows[k] * 8))
            for p in range(0, pairs.earlier + 7, 8):
                prefetch(keys.ctypes.data + np.uint64(rows[k] * keys.strides[0] + p * 8))
            for offset in range(0, records.codes.strides[0] + 63, 64):
                prefetch(records.codes.ctypes.data + np.uint64(rows[k] * records.codes.strides[0] + offset))
        for k in range(pairs.tiles[tile - 1, 2 * side], pairs.tiles[tile - 1, 2 * side + 1]):
            for t in range(len(records.starts)):
                prefetch(records.heap.ctypes.data + np.uint64(records.starts[t, rows[k]]))


@inner
def _mark_live(pairs: Pairs, left: Array, right: Array, s: Scratch) -> bool:
    """Fill `live`; return whether any pair is."""
    n, some = len(right), 0
    for j in range(n):
        for p in range(pairs.earlier):
            put_quarters(s.earlier[p], j, pairs.far_keys[np.uint64(right[j]), p])
        if len(pairs.rank):
            s.ranks[j] = pairs.rank[np.uint64(right[j])]
    for i in range(len(left)):
        row = np.uint64(left[i])
        for j in range(0, n, LANES):
            dead = every(np.uint8(0))
            for p in range(pairs.earlier):
                dead |= equals(s.earlier[p], j, pairs.keys[row, p]) & -(pairs.keys[row, p] != 0)
            if len(pairs.rank):
                dead |= load(s.ranks, j) <= pairs.rank[row]
            s.live[i, j // LANES] = live = bits_of(~dead) & (1 << min(n - j, LANES)) - 1
            some |= live
    return some != 0
