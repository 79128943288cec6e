"""Counts that give the report its pictures of a run's clusters, and of each area's weights."""

from collections import Counter

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.decide.rule import Edges
from arealink.method.grouping import add_up

LARGEST = 10
"""Clusters of this size or more are counted together."""
SURENESS = (0.9, 0.99)
AREA_BINS = np.arange(-8, 56, 4)
"""Where each bin of weights starts. The first and the last also hold all beyond them."""
Clusters = Counter[tuple[int, int, int]]
"""How many there are of each size, set of sources (a bit for each), and band of `SURENESS`."""


def count_clusters(cluster: Ints, source: Ints, edges: Edges) -> Clusters:
    """A cluster is as sure as the least likely of its pairs."""
    size, sources, least = np.bincount(cluster), np.zeros(len(cluster), np.int64), np.ones(len(cluster))
    np.bitwise_or.at(sources, cluster, 1 << source.astype(np.int64))
    first, second = np.append(cluster, -1)[edges.rows].T
    np.minimum.at(least, first[first == second], edges.probability[first == second])
    rows = np.flatnonzero(size)
    kinds = sources[rows] << 8 | size[rows].clip(max=LARGEST) << 2 | np.searchsorted(SURENESS, least[rows], "right")
    found = zip(*(own.tolist() for own in np.unique(kinds, return_counts=True)), strict=True)
    return Counter({(kind >> 2 & 63, kind >> 8, kind & 3): count for kind, count in found})


def area_histograms(area: Ints, areas: int, weight: Floats, probability: Floats) -> Floats:
    """[areas, 2, bins]: the expected matches and the expected non-matches among some pairs."""
    cell = area * len(AREA_BINS) + np.searchsorted(AREA_BINS[1:], weight, "right")
    sums = (add_up(cell, own, areas * len(AREA_BINS)).reshape(areas, -1) for own in (probability, 1 - probability))
    return np.stack([*sums], axis=1).astype(np.float32)
