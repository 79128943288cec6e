"""Screens: cheap bounds, in loops that the compiler vectorises, which rule out most pairs of values.

A screen may let any pair through, but never stops one that could pass a test.

A text's sketch has a bit for the first and the second use of each letter (digits share with rare letters), so two
texts have at most `popcount(both) + min(letters left over)` characters in common. Its words are sketched likewise.
"""

import numpy as np

from arealink.method.arrays import Array, Levels
from arealink.method.compare.bits import popcount
from arealink.method.compare.levels import (
    ANSWERED,
    DOUBLE,
    EDITS,
    INITIAL,
    JARO_WINKLER,
    MAY_BE_CLOSE,
    MAY_BE_EDITS,
    MAY_BE_TYPO,
    MAY_PASS_OTHER,
    MAY_SHARE_WORDS,
    NEAR_YEARS,
    NICKNAME,
    PHONETIC,
    TOKENS,
    TYPO,
)
from arealink.method.compare.strings import SPACE
from arealink.method.compiled import inner

_BIT = np.full(256, ord("V") - ord("A"), np.uint8)
_BIT[ord("A") : ord("Z") + 1] = np.arange(26)
_BIT[ord("0") : ord("9") + 1] = [*range(26, 32), *(ord(letter) - ord("A") for letter in "QXZJ")]
(
    ONCE, TWICE, SPARE, LENGTH, HEAD, TAIL, NICK, PHONE, WORD_BITS, WORD_SPARE, WORD_COUNT, SKETCH_ROWS,
) = range(12)  # fmt: skip


@inner
def draw_sketch(sketch: Array, v: int, text: Array, sound: int, words: bool) -> None:
    once = twice = 0
    for i in range(len(text)):
        bit = 1 << _BIT[text[i]]
        twice |= once & bit
        once |= bit
    sketch[ONCE, v], sketch[TWICE, v], sketch[LENGTH, v] = once, twice, len(text)
    sketch[SPARE, v] = len(text) - popcount(once) - popcount(twice)
    head = 0
    for i in range(min(len(text), 4)):
        head |= text[i] << 8 * i
    sketch[HEAD, v] = head
    sketch[TAIL, v] = text[len(text) - 1] | text[max(len(text) - 2, 0)] << 8 if len(text) else 0
    sketch[NICK, v], sketch[PHONE, v] = sound & 0xFFFF, sound >> 16 & 0x7FFFFFFF
    if words:
        bits = state = count = 0
        for i in range(len(text) + 1):
            if i < len(text) and text[i] != SPACE:
                state = state * 37 + text[i] & 0xFFFFFF
            else:
                bits |= 1 << state % 31
                state, count = 0, count + 1
        sketch[WORD_BITS, v], sketch[WORD_SPARE, v], sketch[WORD_COUNT, v] = bits, count - popcount(bits), count


def jaro_needs(thresholds: Array) -> Array:
    """[thresholds, 4]: what c / len_a + c / len_b must reach, for c common characters and a prefix of 0, 1, 2, 4.

    Jaro's value is at most (c / len_a + c / len_b + 1) / 3. Above 0.7, a prefix of p adds p / 10 of the rest.
    """
    least, lift = thresholds[:, None] - 1e-4, np.array([0, 0.1, 0.2, 0.4])
    return (3 * np.maximum((least - lift) / (1 - lift), np.minimum(least, 0.6999)) - 1).astype(np.float32)  # type: ignore[no-any-return]


