"""Laying one field of a tile's right records across the lanes."""

import math
from typing import Any

import numpy as np

from arealink.method.arrays import Array
from arealink.method.compare.jaro import CLASSES, PLACES, SHORT, reach_of
from arealink.method.compare.lanes import LANES, Lanes, as_written, load, store
from arealink.method.compare.texts import TRAILING, hash_tokens, total
from arealink.method.compare.tile import (
    DATE,
    DOUBLE,
    JARO_WINKLER,
    PLACE,
    STRCMP95,
    TEXT,
    TOKENS,
    WORDS,
    Across,
    KernelRecords,
    Rules,
    Scratch,
)
from arealink.method.compiled import inner

DIGITS = 8


@inner
def value_of(code: int) -> int:
    """A code without its band."""
    return code >> 4 & (1 << 60) - 1


@inner
def span(starts: Array, t: int, row: int) -> slice:
    """Where a record's text lies in the heap. Unsigned places spare the checks for counting from the end."""
    own = starts[np.uint64(t)]
    return slice(max(own[np.uint64(row)], 0), max(own[np.uint64(row + 1)], 0))


@inner
def write_digits(date: int, digits: Array) -> None:
    """A date as the text yyyymmdd."""
    rest = np.uint32((date >> 16) * 10_000 + (date >> 8 & 255) * 100 + (date & 255))
    for i in range(DIGITS):
        digits[DIGITS - 1 - i], rest = 48 + rest % np.uint32(10), np.uint32(rest // np.uint32(10))


@inner
def point_of(place: int) -> tuple[float, float, float]:
    north, east = ((place >> 30) - 181e6) * (math.pi / 180e6), (place & 0x3FFFFFFF) * (math.pi / 180e6)
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)


@inner
def _quarters(value: int) -> tuple[Any, ...]:
    bits = np.uint64(value)
    return bits, bits >> np.uint64(16), bits >> np.uint64(32), bits >> np.uint64(48)


@inner
def put_quarters(quarters: Array, j: int, value: int) -> None:
    at = np.uint64(j)
    quarters[0, at], quarters[1, at], quarters[2, at], quarters[3, at] = _quarters(value)


@inner
def equals(quarters: Array, j: int, value: int) -> Lanes:
    """Which of the lanes from j on hold the value."""
    a, b, c, d = _quarters(value)
    low = load(quarters, (0, j)) ^ a | load(quarters, (1, j)) ^ b
    return low | load(quarters, (2, j)) ^ c | load(quarters, (3, j)) ^ d == 0


@inner
def lay_codes(codes: Array, b: Across) -> None:
    store(b.present, (len(codes) - 1) // LANES * LANES, 0)
    for j in range(len(codes)):
        code = codes[j]
        b.band[j], b.present[j] = code & 15, 255 if code else 0
        put_quarters(b.quarters, j, value_of(code))


@inner
def lay_details(f: int, rules: Rules, records: KernelRecords, right: Array, s: Scratch) -> int:
    """What the levels after `exact` need. Returns the most words in a text, if the field has a level on words."""
    as_written()
    b, kind = s.across, rules.kind[f]
    if kind == TEXT:
        return _lay_texts(f, rules, records, right, s)
    for j in range(len(right)):
        b.value[j] = value = value_of(s.codes[1, f, j])
        if kind == DATE:
            b.year[j], b.month_day[0, j], b.month_day[1, j] = value >> 16, value >> 8 & 255, value & 255
            write_digits(value, b.letters[1:, j])
            b.letters[DIGITS + 1, j] = 0
        elif kind == PLACE:
            b.point[0, j], b.point[1, j], b.point[2, j] = point_of(value)
    return 0


@inner
def _lay_texts(f: int, rules: Rules, records: KernelRecords, right: Array, s: Scratch) -> int:
    b, uses, most = s.across, rules.uses[f], 0
    jaro, tokens = uses[JARO_WINKLER] | uses[STRCMP95], uses[DOUBLE] | uses[TOKENS] | uses[WORDS]
    for j in range(0, len(right) if jaro else 0, LANES):
        for letter in range(CLASSES):
            store(b.places, (letter, j), 0)
    for j in range(len(right)):
        text = records.heap[span(records.starts, rules.text[f, 1], right[j])]
        for i in range(len(text)):
            b.letters[i + 1, j] = text[i]
        for i in range(min(len(text), PLACES) if jaro else 0):
            b.places[text[i] % CLASSES, j] |= 1 << i
        for i in range(TRAILING):
            b.letters[np.uint64(len(text) + 1 + i), j] = 0
        short = min(len(text), SHORT + 1)
        b.length[j], b.short[j], b.window[j] = len(text), short, (2 << reach_of(short)) - 1
        if rules.sound[f, 0] >= 0:
            sound = records.sounds[np.uint64(rules.sound[f, 1]), np.uint64(right[j])]
            put_quarters(b.phonetic, j, sound >> 16)
            b.nickname[j] = sound & 0xFFFF
        if tokens:
            count = hash_tokens(text, s.own_tokens)
            for k in range(most, count):
                for other in range(j):
                    b.tokens[k, other] = 0
            b.token_count[j], most = count, max(most, count)
            for k in range(most):
                b.tokens[k, j] = s.own_tokens[k] * np.uint64(k < count)
        if uses[WORDS]:
            b.token_rarity[j] = total(records.heap[span(records.starts, rules.rarity[f, 1], right[j])])
    return most
