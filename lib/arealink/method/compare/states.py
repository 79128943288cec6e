"""Each field's state for every pair of a tile. A level is worked out once for a pair of distinct values."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.bits import lowest_bit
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
from arealink.method.compare.tile import DATE, DISTANCE, SPREAD, TEXT, Records, Rules, Scratch, Values, padded
from arealink.method.compiled import inner
from arealink.spec.field import MAX_LEVELS


@inner
def compare_field(
    f: int, rules: Rules, records: Records, answers: Answers, left: Array, right: Array, s: Scratch
) -> None:
    """Write field f's state into each pair's pattern."""
    n, distinct_left, distinct_right = padded(len(right)), 0, 0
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
def _load(f: int, rules: Rules, records: Records, rows: Array, values: Values, seen: Array) -> int:
    """Fill `values` with field f of the records `rows`; return how many are distinct."""
    size = 4
    while size < 2 * len(rows):
        size *= 2
    for slot in range(size):
        seen[slot] = -1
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
def _compare_value(
    f: int, v: int, n: int, rules: Rules, heap: Array, answers: Answers, states: Array, s: Scratch
) -> None:
    """Write into `states`, by right record, where left value v agrees at some level with one of the n right values."""
    a, b, through, kind = s.left, s.right, s.through, rules.kind[f]
    value, others, uses, thresholds = a.value[v], b.value, rules.uses[f], rules.thresholds[f]
    always = np.uint8(MAY_PASS_OTHER * (kind == DISTANCE))
    width = padded(n)
    for j in range(width):
        through[j] = always | np.uint8(MAY_BE_EQUAL if others[j] == value else 0)
    text = heap[a.text[v, 0] : a.text[v, 1]]
    if kind == TEXT:
        screen_text(rules.limits[f], rules.needs[f], a.sketch, v, b.sketch, width, rules.related, s.common, through)
        mark_places(text, s.places, True)
    elif kind == DATE:
        screen_date(value, others, width, through)
    eights, found = through.view(np.int64), 0
    eights[n >> 3] &= (1 << 8 * (n & 7)) - 1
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
                rules.needs[f],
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
def mark_swaps(swap: Array, words: Array, left: Array, right: Array, s: Scratch) -> None:
    """Where both fields differ but one holds the other record's other value, that is the one piece of evidence."""
    f, g, n, firsts, seconds = swap[0], swap[1], len(right), s.keys, s.across
    for j in range(n):
        firsts[j], seconds[j] = words[right[j], f] >> 4, words[right[j], g] >> 4
    at_f, at_g = f % STATES_PER_WORD * 4, g % STATES_PER_WORD * 4
    for i in range(len(left)):
        first, second, some = words[left[i], f] >> 4, words[left[i], g] >> 4, 0
        for j in range(padded(n)):
            some |= (seconds[j] == first) | (firsts[j] == second)
        if not some or not first or not second:
            continue
        of_f, of_g = (
            s.patterns[f // STATES_PER_WORD, i * padded(n) :],
            s.patterns[g // STATES_PER_WORD, i * padded(n) :],
        )
        for j in range(n):
            if (seconds[j] == first or firsts[j] == second) and not (of_f[j] >> at_f | of_g[j] >> at_g) & 15:
                of_f[j] |= swap[2] << at_f
                of_g[j] |= ABSENT << at_g
