"""Runs of equal values: grouping without a loop."""

import numpy as np

from arealink.method.arrays import Array, Flags, Ints


def starts_run(*ordered: Array) -> Flags:
    """For sorted columns, the rows that differ from the row before."""
    first = np.zeros(len(ordered[0]), bool)
    first[:1] = True
    for column in ordered:
        first[1:] |= column[1:] != column[:-1]
    return first


def runs(*ordered: Array) -> tuple[Ints, Ints]:
    """For sorted columns, where each run of equal rows starts, and its size."""
    starts = np.flatnonzero(starts_run(*ordered))
    return starts, np.diff(starts, append=len(ordered[0]))


def spread(sizes: Ints) -> tuple[Ints, Ints]:
    """For runs of the given sizes laid end to end: each item's run, and its place in that run."""
    run = np.repeat(np.arange(len(sizes)), sizes)
    return run, np.arange(len(run)) - (np.cumsum(sizes) - sizes)[run]


def number(keys: Array) -> tuple[Ints, Ints]:
    """Number the distinct keys in sorted order. Returns a row that has each, and each row's number."""
    order = np.argsort(keys)
    first = starts_run(keys[order])
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = np.cumsum(first) - 1
    return order[first], numbers


def distinct_sorted(*arrays: Array) -> Array:
    """As `np.unique` of them all, which for many integers is several times slower."""
    values = np.sort(np.concatenate(arrays))
    return values[starts_run(values)]


def find(ordered: Array, wanted: Array) -> Ints:
    """Where each wanted value stands in a sorted array, or -1."""
    if not len(ordered):
        return np.full(wanted.shape, -1)
    place = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[place] == wanted, place, -1)


def add_up(group: Ints, values: Array | None, size: int) -> Array:
    """The sum of `values` (by default, of ones) for each of `size` groups, as floats."""
    return np.bincount(group, values, size).astype(np.float64, copy=False)
