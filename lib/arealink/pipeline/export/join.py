"""The steps that give each original record its cluster, and make the rows of an export from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Inputs, Output, Shuffled, Step, Stored
from arealink.errors import InputError
from arealink.method.arrays import Ints
from arealink.method.compare.layout import Layout
from arealink.method.hashing import hash_text, share_out
from arealink.method.pair_tables import record_keys
from arealink.method.standardise import Reading
from arealink.method.standardise.strings import sub
from arealink.method.tables import among, named, table_of, take, texts, to_numpy, whole, with_columns
from arealink.pipeline.export.best_values import KEY, best_values, candidate_values
from arealink.pipeline.export.columns import cast, conformed, free_name, shared_schema
from arealink.pipeline.ids import ids_of
from arealink.runs.names import SOURCES, qualified
from arealink.schemas import (
    CLUSTER_LINKS,
    CLUSTER_ROWS,
    EXPORTED,
    KEYED_CLUSTERS,
    KEYED_LINKS,
    KEYED_ORIGINALS,
    RESULTS,
    ROW_CLUSTERS,
    VALUES,
)
from arealink.schemas.stages import Chunk, Read
from arealink.spec.linkage import Spec
from arealink.spec.source import LEFT_AND_RIGHT

Rows = Literal["records", "links", "people"]


@dataclass(frozen=True)
class Joining:
    spec: Spec
    layout: Layout
    rows: Rows
    chunks: list[Chunk]
    schemas: list[pa.Schema]
    """Each source's original columns."""
    readings: list[Mapping[str, Reading]]
    """How each source writes its fields. Only a table of people needs them."""

    def ids(self, part: int, table: pa.Table) -> pa.Array:
        chunk = self.chunks[part]
        return ids_of(self.spec, self.spec.sides[chunk.source], table, to_numpy(table.column(-1)) + chunk.offset, chunk)

    def id_column(self, source: int) -> str | None:
        """The original column that is a source's id just as it stands, if one is."""
        side = self.spec.sides[source]
        return None if self.spec.source(side).prefix_ids else self.spec.id_column(side)

    def with_id(self, source: int, table: pa.Table, ids: pa.Array) -> pa.Table:
        """Original rows with `id` as their first column, in the type that the input gives it."""
        own, taken = self.id_column(source), [KEY, "side", "id", "cluster"]
        table = conformed(table, self.schemas[source])
        others = [name for name in table.column_names if not name == own == "id"]
        for name in others:
            taken.append(free_name(name, taken))
        return pa.Table.from_arrays([table[own] if own else ids, *table.select(others).columns], ["id", *taken[4:]])

    def no_rows(self, source: int) -> pa.Table:
        return self.with_id(source, self.schemas[source].empty_table(), texts([]))


def steps(joining: Joining, originals: Stored, results: Read) -> list[Step]:
    """They write `EXPORTED`. `results` are the run's records and then, for a table of links, its pairs."""
    tasks, sent = len(joining.chunks), [KEYED_CLUSTERS, KEYED_LINKS]
    send = partial(_send_results, joining, [chunk.source for chunk in results.chunks])
    found, last = [ROW_CLUSTERS, CLUSTER_LINKS], {"links": _make_links, "people": _make_people}.get(joining.rows)
    rows = CLUSTER_ROWS[: len(joining.schemas)]
    return [
        Step("send ids", tasks, partial(_send_ids, joining), [originals], [KEYED_ORIGINALS]),
        Step("send results", len(results.chunks), send, [replace(results.values, name=RESULTS.name)], sent),
        Step("find clusters", tasks, partial(_find_clusters, tasks), [KEYED_ORIGINALS, *sent], found),
        Step("add clusters", tasks, partial(_add_clusters, joining), [originals, ROW_CLUSTERS],
             rows if last else [EXPORTED]),
        *([Step(f"make {joining.rows}", tasks, partial(last, joining), [*rows, CLUSTER_LINKS], [EXPORTED])]
          if last else []),
    ]  # fmt: skip


def _by(column: str, dataset: Shuffled, table: pa.Table, tasks: int) -> Iterator[Output]:
    return dataset.scatter(table, share_out(hash_text(table[column]), tasks))


def _rows_of(keys: pa.ChunkedArray, table: pa.Table | None) -> Ints:
    """The row of each key in a table. One is missing if it was made from a row's number, and the row has moved."""
    rows = None if table is None else pc.index_in(keys, whole(table["key"]))
    if rows is None or rows.null_count:
        raise InputError("an input has changed since it was linked: its records have other ids. Link it again")
    return to_numpy(rows)


def _send_ids(joining: Joining, part: int, inputs: Inputs) -> Iterator[Output]:
    keys = record_keys(joining.spec.sides[joining.chunks[part].source], joining.ids(part, inputs[VALUES]))
    table = table_of(key=keys, part=np.full(len(keys), part), row=np.arange(len(keys)))
    return _by("key", KEYED_ORIGINALS, table, len(joining.chunks))


