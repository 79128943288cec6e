"""Each record's id, which must be there and must be its own."""

import os
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Ints
from arealink.method.grouping import runs
from arealink.method.standardise import as_text
from arealink.method.tables import take, texts, to_arrow, to_numpy
from arealink.schemas.stages import Chunk
from arealink.spec.linkage import Spec
from arealink.spec.source import Side


def ids_of(spec: Spec, side: Side, table: pa.Table, rows: Ints, chunk: Chunk) -> pa.Array:
    """A part's ids. With no id column they are the numbers `rows`, after their file's if there are several."""
    column = spec.id_column(side)
    ids = to_arrow(rows).cast(pa.string()) if column is None else as_text(table[column])
    if ids.null_count:
        where = f"{chunk.name} has no id in record {rows[to_numpy(ids.is_null())][0]:,}"
        raise InputError(f'{where}. Fill the column "{column}", or remove id from the configuration to use row numbers')
    if spec.source(side).prefix_ids or (column is None and chunk.file is not None):
        prefix = texts([os.path.basename(chunk.name) if column else str((chunk.file or 0) + 1), ":"])
        return pc.binary_join_element_wise(prefix[0], ids, prefix[1])
    return ids


def check_ids(names: list[str], ids: pa.Table) -> None:
    """Refuse an id that a source repeats, among rows of `IDS` that include all with the same hash."""
    hashes = to_numpy(ids["hash"]) + to_numpy(ids["source"]).astype(np.uint64)
    ordered = np.sort(hashes)
    starts, sizes = runs(ordered)
    if (sizes == 1).all():
        return
    places = defaultdict(list)
    for row in take(ids, np.isin(hashes, ordered[starts[sizes > 1][:100]])).slice(0, 10_000).to_pylist():
        places[row["source"], row["id"]].append(f"{row['row']:,}" + (f" of file {row['file']}" if row["file"] else ""))
    for (source, _), rows in places.items():
        if len(rows) > 1:
            stacked = "; for stacked files that reuse ids, set prefix_ids = true" if "file" in rows[0] else ""
            raise InputError(
                f"{names[source]} repeats an id, in records {rows[0]} and {rows[1]}. "
                f"Give each record its own, or remove id from the configuration to use row numbers{stacked}"
            )
