"""The sum over partitions where each is a matching, as with two sources that list people once.

A matching is as likely as the product of its edges' weights, and an edge's probability is that of the matchings that
hold it. Records that compete closely are grouped and solved exactly. Between groups, belief propagation carries the
competition: on its own it is overconfident about twins.
"""

from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.compiled import compiled, inner
from arealink.method.graph import components
from arealink.method.grouping import add_up, order_of

GROUP = 16
"""The most records solved exactly together."""
CLOSE = 0.002
LARGEST_LOG_WEIGHT = 60.0


def offers(node: Ints, weight: Floats, nodes: int) -> Floats:
    """For each edge, 1 / (1 + the weights of its node's other edges).

    From the edges' own weights this is a lower bound on the probability that the node is free for the edge; from
    weights that were each multiplied by that bound at their far end, an upper bound.
    """
    # The heaviest edge is kept out of the sum, since subtracting it again would lose the others to rounding.
    top = np.zeros(nodes)
    np.maximum.at(top, node, weight)
    is_top = weight == top[node]
    tops, rest = add_up(node, is_top, nodes), add_up(node, weight * ~is_top, nodes)
    others = np.where(is_top, (tops[node] - 1) * weight + rest[node], (tops * top + rest)[node] - weight)
    return np.asarray(1 / (1 + others))


def upper_bounds(left: Ints, right: Ints, weight: Floats, nodes: int) -> Floats:
    """No edge's probability is above this."""
    at_left, at_right = offers(left, weight, nodes), offers(right, weight, nodes)
    odds = weight * offers(left, weight * at_right, nodes) * offers(right, weight * at_left, nodes)
    return odds / (1 + odds)


class _Groups(NamedTuple):
    """Nodes are numbered by group. Each array of starts has one more entry than there are groups, or nodes."""

    first_node: Ints
    first_edge: Ints
    edge: Ints
    row: Ints
    column: Ints
    """Each edge within a group, sorted by `row`: its node on the group's larger side, and on the smaller."""
    bit: Ints
    """For each node on its group's smaller side, a bit of its own."""
    first_end: Ints
    end: Ints
    """For each node, the ends that it has of edges between groups. End 2 k + 1 faces end 2 k."""
    end_group: Ints


