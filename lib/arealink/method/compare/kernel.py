"""The compiled kernel: compare a tile of records against another, a field at a time, and count or pick patterns.

Pairs exist only here, in one tile's buffer. Each level is worked out once for a pair of distinct values.
"""

from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Array, Levels, Words
from arealink.method.compare.bits import lowest_bit, prefetch
from arealink.method.compare.layout import ABSENT, DIFFERENT, EXACT, FIRST_BAND, STATES_PER_WORD
from arealink.method.compare.levels import (
    ANSWERED,
    DOUBLE,
    MAY_BE_EQUAL,
    MAY_PASS_OTHER,
    TOKENS,
    Answers,
    answer_key,
    answered_tests,
    date_tests,
    distance_tests,
    text_tests,
)
from arealink.method.compare.screen import draw_sketch, screen_date, screen_text
from arealink.method.compare.strings import mark_places
from arealink.method.compiled import compiled, inner
from arealink.spec.field import MAX_LEVELS

TILE = 384  # records on a side: a tile's patterns then fit the processor's second cache
SPREAD = np.uint64(0x9E3779B97F4A7C15)
EQUALITY, TEXT, DATE, DISTANCE = range(4)
COUNT, PICK, EVERY = range(3)
FIRST, SECOND, TAG, PATTERN = range(4)
"""The columns of the output. Counting: slot, area, key. Otherwise: left record, right record, the key's row."""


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
    """Each tile, [first, end) of `left` by [first, end) of `right`, less pairs that share one of the `earlier` keys
    [records, passes] and, if `rank` is not empty, pairs whose left record does not rank before their right."""

    tiles: Array
    left: Array
    right: Array
    earlier: Words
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


@compiled
def walk(
    mode: int, rules: Rules, records: Records, answers: Answers, pairs: Pairs, s: Scratch, slots: Array, out: Array,
    tile: int, batch: int,
) -> tuple[int, int]:  # fmt: skip
    """Go through the tiles from `tile` on, until done or `out` has `batch` rows; it must hold a tile more.

    `slots` [2 ** n, 2] is a hash table from a key, which stands for an area and a pattern, to its count in COUNT
    and to its row among the keys to pick in PICK. Returns the next tile and the rows used.
    """
    used = 0
    while tile < len(pairs.tiles) and used < batch:
        left = pairs.left[pairs.tiles[tile, 0] : pairs.tiles[tile, 1]]
        right = pairs.right[pairs.tiles[tile, 2] : pairs.tiles[tile, 3]]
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
    words = rules.uses[f, DOUBLE] | rules.uses[f, TOKENS] != 0
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        word = records.words[row, f]
        values.code[i] = -1
        if word == 0:
            continue
        k = np.uint64(word) * SPREAD >> np.uint64(40) & np.uint64(size - 1)
        while seen[k] >= 0 and values.word[np.uint64(seen[k])] != word:
            k = k + np.uint64(1) & np.uint64(size - 1)
        if seen[k] < 0:
            seen[k], values.word[n], values.value[n], values.last[n] = n, word, np.uint64(word) >> np.uint64(4), -1
            if rules.kind[f] == TEXT:
                start, end, sound = (
                    records.starts[row, t],
                    records.starts[row + np.uint64(1), t],
                    records.sounds[row, t],
                )
                values.text[n, 0], values.text[n, 1], values.text[n, 2] = start, end, sound
                draw_sketch(values.sketch, n, records.heap[start:end], sound, words)
            n += 1
        v = np.uint64(seen[k])
        values.code[i], values.previous[i], values.last[v] = v, values.last[v], i
    return n


