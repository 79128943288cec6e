"""Connected components, by union and find."""

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.compiled import compiled, inner


def components(nodes: int, first: Ints, second: Ints, sizes: Floats | None = None, limit: float = np.inf) -> Ints:
    """For each node, the lowest node that edges (first[k], second[k]) join it to.

    Edges are taken in order, and one that would make a component's summed `sizes` pass `limit` is left out.
    """
    parent = np.arange(nodes)
    weight = np.zeros(nodes) if sizes is None else np.array(sizes, np.float64)
    _join(parent, np.array(first, np.int64), np.array(second, np.int64), weight, float(limit))
    return parent


@inner
def root(parent: Ints, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@compiled
def _join(parent: Ints, first: Ints, second: Ints, weight: Floats, limit: float) -> None:
    for edge in range(len(first)):
        a, b = root(parent, first[edge]), root(parent, second[edge])
        if a != b and weight[a] + weight[b] <= limit:
            parent[max(a, b)] = min(a, b)
            weight[min(a, b)] = weight[a] + weight[b]
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]
