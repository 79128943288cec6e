"""Text fields: from the columns of a file to one spelling of each value."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Flags, Ints
from arealink.method.standardise.han import with_marks
from arealink.method.standardise.parts import part_of
from arealink.method.standardise.placeholders import without_placeholders
from arealink.method.standardise.reading import Reading
from arealink.method.standardise.roles import STEPS
from arealink.method.standardise.strings import Column, as_text, blank, distinct, fold, has, on, respell, squeeze, sub
from arealink.method.tables import among, take, texts, to_arrow, to_numpy
from arealink.spec.field import Field

PADDED = ("postcode", "identifier", "category")
CODES = (*PADDED, "phone", "house_number", "unit", "sex")
_MOSTLY_DISTINCT = ("phone", "identifier")  # finding their distinct values costs more than it saves


def read_text(field: Field, reading: Reading, columns: Sequence[Column]) -> tuple[pa.Array, Flags]:
    """A dictionary array, and the rows that could not be read."""
    if reading.han:
        columns = [take(with_marks(values), codes) for codes, values in map(distinct, columns)]
    codes, values = _joined(field, columns)
    if reading.part:
        values = without_placeholders(part_of(values, reading.part, reading.name_order), field)
    lost = np.zeros(len(values), bool)
    if field.role in CODES:
        values, lost = _as_typed(values)
    values = _padded(STEPS[field.role](values), reading)

    def spelt(given: Iterable[str]) -> list[str]:
        return list(_padded(STEPS[field.role](fold(texts(list(given)))), reading).to_pylist())

    if field.missing and field.role in (*PADDED, "phone"):  # 999-99 also stands for 99999, but -1 not for 1
        values = blank(values, among(values, [*filter(None, spelt(t for t in field.missing if not t.startswith("-")))]))
    if reading.recode:
        codes_and_labels = zip(*map(spelt, zip(*reading.recode, strict=True)), strict=True)
        values = respell(values, {code: label or "" for code, label in codes_and_labels if code})
    absent = to_numpy(pc.binary_length(values)) == 0
    # Arrow cannot unify dictionaries that hold a null.
    positions = (np.cumsum(~absent, dtype=np.int32) - 1).clip(0)
    indices = to_arrow(positions[codes], absent[codes] if absent.any() else None)
    dictionary = take(values, ~absent) if absent.any() else values
    unparsed = lost[codes] if lost.any() else np.zeros(len(codes), bool)
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False), unparsed


def _joined(field: Field, columns: Sequence[Column]) -> tuple[Ints, pa.Array]:
    if len(columns) > 1:
        parts = [take(without_placeholders(values, field), codes) for codes, values in map(distinct, columns)]
        codes, values = distinct(pc.binary_join_element_wise(*parts, texts([" "])[0], null_handling="replace"))
        return codes, squeeze(values)
    if field.role in _MOSTLY_DISTINCT:
        return np.arange(len(columns[0])), without_placeholders(as_text(columns[0]), field)
    codes, values = distinct(columns[0])
    return codes, without_placeholders(values, field)


def _as_typed(values: pa.Array) -> tuple[pa.Array, Flags]:
    """Undo what spreadsheets and data frames do to a code: 2134.0, '02134, ="02134". 4.8E+09 is past repair."""
    marked = ~to_numpy(pc.ascii_is_alnum(values), True)
    if not marked.any():
        return values, marked
    lost = has(values, r"^\d([.,]\d+)?E\+\d+$")
    pattern = r"""^(?:="(.*)"|'(\d+)|(\d+)\.0)$"""
    return blank(on(values, marked, lambda some: sub(some, pattern, r"\1\2\3")), lost), lost


def _padded(values: pa.Array, reading: Reading) -> pa.Array:
    if reading.width is None:
        return values
    width = reading.width
    return on(
        values, to_numpy(pc.ascii_is_decimal(values)), lambda some: pc.ascii_lpad(pc.ascii_ltrim(some, "0"), width, "0")
    )
