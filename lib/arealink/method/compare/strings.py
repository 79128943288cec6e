"""String similarities on ASCII bytes, compiled. jellyfish is their reference, and the tests hold them to it."""

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.bits import lowest_bit, popcount
from arealink.method.compiled import inner

SPACE = 32
SHORT = 62
"""Texts up to this long have a bit of one word for each character."""


@inner
def mark_places(a: Array, places: Array, on: bool) -> None:
    """Set, or clear again, `places[character]`: the bits of where it stands in a short text."""
    for i in range(min(len(a), SHORT)):
        places[a[i]] = places[a[i]] | 1 << i if on else 0


@inner
def jaro_winkler(a: Array, b: Array, need: float, places: Array, scratch: Array) -> float:
    """Winkler's (1990) comparator: Jaro's similarity, raised for a common prefix where it is above 0.7.

    `places` are marked for a. It is 0 where c / len(a) + c / len(b), for c matching characters, falls short of `need`.
    """
    longer = max(len(a), len(b))
    reach = max(longer // 2 - 1, 0)
    if longer <= SHORT:
        in_a, in_b = _match_short(b, reach, places)
        common, misplaced = popcount(in_a), 0
        if common * (len(a) + len(b)) < need * (len(a) * len(b)):
            return 0.0
        while in_b:
            misplaced += places[b[np.uint64(lowest_bit(in_b))]] & in_a & -in_a == 0
            in_a, in_b = in_a & in_a - 1, in_b & in_b - 1
    else:
        common, misplaced = _match_long(a, b, reach, scratch)
    if common == 0:
        return 0.0
    jaro = (common / len(a) + common / len(b) + (common - misplaced // 2) / common) / 3.0
    prefix, same = 0, jaro > 0.7
    for i in range(min(4, len(a), len(b))):
        same &= a[i] == b[i]
        prefix += same
    return float(jaro + 0.1 * prefix * (1.0 - jaro))


@inner
def _match_short(b: Array, reach: int, places: Array) -> tuple[int, int]:
    """The characters of each text, as bits, that match within `reach` of their place."""
    in_a = in_b = 0
    window = (2 << reach) - 1
    for j in range(len(b)):
        free = places[b[j]] & window & ~in_a
        in_a |= free & -free
        in_b |= (free != 0) << j
        window = window << 1 | (j < reach)
    return in_a, in_b


@inner
def _match_long(a: Array, b: Array, reach: int, scratch: Array) -> tuple[int, int]:
    """How many characters match, and how many of those are out of order."""
    taken, matched = scratch, scratch[len(b) :]
    for j in range(len(b)):
        taken[j] = 0
    common = seen = misplaced = 0
    for i in range(len(a)):
        for j in range(max(i - reach, 0), min(i + reach + 1, len(b))):
            if b[j] == a[i] and not taken[j]:
                taken[j], matched[common] = 1, a[i]
                common += 1
                break
    for j in range(len(b)):
        misplaced += taken[j] & (b[j] != matched[seen])
        seen += taken[j]
    return common, misplaced


@inner
def one_typo(a: Array, b: Array) -> bool:
    """Whether one insertion, deletion, substitution or swap of neighbours parts two unequal texts of two or more."""
    shorter, longer = min(len(a), len(b)), max(len(a), len(b))
    if longer - shorter > 1 or longer < 2:
        return False
    head = tail = 0
    while head < shorter and a[head] == b[head]:
        head += 1
    while head + tail < shorter and a[len(a) - 1 - tail] == b[len(b) - 1 - tail]:
        tail += 1
    rest = longer - head - tail
    return rest == 1 or (rest == 2 and shorter == longer and a[head] == b[head + 1] and a[head + 1] == b[head])


@inner
def levenshtein(a: Array, b: Array, row: Array) -> int:
    for j in range(len(b) + 1):
        row[j] = j
    for i in range(len(a)):
        diagonal = row[0]
        row[0] = i + 1
        for j in range(len(b)):
            best = min(diagonal + (a[i] != b[j]), row[j] + 1, row[j + 1] + 1)
            diagonal = row[j + 1]
            row[j + 1] = best
    return row[len(b)]  # type: ignore[no-any-return]


@inner
def shared_tokens(a: Array, b: Array, taken: Array) -> tuple[int, int, int]:
    """How many words two texts have in common, counting repeats, and how many each has."""
    for j in range(len(b)):
        taken[j] = 0
    shared = in_a = in_b = start = 0
    while start < len(a):
        end = _token_end(a, start)
        in_a += 1
        in_b = other = 0
        found = False
        while other < len(b):
            other_end = _token_end(b, other)
            in_b += 1
            if not found and not taken[other] and other_end - other == end - start:
                found = True
                for k in range(end - start):
                    found &= a[start + k] == b[other + k]
                taken[other] = found
            other = other_end + 1
        shared += found
        start = end + 1
    return shared, in_a, in_b


@inner
def _token_end(text: Array, start: int) -> int:
    end = np.int64(start)
    while end < len(text) and text[end] != SPACE:
        end += 1
    return end  # type: ignore[return-value]
