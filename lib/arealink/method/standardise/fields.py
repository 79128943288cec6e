"""The two steps of standardising a field: infer how each file writes it, then read its values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.method.standardise.dates import a_century_late, are_day_numbers, from_day_numbers, read_dates, split_dates
from arealink.method.standardise.han import HAN, with_marks
from arealink.method.standardise.name_order import infer_name_order
from arealink.method.standardise.numbers import infer_decimal, read_numbers, read_places
from arealink.method.standardise.orders import infer_last_year, infer_orders
from arealink.method.standardise.parts import NAME_PARTS
from arealink.method.standardise.placeholders import without_placeholders
from arealink.method.standardise.reading import Reading
from arealink.method.standardise.stand_ins import NAME_ROLES
from arealink.method.standardise.strings import Column, blank, distinct, has, present
from arealink.method.standardise.text import CODES, PADDED, read_text
from arealink.method.standardise.zeros import infer_width
from arealink.method.tables import to_numpy
from arealink.spec.field import Field
from arealink.spec.source import Side, Source

_READERS = {"text": read_text, "date": read_dates, "number": read_numbers, "place": read_places}
_FORMS = {  # for each kind: the most columns that it takes, and how to write it
    "date": (3, "a date such as 1985-03-28, or columns of year, month and day"),
    "number": (1, "one column of plain numbers"),
    "place": (2, "latitude and then longitude, in decimal degrees"),
}
_PART_SAMPLE = 2_000  # splitting a name or an address is slow

Samples = Mapping[Side, Sequence[Column]]


class Standardised(NamedTuple):
    values: pa.Array
    """Null where missing. By the field's kind: a dictionary array of upper-case ASCII; int32 yyyymmdd with 0 for an
    unknown part; float64; or a struct of latitude and longitude."""
    unparsed: int
    """How many rows could not be read."""
    future: int
    """How many rows had a birth date in the future. They are missing."""


def standardise(field: Field, reading: Reading, columns: Sequence[Column]) -> Standardised:
    values, unparsed = _READERS[field.kind](field, reading, columns)
    future = a_century_late(values) if field.role == "birth_date" else np.zeros(len(values), bool)
    return Standardised(blank(values, future), int(unparsed.sum()), int(future.sum()))


def infer_readings(
    name: str, field: Field, samples: Samples, sources: Mapping[Side, Source], files: Mapping[Side, str] | None = None
) -> dict[Side, Reading]:
    """How to read the field in each file, from its columns in the first rows. What they leave open is an InputError.

    `files` are the files' names, for messages.
    """
    named = {side: f" ({files[side]})" if files else "" for side in samples}
    readings = {
        side: Reading(
            f'"{name}" in the {side} file{named[side]}',
            field.part_of(side),
            recode=tuple(field.recode.get(side, {}).items()),
        )
        for side in samples
    }
    if field.kind == "text":
        return _infer_text(field, samples, readings)
    most, form = _FORMS[field.kind]
    for side, columns in samples.items():
        if len(columns) > most or readings[side].part:
            raise InputError(f"{readings[side].where} has too many columns, or a part. Its role takes {form}")
    if field.kind == "date":
        readings = _infer_dates(field, samples, sources, readings)
    for side, columns in samples.items():
        reading = readings[side]
        if field.kind == "number":
            decimal = sources[side].decimal or infer_decimal(field, columns[0], reading.where)
            reading = readings[side] = replace(reading, decimal=decimal)
        values, unparsed = _READERS[field.kind](field, reading, columns)
        read = present(values) & ~unparsed
        if field.kind == "date" and len(columns) > 1:
            read &= to_numpy(values) // 100 % 100 <= 12
            unparsed |= present(values) & ~read
        if unparsed.sum() > read.sum():
            raise InputError(
                f"most values of {reading.where} cannot be read. Its role takes {form}. Check the column and the "
                "role, or list its placeholders under missing"
            )
    return readings


def _infer_text(field: Field, samples: Samples, readings: dict[Side, Reading]) -> dict[Side, Reading]:
    if field.role in (*NAME_ROLES, "business_name", "text"):
        firsts = {side: distinct(columns[0])[1] for side, columns in samples.items()}
        han = all(has(own, HAN).any() for own in firsts.values())
        readings = {side: replace(own, han=han) for side, own in readings.items()}
    for side in (side for side, own in readings.items() if own.part in NAME_PARTS and len(samples[side]) == 1):
        names = distinct(samples[side][0])[1]
        order = infer_name_order(without_placeholders(with_marks(names) if readings[side].han else names, field))
        readings[side] = replace(readings[side], name_order=order)
    if field.role not in CODES:
        return readings
    seen = []
    for side, columns in samples.items():
        reading = readings[side]
        values, rounded = read_text(field, reading, [c[:_PART_SAMPLE] for c in columns] if reading.part else columns)
        if rounded.sum() > present(values).sum():
            raise InputError(
                f"{reading.where} has lost digits to a spreadsheet's scientific notation. Export the column as text"
            )
        seen.append(values.dictionary)
    if field.role not in PADDED:
        return readings
    width = infer_width(seen, one_length=field.role == "postcode")
    return {side: replace(reading, width=width) for side, reading in readings.items()}


def _infer_dates(
    field: Field, samples: Samples, sources: Mapping[Side, Source], readings: dict[Side, Reading]
) -> dict[Side, Reading]:
    inferred, years = {}, []
    for side, columns in samples.items():
        reading = readings[side]
        codes, values = distinct(columns[0])  # of a date in parts, the years
        values = without_placeholders(values, field)
        if len(columns) == 1 and are_day_numbers(values):
            reading, values = replace(reading, day_numbers=True), from_day_numbers(values)
        dates = split_dates(values, reading.last_year)
        order, digits = infer_orders(dates, sources[side].date_order, reading.where)
        inferred[side] = replace(reading, date_order=order, digits_order=digits)
        latest = np.maximum(*(dates.readings[each] for each in ("ymd", "dmy")))
        latest = np.where(dates.digits, dates.readings[digits or "ymd"], latest)
        years.append(np.where(dates.short_year, 0, latest.clip(0) // 10_000)[codes])
    last_year = infer_last_year(years, ahead=0 if field.role == "birth_date" else 50)
    return {side: replace(reading, last_year=last_year) for side, reading in inferred.items()}
