"""Counting a tile's patterns, or picking the pairs that have given ones, through a hash table."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.bits import lowest_bit
from arealink.method.compare.tile import (
    COUNT,
    EVERY,
    FIRST,
    ONE,
    PATTERN,
    PICK,
    SECOND,
    SPREAD,
    TAG,
    Scratch,
    padded,
)
from arealink.method.compiled import compiled, inner


@inner
def tally(
    mode: int, area: Array, left: Array, right: Array, s: Scratch, slots: Array, out: Array, used: int, drained: int
) -> tuple[int, int]:
    """A key is a pattern's first two words side by side, plus a hash of its area and of any further words."""
    n, keys, areas, words = len(right), s.keys, s.across, len(s.patterns)
    last, shift = np.uint64(len(slots) - 1), np.uint64(65 - lowest_bit(len(slots)))
    width = padded(n)
    for j in range(n):
        areas[j] = area[right[j]]
    for i in range(len(left)):
        own, live = np.int64(area[left[i]]), s.live[i * n :]
        salt, low, high = (
            np.int64(np.uint64(own + 2) * SPREAD),
            s.patterns[0, i * width :],
            s.patterns[1 % words, i * width :],
        )
        for j in range(width):
            keys[j] = (salt if areas[j] == own else np.int64(SPREAD)) ^ np.int64(low[j]) ^ np.int64(high[j]) << 32
        for w in range(2, words):
            patterns = s.patterns[w, i * width :]
            for j in range(n):
                key = np.uint64(keys[j]) * SPREAD
                keys[j] = np.int64(key ^ key >> np.uint64(29)) ^ patterns[j]
        # Nearly every pair ends in this loop, which has no branch: its key is in its first slot, or surely absent.
        found = np.uint64(0)
        for j in range(n):
            at = np.uint64(keys[j]) * SPREAD >> shift << ONE
            counted = live[j] & (slots[at] == keys[j]) & (mode == COUNT)
            slots[at + ONE] += counted
            s.found[found] = j
            found += np.uint64((live[j] ^ counted) & ((slots[at] != 0) | (mode != PICK)))
        for k in range(found):
            j = s.found[k]
            key, row = keys[j], -1
            slot = np.uint64(key) * SPREAD >> shift << ONE
            if mode != EVERY:
                while slots[slot] != key and slots[slot] != 0:
                    slot = slot + ONE + ONE & last
                if slots[slot] == key:
                    if mode == COUNT:
                        slots[slot + ONE] += 1
                        continue
                    row = slots[slot + ONE]
                elif mode == PICK:
                    continue
            if mode == COUNT:
                slots[slot], slots[slot + ONE] = key, 1
                out[used, FIRST], out[used, SECOND], out[used, TAG] = slot, own if areas[j] == own else -1, key
            else:
                out[used, FIRST], out[used, SECOND], out[used, TAG] = left[i], right[j], row
            for w in range(words):
                out[used, PATTERN + w] = s.patterns[w, i * width + j]
            used += 1
        if mode == COUNT and used - drained > len(slots) // 6:
            drained = drain(slots, out, drained, used)
    return used, drained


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
    last, shift = np.uint64(len(slots) - 1), np.uint64(65 - lowest_bit(len(slots)))
    for row in range(len(keys)):
        slot = np.uint64(keys[row]) * SPREAD >> shift << ONE
        while slots[slot] != 0:
            slot = slot + ONE + ONE & last
        slots[slot], slots[slot + ONE] = keys[row], row
