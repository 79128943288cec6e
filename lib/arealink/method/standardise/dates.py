"""Dates, whole or in parts, as the integer yyyymmdd with 0 for an unknown part."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Flags, Ints
from arealink.method.standardise.placeholders import without_placeholders
from arealink.method.standardise.reading import Reading
from arealink.method.standardise.strings import Column, blank, distinct, fold, has, on, present, squeeze, sub
from arealink.method.tables import texts, to_arrow, to_numpy
from arealink.spec.field import Field
from arealink.spec.source import DateOrder

ORDERS: tuple[DateOrder, ...] = ("ymd", "dmy", "mdy")
_MONTHS = (  # English, German, French, Spanish, Italian, Dutch and Portuguese, as far as needed to tell them apart
    *("JAN|ENE|GEN", "FEB|FEV", "MAR|MAER|MRZ|MRT|MAA", "APR|AVR|ABR", "MAY|MAI|MAG|MEI", "JUN|JUIN|GIU"),
    *("JUL|JUIL|LUG", "AUG|AOU|AGO", "SEP|SET", "OCT|OKT|OTT|OUT", "NOV", "DEC|DEZ|DIC"),
)
# 0000-12-30 is 0001-01-01 as Hive and Spark 2 store it, in the Julian calendar.
_NO_DATE = r"^(?:[0\W]+|9999\W?(?:99\W?99|12\W?31)|(?:99\W?99|12\W31|31\W12)\W?9999|9999|0001-01-01|0000-12-30)$"
_YEARS = (1300, 2199)  # from 1300, no eight digits are a date both with the year first and with the year last
_DAY_OF_1970 = 25_569
_CONTRARY = 3  # so many distinct dates in another order are more than a slip


@dataclass(frozen=True)
class Dates:
    """Values read in each of `ORDERS`."""

    readings: dict[DateOrder, Ints]
    """-1 where a value cannot be split in that order."""
    open: Flags
    """Written with separators, in a way that does not show the order."""
    digits: Flags
    """Written without separators."""
    named: Flags
    """With the month's name between two short numbers: 13-APR-67."""
    short_year: Flags
    given: Flags


def read_dates(field: Field, reading: Reading, columns: Sequence[Column]) -> tuple[pa.Array, Flags]:
    """The dates, and the rows that could not be read, or only as a slip for another order."""
    if len(columns) > 1:
        (year, bad_year), (month, bad_month), *rest = (
            _part(field, reading, column, part) for column, part in zip(columns, "ymd", strict=False)
        )
        day, bad_day = rest[0] if rest else (0, False)
        dates, unparsed = year * 10_000 + month * 100 + day, bad_year | bad_month | bad_day
    else:
        codes, values = distinct(columns[0])
        values = without_placeholders(values, field)
        found, failed = _choose(
            split_dates(from_day_numbers(values) if reading.day_numbers else values, reading.last_year), reading
        )
        dates, unparsed = found[codes], failed[codes]
    absent = dates <= 0
    if field.missing:
        absent |= np.isin(dates, split_dates(fold(texts(field.missing)), reading.last_year).readings["ymd"])
    return to_arrow(dates.astype(np.int32), absent), unparsed


def are_day_numbers(values: pa.Array) -> bool:
    """Whether most of a column's distinct values have the five digits that a spreadsheet gives the days since 1927."""
    return bool(2 * has(values, r"^\d{5}(?:\.\d+)?$").sum() > present(values).sum())


def from_day_numbers(values: pa.Array) -> pa.Array:
    """A spreadsheet's day numbers as dates. Day 60 is 29 February 1900, which never was."""

    def dates(numbers: pa.Array) -> pa.Array:
        days = to_numpy(numbers.cast(pa.float64())).astype(np.int32)
        return to_arrow(days + (days < 60) - np.int32(_DAY_OF_1970)).cast(pa.date32()).cast(pa.string())

    return on(values, has(values, r"^[1-9]\d{0,4}(?:\.\d+)?$"), dates)


def a_century_late(dates: pa.Array) -> Flags:
    """Which dates lie in the hundred years after this one, where a program that read 68 as 2068 puts a birth.

    A year beyond those is a slip of one digit, and is evidence as any other slip is.
    """
    ahead = to_numpy(dates) // 10_000 - datetime.date.today().year
    return np.asarray((ahead > 0) & (ahead <= 100))


