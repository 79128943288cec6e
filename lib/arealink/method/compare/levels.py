"""The definition of each level: the first of a field's tests that two present values pass.

Each function here takes one left value and the n right values in `Across`, and adds the levels that each pair passes
to `passed`, as bits in the order of the field's levels. `uses[test]` are the levels that use a test.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.across import equals, point_of, span, write_digits
from arealink.method.compare.jaro import SHORT, jaro_winkler, mark_places, may_reach, strcmp95
from arealink.method.compare.lanes import LANES, Lanes, bits_of, every, load, lowest_bit, store, widen
from arealink.method.compare.texts import hash_tokens, levenshtein, one_typo, shared_tokens, total
from arealink.method.compare.tile import (
    DAY_MONTH_SWAPPED,
    DOUBLE,
    EDITS,
    INITIAL,
    JANUARY_FIRST,
    JARO_WINKLER,
    KM,
    NEAR_YEAR,
    NICKNAME,
    ONE_PART,
    PARTIAL,
    PHONETIC,
    STRCMP95,
    TESTS,
    TOKENS,
    TYPO,
    WITHIN,
    WORDS,
    YEAR,
    KernelRecords,
    Rules,
    Scratch,
)
from arealink.method.compiled import inner
from arealink.spec.comparators import COMPARATORS

NEAR_YEARS = 2


@inner
def _reached(levels: int, thresholds: Array, score: Lanes) -> Lanes:
    """Those of the `levels` whose threshold the score reaches."""
    passed = every(np.uint8(0))
    while levels:
        passed |= (score >= thresholds[np.uint64(lowest_bit(levels))]) & (levels & -levels)
        levels &= levels - 1
    return passed


@inner
def _add(passed: Array, j: int, levels: Lanes) -> None:
    store(passed, j, load(passed, j) | levels)


@inner
def text_tests(f: int, row: int, rules: Rules, records: KernelRecords, n: int, most_tokens: int, s: Scratch) -> None:
    """All but the similarities of Jaro's kind."""
    a, b = records.heap[span(records.starts, rules.text[f, 0], row)], s.across
    uses, thresholds = rules.uses[f], rules.thresholds[f]
    sound = records.sounds[np.uint64(rules.sound[f, 0]), np.uint64(row)] if rules.sound[f, 0] >= 0 else 0
    related = rules.related[np.uint64(sound & 0xFFFF if uses[NICKNAME] else 0)]
    tokens = s.own_tokens[: hash_tokens(a, s.own_tokens) if most_tokens else 0]
    typo, initial, alone = uses[TYPO], uses[INITIAL], -(len(a) == 1)
    for j in range(0, n if typo | initial else 0, LANES):
        single = load(b.letters, (2, j)) == 0
        passed = (load(b.letters, (1, j)) == a[0]) & (single | alone) & initial
        _add(s.passed, j, passed | one_typo(a, b.letters, j) & ~(single & alone) & typo)
    phonetic, nickname = uses[PHONETIC], uses[NICKNAME]
    for j in range(0, n if phonetic and sound >> 16 else 0, LANES):
        _add(s.passed, j, equals(b.phonetic, j, sound >> 16) & phonetic)
    for other in related[1 : 1 + related[0]]:
        for j in range(0, n, LANES):
            _add(s.passed, j, (load(b.nickname, j) == other) & nickname)
    for j in range(0, n if uses[EDITS] else 0, LANES):
        edits = levenshtein(a, b, j, rules.most_edits[f], s.costs)
        _add(s.passed, j, _reached(uses[EDITS], thresholds, 0 - widen(edits, np.float32)))
    rarity = records.heap[span(records.starts, rules.rarity[f, 0], row)] if uses[WORDS] else a[:0]
    own_rarity = total(rarity)
    for j in range(0, n if max(most_tokens, len(tokens)) > 1 else 0, LANES):  # two single words share all or nothing
        shared, weight = shared_tokens(tokens, rarity, b.tokens[:most_tokens], j)
        count = load(b.token_count, j)
        passed = (shared == min(count, len(tokens))) & uses[DOUBLE]
        passed |= _reached(uses[TOKENS], thresholds, shared / max(count, len(tokens)))
        dice = (weight + weight) / (load(b.token_rarity, j) + own_rarity)
        _add(s.passed, j, passed | _reached(uses[WORDS], thresholds, dice))


