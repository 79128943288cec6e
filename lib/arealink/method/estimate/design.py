"""How much the pairs of one record resemble each other, which makes counts of pairs less certain than they look."""

import numpy as np

from arealink.method.arrays import Floats, Ints, Levels
from arealink.method.estimate.table import Columns
from arealink.method.mixture import MISSING
from arealink.method.runs import add_up, number

SAMPLED_PAIRS = 20_000
"""For each pass."""
SAMPLED_SIDE = 32
"""The most records of one side of a block that are sampled."""


def record_sums(columns: Columns, levels: Levels, left: Ints, right: Ints) -> Floats:
    """[5, all levels], to be added over samples of pairs. With n a record's pairs in which a field is present, and s
    those at a level: the sums over records of n, s, n * n, s * n and s * s."""
    sums = np.zeros((5, columns.starts[-1]))
    for side in (left, right):
        example, record = number(side)
        for c, size in enumerate(columns.sizes):
            present = levels[:, c] != MISSING
            s = add_up(record[present] * size + levels[present, c], None, len(example) * size).reshape(-1, size)
            n = np.broadcast_to(s.sum(axis=1, keepdims=True), s.shape)
            sums[:, columns.span(c)] += [terms.sum(axis=0) for terms in (n, s, n * n, s * n, s * s)]
    return sums


def correlation(sums: Floats) -> Floats:
    """[..., all levels]: the correlation between two pairs that share a record, from `record_sums` [..., 5, levels]."""
    n, s, nn, sn, ss = np.moveaxis(sums, -2, 0)
    p = s / np.maximum(n, 1)
    excess = ss - 2 * p * sn + p * p * nn - p * (1 - p) * n
    rho: Floats = np.clip(excess / np.maximum(p * (1 - p) * (nn - n), 1e-9), 0, 1)
    return rho