@inner
def _compare_field(
    f: int, rules: Rules, records: Records, answers: Answers, left: Array, right: Array, s: Scratch
) -> None:
    """Write field f's state into each pair's pattern."""
    n, distinct_left, distinct_right = len(right), 0, 0
    for side in range(2):  # a loop, so that the body is compiled once
        distinct_left = distinct_right
        distinct_right = _load(f, rules, records, right if side else left, s.right if side else s.left, s.seen)
    code, unlike = s.right.code, s.unlike
    for j in range(n):
        unlike[j] = ABSENT if code[j] < 0 else DIFFERENT
    for v in range(distinct_left):
        states = s.states[v * n :]
        for j in range(n):
            states[j] = unlike[j]
        _compare_value(f, v, distinct_right, rules, records.heap, answers, states, s)
    shift, kept = np.uint32(f % STATES_PER_WORD * 4), np.uint32(0xFFFFFFFF if f % STATES_PER_WORD else 0)
    for i in range(len(left)):
        v, patterns = s.left.code[i], s.patterns[f // STATES_PER_WORD, i * n :]
        states = s.absent if v < 0 else s.states[v * n :]
        for j in range(n):
            patterns[j] = np.uint32(patterns[j] & kept) | np.uint32(np.uint32(states[j]) * np.uint32(1 << shift))


@inner
def _compare_value(
    f: int, v: int, n: int, rules: Rules, heap: Array, answers: Answers, states: Array, s: Scratch
) -> None:
    """Write into `states`, by right record, where left value v agrees at some level with one of the n right values."""
    a, b, through, kind = s.left, s.right, s.through, rules.kind[f]
    value, others, uses, thresholds = a.value[v], b.value, rules.uses[f], rules.thresholds[f]
    always = np.uint8(MAY_PASS_OTHER * (kind == DISTANCE))
    for j in range(n):
        through[j] = always | np.uint8(MAY_BE_EQUAL if others[j] == value else 0)
    text = heap[a.text[v, 0] : a.text[v, 1]]
    if kind == TEXT:
        screen_text(rules.limits[f], rules.needs[f], a.sketch, v, b.sketch, n, rules.related, s.common, through)
        mark_places(text, s.places, True)
    elif kind == DATE:
        screen_date(value, others, n, through)
    for j in range(n, n + 8):
        through[j] = 0
    eights, found = through.view(np.int64), 0
    for eight in range((n + 7) // 8):
        bits = eights[eight]
        while bits:
            byte = lowest_bit(bits) >> 3
            s.found[found], found, bits = eight * 8 + byte, found + 1, bits & ~(0xFF << 8 * byte)
    for k in range(found):
        j = s.found[k]
        if kind == DATE:
            passed = date_tests(uses, value, others[j])
        elif through[j] & MAY_BE_EQUAL:
            passed = 1
        elif kind == DISTANCE:
            passed = distance_tests(uses, thresholds, value, others[j])
        else:
            other = heap[np.uint64(b.text[j, 0]) : np.uint64(b.text[j, 1])]
            passed = text_tests(
                uses,
                thresholds,
                through[j],
                text,
                other,
                a.text[v, 2],
                b.text[j, 2],
                rules.related,
                s.places,
                s.letters,
            )
            passed |= answered_tests(
                uses[ANSWERED], thresholds, answers, answer_key(np.uint64(value), np.uint64(others[j]), f * 16)
            )
        if passed:
            state = lowest_bit(passed) + 1
            if state > MAX_LEVELS:
                state = ABSENT
            elif state == EXACT and rules.banded[f]:  # across areas a value has two bands: take the commoner
                state = FIRST_BAND + max(a.word[v] & 15, b.word[j] & 15)
            record = b.last[j]
            while record >= 0:
                states[np.uint64(record)], record = state, b.previous[np.uint64(record)]
    if kind == TEXT:
        mark_places(text, s.places, False)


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
    """A key is a pattern's first two words side by side, plus a hash of its area and of any further words."""
    n, keys, areas, words = len(right), s.keys, s.across, len(s.patterns)
    last, shift = np.uint64(len(slots) - 1), np.uint64(64 - lowest_bit(len(slots)))
    for j in range(n):
        areas[j] = area[right[j]]
    for i in range(len(left)):
        own, live = np.int64(area[left[i]]), s.live[i * n :]
        salt, low, high = np.int64(np.uint64(own + 2) * SPREAD), s.patterns[0, i * n :], s.patterns[1 % words, i * n :]
        for j in range(n):
            keys[j] = (salt if areas[j] == own else np.int64(SPREAD)) ^ np.int64(low[j]) ^ np.int64(high[j]) << 32
        for w in range(2, words):
            patterns = s.patterns[w, i * n :]
            for j in range(n):
                key = np.uint64(keys[j]) * SPREAD
                keys[j] = np.int64(key ^ key >> np.uint64(29)) ^ patterns[j]
        for j in range(n):  # rare patterns miss the cache, so wait for a whole row's at once
            prefetch(slots.ctypes.data + (np.uint64(keys[j]) * SPREAD >> shift << np.uint64(4)))
        for j in range(n):
            if not live[j]:
                continue
            key, row = keys[j], -1
            slot = np.uint64(key) * SPREAD >> shift
            if mode != EVERY:
                while slots[slot, 0] != key and slots[slot, 0] != 0:
                    slot = slot + np.uint64(1) & last
                if slots[slot, 0] == key:
                    if mode == COUNT:
                        slots[slot, 1] += 1
                        continue
                    row = slots[slot, 1]
                elif mode == PICK:
                    continue
            if mode == COUNT:
                slots[slot, 0], slots[slot, 1] = key, 1
                out[used, FIRST], out[used, SECOND], out[used, TAG] = slot, own if areas[j] == own else -1, key
            else:
                out[used, FIRST], out[used, SECOND], out[used, TAG] = left[i], right[j], row
            for w in range(words):
                out[used, PATTERN + w] = s.patterns[w, i * n + j]
            used += 1
    return used


@compiled
def fill_slots(slots: Array, keys: Array) -> None:
    """Enter each key in an empty hash table, under its row."""
    last, shift = np.uint64(len(slots) - 1), np.uint64(64 - lowest_bit(len(slots)))
    for row in range(len(keys)):
        slot = np.uint64(keys[row]) * SPREAD >> shift
        while slots[slot, 0] != 0:
            slot = slot + np.uint64(1) & last
        slots[slot, 0], slots[slot, 1] = keys[row], row