def _send_results(joining: Joining, are_pairs: Sequence[int], part: int, inputs: Inputs) -> Iterator[Output]:
    table, tasks = inputs[RESULTS], len(joining.chunks)
    if not are_pairs[part]:
        keyed = table_of(key=record_keys(table["side"], table["id"]), cluster=table["cluster"])
        return _by("key", KEYED_CLUSTERS, keyed, tasks)
    links = take(table, among(table["decision"], ["link"]))
    sides = (links[name] for name in SOURCES) if qualified(joining.spec) else (joining.spec.sides[k] for k in (0, -1))
    left, right = map(record_keys, sides, (links["id_left"], links["id_right"]))
    return _by("key", KEYED_LINKS, table_of(key=left, right_key=right, probability=links["probability"]), tasks)


def _find_clusters(tasks: int, _: int, inputs: Inputs) -> Iterator[Output]:
    def with_cluster(table: pa.Table) -> pa.Table:
        rows = _rows_of(table["key"], inputs.get(KEYED_CLUSTERS))
        return with_columns(table, cluster=take(inputs[KEYED_CLUSTERS]["cluster"], rows))

    if KEYED_ORIGINALS in inputs:
        found = with_cluster(inputs[KEYED_ORIGINALS])
        yield from ROW_CLUSTERS.scatter(found.select(ROW_CLUSTERS.columns), to_numpy(found["part"]))
    if KEYED_LINKS in inputs:
        yield from _by("cluster", CLUSTER_LINKS, with_cluster(inputs[KEYED_LINKS]), tasks)


def _add_clusters(joining: Joining, part: int, inputs: Inputs) -> Iterator[Output]:
    """A table of records is now whole. For the others, each cluster's records go on to one task."""
    source, table, found = joining.chunks[part].source, inputs[VALUES], inputs[ROW_CLUSTERS]
    cluster, ids = take(found["cluster"], np.argsort(to_numpy(found["row"]))), joining.ids(part, table)
    if joining.rows == "people":
        rows = candidate_values(joining.layout, joining.spec.sides[source], joining.readings[source], table)
    else:
        rows = joining.with_id(source, table, ids)
    if joining.rows == "records":
        rows = conformed(rows, shared_schema([joining.no_rows(k).schema for k in range(len(joining.schemas))]))
        side = cast(named(np.full(len(rows), source), joining.spec.sides), pa.string())
        yield EXPORTED.part(rows.add_column(0, "side", side).add_column(2, "cluster", cluster))
    else:
        rows = rows.add_column(0, "cluster", cluster).add_column(0, KEY, record_keys(joining.spec.sides[source], ids))
        yield from _by("cluster", CLUSTER_ROWS[source], rows, len(joining.chunks))


def _make_links(joining: Joining, _: int, inputs: Inputs) -> Iterator[Output]:
    """Each link, with each original column of its left record beside the same of its right record."""
    links, ends = table_of(cluster=texts([]), probability=np.zeros(0)), []
    if CLUSTER_LINKS in inputs:
        links = inputs[CLUSTER_LINKS].sort_by([("key", "ascending"), ("right_key", "ascending")])
    for end, key in enumerate(("key", "right_key")):
        sources = sorted({each.sources[end] for each in joining.spec.pairings})
        schema = shared_schema([joining.no_rows(source).schema for source in sources])
        if len(links):
            tables = [inputs[CLUSTER_ROWS[source]] for source in sources if CLUSTER_ROWS[source] in inputs]
            keys = pa.concat_tables(table_of(key=table[KEY]) for table in tables)
            ends.append(
                take(pa.concat_tables(conformed(table, schema) for table in tables), _rows_of(links[key], keys))
            )
        else:
            ends.append(schema.empty_table())
        if qualified(joining.spec):
            sides = sub(whole(links[key]), "(?s):.*", "") if len(links) else texts([])
            ends[-1] = ends[-1].append_column(free_name("source", ends[-1].column_names), sides)
    columns = {
        f"{name}_{side}": end[name]
        for name in dict.fromkeys(name for end in ends for name in end.column_names)
        for side, end in zip(LEFT_AND_RIGHT, ends, strict=True)
        if name in end.column_names
    }
    table = table_of(**columns).add_column(2, "cluster", links["cluster"])
    yield EXPORTED.part(table.add_column(3, "probability", links["probability"]))


def _make_people(joining: Joining, _: int, inputs: Inputs) -> Iterator[Output]:
    if tables := {
        side: inputs[rows] for side, rows in zip(joining.spec.sides, CLUSTER_ROWS, strict=False) if rows in inputs
    }:
        yield EXPORTED.part(best_values(joining.spec.sides, tables))
