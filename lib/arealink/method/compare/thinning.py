"""A sample of the edges of a person who has very many records.

A person with k records has k²/2 matching pairs, but k - 1 of them are enough to hold the cluster together. So that
memory follows the records, an edge between two records that both have over PARTNERS likely matches is kept only by
chance, and then stands for those that were left out (Horvitz and Thompson 1952). All other edges are kept.
"""

from collections.abc import Callable, Iterable

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compare.comparer import Found
from arealink.method.hashing import combine, uniform

PARTNERS = 128
"""About how many edges each of such a person's records keeps, in one pass."""


def thinned(pick: Callable[[], Iterable[Found]], likely: Flags, lot: Ints) -> list[tuple[Found, Floats]]:
    """Batches of edges, with how many edges each stands for.

    `pick` gives all the edges, in batches, and is called a second time only if some must be left out. `likely` says
    of each of its keys whether such a pair is more likely a match than not. `lot` is a random number for each record.
    """
    batches: list[tuple[Found, Floats]] = []
    partners, crowded = np.zeros(len(lot), np.int64), False
    for found in pick():
        own = likely[found.key_row]
        partners += np.bincount(np.append(found.left[own], found.right[own]), minlength=len(lot))
        crowded = int((partners > PARTNERS).sum()) > PARTNERS
        batches = [] if crowded else [*batches, (found, np.ones(len(found.left)))]
    for found in pick() if crowded else ():
        worth = np.maximum(np.minimum(partners[found.left], partners[found.right]) / PARTNERS, 1)
        first, second = lot[found.left] + 1, lot[found.right] + 1
        kept = np.flatnonzero(uniform(combine(np.minimum(first, second), np.maximum(first, second))) * worth < 1)
        batches.append((Found(*(values[kept] for values in vars(found).values())), worth[kept]))
    return batches
