"""How much the pairs of one record resemble each other, which makes counts of pairs less certain than they look."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Floats, Hashes, Ints, Levels
from arealink.method.blocking import block_pairs
from arealink.method.compare.comparer import NO_RANK, Comparer
from arealink.method.compare.layout import Layout
from arealink.method.estimate.table import Columns
from arealink.method.grouping import add_up, number, runs, spread
from arealink.method.hashing import combine, uniform
from arealink.method.mixture import MISSING
from arealink.method.pair_tables import compared_columns
from arealink.method.tables import take, to_numpy
from arealink.method.tasks import BlockSizes
from arealink.spec.source import Pairing

SAMPLED_PAIRS = 20_000
"""For each pass and pairing."""
SAMPLED_SIDE = 32
"""The most records of one side of a block that are sampled."""


def record_sums(columns: Columns, levels: Levels, left: Ints, right: Ints) -> Floats:
    """[5, all levels], to be added over samples of pairs. With n a record's pairs in which a field is present, and s
    those at a level: the sums over records of n, s, n * n, s * n and s * s."""
    sums, total = np.zeros((5, columns.starts[-1])), columns.starts[-1]
    pair, column = np.nonzero(levels != MISSING)
    level = columns.starts[column] + levels[pair, column]
    for side in (left, right):
        example, record = number(side)
        s = add_up(record[pair] * total + level, None, len(example) * total).reshape(-1, total)
        n = np.add.reduceat(s, columns.starts[:-1], axis=1).repeat(columns.sizes, axis=1)
        sums += [terms.sum(axis=0) for terms in (n, s, n * n, s * n, s * s)]
    return sums


def sampled_sums(
    layout: Layout, records: pa.Table, keys: Hashes, p: int, blocks: BlockSizes, pairings: Sequence[Pairing]
) -> Floats:
    """For each pairing, `record_sums` over a sample of pass p's pairs within localities, which the data alone fixes."""
    rate = (
        SAMPLED_PAIRS
        * len(pairings)
        / min(max(blocks.pairs, 1), max(blocks.blocks, 1) * len(pairings) * SAMPLED_SIDE**2)
    )
    rows = np.flatnonzero((keys[:, p] != 0) & (uniform(combine(keys[:, p])) < rate))
    if not len(rows):
        return np.zeros((len(pairings), 5, Columns(layout).starts[-1]))
    key, source = combine(keys[rows, p], to_numpy(records["locality"])[rows] + 1), to_numpy(records["source"])[rows]
    order = np.argsort(tagged := key + source.astype(np.uint64), kind="stable")
    kept = order[spread(runs(tagged[order])[1])[1] < SAMPLED_SIDE]
    rows, source, own = rows[kept], source[kept], np.column_stack([keys[rows[kept], :p], key[kept]])
    comparer, columns, sums = Comparer(layout, take(compared_columns(records), rows)), Columns(layout), []
    for pairing in pairings:
        left, right = (source == each for each in pairing.sources)
        sample = comparer.every(block_pairs((own, own), p, left, right, rows if pairing.within else NO_RANK))
        sums.append(record_sums(columns, columns.levels(sample.pattern), sample.left, sample.right))
    return np.array(sums)


def correlation(sums: Floats) -> Floats:
    """[..., all levels]: the correlation between two pairs that share a record, from `record_sums` [..., 5, levels]."""
    n, s, nn, sn, ss = np.moveaxis(sums, -2, 0)
    p = s / np.maximum(n, 1)
    excess = ss - 2 * p * sn + p * p * nn - p * (1 - p) * n
    rho: Floats = np.clip(excess / np.maximum(p * (1 - p) * (nn - n), 1e-9), 0, 1)
    return rho
