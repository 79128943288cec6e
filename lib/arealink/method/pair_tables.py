"""Between tables of records and the kernel: the pairs of a comparison task, and patterns as the outputs show them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Array, Flags, Ints, Levels
from arealink.method.blocking import block_pairs, first_pass, join_keys
from arealink.method.compare.comparer import NO_RANK, Comparer, listed
from arealink.method.compare.lanes import LANES
from arealink.method.compare.layout import Layout
from arealink.method.compare.tile import Pairs, tile_starts
from arealink.method.estimate.table import Columns
from arealink.method.mixture import MISSING
from arealink.method.tables import named, table_of, take, texts, to_arrow, to_numpy, whole, with_columns
from arealink.spec.linkage import Spec
from arealink.spec.source import Pairing

_BYTES = to_arrow(np.arange(256).astype(np.uint8))


def compared_columns(records: pa.Table) -> pa.Table:
    """What a comparison task needs of some records."""
    wanted = ("codes", "others", "source", "suffixes", "area", "number", "text_", "sound_", "rarity_")
    return records.select([name for name in records.column_names if name.startswith(wanted)])


class TaskPairs:
    """The pairs of a comparison task, from its rows of `TASK_RECORDS` and perhaps its `cached` similarities."""

    def __init__(self, layout: Layout, records: pa.Table, cached: pa.Table | None = None) -> None:
        self.records, self.cached = records, cached
        self.keys, self.comparer = join_keys(layout, records), Comparer(layout, records)

    def of(
        self, pairing: Pairing, left: Flags | None = None, right: Flags | None = None
    ) -> Iterator[tuple[int, Pairs, Levels]]:
        """For each join: its pass, the pairing's pairs that it is the first to propose, and their similarities.

        With `left` or `right`, only the pairs whose record on that side is flagged.
        """
        source, start = to_numpy(self.records["source"]), 0
        as_left, as_right = (
            to_numpy(self.records[name]) * ((source == own) & (True if flags is None else flags))
            for name, own, flags in zip(("as_left", "as_right"), pairing.sources, (left, right), strict=True)
        )
        rank = to_numpy(self.records["number"]) if pairing.within else NO_RANK
        # Cached similarities line up only with all of a task's pairs.
        cached = self.cached and of_pairing(self.cached, pairing) if left is None and right is None else None
        for join, (p, *columns) in enumerate(self.comparer.layout.joins):
            on_left, on_right = (
                bits & np.uint32(1 << c) != 0 for bits, c in zip((as_left, as_right), columns, strict=True)
            )
            pairs = block_pairs(self.keys, join, on_left, on_right, rank)
            if not cached:
                yield p, pairs, self.comparer.similarities(pairs)
                continue
            own = cached.drop_columns("pairing").slice(start, tile_starts(pairs.tiles)[-1] + LANES)
            start += len(own)
            yield p, pairs, np.array([to_numpy(column.cast(pa.uint8())) for column in own.columns])


def with_pairing(table: pa.Table, pairing: Pairing) -> pa.Table:
    return with_columns(table, pairing=np.full(len(table), pairing.number, np.int16))


def of_pairing(table: pa.Table, pairing: Pairing) -> pa.Table:
    """A pairing's rows of a table. Where they lie together they are not copied."""
    rows = np.flatnonzero(to_numpy(table["pairing"]) == pairing.number)
    return (
        table.slice(rows[:1].sum(), len(rows))
        if np.ptp(rows if len(rows) else 0) <= max(len(rows) - 1, 0)
        else take(table, rows)
    )


def with_sources(table: pa.Table, spec: Spec, pairing: Pairing) -> pa.Table:
    """A pairing's rows of a table of results. They name their sources if the run has several pairings."""
    left, right = (named(np.full(len(table), source), spec.sides) for source in pairing.sources)
    return with_columns(table, source_left=left, source_right=right) if len(spec.pairings) > 1 else table


def about(spec: Spec, pairing: Pairing, message: str) -> str:
    """A message about a pairing. It names its sources if the run has several pairings."""
    left, right = spec.names_of(pairing)
    where = f"Within {left}" if pairing.within else f"Between {left} and {right}"
    return f"{where}: {message}" if len(spec.pairings) > 1 else message


def similarity_table(similarities: Levels) -> pa.Table:
    """One pass's similarities as `TaskPairs` takes them. Nearly all are zeros, which Parquet packs tightly."""
    columns = (pa.DictionaryArray.from_arrays(to_arrow(row), _BYTES) for row in similarities)
    return table_of(**{f"field_{k}": column for k, column in enumerate(columns)})


def compare_listed(layout: Layout, records: pa.Table, left: Ints, right: Ints) -> tuple[Ints, Ints, Array]:
    """For pairs of rows: their areas [pairs, 2], the first pass that proposes them or -1, and the pattern."""
    area = to_numpy(records["area"])
    pattern = Comparer(layout, records).every(listed(left, right)).pattern
    return np.stack([area[left], area[right]], axis=1), first_pass(layout, records, left, right), pattern


def level_columns(layout: Layout, pattern: Array, bands: bool = False) -> dict[str, pa.Array]:
    """`level_<field>` for each field and, with `bands`, `frequency_<field>` for each banded one."""
    columns = Columns(layout)
    levels, fields, out = np.ascontiguousarray(columns.levels(pattern).T), len(layout.fields), {}
    for c, names in enumerate(columns.level_names if bands else columns.level_names[:fields]):
        name = f"{'level' if c < fields else 'frequency'}_{layout.names[columns.field(c)]}"
        codes = np.where(levels[c] == MISSING, len(names), levels[c]).astype(np.int8)
        out[name] = named(codes, [*names, "missing" if c < fields else None])
    return out


def record_keys(side: str | pa.Array | pa.ChunkedArray, ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Records' sources and ids as one text, such as `left:17`. No two records of a run have the same."""
    sides = texts([side])[0] if isinstance(side, str) else side.cast(pa.string())
    return whole(pc.binary_join_element_wise(sides, ids.cast(pa.string()), texts([":"])[0]))
