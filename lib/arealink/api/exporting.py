"""`export`: a finished run's people, with their original columns."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, get_args

import pyarrow as pa

from arealink.api.tables import Path, Tables, as_tables, kind_of, sorted_inputs
from arealink.config import load
from arealink.engines.start import open_engine
from arealink.errors import InputError
from arealink.files.sources import match_columns
from arealink.files.written import check_new_file, write_file
from arealink.method.standardise import as_text
from arealink.method.tables import table_of
from arealink.pipeline.export import exported
from arealink.pipeline.export.join import Rows
from arealink.runs.finished import Finished


def export(
    run: Path,
    out: Path | None = None,
    *,
    table: str | None = None,
    rows: Rows = "records",
    left: Any = None,
    right: Any = None,
    sources: Mapping[str, Any] | None = None,
    engine: str | None = None,
    master: str | None = None,
) -> Any:
    """A finished run's `rows` with their original columns: its "records", its "links" or its "people".

    They go to `out`, a new CSV or Parquet file, or to a `table` of Spark's catalogue. With neither they are returned.
    `left` and `right`, or `sources` by name, are the run's inputs, which are needed if they were tables or their files
    have moved.
    """
    if rows not in get_args(Rows):
        raise InputError(f'rows cannot be "{rows}". Choose records, links or people')
    paths, frames, session = sorted_inputs(left, right, sources)
    with ExitStack() as stack:
        running = stack.enter_context(open_engine(engine, master, session))
        finished = Finished.at(os.fspath(run))
        if len(finished.spec.sides) == 1 and right is not None:
            raise InputError(f"{run} is a deduplication, and has no right input")
        spec = load(finished.spec, paths=paths)
        if running.name == "spark":
            from arealink.engines.frames import check_table, write_table

            spark: Any = running
            running = stack.enter_context(open_engine(None, None, spark.session, spec.work.files))
        if table is not None and running.name != "spark":
            raise InputError("only Spark writes a table of its catalogue. Use --engine spark, or write a file")
        if out is None and table is None and running.name == "spark":
            raise InputError("an export on Spark may be too large to return. Give out or table")
        if table is not None:
            check_table(running, table)
        if out is not None:
            check_new_file(os.fspath(out))
        tables = as_tables(spec, frames, others=rows != "people")
        stored = stack.enter_context(exported(running, finished, spec, tables, rows))
        if table is not None:
            write_table(running, stored, table)
        if out is not None:
            write_file(os.fspath(out), stored.tables())
        if out is None and table is None:
            return Tables(None, kind_of(frames), None, "auto").of(pa.concat_tables(stored.tables()))
        return None


def columns_by_record(run: str, names: Sequence[str]) -> pa.Table:
    """`side`, `id`, and some of the inputs' columns as text, for every record of a run."""
    finished = Finished.at(run)
    with open_engine("local", None, None) as engine, exported(engine, finished, finished.spec, {}, "records") as stored:
        tables = []
        for table in stored.tables():
            found = match_columns(table.column_names, dict.fromkeys(["side", "id", *names], "--show"), "the input")
            tables.append(table_of(**{own: as_text(table[own]) for own in found.values()}))
        return pa.concat_tables(tables)
