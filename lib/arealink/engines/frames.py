"""Spark DataFrames, in and out."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from itertools import product
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import TimestampType

from arealink.engines import Engine
from arealink.engines.spark import SparkEngine, cluster_faults, partition
from arealink.errors import InputError
from arealink.files.lakehouse import MARKS, folders_above, refusal
from arealink.files.places import ending
from arealink.files.sources import TABLE_ROWS, in_tables
from arealink.files.storage import COPY, Folder
from arealink.spec.source import Source

_MALFORMED = "_corrupt_record"
# Guessing types drops leading zeros. A malformed record is set apart, since FAILFAST would quote it in Spark's log.
_OPTIONS = {"inferSchema": "false", "mode": "PERMISSIVE", "columnNameOfCorruptRecord": _MALFORMED}
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "[::1]")


def read_frame(engine: Engine, source: Source) -> DataFrame:
    """A table of Spark's catalogue, or files in any format that Spark reads."""
    assert isinstance(engine, SparkEngine)
    paths = [source.path] if isinstance(source.path, str) else list(source.path or ())
    reader = engine.session.read.options(
        **{**_OPTIONS, **{key: value.get_secret_value() for key, value in source.options.items()}}
    )
    name = source.table or (paths[0] if paths else f"the {source.format} source")
    with _reading(name):
        if source.table is not None:
            frame = reader.table(source.table)
        else:
            kind = source.format or ending(name) or "parquet"
            frame = reader.load(paths or None, "json" if kind in ("jsonl", "ndjson") else kind)
            if kind.lower() in ("parquet", "orc", "avro"):
                _check_plain_files(engine.session, name, frame.inputFiles())
        columns = frame.columns  # Spark Connect looks only when asked
    if _MALFORMED in columns:
        raise InputError(f'{name} has malformed records. Mend them or, if records span lines, set multiLine = "true"')
    return frame


def _check_plain_files(session: SparkSession, name: str, files: list[str]) -> None:
    """As `lakehouse.check_above`, through Spark's own file systems. A partition's folder is never a table's top."""
    above = {folder for file in files for folder in folders_above(unquote(file)) if "=" not in folder.split("/")[-1]}
    for folder, (kind, mark) in product(sorted(above, reverse=True), MARKS.items()):
        if _exists(session, f"{_literal(folder)}/{mark}"):
            raise refusal(name, kind, folder)


def _exists(session: SparkSession, pattern: str) -> bool:
    try:
        return bool(session.read.load([pattern, pattern], "binaryFile").columns)  # of one path, Spark logs any fault
    except Exception:  # nothing matches, or access is limited to the input's own folder
        return False


def _literal(path: str) -> str:
    """Spark takes a path as a pattern."""
    return re.sub(r"([][{}*?\\])", r"\\\1", path)


def copy_files(engine: Engine, source: Source, folder: Folder) -> list[str]:
    """Have the executors copy text files that only Spark reaches, so that we read them as we do any others."""
    assert isinstance(engine, SparkEngine)
    paths = [source.path] if isinstance(source.path, str) else list(source.path or ())

    def save(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
        for batch in batches:
            for row, path in enumerate(batch["path"].to_pylist()):
                own = (folder / sha256(path.encode()).hexdigest()[:16]).create()
                own.write_bytes(unquote(path.rpartition("/")[2]), batch["content"][row].as_buffer())
        yield from ()

    with _reading(paths[0]):
        engine.session.read.load(paths, "binaryFile").select("path", "content").mapInArrow(save, "unused int").collect()
    copies = [f"{folder.uri}/{path}" for path in folder.files() if COPY.fullmatch(path)]
    if not copies:
        raise InputError(f"{paths[0]} holds no records. Check the path")
    return sorted(copies, key=lambda path: path.rpartition("/")[2])


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Give only the kind of Spark's error, since its text may quote a record."""
    try:
        with cluster_faults():
            yield
    except InputError:
        raise
    except Exception as error:  # some come as py4j's own type
        kind = re.search(r"\[([A-Z_.]{8,})\]|\b([A-Z]\w+Exception)\b", str(error))
        cause = kind[1] or kind[2] if kind else type(error).__name__
        raise InputError(f"Spark cannot read {name} ({cause}). Check its name, format and contents") from None


def save_frame(frame: DataFrame, columns: Mapping[str, str], folder: Folder, *, local_times: bool) -> None:
    """Have the executors write `columns` (our name to the frame's) as Parquet files in `folder`.

    With `local_times`, timestamps are written as the session shows them. Otherwise they stay instants.
    """
    names = list(columns)
    # Dots and backticks in a name mean something to Spark, so columns go by position.
    numbered = frame.toDF(*(f"c{k}" for k in range(len(frame.columns))))
    chosen = numbered.select(
        *(numbered[frame.columns.index(own)].alias(f"k{k}") for k, own in enumerate(columns.values()))
    )
    if local_times:
        instants = [field.name for field in chosen.schema if isinstance(field.dataType, TimestampType)]
        chosen = (
            chosen.withColumns({name: chosen[name].cast("timestamp_ntz") for name in instants}) if instants else chosen
        )

    def save(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
        for number, table in enumerate(in_tables(iter(batches), TABLE_ROWS)):
            folder.write(f"part-{partition():05}-{number:05}.parquet", table.rename_columns(names))
        yield from ()

    with _reading("the table"):
        chosen.mapInArrow(save, "unused int").collect()
    if not folder.part_names():
        folder.write("part-empty.parquet", to_arrow_schema(chosen.schema).empty_table().rename_columns(names))


def session_zone(frame: DataFrame) -> str:
    zone = str(frame.sparkSession.conf.get("spark.sql.session.timeZone"))
    return "UTC" if re.fullmatch(r"(Etc/)?(UTC|GMT|UCT|Z|Zulu|Universal)?([+-]0[0:]*)?", zone) else zone


def open_parquet(session: SparkSession, folder: Folder) -> DataFrame:
    """One of our folders. Spark takes a path as a pattern, and a bare one as lying in its default file system."""
    return session.read.parquet(("file://" if folder.local else "") + _literal(folder.uri))


def on_this_machine(engine: Engine) -> bool:
    """Whether the tasks run where this process does, and so see its files."""
    assert isinstance(engine, SparkEngine)
    session = engine.session
    here = not type(session).__module__.startswith("pyspark.sql.connect") or session.client.host in _LOOPBACK
    return here and str(session.conf.get("spark.master", "")).startswith("local")
