"""Counting a tile's patterns, or picking the pairs that have given ones, through a hash table."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.lanes import LANES, as_written, bits_of, every, load, lowest_bit
from arealink.method.compare.patterns import write_keys, write_salts
from arealink.method.compare.tile import COUNT, EVERY, FIRST, ONE, PATTERN, PICK, SECOND, TAG, Scratch
from arealink.method.compiled import compiled, inner


@inner
def tally(
    mode: int, area: Array, left: Array, right: Array, s: Scratch, slots: Array, out: Array, used: int, drained: int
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
        write_keys(s.rows[i], n, s)
        if mode != EVERY:
            _settle_most(mode, live, n, s, slots)
        for first in range(0, n, LANES):
            rest = np.int64(live[first // LANES])
            while rest:
                j, rest = np.uint64(first + lowest_bit(rest)), rest & rest - 1
                key, row = s.keys[j], np.uint64(0)
                slot = _slot(slots, key) if mode != EVERY else np.uint64(0)
                if mode == COUNT and slots[slot]:
                    slots[slot + ONE] += ONE
                    continue
                if mode == COUNT:
                    slots[slot], slots[slot + ONE] = key, ONE
                    out[used, FIRST], out[used, SECOND], out[used, TAG] = slot, own if s.areas[j] == own else -1, key
                else:
                    if mode == PICK:
                        if not slots[slot]:
                            continue
                        row = slots[slot + ONE]
                    out[used, FIRST], out[used, SECOND], out[used, TAG] = left[i], right[j], row
                for w in range(len(s.patterns)):
                    out[used, PATTERN + w] = s.patterns[w, j]
                used += 1
        if mode == COUNT and used - drained > len(slots) // 6:
            drained = drain(slots, out, drained, used)
    return used, drained


@inner
def _settle_most(mode: int, live: Array, n: int, s: Scratch, slots: Array) -> None:
    """Deal with each key that is in its first slot (counting) or surely absent (picking), and strike it from `live`.

    That is nearly all, and takes no branch: every key is counted in its first slot, and the few strangers taken out
    again. Keys go four at a time, since some processors hold back a read until the places of earlier writes are known.
    """
    shift, counting = np.uint64(65 - lowest_bit(len(slots))), mode == COUNT
    for first in range(0, n, LANES):
        keys, found, count = s.keys[first:], s.found[first:], lowest_bit(np.int64(live[first // LANES]) + 1) // 4
        for four in range(count):
            k = 4 * four
            a, b, c, d = keys[k] >> shift, keys[k + 1] >> shift, keys[k + 2] >> shift, keys[k + 3] >> shift
            found[k], found[k + 1], found[k + 2], found[k + 3] = slots[a + a], slots[b + b], slots[c + c], slots[d + d]
            if counting:
                slots[a + a + ONE] += ONE
                slots[b + b + ONE] += ONE
                slots[c + c + ONE] += ONE
                slots[d + d + ONE] += ONE
    for first in range(0, n, LANES):
        lanes = np.int64(live[first // LANES])
        tried = (1 << (lowest_bit(lanes + 1) & ~3)) - 1
        if tried:
            others = tried & bits_of(load(s.found, first) != (load(s.keys, first) if counting else every(np.uint64(0))))
            live[first // LANES] = lanes & ~tried | others
            while others and counting:
                slots[(s.keys[np.uint64(first + lowest_bit(others))] >> shift << ONE) + ONE] -= ONE
                others &= others - 1


@inner
def _slot(slots: Array, key: np.uint64) -> np.uint64:
    """The slot that holds the key, or else the empty one that should."""
    slot = key >> np.uint64(65 - lowest_bit(len(slots))) << ONE
    while slots[slot] != key and slots[slot] != 0:
        slot = slot + ONE + ONE & np.uint64(len(slots) - 1)
    return slot


@inner
def drain(slots: Array, out: Array, start: int, end: int) -> int:
    """Move these rows' counts out of the hash table. Kept nearly empty, it stays in the cache and seldom collides."""
    for row in range(start, end):
        slot = np.uint64(out[row, FIRST])
        out[row, FIRST], slots[slot] = slots[slot + ONE], 0
    return end


@compiled
def fill_slots(slots: Array, keys: Array) -> None:
    """Enter each key in an empty hash table, under its row."""
    for row in range(len(keys)):
        slot = _slot(slots, keys[row])
        slots[slot], slots[slot + ONE] = keys[row], row