class Rivals:
    """The edges (left[k], right[k]) between `nodes` records, of which no record is on both sides.

    `weight` only guides the grouping. Ties are broken by the order of the edges.
    """

    def __init__(self, left: Ints, right: Ints, weight: Floats, nodes: int, group: int = GROUP) -> None:
        bound = upper_bounds(left, right, weight, nodes)
        close = np.flatnonzero(bound >= CLOSE)
        close = close[np.argsort(-bound[close].astype(np.float32), kind="stable")]
        label = components(nodes, left[close], right[close], np.ones(nodes), group)
        is_right = np.zeros(nodes, bool)
        is_right[right] = True
        order = order_of(label)
        place = np.empty(nodes, np.int64)
        place[order] = np.arange(nodes)
        left, right, label, is_right = place[left], place[right], label[order], is_right[order]
        first_node = np.append(np.flatnonzero(np.diff(label, prepend=-1)), nodes)
        of_node = np.repeat(np.arange(len(first_node) - 1), np.diff(first_node))
        right_smaller = (2 * add_up(of_node, is_right, len(first_node) - 1) <= np.diff(first_node))[of_node]
        smaller = is_right == right_smaller
        before = np.cumsum(smaller) - smaller
        inside = of_node[left] == of_node[right]
        edge, self.between = np.flatnonzero(inside), np.flatnonzero(~inside)
        row, column = np.where(smaller[right[edge]], (left[edge], right[edge]), (right[edge], left[edge]))
        by_row = order_of(row)
        ends = np.stack([left[self.between], right[self.between]], axis=1).ravel()
        self.groups = _Groups(
            first_node=first_node,
            first_edge=np.searchsorted(row[by_row], first_node),
            edge=edge[by_row],
            row=row[by_row],
            column=column[by_row],
            bit=smaller << (before - before[first_node[of_node]]),
            first_end=np.append(0, np.cumsum(np.bincount(ends, minlength=nodes))),
            end=order_of(ends),
            end_group=of_node[ends],
        )
        self.free = np.full(len(ends), 0.5)

    def solve(self, weight: Floats, sweeps: int = 200, tolerance: float = 1e-5) -> Floats:
        """Each edge's probability. A second call starts from where the first ended."""
        probability, claims = np.zeros(len(weight)), np.zeros(len(self.free))
        tables = np.zeros((2, GROUP + 1, 1 << GROUP // 2))
        scratch = np.zeros((3, GROUP)), tables, np.ones(len(self.groups.first_node), bool)
        _solve(self.groups, weight, weight[self.between], self.free, claims, probability, *scratch, sweeps, tolerance)
        probability[self.between] = claims.reshape(-1, 2).min(axis=1)
        return np.minimum(probability, 1)


def rivals_of(
    exclusive: tuple[bool, bool], nodes: int, left: Ints, right: Ints, weight: Floats, group: int = GROUP
) -> Rivals:
    """On a side whose records may have many partners, each edge gets a record of its own."""
    spare = nodes + np.arange(len(weight))
    left = left if exclusive[0] else spare
    right = right if exclusive[1] else spare + len(weight) * (not exclusive[0])
    return Rivals(left, right, weight, nodes + len(weight) * (2 - sum(exclusive)), group)


@compiled
def _solve(
    g: _Groups, weight: Floats, across: Floats, free: Floats, claims: Floats, probability: Floats, nodes: Floats,
    tables: Floats, stale: Ints, sweeps: int, tolerance: float,
) -> None:  # fmt: skip
    """`free[end]` is the probability that an end's node would be unmatched without that edge."""
    outside, alone = nodes[0], nodes[1]
    for _ in range(sweeps):
        converged = True
        for group in range(len(g.first_node) - 1):
            if not stale[group]:
                continue
            stale[group], first = False, g.first_node[group]
            for node in range(first, g.first_node[group + 1]):
                total = 1.0
                for k in range(g.first_end[node], g.first_end[node + 1]):
                    total += across[g.end[k] >> 1] * free[g.end[k] ^ 1]
                outside[node - first], alone[node - first] = total, 1.0
            _exact(g, group, weight, outside, alone, tables, probability)
            for node in range(first, g.first_node[group + 1]):
                share = alone[node - first] / outside[node - first]
                for k in range(g.first_end[node], g.first_end[node + 1]):
                    end = g.end[k]
                    claims[end] = share * across[end >> 1] * free[end ^ 1]
                    freedom = min(share / max(1 - claims[end], 1e-15), 1.0)
                    if abs(freedom - free[end]) * across[end >> 1] > tolerance * (1 + freedom * across[end >> 1]):
                        free[end], stale[g.end_group[end ^ 1]], converged = freedom, True, False
        if converged:
            break


@inner
def _exact(
    g: _Groups, group: int, weight: Floats, outside: Floats, alone: Floats, tables: Floats, probability: Floats
) -> None:
    """Sum over a group's matchings, row by row, by the columns taken. `alone` is each node's probability of none."""
    start, stop, first = g.first_edge[group], g.first_edge[group + 1], g.first_node[group]
    sets = 1
    for k in range(start, stop):
        sets = max(sets, 2 * g.bit[g.column[k]])
    after, before = tables[0], tables[1]
    for s in range(sets):
        after[0, s], before[0, s] = 1.0, s == 0
    rows = 0  # after[r, s]: the weight of the last r rows' matchings that avoid the columns s
    for k in range(stop - 1, start - 1, -1):
        if k == stop - 1 or g.row[k] != g.row[k + 1]:
            rows += 1
            for s in range(sets):
                after[rows, s] = after[rows - 1, s]
        w, bit = weight[g.edge[k]] / (outside[g.row[k] - first] * outside[g.column[k] - first]), g.bit[g.column[k]]
        for s in range(sets):
            if not s & bit:
                after[rows, s] += w * after[rows - 1, s | bit]
    done = 0  # before[r, s]: the weight of the first r rows' matchings that take exactly the columns s
    for k in range(start, stop):
        if k == start or g.row[k] != g.row[k - 1]:
            done += 1
            idle = 0.0
            for s in range(sets):
                before[done, s] = before[done - 1, s]
                idle += before[done, s] * after[rows - done, s]
            alone[g.row[k] - first] = idle / after[rows, 0]
        w, bit = weight[g.edge[k]] / (outside[g.row[k] - first] * outside[g.column[k] - first]), g.bit[g.column[k]]
        total = 0.0
        for s in range(sets):
            if not s & bit:
                before[done, s | bit] += w * before[done - 1, s]
                total += w * before[done - 1, s] * after[rows - done, s | bit]
        probability[g.edge[k]] = total / after[rows, 0]
    for k in range(start, stop):
        idle = 0.0
        for s in range(sets):
            idle += 0.0 if s & g.bit[g.column[k]] else before[rows, s]
        alone[g.column[k] - first] = idle / after[rows, 0]