def possible(dates: Ints) -> Flags:
    """Whether month and day are in range. 31 February is."""
    return (dates > 0) & (dates // 100 % 100 <= 12) & (dates % 100 <= 31)


def split_dates(values: pa.Array, last_year: int) -> Dates:
    """Read folded text in every order."""
    values = on(values, present(values) & ~has(values, r"^[\d/.-]*\d$"), _tidy)
    values = sub(values, r"^(\d{4,8})\.0$", r"\1")
    values = blank(values, has(values, _NO_DATE))
    given = present(values)
    values = on(values, has(values, "[A-Z]"), _number_months)
    found = pc.extract_regex(values, r"^(?P<a>M?\d{1,8})(?:[ /.-]+(?P<b>M?\d{1,4})(?:[ /.-]+(?P<c>\d{1,4}))?)?$")
    pieces = found.flatten()
    name_a, name_b = (to_numpy(pc.starts_with(piece, "M")) for piece in pieces[:2])
    pieces = [pc.ascii_ltrim(piece, "M") for piece in pieces]
    na, nb, nc = (to_numpy(pc.binary_length(piece)) for piece in pieces)
    a, b, c = (to_numpy(pc.ascii_lpad(piece, 1, "0").cast(pa.int32())) for piece in pieces)

    def date(year: Ints, month: Ints | int, day: Ints | int, short: Flags | bool = False) -> Ints:
        year = np.where(short, _full_year(year, last_year), year)
        return year * 10_000 + month * 100 + day

    # A mistyped year is evidence like any other, but four digits alone may be anything.
    year_first = (na == 4) & (nb <= 2) & (nc <= 2) & ((nb > 0) | ((a >= 1000) & (a <= _YEARS[1])))
    month_year = (na <= 2) & (nb == 4) & (nc == 0)
    year_last = (na <= 2) & (nb <= 2) & ((nc == 2) | (nc == 4))
    short = year_last & (nc == 2)
    long_digits, short_digits = (nb == 0) & (na >= 7), (nb == 0) & (na == 6)
    digits = long_digits | short_digits
    scale = np.where(short_digits, 100, 10_000)
    first, second, last = a // scale // 100, a // scale % 100, a % scale
    packed = {
        "ymd": date(a // 10_000, a // 100 % 100, a % 100, short_digits),
        "dmy": date(last, second, first, short_digits),
        "mdy": date(last, first, second, short_digits),
    }
    day_first, month_first = date(c, b, a, short), date(c, a, b, short)
    spread = {"ymd": np.where(short, date(a, b, c, True), -1), "dmy": day_first, "mdy": month_first}
    fixed = [year_first, month_year, year_last & name_a, year_last & name_b & ~short]
    as_fixed = [date(a, b, c), date(b, a, 0), month_first, day_first]
    readings: dict[DateOrder, Ints] = {}
    for order in ORDERS:
        year = packed[order] // 10_000
        in_digits = np.where((year >= _YEARS[0]) & (year <= _YEARS[1]), packed[order], -1)
        around_name = spread["ymd" if order == "ymd" else "dmy"]
        readings[order] = np.select(
            [*fixed, year_last & name_b, year_last, digits], [*as_fixed, around_name, spread[order], in_digits], -1
        )
    return Dates(readings, year_last & ~name_a & ~name_b, digits, short & name_b, short | short_digits, given)


def _choose(dates: Dates, reading: Reading) -> tuple[Ints, Flags]:
    found = dates.readings["ymd" if reading.date_order == "ymd" else "dmy"].copy()
    slips = np.zeros(len(found), bool)
    for chosen, order in ((dates.open, reading.date_order), (dates.digits, reading.digits_order)):
        if not chosen.any():
            continue
        if order is None:
            ymd, dmy, mdy = dates.readings.values()
            found[chosen] = np.select([dates.short_year, possible(ymd), dmy == mdy], [-1, ymd, dmy], -1)[chosen]
            continue
        found[chosen] = dates.readings[order][chosen]
        fits = chosen & possible(found)
        for other in ORDERS:
            rival = chosen & possible(dates.readings[other])
            if (rival & ~fits).sum() >= max(_CONTRARY, int((fits & ~rival).sum())):
                raise InputError(
                    f'{reading.where} is read with date_order = "{order}", but a run of its dates can only be '
                    f'"{other}". Correct date_order, or write all the dates of the file in one order'
                )
            slips |= rival & ~fits
    return found, dates.given & ((found < 0) | slips)


def _part(field: Field, reading: Reading, column: Column, part: str) -> tuple[Ints, Flags]:
    codes, values = distinct(column)
    values = sub(without_placeholders(values, field), r"^(\d+)(?:\.0*|ST|ND|RD|TH)$", r"\1")
    if part == "m":
        values = sub(_number_months(values), r"^M(\d+)\W*$", r"\1")
    values = blank(values, has(values, "^(0|0000|9999)$" if part == "y" else "^99$"))
    sound = has(values, r"^(\d\d?|[1-9]\d{3})$" if part == "y" else r"^\d\d?$")
    numbers = to_numpy(blank(values, ~sound).cast(pa.int32()))
    if part == "y":
        numbers = np.where(sound & (numbers < 100), _full_year(numbers, reading.last_year), numbers)
    return numbers[codes], (present(values) & ~sound)[codes]


def _full_year(year: Ints, last_year: int) -> Ints:
    return last_year - (last_year - year) % 100


def _tidy(values: pa.Array) -> pa.Array:
    """Drop the time, the weekday, and whatever else stands around the three parts."""
    values = sub(values, r"""^="(.*)"$|^'""", r"\1")
    values = sub(values, r"(\d)(?:T|:|,? (?:AT )?)\d\d?:\d\d.*$|(\d{8})T\d{4}.*$|(\d)Z$", r"\1\2\3")
    values = sub(values, r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\W+|\b(?:OF|DE|THE)\b", "")
    values = sub(values, r"(\d)(?:ST|ND|RD|TH|ER)\b", r"\1")
    return squeeze(sub(values, r"[,']|\.$", " "))


def _number_months(values: pa.Array) -> pa.Array:
    """13APR1967 becomes 13 M4 1967. Other letters make a value unreadable."""
    values = pc.ascii_lower(values)
    for number, starts in enumerate(_MONTHS, 1):
        values = sub(values, rf"(^|[^a-z])(?:{starts.lower()})[a-z]*", rf"\1 M{number} ")
    return squeeze(values)
