"""Spark DataFrames, in and out."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from arealink.engines import Engine
from arealink.engines.spark import SparkEngine, partition
from arealink.errors import InputError
from arealink.files.places import ending
from arealink.files.sources import TABLE_ROWS, in_tables
from arealink.files.storage import Folder
from arealink.spec.source import Source

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "[::1]")


def read_frame(engine: Engine, source: Source) -> DataFrame:
    """A table of Spark's catalogue, or files in any format that Spark reads."""
    assert isinstance(engine, SparkEngine)
    paths = [source.path] if isinstance(source.path, str) else list(source.path or ())
    # By default Spark turns a row that it cannot parse into nulls.
    reader = engine.session.read.options(**{"mode": "FAILFAST", **source.options})
    try:
        if source.table is not None:
            frame = reader.table(source.table)
        else:
            frame = reader.load(paths, source.format or ending(paths[0]).replace("jsonl", "json").replace("ndj", "j"))
        frame.schema  # noqa: B018 (Spark Connect looks only when asked)
    except PySparkException as error:
        cause = error.getCondition() or type(error).__name__
        raise InputError(f"Spark cannot read {source.table or paths[0]} ({cause}). Check its name and format") from None
    return frame


def save_frame(frame: DataFrame, columns: Mapping[str, str], folder: Folder) -> None:
    """Have the executors write `columns` (our name to the frame's) as Parquet files in `folder`."""
    names = list(columns)
    # Dots and backticks in a name mean something to Spark, so columns go by position.
    numbered = frame.toDF(*(f"c{k}" for k in range(len(frame.columns))))
    chosen = numbered.select(
        *(numbered[frame.columns.index(own)].alias(f"k{k}") for k, own in enumerate(columns.values()))
    )

    def save(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
        for number, table in enumerate(in_tables(iter(batches), TABLE_ROWS)):
            folder.write(f"part-{partition():05}-{number:05}.parquet", table.rename_columns(names))
        yield from ()

    chosen.mapInArrow(save, "unused int").collect()
    if not folder.names():
        folder.write("part-empty.parquet", to_arrow_schema(chosen.schema).empty_table().rename_columns(names))


def open_parquet(session: SparkSession, folder: Folder) -> DataFrame:
    """One of our folders. Spark takes a path as a pattern, and a bare one as lying in its default file system."""
    return session.read.parquet(("file://" if folder.local else "") + re.sub(r"([][{}*?\\])", r"\\\1", folder.uri))


def on_this_machine(engine: Engine) -> bool:
    """Whether the tasks run where this process does, and so see its files."""
    assert isinstance(engine, SparkEngine)
    session = engine.session
    here = not type(session).__module__.startswith("pyspark.sql.connect") or session.client.host in _LOOPBACK
    return here and str(session.conf.get("spark.master", "")).startswith("local")
