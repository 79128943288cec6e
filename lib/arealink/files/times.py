"""Timestamps as the dates and times that their owner sees. One with a zone is stored as an instant, in UTC."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Ints
from arealink.method.standardise.strings import present
from arealink.method.tables import to_arrow, to_numpy, whole

_HOUR = 3_600_000_000
_DAY = 24 * _HOUR
_EASTMOST = 14 * _HOUR
"""The greatest offset from UTC."""


def _start_of(year: str) -> int:
    return int(np.datetime64(year, "us").astype(np.int64))


_REAL = _start_of("0002"), _start_of("9999")
"""Beyond lie the placeholders 0001-01-01 and 9999-12-31, to whichever day a zone or a calendar has moved them."""
_AGREED = _start_of("1970"), _start_of("2038")
"""Outside these years, libraries differ on a zone's offset by up to two hours."""
_FIRST_CLOCKS = _start_of("1902")


def local_times(column: pa.Array | pa.ChunkedArray, zone: str | None = None) -> pa.Array | pa.ChunkedArray:
    """Timestamps that have a zone, as the clock shows them there or in `zone`. Any other column is unchanged."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not pa.types.is_timestamp(kind) or kind.tz is None:
        return column
    instants = _real(column, zone or kind.tz)
    try:
        local = _microseconds(pc.local_timestamp(instants))
    except pa.ArrowInvalid:
        raise InputError(f'this machine does not know the time zone "{zone or kind.tz}". Install tzdata') from None
    # In a column of dates, a time close to midnight is a midnight under another library's offset.
    given = present(instants)
    telling = given & (local >= _FIRST_CLOCKS)
    if 2 * (local[telling] % _DAY == 0).sum() >= telling.sum():
        past = (local + _DAY // 2) % _DAY - _DAY // 2
        local = local - past * ((np.abs(past) <= 2 * _HOUR) & ((local < _AGREED[0]) | (local >= _AGREED[1])))
    return to_arrow(local, ~given).cast(pa.timestamp("us"))


def needs_zone(instants: pa.Array | pa.ChunkedArray) -> bool:
    """Whether any instant may be a midnight east of Greenwich, so that its date in UTC would be a day early."""
    return bool((_microseconds(_real(instants, "UTC")) % _DAY >= _DAY - _EASTMOST).any())


def likely_dates(instants: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The dates that instants have if they are midnights, in any zone up to nine hours west of Greenwich."""
    real = _real(instants, "UTC")
    return to_arrow(((_microseconds(real) + _EASTMOST) // _DAY).astype(np.int32), ~present(real)).cast(pa.date32())


def _real(column: pa.Array | pa.ChunkedArray, zone: str) -> pa.Array:
    """In microseconds and in `zone`, with null for the placeholders."""
    array = whole(column)
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    array = array.cast(pa.timestamp("us", zone), safe=False)
    time = _microseconds(array)
    return to_arrow(time, ~present(array) | (time < _REAL[0]) | (time >= _REAL[1])).cast(array.type)


def _microseconds(times: pa.Array) -> Ints:
    return to_numpy(times.cast(pa.int64()))
