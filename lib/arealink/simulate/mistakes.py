"""Ways to get a value wrong. Each function changes every value that it is given."""

import numpy as np

from arealink.method.arrays import Array, Ints
from arealink.simulate.names import TEXT, given_names


def mistype(rng: np.random.Generator, text: Array) -> Array:
    """One letter replaced, dropped, added, or swapped with the next."""
    letters = _letters(text)
    rows, width = np.arange(len(text)), letters.shape[1]
    length = np.strings.str_len(text)
    at = rng.integers(length)[:, None]
    kind = np.where(length > 2, rng.integers(4, size=len(text)), 0)[:, None]
    place = np.arange(width)
    swap = (kind == 3) & (at + 1 < length[:, None])
    shift = 1 * (((kind == 1) & (place >= at)) | (swap & (place == at)))
    shift -= ((kind == 2) & (place > at)) | (swap & (place == at + 1))
    typed = np.take_along_axis(letters, np.minimum(place + shift, width - 1), axis=1)
    struck = (kind[:, 0] % 2 == 0) | (typed == letters).all(axis=1)
    rows, at = rows[struck], at[struck, 0]
    typed[rows, at] = _another(rng, letters[rows, at], "A", 26)
    result: Array = typed.view(TEXT)[:, 0]
    return result


def misdial(rng: np.random.Generator, digits: Array) -> Array:
    """One digit replaced, never by a leading zero."""
    typed = _letters(digits).copy()
    rows, at = np.arange(len(digits)), rng.integers(np.strings.str_len(digits))
    old = typed[rows, at]
    typed[rows, at] = np.where(at == 0, _another(rng, old, "1", 9), _another(rng, old, "0", 10))
    result: Array = typed.view(TEXT)[:, 0]
    return result


def misname(rng: np.random.Generator, given: Ints, middle: Ints) -> Array:
    """A nickname, an initial, the middle name, or a typo."""
    names = given_names()
    true = names.text[given]
    nickname = names.nicknames[given, rng.integers(np.maximum(names.choices[given], 1))]
    kind = rng.random(len(given))
    told = np.select([kind < 0.4, kind < 0.5, kind < 0.57], [nickname, true.astype("S1"), names.text[middle]], true)
    return np.where((told == true) | (told == b""), mistype(rng, true), told)


def misdate(rng: np.random.Generator, days: Ints) -> Ints:
    """One part wrong, day and month swapped, 1 January, or another date altogether. All are real dates."""
    count = len(days)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    year, month, day = months // 12, months % 12, days - _first_day(months)
    kind = rng.choice(6, count, p=[0.25, 0.15, 0.25, 0.12, 0.17, 0.06])
    swap = (kind == 3) & (day < 12)
    year = year + np.where((kind == 0) | (kind == 5), rng.choice([-10, -2, -1, -1, 1, 1, 2], count), 0)
    month, day = np.where(swap, day, month), np.where(swap, month, day)
    month = np.select([(kind == 1) | (kind == 5), kind == 4], [rng.integers(12, size=count), 0], month)
    day = np.select([(kind == 2) | (kind == 5), kind == 4], [rng.integers(31, size=count), 0], day)
    months = year * 12 + month
    told = np.minimum(_first_day(months) + day, _first_day(months + 1) - 1)
    return np.where(told == days, days - 1, told)


def _first_day(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _letters(text: Array) -> Array:
    return text.astype(TEXT)[:, None].view(np.uint8)


def _another(rng: np.random.Generator, old: Array, first: str, size: int) -> Array:
    """A different character of the `size` that start at `first`."""
    new: Array = ord(first) + (old.astype(np.int64) - ord(first) + rng.integers(1, size, len(old))) % size
    return new