@inner
def screen_text(
    limits: Array, needs: Array, left: Array, v: int, right: Array, n: int, related: Levels,
    common: Array, through: Array,
) -> None:  # fmt: skip
    """Add to `through[:n]` the tests that left value v might pass with each right value.

    `limits[test]` is the loosest threshold at which the field uses a test, or -1 where it does not.
    """
    i32 = np.int32  # numba widens to 64 bits unless told otherwise, which would halve the vectors
    once, twice, spare, length, head = left[ONCE, v], left[TWICE, v], left[SPARE, v], left[LENGTH, v], left[HEAD, v]
    everything = np.uint8(MAY_PASS_OTHER * (limits[ANSWERED] >= 0))
    for j in range(n):
        both = popcount(i32(once & right[ONCE, j])) + popcount(i32(twice & right[TWICE, j]))
        common[j] = both + min(spare, right[SPARE, j])
        through[j] |= everything
    if limits[JARO_WINKLER] >= 0:
        need0, need1, need2, need4 = needs[0], needs[1], needs[2], needs[3]
        for j in range(n):
            apart = i32(head ^ right[HEAD, j])
            need = need4 if i32(apart & 0xFFFFFF) == 0 else need2
            need = need if i32(apart & 0xFFFF) == 0 else need1
            need = need if i32(apart & 0xFF) == 0 else need0
            own, other = np.float32(length), np.float32(right[LENGTH, j])
            through[j] |= np.uint8(MAY_BE_CLOSE if np.float32(common[j]) * (own + other) >= need * own * other else 0)
    if limits[TYPO] >= 0:
        # One slip cannot touch both ends: both pairs of end letters from five letters on, both end letters from three.
        tail, ends = left[TAIL, v], i32(0xFFFF if length >= 5 else 0xFF if length >= 3 else 0)
        for j in range(n):
            an_end = (i32((head ^ right[HEAD, j]) & ends) == 0) | (i32((tail ^ right[TAIL, j]) & ends) == 0)
            through[j] |= np.uint8(MAY_BE_TYPO if an_end & (i32(max(length, right[LENGTH, j]) - common[j]) <= 1) else 0)
    if limits[EDITS] >= 0:
        edits = i32(limits[EDITS])
        for j in range(n):
            through[j] |= np.uint8(MAY_BE_EDITS if i32(max(length, right[LENGTH, j]) - common[j]) <= edits else 0)
    if limits[NICKNAME] >= 0 and left[NICK, v]:
        kin = related[left[NICK, v]]
        for j in range(n):
            through[j] |= np.uint8(kin[np.uint32(right[NICK, j])] * MAY_PASS_OTHER)
    if limits[INITIAL] >= 0:
        for j in range(n):
            through[j] |= np.uint8(
                MAY_PASS_OTHER
                if (i32((head ^ right[HEAD, j]) & 0xFF) == 0) & (min(length, right[LENGTH, j]) == 1)
                else 0
            )
    if limits[PHONETIC] >= 0:
        phone = left[PHONE, v]
        for j in range(n):
            through[j] |= np.uint8(MAY_PASS_OTHER if right[PHONE, j] == phone else 0)
    if limits[DOUBLE] >= 0 or limits[TOKENS] >= 0:
        bits, over, count = left[WORD_BITS, v], left[WORD_SPARE, v], left[WORD_COUNT, v]
        share = np.float32(limits[TOKENS] - 1e-4 if limits[TOKENS] >= 0 else 2)
        for j in range(n):
            shared = i32(popcount(i32(bits & right[WORD_BITS, j])) + min(over, right[WORD_SPARE, j]))
            fewer, more = min(count, right[WORD_COUNT, j]), max(count, right[WORD_COUNT, j])
            through[j] |= np.uint8(
                MAY_SHARE_WORDS
                if (more > 1) & ((shared >= fewer) | (np.float32(shared) >= share * np.float32(more)))
                else 0
            )


@inner
def screen_date(date: int, right: Array, n: int, through: Array) -> None:
    """Every level of a date needs a near year, the same month and day, or an unknown part."""
    whole = date >> 16 != 0 and date & 0xFF00 != 0 and date & 0xFF != 0
    for j in range(n):
        other = np.int32(right[j])
        apart = np.int32(other ^ date)
        partial = (np.int32(other >> 16) == 0) | (np.int32(other & 0xFF00) == 0) | (np.int32(other & 0xFF) == 0)
        near = np.uint32(np.int32(other >> 16) - (date >> 16) + NEAR_YEARS) <= 2 * NEAR_YEARS
        through[j] |= np.uint8(MAY_PASS_OTHER if (not whole) | partial | near | (np.int32(apart & 0xFFFF) == 0) else 0)
