"""The compiled kernel. Pairs exist only here, in one tile's buffers: out of it come counts, or a few picked pairs."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.bits import prefetch
from arealink.method.compare.levels import (
    Answers,
)
from arealink.method.compare.states import compare_field, mark_swaps
from arealink.method.compare.tally import drain, tally
from arealink.method.compare.tile import (
    COUNT,
    TILE,
    Pairs,
    Records,
    Rules,
    Scratch,
)
from arealink.method.compiled import compiled, inner


@compiled
def walk(
    mode: int, rules: Rules, records: Records, answers: Answers, pairs: Pairs, s: Scratch, slots: Array, out: Array,
    tile: int,
) -> tuple[int, int]:  # fmt: skip
    """Go through the tiles from `tile` on, until done or `out` might not hold another.

    `slots` [2 ** n] is a hash table, each key followed by its value. A key stands for an area and a pattern; its
    value is its count in COUNT, and its row among the keys to pick in PICK.
    Returns the next tile and the rows used.
    """
    used = drained = area = 0
    while tile < len(pairs.tiles) and used + TILE * TILE <= len(out):
        left = pairs.left[pairs.tiles[tile, 0] : pairs.tiles[tile, 1]]
        right = pairs.right[pairs.tiles[tile, 2] : pairs.tiles[tile, 3]]
        tile += 1
        if tile < len(pairs.tiles):
            _fetch_ahead(records, pairs, tile)
        if not _mark_live(pairs, left, right, s):
            continue
        for f in range(len(rules.kind)):
            compare_field(f, rules, records, answers, left, right, s)
        if rules.swap[0] >= 0:
            mark_swaps(rules.swap, records.words, left, right, s)
        if mode == COUNT and area != records.area[left[0]] and used - drained > len(slots) // 64:
            drained = drain(slots, out, drained, used)
        area = records.area[left[0]]
        used, drained = tally(mode, records.area, left, right, s, slots, out, used, drained)
    drain(slots, out, drained, used if mode == COUNT else 0)
    return tile, used


@inner
def _fetch_ahead(records: Records, pairs: Pairs, tile: int) -> None:
    """Start fetching the next tile's records, and the text of this one's: in small tiles, waiting for memory is most
    of the work."""
    for side in range(2):
        rows = pairs.right if side else pairs.left
        for k in range(pairs.tiles[tile, 2 * side], pairs.tiles[tile, 2 * side + 1]):
            for table in (records.starts, records.sounds):
                prefetch(table.ctypes.data + np.uint64(rows[k] * table.strides[0]))
            for offset in range(0, records.words.strides[0] + 63, 64):
                prefetch(records.words.ctypes.data + np.uint64(rows[k] * records.words.strides[0] + offset))
        for k in range(pairs.tiles[tile - 1, 2 * side], pairs.tiles[tile - 1, 2 * side + 1]):
            for t in range(records.starts.shape[1]):
                prefetch(records.heap.ctypes.data + np.uint64(records.starts[rows[k], t]))


@inner
def _mark_live(pairs: Pairs, left: Array, right: Array, s: Scratch) -> bool:
    n, live, theirs = len(right), s.live, s.keys
    for k in range(len(left) * n):
        live[k] = 1
    for p in range(pairs.earlier):
        for j in range(n):
            theirs[j] = pairs.keys[right[j], p]
        for i in range(len(left)):
            key, row = np.int64(pairs.keys[left[i], p]), live[i * n :]
            if key:
                for j in range(n):
                    row[j] &= theirs[j] != key
    if len(pairs.rank):
        for i in range(len(left)):
            for j in range(n):
                live[i * n + j] &= pairs.rank[left[i]] < pairs.rank[right[j]]
    some = np.uint8(0)
    for k in range(len(left) * n):
        some = np.uint8(some | live[k])
    return bool(some)
