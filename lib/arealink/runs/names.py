"""How labels, answers and commands name a record: by its id or, where a run has named sources, as `source:id`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Ints
from arealink.method.pair_tables import record_keys
from arealink.method.tables import texts, to_numpy, with_columns
from arealink.spec.linkage import Spec
from arealink.spec.source import Pairing

Pair = tuple[str, str]
"""The names of a left and a right record."""
Key = tuple[int, str]
"""A record's source, by number, and its id. The source is -1 if a name gives none that the run has."""
IDS = ("id_left", "id_right")
SOURCES = ("source_left", "source_right")


def qualified(spec: Spec) -> bool:
    return spec.sources is not None and len(spec.sides) > 1


def key_of(spec: Spec, name: str, *, right: bool = False) -> Key:
    if not qualified(spec):
        return right * (len(spec.sides) - 1), name
    side, colon, own = name.partition(":")
    return (spec.sides.index(side), own) if colon and side in spec.sides else (-1, name)


def keys_of(spec: Spec, pair: Pair) -> tuple[Key, Key]:
    return key_of(spec, pair[0]), key_of(spec, pair[1], right=True)


def name_of(spec: Spec, key: Key) -> str:
    return f"{spec.sides[key[0]]}:{key[1]}" if qualified(spec) and key[0] >= 0 else key[1]


def pair_of(spec: Spec, *keys: Key) -> Pair:
    """Two records in the order of pairs/: by source, and then by id."""
    return name_of(spec, min(keys)), name_of(spec, max(keys))


def pairing_of(spec: Spec, pair: Pair) -> Pairing | None:
    """None unless the run compares two such records, in this order."""
    left, right = keys_of(spec, pair)
    return spec.pairings_by_sources.get((left[0], right[0])) if left < right else None


def pairings_of(spec: Spec, pairs: pa.Table) -> Ints:
    """The number of the pairing of each row of a table whose `id_left` and `id_right` are names."""
    if not qualified(spec):
        return np.zeros(len(pairs), int)
    numbers = np.zeros((len(spec.sides),) * 2, int)
    numbers[tuple(np.array([*spec.pairings_by_sources]).T)] = np.arange(len(spec.pairings))
    sides = (pc.list_element(pc.split_pattern(pairs[name], ":", max_splits=1), 0) for name in IDS)
    return np.asarray(numbers[tuple(to_numpy(pc.index_in(own, texts(spec.sides))) for own in sides)])


def with_names(spec: Spec, pairs: pa.Table) -> pa.Table:
    """Rows of pairs/, with their records' names in place of their ids."""
    if not qualified(spec):
        return pairs
    return with_columns(
        pairs, **{own: record_keys(pairs[side], pairs[own]) for own, side in zip(IDS, SOURCES, strict=True)}
    )
