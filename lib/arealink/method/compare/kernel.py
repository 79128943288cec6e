"""The compiled kernel: compare a tile of records against another, a field at a time, and count or pick patterns.

Pairs exist only here, in one tile's buffer. Each level is worked out once for a pair of distinct values.
"""

from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Array, Levels, Words
from arealink.method.compare.layout import ABSENT, DIFFERENT, EXACT, FIRST_BAND, STATES_PER_WORD
from arealink.method.compare.levels import DOUBLE, TOKENS, Answers, answer_key, date_level, distance_level, text_level
from arealink.method.compare.screen import Values, draw_sketch, screen_date, screen_text
from arealink.method.compiled import compiled, inner

TILE = 384  # records on a side: a tile's patterns then fit the processor's second cache
EQUALITY, TEXT, DATE, DISTANCE = range(4)
COUNT, PICK, EVERY = range(3)
FIRST, SECOND, TAG, PATTERN = range(4)
"""The columns of the output. Counting: count, area, key. Otherwise: left record, right record, the key's row."""


class Rules(NamedTuple):
    """A layout as arrays, by field. `swap` is the two fields and the level, or -1."""

    kind: Array
    tests: Array
    thresholds: Array
    limits: Array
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
    """Each tile, [first, end) of `left` by [first, end) of `right`, less pairs that share one of the `earlier` keys
    [records, passes] and, if `rank` is not empty, pairs whose left record does not rank before their right."""

    tiles: Array
    left: Array
    right: Array
    earlier: Words
    rank: Array


class Scratch(NamedTuple):
    left: Values
    right: Values
    seen: Array
    common: Array
    through: Array
    row: Array
    states: Array
    patterns: Array
    live: Array
    across: Array
    keys: Array
    letters: Array


@compiled
def walk(
    mode: int, rules: Rules, records: Records, answers: Answers, pairs: Pairs, s: Scratch, slots: Array, out: Array,
    tile: int, used: int,
) -> tuple[int, int]:  # fmt: skip
    """Go through the tiles from `tile` on, filling `out` from row `used`, until done or it might not hold a tile.

    `slots` [2 ** n, 2] is a hash table from a key, which stands for an area and a pattern, to a row: of `out` in
    COUNT, of the patterns to pick in PICK. Returns the next tile and the rows used.
    """
    while tile < len(pairs.tiles):
        left = pairs.left[pairs.tiles[tile, 0] : pairs.tiles[tile, 1]]
        right = pairs.right[pairs.tiles[tile, 2] : pairs.tiles[tile, 3]]
        if used + len(left) * len(right) > len(out):
            break
        tile += 1
        if not _mark_live(pairs, left, right, s):
            continue
        for f in range(len(rules.kind)):
            _compare_field(f, rules, records, answers, left, right, s)
        if rules.swap[0] >= 0:
            _mark_swaps(rules.swap, records.words, left, right, s)
        used = _tally(mode, records.area, left, right, s, slots, out, used)
    return tile, used


@inner
def _mark_live(pairs: Pairs, left: Array, right: Array, s: Scratch) -> bool:
    n, live, theirs = len(right), s.live, s.keys
    for k in range(len(left) * n):
        live[k] = 1
    for p in range(pairs.earlier.shape[1]):
        for j in range(n):
            theirs[j] = pairs.earlier[right[j], p]
        for i in range(len(left)):
            key, row = np.int64(pairs.earlier[left[i], p]), live[i * n :]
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


@inner
def _load(f: int, rules: Rules, records: Records, rows: Array, values: Values, seen: Array) -> int:
    """Fill `values` with field f of the records `rows`; return how many are distinct."""
    size = 4
    while size < 2 * len(rows):
        size *= 2
    for k in range(size):
        seen[k] = -1
    n, t = 0, rules.text[f]
    for i in range(len(rows)):
        word = records.words[rows[i], f]
        value = np.int64(np.uint64(word) >> np.uint64(4))
        k = (value * 0x1E3779B97F4A7C15 >> 40) & (size - 1)
        while seen[k] >= 0 and values.value[seen[k]] != value:
            k = (k + 1) & (size - 1)
        if seen[k] < 0:
            seen[k], values.value[n], values.record[n] = n, value, rows[i]
            if rules.kind[f] == TEXT:
                text = records.heap[records.starts[rows[i], t] : records.starts[rows[i] + 1, t]]
                words = rules.limits[f, DOUBLE] >= 0 or rules.limits[f, TOKENS] >= 0
                draw_sketch(values.sketch, n, text, records.sounds[rows[i], t], words)
            n += 1
        values.code[i], values.band[i] = seen[k], word & 15
    return n


