"""64-bit hashes that are the same on every machine. Zero stands for a missing value."""

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Hashes, Ints
from arealink.method.compiled import compiled, inner
from arealink.method.tables import text_bytes, to_numpy, whole

LOTS = 1 << 30
"""Each record draws a `lot` below this, by which tasks sample it whatever the partitions."""


def hash_text(column: pa.Array | pa.ChunkedArray) -> Hashes:
    """A hash of each text, or 0 for null."""
    array = whole(column)
    hashes = np.empty(len(array), np.uint64)
    _hash_text(*text_bytes(array), hashes)
    if array.null_count:
        hashes[to_numpy(array.is_null())] = 0
    return hashes


def combine(*columns: Array, salt: int = 0) -> Hashes:
    """A hash of each row of several integer columns; 0 where any of them is 0."""
    hashes = np.full(len(columns[0]), salt + 1, np.uint64)
    for column in columns:
        _fold(hashes, np.ascontiguousarray(column, np.uint64))
    return hashes


def share_out(hashes: Hashes, tasks: int) -> Ints:
    """A task for each hash, from bits that every kind of hash fills."""
    return ((hashes >> np.uint64(8) & np.uint64(0xFFFFFFFF)) * np.uint64(tasks) >> np.uint64(32)).view(np.int64)


def lots_of(id_hash: Hashes) -> Array:
    return (uniform(combine(id_hash, salt=4)) * LOTS).astype(np.uint32)


def uniform(hashes: Hashes) -> Array:
    """Hashes as numbers from 0 to 1, for seeded samples."""
    return (hashes >> np.uint64(11)) * 2.0**-53


@inner
def mix(x: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64, kept clear of zero."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return max(x ^ (x >> np.uint64(31)), np.uint64(16))


@compiled
def _hash_text(offsets: Array, data: Array, hashes: Hashes) -> None:
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for at in range(offsets[row], offsets[row + 1]):
            state = (state ^ np.uint64(data[at])) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = mix(state)


@compiled
def _fold(hashes: Hashes, column: Hashes) -> None:
    for row in range(len(hashes)):
        present = hashes[row] != 0 and column[row] != 0
        hashes[row] = mix(hashes[row] * np.uint64(0x9E3779B97F4A7C15) + column[row]) if present else np.uint64(0)
