"""64-bit hashes that are the same on every machine. Zero stands for a missing value."""

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Flags, Hashes, Ints
from arealink.method.compiled import compiled, inner
from arealink.method.grouping import find
from arealink.method.tables import text_bytes, to_numpy, whole

LOTS = 1 << 30
"""Each record draws a `lot` below this, by which tasks sample it whatever the partitions."""
_FILLED = np.uint64(8)
"""Every kind of hash fills its bits from this one up."""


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


def number_hashes(hashes: Hashes) -> tuple[Ints, Ints]:
    """As `grouping.number`, but in the order in which they first occur, which needs no sort."""
    first, numbers = np.empty((2, len(hashes)), np.int64)
    found = _number(hashes, np.zeros(2 << len(hashes).bit_length(), np.uint32), first, numbers)
    return first[:found], numbers


def among_hashes(hashes: Hashes, wanted: Hashes) -> Flags:
    """Whether each hash is one of the sorted `wanted`. Few are, so most are ruled out by their last bits alone."""
    mask = np.uint64((16 << len(wanted).bit_length()) - 1)
    possible = np.zeros(int(mask) + 1, bool)
    possible[wanted >> _FILLED & mask] = True
    found: Flags = possible[hashes >> _FILLED & mask]
    found[found] = find(wanted, hashes[found]) >= 0
    return found


def share_out(hashes: Hashes, tasks: int) -> Ints:
    """A task for each hash."""
    return ((hashes >> _FILLED & np.uint64(0xFFFFFFFF)) * np.uint64(tasks) >> np.uint64(32)).view(np.int64)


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


@compiled
def _number(hashes: Hashes, table: Array, first: Ints, numbers: Ints) -> int:
    """The hash `table` holds one more than the first row of each hash."""
    found, last = 0, np.uint64(len(table) - 1)
    for row in range(len(hashes)):
        slot = hashes[row] >> _FILLED & last
        while table[slot] and hashes[table[slot] - 1] != hashes[row]:
            slot = slot + np.uint64(1) & last
        if table[slot]:
            numbers[row] = numbers[table[slot] - 1]
        else:
            table[slot], first[found], numbers[row], found = row + 1, row, found, found + 1
    return found
