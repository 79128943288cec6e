"""An index in memory of the keys by which a record finds standing ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Hashes, Ints
from arealink.method.hashing import combine

_ROW = np.uint64((1 << 24) - 1)


@dataclass(frozen=True)
class KeyIndex:
    entries: Hashes
    """Sorted. Each is the top of a key's hash, above the row that has it."""

    @staticmethod
    def of(columns: Sequence[Hashes]) -> "KeyIndex":
        entries = np.concatenate([hashed(own[own != 0]) | np.flatnonzero(own).view(np.uint64) for own in columns])
        entries.sort()
        return KeyIndex(entries)

    def rows(self, wanted: Hashes) -> Ints:
        """The rows that have any of some keys from `hashed`, and seldom one more whose hash is alike."""
        starts, ends = np.searchsorted(self.entries, [wanted, wanted | _ROW])
        found = [self.entries[start : end + 1] for start, end in zip(starts, ends - 1, strict=True) if end >= start]
        return np.unique(np.concatenate([wanted[:0], *found]) & _ROW).view(np.int64)


def hashed(keys: Hashes) -> Hashes:
    return np.asarray(combine(keys) & ~_ROW)
