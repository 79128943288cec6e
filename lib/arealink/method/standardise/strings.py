"""Steps on Arrow text that every kind of field shares. None of them makes pyarrow import pandas."""

import unicodedata
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Flags, Ints
from arealink.method.tables import take, text_bytes, texts, to_arrow, to_numpy, whole

Column: TypeAlias = pa.Array | pa.ChunkedArray
Step = Callable[[pa.Array], pa.Array]


LISTED = "; "
"""What stands between the values of a list, as text."""


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def as_text(column: Column) -> pa.Array:
    """Any column as trimmed text, with null for blanks and NaN. Whole numbers have no ".0", and midnight no time."""
    array = whole(column)
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_text(array.dictionary).take(array.indices)
    if is_list(kind):
        lists = array.cast(pa.list_(kind.value_type))
        items = as_text(lists.values).fill_null(texts([""])[0])
        joined = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items), texts([LISTED])[0])
        return as_text(blank(sub(joined, r"^[; ]+|[; ]+$", ""), ~present(array)))
    if kind == pa.uuid():
        return texts([value and str(value) for value in array.to_pylist()])
    if pa.types.is_floating(kind):
        numbers = to_numpy(array, np.nan).astype(np.float64)
        integral = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        digits = to_arrow(np.where(integral, numbers, 0).astype(np.int64), ~integral).cast(pa.string())
        return blank(pc.coalesce(digits, array.cast(pa.string())), np.isnan(numbers))
    if pa.types.is_timestamp(kind):
        return sub(pc.local_timestamp(array).cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_decimal(kind):
        return sub(array.cast(pa.string()), r"\.0+$|(\.\d*[1-9])0+$|^(0)E-\d+$", r"\1\2")
    try:
        text = array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"a column of type {kind} cannot be read as text. Convert it, or leave it out") from None
    if len(text) and text_bytes(text)[0][0]:
        # Arrow's ascii_upper returns wrong bytes for a slice that was cast from large_string. A copy starts at zero.
        text = pa.concat_arrays([text])
    offsets, data = text_bytes(text)
    if not _printable(data[offsets[0] : offsets[-1]], "!"):
        text = pc.utf8_trim_whitespace(text)
        offsets = text_bytes(text)[0]
    return blank(text, offsets[1:] == offsets[:-1])


def distinct(column: Column) -> tuple[Ints, pa.Array]:
    """Each row's position among the column's distinct values, and those values as text. Null is one of them."""
    kind = column.type
    if pa.types.is_dictionary(kind) or pa.types.is_nested(kind) or kind in (pa.null(), pa.string_view(), pa.uuid()):
        column = as_text(column)
    coded = whole(pc.dictionary_encode(whole(column)))
    values = pa.concat_arrays([as_text(coded.dictionary), pa.nulls(1, pa.string())])
    return to_numpy(coded.indices, len(values) - 1), values


def fold(values: pa.Array) -> pa.Array:
    """Printable upper-case ASCII with single spaces."""
    offsets, data = text_bytes(values)
    data = data[offsets[0] : offsets[-1]]
    if _printable(data, "!"):
        return pc.ascii_upper(values)
    if not _printable(data, " "):
        values = on(values, ~to_numpy(pc.ascii_is_printable(values), True), each(_transliterate))
    return squeeze(pc.ascii_upper(values))


def squeeze(values: pa.Array) -> pa.Array:
    values = on(values, to_numpy(pc.match_substring(values, "  ")), lambda some: sub(some, "  +", " "))
    return pc.ascii_trim(values, " ")


def sub(values: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace every match of an RE2 pattern. Testing for a match costs much less than replacing none."""
    return on(values, has(values, pattern), lambda some: pc.replace_substring_regex(some, pattern, replacement))


def has(values: pa.Array, pattern: str) -> Flags:
    return to_numpy(pc.match_substring_regex(values, pattern))


def present(values: pa.Array) -> Flags:
    return to_numpy(values.is_valid())


def on(values: pa.Array, chosen: Flags, step: Step) -> pa.Array:
    """Apply a step to the chosen values alone."""
    if not chosen.any():
        return values
    if chosen.all():
        return step(values)
    return pc.replace_with_mask(values, to_arrow(chosen), step(take(values, chosen)))


def each(function: Callable[[str], str | None]) -> Step:
    """A Python function as a step, for what Arrow cannot do."""
    return lambda values: texts([None if value is None else function(value) for value in values.to_pylist()])


def blank(values: pa.Array, chosen: Flags) -> pa.Array:
    """Null in place of the chosen values."""
    if not chosen.any():
        return values
    return values.take(to_arrow(np.arange(len(values), dtype=np.int32), chosen))


def respell(values: pa.Array, spellings: Mapping[str, str]) -> pa.Array:
    """Replace whole values."""
    found = pc.index_in(values, value_set=texts(list(spellings)))
    return pc.coalesce(texts(list(spellings.values())).take(found), values)


def respell_words(values: pa.Array, spellings: Mapping[str, str]) -> pa.Array:
    """Replace words, which single spaces separate."""
    words = pc.split_pattern(values, " ")
    changed = pa.ListArray.from_arrays(words.offsets, respell(words.values, spellings))
    return blank(pc.binary_join(changed, texts([" "])[0]), ~present(values))


def _printable(data: Any, lowest: str) -> bool:
    return not len(data) or bool(data.min() >= ord(lowest) and data.max() <= ord("~"))


def _transliterate(value: str) -> str:
    from anyascii import anyascii

    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", value.replace("\xb4", "'")).casefold())
    latin = "".join(letter if letter.isprintable() else " " for letter in anyascii(folded))
    if any(map(str.isalnum, latin)):
        return latin
    # A few letters have no transliteration. Their code points still tell one name from another.
    return "".join(f"U{ord(letter):X}" for letter in folded if letter.isalnum()) or latin