@inner
def _compare_field(
    f: int, rules: Rules, records: Records, answers: Answers, left: Array, right: Array, s: Scratch
) -> None:
    """Write field f's state into each pair's pattern."""
    n, a, b, row = len(right), s.left, s.right, s.row
    distinct_left = distinct_right = 0
    for side in range(2):  # a loop, so that the body is compiled once
        distinct_left = distinct_right
        distinct_right = _load(f, rules, records, right if side else left, b if side else a, s.seen)
    for v in range(distinct_left):
        _compare_value(f, v, distinct_right, rules, records, answers, s)
        states = s.states[v * n :]
        for j in range(n):
            states[j] = row[b.code[j]]
    shift = np.uint32(f % STATES_PER_WORD * 4)
    for i in range(len(left)):
        states, patterns = s.states[a.code[i] * n :], s.patterns[f // STATES_PER_WORD, i * n :]
        if rules.banded[f]:
            band = a.band[i]
            for j in range(n):  # across areas a value has two bands: take the commoner
                row[j] = np.uint8(FIRST_BAND + max(band, b.band[j])) if states[j] == EXACT else states[j]
            states = row
        if shift:
            for j in range(n):
                patterns[j] |= np.uint32(states[j]) << (shift & 31)
        else:
            for j in range(n):
                patterns[j] = states[j]


@inner
def _compare_value(f: int, v: int, n: int, rules: Rules, records: Records, answers: Answers, s: Scratch) -> None:
    """Fill `s.row` with the states of left value v against the n right values."""
    value, others, row, through, kind = s.left.value[v], s.right.value, s.row, s.through, rules.kind[f]
    for j in range(n):
        row[j] = ABSENT if value == 0 or others[j] == 0 else EXACT if others[j] == value else DIFFERENT
    if value == 0 or kind == EQUALITY:
        return
    if kind == TEXT:
        screen_text(rules.limits[f], s.left.sketch, v, s.right.sketch, n, rules.related, s.common, through)
    elif kind == DATE:
        screen_date(value, others, n, through)
    else:
        for j in range(n):
            through[j] = 1
    for j in range(n, n + 8):
        through[j] = 0
    eights, t = through.view(np.uint64), rules.text[f]
    for eight in range((n + 7) // 8):
        if not eights[eight]:
            continue
        for j in range(eight * 8, eight * 8 + 8):
            if not through[j] or row[j] == ABSENT:
                continue
            if kind == DATE:
                row[j] = date_level(rules.tests[f], value, others[j])
            elif row[j] == EXACT:
                continue
            elif kind == DISTANCE:
                row[j] = distance_level(rules.tests[f], rules.thresholds[f], value, others[j])
            else:
                x, y, starts = s.left.record[v], s.right.record[j], records.starts
                row[j] = text_level(
                    rules.tests[f], rules.thresholds[f],
                    records.heap[starts[x, t] : starts[x + 1, t]], records.heap[starts[y, t] : starts[y + 1, t]],
                    records.sounds[x, t], records.sounds[y, t],
                    answer_key(np.uint64(value), np.uint64(others[j]), f * 16), rules.related, answers, s.letters,
                )  # fmt: skip


@inner
def _mark_swaps(swap: Array, words: Array, left: Array, right: Array, s: Scratch) -> None:
    """Where both fields differ but one holds the other record's other value, that is the one piece of evidence."""
    f, g, n, firsts, seconds = swap[0], swap[1], len(right), s.keys, s.across
    for j in range(n):
        firsts[j], seconds[j] = words[right[j], f] >> 4, words[right[j], g] >> 4
    at_f, at_g = f % STATES_PER_WORD * 4, g % STATES_PER_WORD * 4
    for i in range(len(left)):
        first, second, some = words[left[i], f] >> 4, words[left[i], g] >> 4, 0
        for j in range(n):
            some |= (seconds[j] == first) | (firsts[j] == second)
        if not some or not first or not second:
            continue
        of_f, of_g = s.patterns[f // STATES_PER_WORD, i * n :], s.patterns[g // STATES_PER_WORD, i * n :]
        for j in range(n):
            if (seconds[j] == first or firsts[j] == second) and not (of_f[j] >> at_f | of_g[j] >> at_g) & 15:
                of_f[j] |= swap[2] << at_f
                of_g[j] |= ABSENT << at_g


@inner
def _tally(mode: int, area: Array, left: Array, right: Array, s: Scratch, slots: Array, out: Array, used: int) -> int:
    n, keys, areas, last = len(right), s.keys, s.across, np.uint64(len(slots) - 1)
    for j in range(n):
        areas[j] = area[right[j]]
    for i in range(len(left)):
        own, live = np.int64(area[left[i]]), s.live[i * n :]
        salt = (own + 2) * 0x1E3779B97F4A7C15
        for j in range(n):
            keys[j] = salt if areas[j] == own else 0x1E3779B97F4A7C15
        for w in range(len(s.patterns)):
            patterns = s.patterns[w, i * n :]
            for j in range(n):
                key = (keys[j] ^ patterns[j]) * 0x3F58476D1CE4E5B9
                keys[j] = key ^ key >> 29 | 1
        for j in range(n):
            if not live[j]:
                continue
            key, row = keys[j], -1
            if mode != EVERY:
                slot = np.uint64(key) >> np.uint64(32) & last
                while slots[slot, 0] != key and slots[slot, 0] != 0:
                    slot = slot + np.uint64(1) & last
                if slots[slot, 0] == key:
                    row = slots[slot, 1]
                    if mode == COUNT:
                        out[np.uint64(row), FIRST] += 1
                        continue
                elif mode == PICK:
                    continue
                else:
                    slots[slot, 0], slots[slot, 1] = key, used
            if mode == COUNT:
                out[used, FIRST], out[used, SECOND], out[used, TAG] = 1, own if areas[j] == own else -1, key
            else:
                out[used, FIRST], out[used, SECOND], out[used, TAG] = left[i], right[j], row
            for w in range(len(s.patterns)):
                out[used, PATTERN + w] = s.patterns[w, i * n + j]
            used += 1
    return used


@compiled
def fill_slots(slots: Array, keys: Array) -> None:
    """Enter each key in an empty hash table, under its row."""
    last = np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        slot = np.uint64(keys[row]) >> np.uint64(32) & last
        while slots[slot, 0] != 0:
            slot = slot + np.uint64(1) & last
        slots[slot, 0], slots[slot, 1] = keys[row], row
