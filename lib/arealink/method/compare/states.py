"""Each field's state for every pair of a tile. A row of states is worked out once for each distinct left value."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.across import equals, lay_codes, lay_details, value_of
from arealink.method.compare.lanes import LANES, bits_of, every, load, lowest_bit, store, where
from arealink.method.compare.layout import ABSENT, DIFFERENT, EXACT, FIRST_BAND
from arealink.method.compare.levels import date_tests, jaro_tests, number_tests, place_tests, scored_tests, text_tests
from arealink.method.compare.tile import (
    DATE,
    EQUALITY,
    JARO_WINKLER,
    NUMBER,
    SPREAD,
    STRCMP95,
    TEXT,
    TILE,
    KernelRecords,
    Rules,
    Scratch,
)
from arealink.method.compiled import inner


@inner
def compare_field(
    f: int, rules: Rules, records: KernelRecords, similarities: Array, start: int, left: Array, right: Array,
    s: Scratch, used: int,
) -> int:  # fmt: skip
    """Write field f's rows into `states` from `used` on, and note each left record's; return where they end.

    `similarities` are `Similarities.passed`, and the tile's lie from `start` on.
    """
    n, b, kind, size, most_tokens = len(right), s.across, rules.kind[f], 4, -1
    lay_codes(s.codes[1, f, :n], b)
    while size < 2 * len(left):
        size *= 2
    first = used  # what `seen` holds below this is an earlier field's
    for k in range(0, 0 if f else size, LANES):
        store(s.seen, k, 0)
    for i in range(len(left)):
        code = s.codes[0, f, i]
        slot = np.uint64(code) * SPREAD >> np.uint64(40) & np.uint64(size - 1)
        while (s.seen[slot] >= first) & (s.seen_code[slot] != code):
            slot = slot + np.uint64(1) & np.uint64(size - 1)
        if s.seen[slot] < first:
            s.seen[slot], s.seen_code[slot] = used, code
            value = value_of(code)
            others = every(np.uint8(0))
            for j in range(0, n, LANES):
                equal, absent = equals(b.quarters, j, value), ~load(b.present, j)
                store(s.passed, j, equal & 1)
                store(s.unknown, j, absent | -(code == 0))
                others |= ~(equal | absent)
            if code and kind != EQUALITY and (kind == DATE or bits_of(others)):
                if most_tokens < 0:  # many small tiles never need them
                    most_tokens = lay_details(f, rules, records, right, s)
                if rules.function[f] >= 0:
                    for j in range(0, n, LANES):
                        store(
                            s.passed, j, load(s.passed, j) | load(similarities, (rules.function[f], start + i * n + j))
                        )
                _test(f, left[i], value, rules, records, right, most_tokens, s)
            used = _write_states(code & 15, rules.banded[f], n, s, used)
        s.rows[i, rules.row[f]] = s.seen[slot]
    return used


@inner
def _test(
    f: int, row: int, value: int, rules: Rules, records: KernelRecords, right: Array, most_tokens: int, s: Scratch
) -> None:
    kind, uses = rules.kind[f], rules.uses[f]
    if kind == TEXT:
        text_tests(f, row, rules, records, len(right), most_tokens, s)
        if uses[JARO_WINKLER] | uses[STRCMP95]:
            jaro_tests(f, row, rules, records, right, s)
        scored_tests(f, row, rules, records, right, s)
    elif kind == DATE:
        date_tests(uses, value, len(right), s)
    elif kind == NUMBER:
        number_tests(uses, rules.thresholds[f], value, len(right), s)
    else:
        place_tests(uses, rules.thresholds[f], value, len(right), s)


@inner
def _write_states(band: int, banded: bool, n: int, s: Scratch, used: int) -> int:
    for j in range(0, n, LANES):
        passed = load(s.passed, j) & load(s.across.present, j)
        state = where(
            passed == 0, where(load(s.unknown, j), ABSENT, every(np.uint8(DIFFERENT))), lowest_bit(passed) + 1
        )
        if banded:  # across areas a value has two bands: take the commoner
            state = where(state == EXACT, max(load(s.across.band, j), band) + FIRST_BAND, state)
        store(s.states, used, state)
        used += LANES
    return used


@inner
def mark_swaps(rules: Rules, lefts: int, n: int, s: Scratch, used: int) -> None:
    """Where both fields differ but one holds the other record's other value, that is the one piece of evidence.

    A left record with such a pair gets rows of its own, from `used` on.
    """
    swap = rules.swap
    f, g, left, right = np.uint64(swap[0]), np.uint64(swap[1]), s.codes[0], s.codes[1]
    for j in range(n):
        s.names[0, j], s.names[1, j] = right[f, j] >> 4, right[g, j] >> 4
    for i in range(lefts):
        given, surname, own = left[f, i] >> 4, left[g, i] >> 4, used
        for first in range(0, n if given and surname else 0, LANES):
            hints = bits_of((load(s.names, (1, first)) == given) | (load(s.names, (0, first)) == surname))
            while hints:
                j, hints = first + lowest_bit(hints), hints & hints - 1
                differ = j < n
                for slot in range(len(rules.field) if differ else 0):
                    if rules.field[slot] == swap[0] or rules.field[slot] == swap[1]:
                        differ &= s.states[s.rows[i, slot] + j] == DIFFERENT
                if differ and (right[g, j] >> 4 == given or right[f, j] >> 4 == surname):
                    for field in (f, g):
                        if s.rows[i, field] < own:
                            for k in range(0, n, LANES):
                                store(s.states, used + k, load(s.states, s.rows[i, field] + k))
                            s.rows[i, field], used = used, used + TILE
                    s.states[s.rows[i, f] + j], s.states[s.rows[i, g] + j] = swap[2], ABSENT
