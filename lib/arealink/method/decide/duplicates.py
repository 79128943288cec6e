"""The few duplicates of a source that should list each person once.

Its records are not compared with each other, so a duplicate shows as a rival that is too good: a record with no partner
of its own that matches another's. How common that is among the strongest matches, where no namesake or relative
reaches, gives the rate. The rate then weighs every such rival.
"""

from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.decide.collective import CollectiveModel
from arealink.method.decide.learn import Graph
from arealink.method.decide.rule import best_of
from arealink.method.decide.rules import Conflicts

MOST = 0.2
"""The highest rate. A source with more does not list people once."""
_ITERATIONS = 100


class _Rivals(NamedTuple):
    """The best edges of the records that could be duplicates."""

    edge: Ints
    ratio: Floats
    """The odds of being one, over the rate."""
    taken: Ints
    """The edges that are the best of both their records."""


def duplicate_rates(graph: Graph, weight: Floats, collective: CollectiveModel, conflicts: Conflicts) -> Floats:
    """`CollectiveModel.duplicates`, by EM on the rivals that are as strong as the stronger half of the matches."""
    rates = np.zeros(2)
    for side in (side for side in (0, 1) if graph.exclusive[1 - side]):
        edge, ratio, taken = _rivals(graph, weight, collective, conflicts, side)
        if len(taken):
            ratio, rate = ratio[weight[edge] >= np.quantile(weight[taken], 0.5, method="lower")], MOST
            for _ in range(_ITERATIONS):
                rate = min((rate * ratio / (1 + rate * ratio)).sum() / (len(taken) / 2), MOST)
            rates[side] = rate
    return rates


def duplicate_probabilities(graph: Graph, weight: Floats, collective: CollectiveModel, conflicts: Conflicts) -> Floats:
    """[edges, 2]: the probability that an edge's left, or right, record repeats the one that its other record takes."""
    probability = np.zeros((len(weight), 2))
    for side in np.flatnonzero(collective.duplicates).tolist():
        edge, ratio, _ = _rivals(graph, weight, collective, conflicts, side)
        probability[edge, side] = 1 - 1 / (1 + collective.duplicates[side] * ratio)
    return probability


def _rivals(graph: Graph, weight: Floats, collective: CollectiveModel, conflicts: Conflicts, side: int) -> _Rivals:
    own, other = (graph.left, graph.right)[:: 1 - 2 * side]
    # Rounded, so that equals tie; the order of the edges then decides.
    at_own, at_other = (best_of(end, np.log1p(weight).round(4), len(graph.rows))[1] for end in (own, other))
    edges, likely = np.arange(len(weight)), weight > 1
    chosen = (at_other[other] == edges) & likely
    taken = chosen & ((at_own[own] == edges) | (not graph.exclusive[side]))
    free = np.bincount(own[chosen], minlength=len(graph.rows))[own] == 0
    edge = np.flatnonzero(likely & free & (at_own[own] == edges) & taken[at_other[other]] & (graph.answer == 0))
    edge = edge[~conflicts.passed(graph.rows[own[edge]], graph.rows[own[at_other[other[edge]]]]).any(axis=1)]
    # The other record is matched either way, so its own odds of that come out of the weight.
    return _Rivals(edge, weight[edge] * np.exp(graph.unmatched_in(collective)[other[edge]]), np.flatnonzero(taken))
