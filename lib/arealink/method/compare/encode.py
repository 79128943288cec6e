"""Standardised values as the kernel reads them.

A record has one 64-bit code for each field: 0 if missing, else the value (or its hash) above four bits that hold its
frequency band. A field with near levels also brings its text and, for names, a `sound`: the hash of its metaphone
code above 16 bits that number it among the nicknames.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jellyfish
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Array, Hashes
from arealink.method.compare.layout import Compared, Layout
from arealink.method.compare.nicknames import nicknames
from arealink.method.hashing import combine, hash_text
from arealink.method.tables import table_of, texts, to_numpy, whole
from arealink.spec.linkage import Key
from arealink.spec.source import Side

BAND_BITS = np.uint64(4)
MICRO = 1e6  # numbers and degrees are kept to six decimal places
_NUMBER_ZERO = 1 << 59
_DATE_PARTS = {"year": (16, 0xFFFF), "month": (8, 0xFF), "day": (0, 0xFF)}


def encode(layout: Layout, values: Mapping[str, Sequence[pa.Array]], side: Side) -> pa.Table:
    """The columns `codes`, `others`, `text_<c>` and `sound_<c>`, where c is one of the layout's `value_columns`.

    `values` are each underived field's standardised first values, second values and so on.
    """
    codes: dict[tuple[int, int], Hashes] = {}
    columns: dict[str, Any] = {}
    for c, (f, k) in enumerate(layout.value_columns):
        compared = layout.fields[f]
        if compared.key is not None and compared.parent is not None:
            codes[f, k] = _derived(compared.key, values[compared.key.source][k], codes[compared.parent, k])
            continue
        value = whole(values[compared.name][k])
        codes[f, k] = _code(compared, value, side)
        if compared.fuzzy:
            columns[f"text_{c}"] = value.dictionary_decode()
        if has_sound(compared):
            columns[f"sound_{c}"] = _each_distinct(value, _sound)
    if others := [*codes.values()][len(layout.fields) :]:
        columns["others"] = np.stack(others, axis=1)
    return table_of(codes=np.stack([*codes.values()][: len(layout.fields)], axis=1), **columns)


def all_codes(records: pa.Table) -> Hashes:
    """[records, value columns]"""
    codes = to_numpy(records["codes"])
    return np.hstack([codes, to_numpy(records["others"])]) if "others" in records.column_names else codes


def has_sound(compared: Compared) -> bool:
    return "nickname" in compared.levels or "phonetic" in compared.levels


def _code(compared: Compared, value: pa.Array, side: Side) -> Hashes:
    kind = compared.field.kind
    if kind == "text":
        return _each_distinct(value, _text_code)
    if kind == "date":
        year, rest = np.divmod(to_numpy(value), 10_000)
        month, day = np.divmod(rest, 100)
        codes = year << 16 | month << 8 | day
    elif kind == "number":
        scaled = np.rint((to_numpy(value) - compared.field.gap_in(side)) * MICRO)
        if not (np.abs(scaled) < _NUMBER_ZERO).all():
            raise InputError(f'fields.{compared.name} holds numbers past 500 billion. Give it the role "identifier"')
        codes = scaled.astype(np.int64) + _NUMBER_ZERO
    else:
        north, east = (np.rint((to_numpy(part) + 181) * MICRO).astype(np.int64) for part in value.flatten())
        codes = north << 30 | east
    code: Hashes = (codes.astype(np.uint64) << BAND_BITS) * to_numpy(value.is_valid())
    return code


def numbers_of(codes: Hashes) -> Array:
    """The numbers that a field's codes stand for, less their source's gap."""
    return ((codes >> BAND_BITS).astype(np.int64) - _NUMBER_ZERO) / MICRO


def _text_code(distinct: pa.Array) -> Hashes:
    return hash_text(distinct) >> BAND_BITS << BAND_BITS


def _sound(distinct: pa.Array) -> Hashes:
    number = to_numpy(pc.index_in(distinct, value_set=nicknames().names), -1) + 1
    sound: Hashes = hash_text(_coded(distinct, "metaphone")) << np.uint64(16) | number.astype(np.uint64)
    return sound


def _derived(key: Key, value: pa.Array, parent: Hashes) -> Hashes:
    if key.derivation in _DATE_PARTS:
        shift, mask = _DATE_PARTS[key.derivation]
        return combine(parent >> BAND_BITS >> np.uint64(shift) & np.uint64(mask)) >> BAND_BITS << BAND_BITS

    def derive(distinct: pa.Array) -> Hashes:
        if key.length:
            cut = (0, key.length) if key.derivation == "prefix" else (-key.length, None)
            return _text_code(pc.utf8_slice_codeunits(distinct, *cut))
        return _text_code(_coded(distinct, str(key.derivation)))

    return _each_distinct(whole(value), derive)


def _coded(distinct: pa.Array, code: str) -> pa.Array:
    """A phonetic code of each text; null where it has none, as for digits."""
    function = getattr(jellyfish, code)
    return texts([(text and function(text)) or None for text in distinct.to_pylist()])


def _each_distinct(value: pa.DictionaryArray, function: Callable[[pa.Array], Hashes]) -> Array:
    return np.append(function(value.dictionary), np.uint64(0))[to_numpy(value.indices, -1)]
