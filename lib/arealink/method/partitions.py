"""Partitions: which task keeps each record.

A locality is an area, or a piece of one that is too large for a task; records with no area form localities too.
Localities depend on the data alone, so what is worked out within one is the same however the job is cut up. A
partition is the consecutive localities that one task keeps.
"""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Hashes, Ints
from arealink.method.compare.encode import BAND_BITS
from arealink.method.compare.layout import Layout
from arealink.method.frequency import Common
from arealink.method.hashing import combine

LOCALITY_RECORDS = 400_000
PARTITION_RECORDS = 250_000
SMALLEST_PARTITION = 20_000
ROW_BITS = 32
"""A record's number is its partition, above this many bits that hold its row there."""
ROW = (1 << ROW_BITS) - 1


@dataclass(frozen=True)
class Partitions:
    pieces: Ints
    """[areas + 1]: how many localities each area has. The last entry, which area -1 reaches, is for no area."""
    partition: Ints
    """[localities]"""

    def __len__(self) -> int:
        return int(self.partition.max()) + 1

    def locality(self, layout: Layout, area: Ints, codes: Hashes, id_hash: Hashes, crowded: Hashes) -> Ints:
        """Pieces follow `neighbourhoods`, so that housemates and matches stay together.

        A record with none, or in one of the `crowded`, goes by its street, or else its surname, or else alone.
        """
        first = (np.cumsum(self.pieces) - self.pieces)[area]
        if self.pieces.max() == 1:
            return first
        key = neighbourhoods(layout, codes)
        key[np.isin(key, crowded)] = 0
        for f in layout.with_role("street", "address")[:1] + layout.with_role("surname")[:1]:
            key = np.where(key != 0, key, combine(codes[:, f] >> BAND_BITS))
        piece = np.where(key != 0, key, id_hash) % self.pieces[area].astype(np.uint64)
        return np.asarray(first + piece.astype(np.int64))

    def of_area(self, area: Ints) -> Ints:
        """The partition of each area's first locality, which is the one that gets the area's counts."""
        return np.asarray(self.partition[(np.cumsum(self.pieces) - self.pieces)[area]])


def neighbourhoods(layout: Layout, codes: Hashes) -> Hashes:
    """A hash of each record's area and its postcode, or else a blocking key; 0 if it has none."""
    keys = ([f for f in fields if f != layout.area] for fields in layout.passes)
    fields = layout.with_role("postcode")[:1] or next(filter(None, keys), [])
    if not fields:
        return np.zeros(len(codes), np.uint64)
    area = [] if layout.area is None else [codes[:, layout.area] + np.uint64(1)]
    return combine(*area, *(codes[:, f] >> BAND_BITS for f in fields))


def crowded(neighbourhoods: Common) -> Hashes:
    """Those that would take up too much of a locality, as a placeholder postcode can."""
    return neighbourhoods.codes[neighbourhoods.counts > LOCALITY_RECORDS / 4]


def plan_partitions(records: Ints, cores: int, wanted: int | None = None) -> Partitions:
    """Partitions of about equal size, for the number of `records` in each area and then in none."""
    pieces = np.maximum(-(-records // LOCALITY_RECORDS), 1)
    sizes = np.repeat(records / pieces, pieces)
    total = max(int(records.sum()), 1)
    partitions = wanted or min(cores * -(-total // (PARTITION_RECORDS * cores)), -(-total // SMALLEST_PARTITION))
    middle = np.minimum((np.cumsum(sizes) - sizes / 2) * partitions // total, partitions - 1)
    return Partitions(pieces, np.unique(middle, return_inverse=True)[1])
