"""The definition of each level: the first of a field's tests that two present values pass."""

import math
from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Array, Levels, Words
from arealink.method.compare.layout import ABSENT, DIFFERENT, EXACT
from arealink.method.compare.strings import jaro_winkler, levenshtein, one_typo, shared_tokens
from arealink.method.compiled import inner

TESTS = (
    "none", "exact", "typo", "jaro_winkler", "edits", "nickname", "initial", "phonetic", "double", "tokens", "answered",
    "swapped", "partial", "day_month_swapped", "january_first", "one_part", "year", "near_year", "within", "km",
)  # fmt: skip
(
    NONE, _EXACT, TYPO, JARO_WINKLER, EDITS, NICKNAME, INITIAL, PHONETIC, DOUBLE, TOKENS, ANSWERED,
    _SWAPPED, _PARTIAL, _DAY_MONTH_SWAPPED, _JANUARY_FIRST, _ONE_PART, _YEAR, _NEAR_YEAR, WITHIN, _KM,
) = range(len(TESTS))  # fmt: skip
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
def text_level(
    tests: Array, thresholds: Array, a: Array, b: Array, sound_a: int, sound_b: int, question: np.uint64,
    related: Levels, answers: Answers, scratch: Array,
) -> int:  # fmt: skip
    """The level of two unequal texts. `question` is the `answer_key` of their values, less the test's number."""
    similarity = -1.0
    for t in range(1, len(tests)):
        test, passed = tests[t], False
        if test == NONE:
            break
        if test == TYPO:
            passed = one_typo(a, b)
        elif test == JARO_WINKLER:
            if similarity < 0:
                similarity = jaro_winkler(a, b, scratch)
            passed = similarity >= thresholds[t]
        elif test == EDITS:
            passed = levenshtein(a, b, scratch) <= thresholds[t]
        elif test == NICKNAME:
            passed = related[sound_a & 0xFFFF, sound_b & 0xFFFF] != 0
        elif test == INITIAL:
            passed = a[0] == b[0] and min(len(a), len(b)) == 1
        elif test == PHONETIC:
            passed = sound_a >> 16 == sound_b >> 16 and sound_a >> 16 != 0
        elif test == DOUBLE or test == TOKENS:  # noqa: SIM109 (numba would build a tuple)
            shared, in_a, in_b = shared_tokens(a, b, scratch)
            passed = shared == min(in_a, in_b) if test == DOUBLE else shared / max(in_a, in_b) >= thresholds[t]
        elif test == ANSWERED:
            passed = _answer(answers, question + np.uint64(t)) >= thresholds[t]
        if passed:
            return t + 1
    return DIFFERENT


@inner
def _answer(answers: Answers, key: np.uint64) -> float:
    low, high = 0, len(answers.keys)
    while low < high:
        middle = (low + high) // 2
        if answers.keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return answers.scores[low] if low < len(answers.keys) and answers.keys[low] == key else -math.inf  # type: ignore[no-any-return]


@inner
def date_level(tests: Array, a: int, b: int) -> int:
    """The level of two dates, each year << 16 | month << 8 | day with 0 for an unknown part."""
    year_a, month_a, day_a = a >> 16, a >> 8 & 255, a & 255
    year_b, month_b, day_b = b >> 16, b >> 8 & 255, b & 255
    known = (year_a * year_b > 0) + (month_a * month_b > 0) + (day_a * day_b > 0)
    same_year = year_a == year_b and year_a > 0
    same = same_year + (month_a == month_b and month_a > 0) + (day_a == day_b and day_a > 0)
    if same == 3:
        return EXACT
    if same == known and known < 2 and not same_year:  # a day or a month alone says next to nothing
        return ABSENT
    for t in range(1, len(tests)):
        test, passed = tests[t], False
        if test == _PARTIAL:
            passed = same == known == 2
        elif test == _DAY_MONTH_SWAPPED:
            passed = known == 3 and same_year and month_a == day_b and day_a == month_b
        elif test == _JANUARY_FIRST:
            passed = same_year and (a & 0xFFFF == 0x0101 or b & 0xFFFF == 0x0101)
        elif test == TYPO:
            slips = _slip(year_a, year_b) + _slip(month_a, month_b) + _slip(day_a, day_b) if same == 2 else 0
            passed = known == 3 and slips == 1
        elif test == _ONE_PART:
            passed = known == 3 and same == 2
        elif test == _YEAR:
            passed = same_year
        elif test == _NEAR_YEAR:
            passed = year_a * year_b > 0 and abs(year_a - year_b) <= NEAR_YEARS
        if passed:
            return t + 1
    return ABSENT if same == known else DIFFERENT


@inner
def _slip(a: int, b: int) -> bool:
    """Whether one wrong digit, or two neighbours swapped, parts two numbers."""
    while a != b and a % 10 == b % 10:
        a, b = a // 10, b // 10
    return a != b and (a // 10 == b // 10 or (a // 100 == b // 100 and a % 10 * 10 + a // 10 % 10 == b % 100))


@inner
def distance_level(tests: Array, thresholds: Array, a: int, b: int) -> int:
    """The level of two unequal numbers or places, in millionths."""
    distance = abs(a - b) / 1e6
    if tests[1] == _KM:
        radians = math.pi / 180e6
        north_a, north_b = ((a >> 30) - 181e6) * radians, ((b >> 30) - 181e6) * radians
        east = ((a & 0x3FFFFFFF) - (b & 0x3FFFFFFF)) * radians
        haversine = (
            math.sin((north_a - north_b) / 2) ** 2 + math.cos(north_a) * math.cos(north_b) * math.sin(east / 2) ** 2
        )
        distance = 2 * EARTH_RADIUS_KM * math.asin(min(1.0, math.sqrt(haversine)))
    for t in range(1, len(tests)):
        if tests[t] != NONE and distance <= thresholds[t]:
            return t + 1
    return DIFFERENT
