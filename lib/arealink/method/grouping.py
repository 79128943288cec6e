"""Runs of equal values: grouping without a loop."""

import numpy as np

from arealink.method.arrays import Array, Flags, Ints

_MANY = 1000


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


def order_of(keys: Array) -> Ints:
    """A stable argsort. Integers are sorted with their rows in their lowest bits, which takes half as long."""
    if keys.dtype.kind not in "iu" or len(keys) < _MANY:
        return np.argsort(keys, kind="stable")
    row_bits, least = len(keys).bit_length(), keys.min()
    lost = max((int(keys.max()) - int(least)).bit_length() + row_bits - 64, 0)
    packed = keys.astype(np.uint64)
    packed -= least.astype(np.uint64)
    packed >>= np.uint64(lost)
    packed <<= np.uint64(row_bits)
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= np.uint64((1 << row_bits) - 1)
    order = packed.view(np.int64)
    if lost and ((ordered := keys[order])[1:] < ordered[:-1]).any():  # keys that differ only in the lost bits
        return order[np.argsort(ordered, kind="stable")]
    return order


def number(keys: Array) -> tuple[Ints, Ints]:
    """Number the distinct keys in sorted order. Returns a row that has each, and each row's number."""
    order = order_of(keys)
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
