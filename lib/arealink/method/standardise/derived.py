"""The columns that a source derives from its others, such as a birth year from an age at a date."""

from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Floats
from arealink.method.standardise.numbers import read_numbers
from arealink.method.standardise.reading import Reading
from arealink.method.standardise.strings import as_text
from arealink.method.tables import to_arrow, to_numpy, with_columns
from arealink.spec.expressions import columns_of, evaluate
from arealink.spec.field import Field
from arealink.spec.source import Source


def with_derived(source: Source, table: pa.Table, name: str) -> pa.Table:
    """A value is missing where one that it needs is. A column of which most values are of no use is refused."""
    made = {}
    for title, expression in source.derive.items():
        read = {
            own: read_numbers(Field(role="number"), Reading(decimal=source.decimal), [table[own]])
            for own in columns_of(expression)
        }
        numbers = {own: to_numpy(values, np.nan) for own, (values, _) in read.items()}
        unread = {own: (failed.sum(), (~np.isnan(numbers[own])).sum()) for own, (_, failed) in read.items()}

        def year(values: Floats, numbers: dict[str, Floats] = numbers, unread: dict[str, Any] = unread) -> Floats:
            own = next(own for own in numbers if numbers[own] is values)
            text = as_text(table[own])
            found = pc.struct_field(
                pc.extract_regex(text, r"(?:^|\D)(?P<year>1[3-9]\d\d|2[01]\d\d)(?:\D|$|[01]\d[0-3]\d$)"), 0
            )
            unread[own] = found.null_count - text.null_count, len(found) - found.null_count
            return to_numpy(found.cast(pa.float64()), np.nan)

        functions: dict[str, Any] = {
            "coalesce": _coalesce,
            "year": year,
            "round": np.rint,
            "floor": np.floor,
            "abs": np.abs,
        }
        with np.errstate(all="ignore"):
            values = np.zeros(len(table)) + evaluate(expression, numbers, functions)
        for own in (own for own, (failed, sound) in unread.items() if failed > sound):
            remedy = "It takes numbers and, within year(), dates with all four digits of their year"
            raise InputError(f'derive.{title} cannot read most values of "{own}" in {name}. {remedy}')
        made[title] = to_arrow(values, ~np.isfinite(values))
    return with_columns(table, **made) if made else table


def _coalesce(*columns: Floats) -> Floats:
    return reduce(lambda first, second: np.where(np.isnan(first), second, first), columns)
