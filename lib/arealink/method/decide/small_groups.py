"""Exact sums over all the partitions of a few records, by dynamic programming over their subsets."""

from itertools import combinations

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.compiled import compiled, inner
from arealink.method.decide.people import People, WeighedEdges, tempering
from arealink.method.decide.rules import CONFIRMED, Conflicts
from arealink.method.graph import components
from arealink.method.grouping import number, runs, spread
from arealink.method.hashing import combine

SMALL = 8
"""The most records that are summed over exactly."""


def sum_partitions(
    people: People, source: Ints, conflicts: Conflicts, group: Ints, edges: WeighedEdges
) -> tuple[Floats, Ints]:
    """Each edge's probability, and each record's cluster in the likeliest partition, named by one of its records.

    `group` numbers each record's connected component. Those that have any of these edges hold at most SMALL records.
    """
    records = np.argsort(group * len(people.sizes) + source, kind="stable")
    starts, sizes = runs(group[records])
    place, first = np.empty((2, len(group)), np.int64)
    run, place[records] = spread(sizes)
    first[records] = starts[run]
    order = np.argsort(first[edges.left], kind="stable")
    edges = edges.take(order)
    start, count = runs(first[edges.left])
    size = np.bincount(group)[group[edges.left[start]]]
    ends = np.column_stack([place[edges.left], place[edges.right], edges.answer])
    # What a person has confirmed stands, even against a rule.
    confirmed = components(len(group), edges.left[edges.answer == CONFIRMED], edges.right[edges.answer == CONFIRMED])
    ratio, support = people.ratios(source, edges), people.support(source, edges)
    probability, cluster = np.zeros(len(order)), np.arange(len(group))
    for n in np.unique(size).tolist():
        own = np.flatnonzero(size == n)
        members, barred = records[first[edges.left[start[own]], None] + np.arange(n)], np.zeros((len(own), n), np.int64)
        for i, j in combinations(range(n), 2):
            a, b = members[:, i], members[:, j]
            barred[:, i] |= (conflicts.between(a, b) & (confirmed[a] != confirmed[b])).astype(np.int64) << j
        # Groups with the same sources share a table of their subsets' weights.
        example, kind = number(combine(*(source[members].T + 1)))
        subsets = np.arange(1 << n)[:, None] >> np.arange(n) & 1
        counts = subsets @ np.eye(len(people.sizes), dtype=np.int64)[source[members[example]]]
        base = people.log_weight(counts.reshape(-1, counts.shape[-1]), 0.0).reshape(len(example), -1)
        groups, slope = np.column_stack([kind, start[own], count[own]]), tempering(subsets.sum(axis=1))
        _sum_groups(groups, members, barred, ends, ratio, support, base, slope, probability, cluster)
    return probability[np.argsort(order)], cluster


@compiled
def _sum_groups(
    groups: Ints, members: Ints, barred: Ints, edges: Ints, ratio: Floats, support: Floats, base: Floats, slope: Floats,
    probability: Floats, cluster: Ints,
) -> None:  # fmt: skip
    """A row of `groups` is its row of `base`, its first edge and its number of edges. For each of its `members`,
    `barred` has a bit for each later one that conflicts with it.

    A subset is an integer's bits. `total` is the summed weight of its partitions, `best` the weight of the likeliest,
    and `choice` the cluster that has its lowest record there.
    """
    weight, total, best = np.empty(1 << SMALL), np.ones(1 << SMALL), np.ones(1 << SMALL)
    choice, table = np.zeros(1 << SMALL, np.int64), np.empty((SMALL, SMALL))
    size = members.shape[1]
    for g, (kind, start, count) in enumerate(groups):
        everyone = (1 << size) - 1
        for subset in range(1, everyone + 1):
            for i in range(size):
                for j in range(size):
                    table[i, j] = 0.0
            supported, allowed = 0.0, True
            for k in range(start, start + count):
                i, j, answer = edges[k]
                ends = (subset >> i & 1) + (subset >> j & 1)
                allowed &= not ((answer < 0 and ends == 2) or (answer == CONFIRMED and ends == 1))
                if ends == 2:
                    table[i, j] = table[j, i] = ratio[k]
                    supported += support[k]
            for i in range(size):
                allowed &= not (subset >> i & 1 and subset & barred[g, i])
            trees = _tree_sum(table, subset, size) if allowed else 0.0
            weight[subset] = trees * np.exp(base[kind, subset] + slope[subset] * supported)
            lowest, total[subset], best[subset] = subset & -subset, 0.0, -1.0
            others = subset ^ lowest
            while others >= 0:
                own = others | lowest
                total[subset] += weight[own] * total[subset ^ own]
                if weight[own] * best[subset ^ own] > best[subset]:
                    best[subset], choice[subset] = weight[own] * best[subset ^ own], own
                others = (others - 1) & (subset ^ lowest) if others else -1
        for k in range(start, start + count):
            both = 1 << edges[k, 0] | 1 << edges[k, 1]
            for subset in range(everyone + 1):
                if subset & both == both:
                    probability[k] += weight[subset] * total[everyone ^ subset] / total[everyone]
        while everyone:
            own, leader = choice[everyone], -1
            for i in range(size):
                if own >> i & 1:
                    leader = members[g, i] if leader < 0 else leader
                    cluster[members[g, i]] = leader
            everyone ^= own


@inner
def _tree_sum(table: Floats, subset: int, size: int) -> float:
    """The sum, over a subset's spanning trees, of the product of their weights (Kirchhoff). It overwrites `table`.

    Records are eliminated in turn, which unlike a determinant subtracts nothing and so loses no weak edge to rounding.
    """
    product = 1.0
    for i in range(size):
        if subset >> i & 1 and subset >> i + 1:
            degree = 0.0
            for j in range(i + 1, size):
                degree += table[i, j]
            product *= degree
            for j in range(i + 1, size if degree else 0):
                for k in range(i + 1, size):
                    table[j, k] += table[i, j] / degree * table[i, k]
    return product
