"""Localities and homes: where each record is kept.

A locality is an area, or a piece of one too large for a task; records with no area form localities too. Localities
depend on the data alone, so what is worked out within one is the same however the job is cut up. A home is a run
of localities that one task holds.
"""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Ints, Words
from arealink.method.compare.encode import BAND_BITS
from arealink.method.compare.layout import Layout
from arealink.method.frequency import Common
from arealink.method.hashing import combine

LOCALITY_RECORDS = 400_000
HOME_RECORDS = 250_000
SMALLEST_HOME = 20_000
HOME_BITS = 32
"""A record's number is its home above this many bits that hold its row there."""


@dataclass(frozen=True)
class Homes:
    pieces: Ints
    """[areas + 1]: how many localities each area has. The last entry, which area -1 reaches, is for no area."""
    home: Ints
    """[localities]"""

    def __len__(self) -> int:
        return int(self.home.max()) + 1

    def locality(self, layout: Layout, area: Ints, words: Words, id_hash: Words, crowded: Words) -> Ints:
        """Pieces follow `neighbourhoods`, so that housemates and matches stay together.

        A record with none, or in one of the `crowded`, goes by its street, or else its surname, or else alone.
        """
        first = (np.cumsum(self.pieces) - self.pieces)[area]
        if self.pieces.max() == 1:
            return first
        key = neighbourhoods(layout, words)
        key[np.isin(key, crowded)] = 0
        for f in layout.with_role("street", "address")[:1] + layout.with_role("surname")[:1]:
            key = np.where(key != 0, key, combine(words[:, f] >> BAND_BITS))
        piece = np.where(key != 0, key, id_hash) % self.pieces[area].astype(np.uint64)
        return np.asarray(first + piece.astype(np.int64))

    def of_area(self, area: Ints) -> Ints:
        """The home of each area's first locality."""
        return np.asarray(self.home[(np.cumsum(self.pieces) - self.pieces)[area]])


def neighbourhoods(layout: Layout, words: Words) -> Words:
    """A hash of each record's area and its postcode, or else a blocking key; 0 if it has none."""
    keys = ([f for f in fields if f != layout.area] for fields in layout.passes)
    fields = layout.with_role("postcode")[:1] or next(filter(None, keys), [])
    if not fields:
        return np.zeros(len(words), np.uint64)
    area = [] if layout.area is None else [words[:, layout.area] + np.uint64(1)]
    return combine(*area, *(words[:, f] >> BAND_BITS for f in fields))


def crowded(neighbourhoods: Common) -> Words:
    """Those that would take up too much of a locality, as a placeholder postcode can."""
    return neighbourhoods.words[neighbourhoods.counts > LOCALITY_RECORDS / 4]


def plan_homes(records: Ints, cores: int, wanted: int | None = None) -> Homes:
    """Homes of about equal size, for the number of `records` in each area and then in none."""
    pieces = np.maximum(-(-records // LOCALITY_RECORDS), 1)
    sizes = np.repeat(records / pieces, pieces)
    total = max(records.sum(), 1)
    homes = wanted or min(cores * -(-total // (HOME_RECORDS * cores)), -(-total // SMALLEST_HOME))
    middle = np.minimum((np.cumsum(sizes) - sizes / 2) * homes // total, homes - 1)
    return Homes(pieces, np.unique(middle, return_inverse=True)[1])
