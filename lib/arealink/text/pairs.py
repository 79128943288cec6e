"""Validating a model of labelled pairs, where pairs that share a record must fall in the same fold."""

import numpy as np

from arealink.method.arrays import Ints
from arealink.method.graph import components


def record_groups(left: Ints, right: Ints) -> Ints:
    """A group for each pair of record numbers, such that pairs which share a record, even by a chain, share it.

    Pass it as `groups` to any of scikit-learn's group splitters. Number two files' records apart.
    """
    records, ends = np.unique(np.concatenate([left, right]), return_inverse=True)
    return np.asarray(components(len(records), ends[: len(left)], ends[len(left) :])[ends[: len(left)]])
