"""The caller's tables, on their way in and on their way out."""

import os
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from arealink.errors import InputError
from arealink.files.columns import WithOthers, every_column
from arealink.files.dataframes import is_pandas, is_spark, to_table
from arealink.files.storage import Folder
from arealink.files.temporary import Temporary
from arealink.method.compare.layout import lay_out
from arealink.pipeline.job import wanted_columns
from arealink.spec.linkage import Spec
from arealink.spec.settings import FileAccess
from arealink.spec.source import Side

Path = str | os.PathLike[str]
Kind = Literal["pandas", "polars", "arrow"]


@dataclass(frozen=True)
class Tables:
    """Gives tables of the caller's kind: Spark's if there is a `session`, and otherwise of this `kind`."""

    session: Any
    kind: Kind
    scratch: Temporary | None
    files: FileAccess

    def of(self, table: pa.Table) -> Any:
        if self.session is None and self.kind == "polars":
            return sys.modules["polars"].from_arrow(table)
        if self.session is None:
            return table if self.kind == "arrow" else table.to_pandas()
        from arealink.engines.spark import SparkEngine

        return SparkEngine(self.session).frame_from(table)

    def read(self, folder: Folder, files: Iterable[str]) -> Any:
        if self.session is None:
            return self.of(pa.concat_tables(map(folder.read, files)))
        from arealink.engines.spark import spark_path

        if self.scratch is not None:  # a frame made from this one refers to the session, and to nothing of ours
            weakref.finalize(self.session, lambda scratch: scratch.remove(), self.scratch)
        return self.session.read.parquet(*(spark_path(f"{folder.uri}/{file}") for file in files))


def sorted_inputs(
    left: Any, right: Any, sources: Mapping[str, Any] | None
) -> tuple[dict[Side, str], dict[Side, Any], Any]:
    """Those that are paths, those that are tables, and the Spark session of any of them."""
    given: dict[Side, Any] = {"left": left, "right": right, **(sources or {})}
    paths = {side: os.fspath(value) for side, value in given.items() if isinstance(value, str | os.PathLike)}
    frames = {side: value for side, value in given.items() if value is not None and side not in paths}
    return paths, frames, next((frame.sparkSession for frame in frames.values() if is_spark(frame)), None)


def as_tables(spec: Spec, frames: Mapping[Side, Any], *, others: bool = False) -> dict[Side, Any]:
    """Spark's DataFrames as they are, and all others as Arrow tables."""
    tables = dict(frames)
    if unknown := [side for side in frames if side not in spec.sides]:
        raise InputError(f'the configuration has no source "{unknown[0]}". Its sources: {", ".join(spec.sides)}')
    for side in (side for side, frame in frames.items() if not is_spark(frame)):
        wanted = wanted_columns(spec, lay_out(spec), side)
        tables[side] = to_table(
            frames[side], WithOthers(wanted) if others else wanted, side, spec.source(side).timezone
        )
    return tables


def kind_of(frames: Mapping[Side, Any]) -> Kind:
    """That of the first table. Paths give pandas's."""
    first = next(iter(frames.values()), None)
    if first is None or is_pandas(first):
        return "pandas"
    return "polars" if type(first).__module__.partition(".")[0] == "polars" else "arrow"


@contextmanager
def as_file(given: Any, name: str) -> Iterator[str | None]:
    """A path as it is, or a small table as a temporary file, which messages call by this `name`."""
    if given is None or isinstance(given, str | os.PathLike):
        yield None if given is None else os.fspath(given)
        return
    given = given.toPandas() if is_spark(given) else given
    names = [*given.columns, *filter(None, given.index.names)] if is_pandas(given) else []
    table, temporary = to_table(given, every_column(list(map(str, names))), name), Temporary()
    path = f"{temporary.folder.uri}/table.parquet"
    try:
        pq.write_table(table, path)
        yield path
    except InputError as error:
        raise InputError(str(error).replace(path, name)) from None
    finally:
        temporary.remove()