@inner
def jaro_tests(f: int, row: int, rules: Rules, records: KernelRecords, right: Array, s: Scratch) -> None:
    """A similarity is worked out only where it may reach a threshold, and no earlier level has been passed."""
    a, b = records.heap[span(records.starts, rules.text[f, 0], row)], s.across
    uses, thresholds = rules.uses[f], rules.thresholds[f]
    levels, found = uses[JARO_WINKLER] | uses[STRCMP95], 0
    needs, alike = rules.needs[f], uses[STRCMP95] != 0
    need = int(needs[0] * 8 * len(a)), int(needs[1] * 8 * len(a)) + 1, int(needs[2] * 8 * len(a))
    for j in range(0, len(right), LANES):
        undecided = (load(s.passed, j) & (levels & -levels) - 1 == 0) & load(b.present, j)
        if len(a) <= SHORT:
            undecided &= may_reach(need, alike, a, b, j)
        s.close[j // LANES] = close = bits_of(undecided)
        found |= close
    if not found:
        return
    mark_places(a, s.own_places, True)
    for first in range(0, len(right), LANES):
        close = np.int64(s.close[first // LANES])
        while close:
            k, close = np.uint64(first + lowest_bit(close)), close & close - 1
            other = records.heap[span(records.starts, rules.text[f, 1], right[k])]
            winkler = jaro_winkler(a, other, s.own_places, s.taken) if uses[JARO_WINKLER] else 0.0
            census, rest = strcmp95(a, other, s.taken) if uses[STRCMP95] else 0.0, levels
            while rest:
                t, rest = lowest_bit(rest), rest & rest - 1
                s.passed[k] |= ((census if uses[STRCMP95] >> t & 1 else winkler) >= thresholds[np.uint64(t)]) << t
    mark_places(a, s.own_places, False)


def _scorer(tests: list[int]) -> Callable[[int, Array, Array], float]:
    """One compiled function that gives the score of any of these tests, whose comparators have a `score`."""
    first, own = tests[0], inner(cast(Any, COMPARATORS[TESTS[tests[0]]].score))
    if len(tests) == 1:
        return inner(lambda test, a, b: own(a, b))
    others = _scorer(tests[1:])
    return inner(lambda test, a, b: own(a, b) if test == first else others(test, a, b))


_SCORED = tuple(test for test, name in enumerate(TESTS) if COMPARATORS[name].score)
_score = _scorer(list(_SCORED))


@inner
def scored_tests(f: int, row: int, rules: Rules, records: KernelRecords, right: Array, s: Scratch) -> None:
    """The comparators that are written for one pair at a time."""
    a = records.heap[span(records.starts, rules.text[f, 0], row)]
    for test in _SCORED:
        for j in range(len(right) if rules.uses[f, test] else 0):
            score = _score(test, a, records.heap[span(records.starts, rules.text[f, 1], right[j])])
            for t in range(rules.thresholds.shape[1]):
                s.passed[j] |= (score >= rules.thresholds[f, t]) << t & rules.uses[f, test]


@inner
def date_tests(uses: Array, date: int, n: int, s: Scratch) -> None:
    """A date is year << 16 | month << 8 | day, with 0 for an unknown part.

    Only whole dates are equal. Two that differ in no part known to both, and pass no test, are as good as missing.
    """
    b, year, month, day = s.across, date >> 16, date >> 8 & 255, date & 255
    for j in range(0, n, LANES):
        its_year, its_month, its_day = load(b.year, j), load(b.month_day, (0, j)), load(b.month_day, (1, j))
        years, months, days = (
            (its_year != 0) & -(year != 0),
            (its_month != 0) & -(month != 0),
            (its_day != 0) & -(day != 0),
        )
        same_year = years & (its_year == year)
        known = 0 - years - months - days  # a mask is minus one
        same = 0 - same_year - (months & (its_month == month)) - (days & (its_day == day))
        one_part, first = (known == 3) & (same == 2), (its_month == 1) & (its_day == 1) | -(date & 0xFFFF == 0x0101)
        passed = (same == 3) & 1 | (same == 2) & (known == 2) & uses[PARTIAL] | one_part & uses[ONE_PART]
        passed |= (known == 3) & same_year & (its_day == month) & (its_month == day) & uses[DAY_MONTH_SWAPPED]
        passed |= same_year & (first & uses[JANUARY_FIRST] | uses[YEAR])
        passed |= years & (its_year - (year - NEAR_YEARS) <= 2 * NEAR_YEARS) & uses[NEAR_YEAR]
        if bits_of(one_part):
            write_digits(date, s.own_letters)
            passed |= one_part & one_typo(s.own_letters, b.letters, j) & uses[TYPO]
        store(s.passed, j, passed)
        store(s.unknown, j, same == known)


@inner
def number_tests(uses: Array, thresholds: Array, number: int, n: int, s: Scratch) -> None:
    for j in range(0, n, LANES):
        apart = load(s.across.value, j) - number
        _add(s.passed, j, _reached(uses[WITHIN], thresholds, min(apart, 0 - apart)))


@inner
def place_tests(uses: Array, thresholds: Array, place: int, n: int, s: Scratch) -> None:
    """The distance is the square of the chord through the unit sphere."""
    point, (x, y, z) = s.across.point, point_of(place)
    for j in range(0, n, LANES):
        dx, dy, dz = load(point, (0, j)) - x, load(point, (1, j)) - y, load(point, (2, j)) - z
        _add(s.passed, j, _reached(uses[KM], thresholds, 0 - (dx * dx + dy * dy + dz * dz)))
