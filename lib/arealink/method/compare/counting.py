"""Counting a tile's patterns, or picking the pairs that have given ones, through a hash table."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.lanes import LANES, as_written, bits_of, every, load, lowest_bit
from arealink.method.compare.packing import write_keys, write_salts
from arealink.method.compare.tile import COUNT, EVERY, FIRST, ONE, PATTERN, PICK, SECOND, TAG, Scratch
from arealink.method.compiled import compiled, inner


@inner
def count_tile(
    mode: int, area: Array, left: Array, right: Array, s: Scratch, table: Array, out: Array, used: int, drained: int
) -> tuple[int, int]:
    as_written()
    n, own = len(right), -2
    for k in range(n):
        s.areas[k] = area[np.uint64(right[k])]
    for i in range(len(left)):
        if own != area[np.uint64(left[i])]:
            own = area[np.uint64(left[i])]
            write_salts(own, n, s)
        live = s.live[i]
        write_keys(s.rows[i, : s.packed], n, s)
        if mode != EVERY:
            _count_most(mode, live, n, s, table)
        for first in range(0, n, LANES):
            rest = np.int64(live[first // LANES])
            while rest:
                j, rest = np.uint64(first + lowest_bit(rest)), rest & rest - 1
                key, row = s.keys[j], np.uint64(0)
                place = _place(table, key) if mode != EVERY else np.uint64(0)
                if mode == COUNT and table[place]:
                    table[place + ONE] += ONE
                    continue
                if mode == COUNT:
                    table[place], table[place + ONE] = key, ONE
                    out[used, FIRST], out[used, SECOND], out[used, TAG] = place, own if s.areas[j] == own else -1, key
                else:
                    if mode == PICK:
                        if not table[place]:
                            continue
                        row = table[place + ONE]
                    out[used, FIRST], out[used, SECOND], out[used, TAG] = left[i], right[j], row
                for w in range(len(s.patterns)):
                    out[used, PATTERN + w] = s.patterns[w, j]
                used += 1
        if mode == COUNT and used - drained > len(table) // 6:
            drained = drain(table, out, drained, used)
    return used, drained


@inner
def _count_most(mode: int, live: Array, n: int, s: Scratch, table: Array) -> None:
    """Deal with each key that is in its first place (counting) or surely absent (picking), and strike it from `live`.

    That is nearly all, and takes no branch: every key is counted in its first place, and the few strangers taken out
    again. Keys go four at a time, since some processors hold back a read until the places of earlier writes are known.
    """
    shift, counting = np.uint64(65 - lowest_bit(len(table))), mode == COUNT
    for first in range(0, n, LANES):
        keys, found, count = s.keys[first:], s.found[first:], lowest_bit(np.int64(live[first // LANES]) + 1) // 4
        for four in range(count):
            k = 4 * four
            a, b, c, d = keys[k] >> shift, keys[k + 1] >> shift, keys[k + 2] >> shift, keys[k + 3] >> shift
            found[k], found[k + 1], found[k + 2], found[k + 3] = table[a + a], table[b + b], table[c + c], table[d + d]
            if counting:
                table[a + a + ONE] += ONE
                table[b + b + ONE] += ONE
                table[c + c + ONE] += ONE
                table[d + d + ONE] += ONE
    for first in range(0, n, LANES):
        lanes = np.int64(live[first // LANES])
        tried = (1 << (lowest_bit(lanes + 1) & ~3)) - 1
        if tried:
            others = tried & bits_of(load(s.found, first) != (load(s.keys, first) if counting else every(np.uint64(0))))
            live[first // LANES] = lanes & ~tried | others
            while others and counting:
                table[(s.keys[np.uint64(first + lowest_bit(others))] >> shift << ONE) + ONE] -= ONE
                others &= others - 1


@inner
def _place(table: Array, key: np.uint64) -> np.uint64:
    """The place that holds the key, or else the empty one that should."""
    place = key >> np.uint64(65 - lowest_bit(len(table))) << ONE
    while table[place] != key and table[place] != 0:
        place = place + ONE + ONE & np.uint64(len(table) - 1)
    return place


@inner
def drain(table: Array, out: Array, start: int, end: int) -> int:
    """Move these rows' counts out of the hash table. Kept nearly empty, it stays in the cache and seldom collides."""
    for row in range(start, end):
        place = np.uint64(out[row, FIRST])
        out[row, FIRST], table[place] = table[place + ONE], 0
    return end


@compiled
def fill_table(table: Array, keys: Array) -> None:
    """Enter each key in an empty hash table, under its row."""
    for row in range(len(keys)):
        place = _place(table, keys[row])
        table[place], table[place + ONE] = keys[row], row
