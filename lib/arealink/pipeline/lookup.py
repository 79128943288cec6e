"""Finding a few records by id, and comparing given pairs of them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Engine, Inbox, Step
from arealink.files.storage import Folder
from arealink.method.arrays import Array, Ints
from arealink.method.blocking import first_pass, pass_keys
from arealink.method.compare.comparer import Comparer, listed
from arealink.method.compare.layout import Layout
from arealink.method.tables import take, to_numpy, whole


def fetch(
    engine: Engine, homes: Folder, left_ids: pa.Array, right_ids: pa.Array, dedupe: bool
) -> tuple[pa.Table, Ints, Ints]:
    """The home records with these ids, and the row among them of each left and each right id, or -1."""
    names = [name for name in homes.names() if name.endswith(".arrow")]
    wanted = pa.concat_arrays([left_ids, right_ids]).unique()
    records = pa.concat_tables(engine.run([Step("find records", len(names), partial(_having, homes, names, wanted))]))
    records = records.combine_chunks()

    def rows(ids: pa.Array, right: bool) -> Ints:
        own = np.flatnonzero(to_numpy(records["right"]) == right)
        return np.append(own, -1)[to_numpy(pc.index_in(ids, value_set=whole(take(records["id"], own))), -1)]

    return records, rows(left_ids, False), rows(right_ids, not dedupe)


def _having(homes: Folder, names: list[str], ids: pa.Array, task: int, _: Inbox) -> Iterator[pa.Table]:
    records = homes.read(names[task])
    yield take(records, to_numpy(pc.is_in(records["id"], value_set=ids)))


def compare_listed(layout: Layout, records: pa.Table, left: Ints, right: Ints) -> tuple[Ints, Ints, Array]:
    """For pairs of rows: their areas [pairs, 2], the first pass that proposes them or -1, and the pattern."""
    keys, area = pass_keys(layout, to_numpy(records["words"])), to_numpy(records["area"])
    pattern = Comparer(layout, records).every(listed(left, right)).pattern
    return np.stack([area[left], area[right]], axis=1), first_pass(keys[left], keys[right]), pattern
