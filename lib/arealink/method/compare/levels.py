"""The definition of each level: the first of a field's tests that two present values pass.

Each function here gives the tests passed as bits, in the order of the field's levels.
"""

import math
from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Array, Levels, Words
from arealink.method.compare.bits import lowest_bit
from arealink.method.compare.strings import jaro_winkler, levenshtein, one_typo, shared_tokens
from arealink.method.compiled import inner
from arealink.spec.field import MAX_LEVELS

TESTS = (
    "exact", "typo", "jaro_winkler", "edits", "nickname", "initial", "phonetic", "double", "tokens", "answered",
    "swapped", "partial", "day_month_swapped", "january_first", "one_part", "year", "near_year", "within", "km",
)  # fmt: skip
(
    _EXACT, TYPO, JARO_WINKLER, EDITS, NICKNAME, INITIAL, PHONETIC, DOUBLE, TOKENS, ANSWERED,
    _SWAPPED, _PARTIAL, _DAY_MONTH_SWAPPED, _JANUARY_FIRST, _ONE_PART, _YEAR, _NEAR_YEAR, _WITHIN, _KM,
) = range(len(TESTS))  # fmt: skip
MAY_BE_EQUAL, MAY_BE_TYPO, MAY_BE_CLOSE, MAY_BE_EDITS, MAY_SHARE_WORDS, MAY_PASS_OTHER = (1 << bit for bit in range(6))
"""What a screen says of a pair of values. A test that it rules out is not tried."""
NOTHING_KNOWN = 1 << MAX_LEVELS
"""In place of tests passed: the values have too little in common to compare."""
NEAR_YEARS = 2
EARTH_RADIUS_KM = 6371.0088


class Answers(NamedTuple):
    """What Python similarities said of each pair of values: `scores`, by sorted `answer_key`."""

    keys: Words
    scores: Array


@inner
def answer_key(a: np.uint64, b: np.uint64, salt: int) -> np.uint64:
    return (a * np.uint64(0x9E3779B97F4A7C15) + b) * np.uint64(0xBF58476D1CE4E5B9) + np.uint64(salt)


@inner
def _reached(levels: int, thresholds: Array, score: float) -> int:
    """Those of the `levels` whose threshold the score reaches."""
    passed = 0
    while levels:
        t = lowest_bit(levels)
        passed |= (score >= thresholds[np.uint64(t)]) << t
        levels &= levels - 1
    return passed


@inner
def text_tests(
    uses: Array, thresholds: Array, needs: Array, hints: int, a: Array, b: Array, sound_a: int, sound_b: int,
    related: Levels, places: Array, scratch: Array,
) -> int:  # fmt: skip
    """For two unequal texts. `uses[test]` are the levels that use it; a threshold on a distance is kept negated."""
    passed = 0
    if hints & MAY_BE_CLOSE:
        passed |= _reached(
            uses[JARO_WINKLER], thresholds, jaro_winkler(a, b, needs[3 * (a[0] == b[0])], places, scratch)
        )
    if hints & MAY_BE_TYPO:
        passed |= uses[TYPO] * one_typo(a, b)
    if hints & MAY_BE_EDITS:
        passed |= _reached(uses[EDITS], thresholds, -levenshtein(a, b, scratch))
    if hints & MAY_SHARE_WORDS:
        shared, in_a, in_b = shared_tokens(a, b, scratch)
        passed |= uses[DOUBLE] * (shared == min(in_a, in_b)) | _reached(
            uses[TOKENS], thresholds, shared / max(in_a, in_b)
        )
    if hints & MAY_PASS_OTHER:
        passed |= uses[INITIAL] * (a[0] == b[0] and min(len(a), len(b)) == 1)
        passed |= uses[PHONETIC] * (sound_a >> 16 == sound_b >> 16 and sound_a >> 16 != 0)
        passed |= uses[NICKNAME] and uses[NICKNAME] * related[sound_a & 0xFFFF, sound_b & 0xFFFF]
    return passed


@inner
def answered_tests(levels: int, thresholds: Array, answers: Answers, question: np.uint64) -> int:
    """`question` is the `answer_key` of two values, less the level's number."""
    passed = 0
    while levels:
        t = lowest_bit(levels)
        key, low, high = question + np.uint64(t), 0, len(answers.keys)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if answers.keys[middle] < key else (low, middle)
        passed |= (low < len(answers.keys) and answers.keys[low] == key and answers.scores[low] >= thresholds[t]) << t
        levels &= levels - 1
    return passed


@inner
def date_tests(uses: Array, a: int, b: int) -> int:
    """For two dates, each year << 16 | month << 8 | day with 0 for an unknown part."""
    year_a, month_a, day_a = a >> 16, a >> 8 & 255, a & 255
    year_b, month_b, day_b = b >> 16, b >> 8 & 255, b & 255
    years, months, days = year_a * year_b > 0, month_a * month_b > 0, day_a * day_b > 0
    same_year, known = years & (year_a == year_b), years + months + days
    same = same_year + (months & (month_a == month_b)) + (days & (day_a == day_b))
    passed = (same == 3) | NOTHING_KNOWN * (same == known)
    passed |= uses[_PARTIAL] * ((same == 2) & (known == 2))
    passed |= uses[_DAY_MONTH_SWAPPED] * ((known == 3) & same_year & (month_a == day_b) & (day_a == month_b))
    passed |= uses[_JANUARY_FIRST] * (same_year & ((a & 0xFFFF == 0x0101) | (b & 0xFFFF == 0x0101)))
    passed |= uses[_YEAR] * same_year | uses[_NEAR_YEAR] * (years & (abs(year_a - year_b) <= NEAR_YEARS))
    if (known == 3) & (same == 2):
        passed |= uses[_ONE_PART] | uses[TYPO] * _slip(
            year_a * 10_000 + month_a * 100 + day_a, year_b * 10_000 + month_b * 100 + day_b
        )
    return int(passed)


@inner
def _slip(a: int, b: int) -> bool:
    """Whether one wrong digit, or two neighbours swapped, parts two unequal numbers."""
    while a % 10 == b % 10:
        a, b = a // 10, b // 10
    return a // 10 == b // 10 or (a // 100 == b // 100 and a % 10 * 10 + a // 10 % 10 == b % 100)


@inner
def distance_tests(uses: Array, thresholds: Array, a: int, b: int) -> int:
    """For two unequal numbers or places, in millionths."""
    if uses[_WITHIN]:
        return _reached(uses[_WITHIN], thresholds, -abs(a - b) / 1e6)
    radians = math.pi / 180e6
    north_a, north_b = ((a >> 30) - 181e6) * radians, ((b >> 30) - 181e6) * radians
    east = ((a & 0x3FFFFFFF) - (b & 0x3FFFFFFF)) * radians
    haversine = math.sin((north_a - north_b) / 2) ** 2 + math.cos(north_a) * math.cos(north_b) * math.sin(east / 2) ** 2
    return _reached(uses[_KM], thresholds, -2 * EARTH_RADIUS_KM * math.asin(min(1.0, math.sqrt(haversine))))
