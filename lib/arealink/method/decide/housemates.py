"""What a pair's housemates say about it."""

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compare.comparer import tiled
from arealink.method.compare.tile import Pairs
from arealink.method.grouping import add_up, number, order_of
from arealink.method.hashing import combine, number_hashes

ALONE, UNLINKED, LINKED = range(3)
"""A record's household status: it has no housemates, none of them links, or one does."""
HOUSEHOLD_STATUSES = ("lives alone", "no housemate links", "a housemate links")
OPEN_BELOW = 0.9
"""A record that is less surely matched than this is still open to its housemates' proposals."""


def household_status(household: Ints, member: Ints, matched: Floats, rows: Ints, beside: Ints | None = None) -> Ints:
    """The household status of some `rows`, from each record's household, member and probability of being matched.

    `beside` is, for each of the rows, a housemate that is not to count, or else the row itself.
    """
    is_member, linked = member == np.arange(len(member)), add_up(member, matched >= 0.5, len(member)) > 0
    own, other = member[rows], member[rows if beside is None else beside]
    others = np.bincount(household, is_member)[household[rows]] - 1 - (own != other)
    linking = np.bincount(household, linked)[household[rows]] - linked[own] - (own != other) * linked[other]
    return np.where(others == 0, ALONE, np.where(linking > 0, LINKED, UNLINKED)).astype(np.int8)


def together(ends: Ints, households: Ints, likely: Flags) -> Flags:
    """For each edge, whether a `likely` edge joins the same two households by two other members.

    The members at the `ends`, and their `households`, are [edges, 2].
    """
    turned = households[:, 0] > households[:, 1]
    (left, right), (left_household, right_household) = (
        np.where(turned, own.T[::-1], own.T) for own in (ends, households)
    )

    def likely_edges(a: Ints, b: Ints, rows: Ints) -> Floats:
        keys = number_hashes(combine(*(np.append(own[likely], own[rows]) + 1 for own in (a, b))))[1]
        counted, wanted = np.split(keys, [len(keys) - len(rows)])
        return add_up(counted, None, len(keys))[wanted]

    between = likely_edges(left_household, right_household, np.arange(len(left)))
    rows = np.flatnonzero((between > likely) & (left_household != right_household))
    sharing = likely_edges(left, right_household, rows) + likely_edges(left_household, right, rows)
    sharing -= likely_edges(left, right, rows)
    result = np.zeros(len(left), bool)
    result[rows] = between[rows] > sharing
    return result


def proposals(household: Ints, is_open: Flags, left: Ints, right: Ints) -> Pairs:
    """The open records of each two households that an edge (left[k], right[k]) joins, as blocks to compare."""
    waiting = add_up(household, is_open, len(household)) > 0
    left, right = household[left], household[right]
    left, right = (side[waiting[left] & waiting[right] & (left != right)] for side in (left, right))
    once = number(np.minimum(left, right) * len(household) + np.maximum(left, right))[0]
    members = np.flatnonzero(is_open)
    members = members[order_of(household[members])]
    spans = [
        np.searchsorted(household[members], side[once], end) for side in (left, right) for end in ("left", "right")
    ]
    return tiled(members, members, np.stack(spans, axis=1))
