"""How common each record's values are where it lives, as a band.

The model learns a weight for agreement in each band, so Smith counts for less than Zabrinsky.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Floats, Hashes, Ints
from arealink.method.compare.encode import all_codes
from arealink.method.compare.layout import BANDS, Layout
from arealink.method.grouping import add_up, find, number
from arealink.method.hashing import combine, number_hashes
from arealink.method.households import LARGEST
from arealink.method.tables import to_numpy, with_columns

KEPT_VALUES = 50_000
SMOOTHING = 300.0  # the whole file's frequencies count for this many local records
BAND_RATIO = 3.0
MANY_VALUED = 0.02
_AVERAGE = BANDS.index("average")


@dataclass(frozen=True)
class Common:
    """One field's commonest values in the whole input, as sorted codes, with their counts."""

    codes: Hashes
    counts: Floats
    total: float
    squares: float
    """The sum of count * (count - 1) over all values."""

    @property
    def average(self) -> float:
        """The frequency of a random record's value. In a field of many values, one that outweighs all the others is a
        placeholder or one person's repeated record, and is left out."""
        most = self.counts.max(initial=0)
        rest = max(self.squares - most * (most - 1), 1) / max(self.total - most, 1) ** 2
        every = max(self.squares, 1) / max(self.total, 1) ** 2
        return float(rest if rest < min(every / 2, MANY_VALUED) else every)


def count_values(codes: Hashes, counts: Floats) -> Common:
    """Sum the counts of each code. All of a code's counts must be here."""
    example, group = number(codes)
    sums = add_up(group, counts, len(example))
    return merge_common([Common(codes[example], sums, sums.sum(), (sums * (sums - 1)).sum())])


def merge_common(parts: Sequence[Common]) -> Common:
    codes, counts = np.concatenate([part.codes for part in parts]), np.concatenate([part.counts for part in parts])
    codes, counts = codes[counts > 2], counts[counts > 2]
    kept = np.lexsort((codes, -counts))[:KEPT_VALUES]
    kept = kept[np.argsort(codes[kept])]
    return Common(codes[kept], counts[kept], sum(part.total for part in parts), sum(part.squares for part in parts))


def with_bands(
    layout: Layout,
    records: pa.Table,
    common: Sequence[Common],
    locality: Ints,
    household: Ints,
    others: Ints | None = None,
) -> pa.Table:
    """The records, whose codes gain the band of each banded field's values.

    A value's local count is of the other households that have it, so one large family does not make its name common.
    Smoothing toward the whole input keeps a typo, or a name that is merely absent here, from looking rarer than rare.
    The whole input is counted by records, but for those of a household in which people have very many.
    `others` are how many more records each locality has than are given here.
    """
    source, fields = to_numpy(records["source"]), len(layout.fields)
    codes, repeated = all_codes(records).copy(), np.bincount(household)[household] > LARGEST
    for field, overall in zip(layout.banded, common, strict=True):
        rows, f = np.divmod(np.flatnonzero(codes[:, (columns := layout.columns_of(field))]), len(columns))
        f = np.array(columns)[f]
        values = codes[rows, f]
        example, value = number_hashes(combine(locality[rows] + 1, values))
        once = number_hashes(combine(household[rows] * len(example) + value + 1))[0]
        place, own = locality[rows[example]], source[rows[once]]
        by_source = (add_up(value[once[own == s]], None, len(example)) for s in np.flatnonzero(np.bincount(own)))
        counts = reduce(np.maximum, by_source, np.zeros(len(example)))
        local = np.bincount(place, counts)[place] + (0 if others is None else others[place])
        known = find(overall.codes, values[example])
        elsewhere = np.append(overall.counts, 2)[known] - add_up(value[repeated[rows]], None, len(example))
        everywhere = np.maximum(elsewhere, 2) / max(overall.total, 1)
        frequency = (counts - 1 + SMOOTHING * everywhere) / (local - 1 + SMOOTHING)
        band = np.clip(np.rint(np.log(frequency / overall.average) / np.log(BAND_RATIO)) + _AVERAGE, 0, len(BANDS) - 1)
        codes[rows, f] = values | band.astype(np.uint64)[value]
    return with_columns(
        records, codes=codes[:, :fields], **{"others": codes[:, fields:]} if codes[:, fields:].shape[1] else {}
    )
