"""The Spark engine. Its jobs use only the DataFrame calls that Spark 3.5 and Spark Connect both have.

Where tasks open the run folder themselves, all the steps of a call are one job. Where Spark opens it for them, a job
ends at each step that keeps a dataset, and Spark's writer commits all of that step's shuffle blocks.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from arealink.engines.cluster import count_cores, explained_faults, is_connect
from arealink.engines.datasets import BLOCKS, Dataset, Kept, Part, Stored, Total, new_id, pack
from arealink.engines.jvm import hadoop_files
from arealink.engines.local import LocalEngine
from arealink.engines.relays import with_relays
from arealink.engines.shuffle import (
    COLUMNS,
    FAN_IN,
    FAULT,
    ROWS,
    TASKS,
    TOTALS,
    SparkStage,
    block,
    merged_totals,
    partition_keys,
)
from arealink.engines.steps import PARTS, Outputs, Step, make_folders, passed_on
from arealink.errors import InputError, StorageError
from arealink.files.storage import Folder, is_part, reachable
from arealink.progress import track
from arealink.spec.settings import FileAccess

LIGHT_TASKS = 8
"""How many tasks of a light step make one of Spark's."""
_WRITING = {"maxRecordsPerFile": "0", "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false"}
# Parquet would otherwise gather a hundred blocks in the JVM's heap before it looked at their size.
_BLOCK_FILES = {
    "parquet.block.size": str(32 << 20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.check.estimate": "false",
    "parquet.enable.dictionary": "false",
    "compression": "snappy",
}
_SQL_TYPES = {
    "string": "string", "binary": "binary", "bool": "boolean", "float": "float", "double": "double",
    "int8": "byte", "int16": "short", "int32": "int", "int64": "long", "date32[day]": "date",
}  # fmt: skip


@dataclass(frozen=True)
class SparkEngine:
    session: SparkSession
    files: FileAccess = "auto"
    name: str = "spark"

    @property
    def cores(self) -> int:
        return count_cores(self.session)

    def file_system(self, uri: str) -> Any:
        """Hadoop's file system for a URI, if the driver is to use it."""
        return None if self.files == "arrow" or is_connect(self.session) else hadoop_files(self.session, uri)

    def opens(self, place: str) -> bool:
        """Whether Spark opens the files at a place, with its own credentials, so that tasks never do."""
        folder = Folder.at(place)
        if self.files == "spark" or not reachable(place):
            return True
        return not folder.local and self.file_system(folder.uri) is not None

    def run(self, steps: Sequence[Step], folder: Folder | None = None, frame: DataFrame | None = None) -> Outputs:
        """With a `frame`, the one step has a task for each of its partitions, whose inputs are its Arrow batches."""
        steps = with_relays([step for step in steps if step.tasks])
        place = folder or next((each.folder for step in steps for each in step.reads if isinstance(each, Stored)), None)
        call = _Call(self, steps, folder, place is not None and self.opens(place.uri))
        if not call.spark_writes:
            make_folders(steps, folder)
        first = 0
        for number, step in enumerate(steps, 1):
            if number == len(steps) or (call.spark_writes and any(isinstance(each, Kept) for each in step.writes)):
                with self.job(", ".join(each.label for each in steps[first:number])):
                    call.run(range(first, number), frame)
                first = number
        if frame is None and sum(call.totals[TASKS.name]) != sum(step.tasks for step in steps):
            raise RuntimeError("Spark has not run every task")
        return Outputs(folder, call.totals)

    def put(self, dataset: Kept, tables: Iterable[tuple[int, pa.Table]], folder: Folder) -> Stored:
        if not self.opens(folder.uri):
            return LocalEngine().put(dataset, tables, folder)
        parts, inner = [], (folder / f"{dataset.name}{BLOCKS}").create()
        for task, table in tables:
            pieces = enumerate(pack(dataset.check(table)))
            blocks = pa.Table.from_batches(block(task, task, 0, k, dataset.name, blob, False) for k, blob in pieces)
            inner.write(name := f"part-{task:05}-{new_id()}.parquet", blocks, row_group=1)
            parts.append(Part(task, 0, task, len(table), f"{dataset.name}{BLOCKS}/{name}"))
        return Stored(dataset.name, folder, tuple(parts))

    def parquet_files(self, stored: Stored) -> list[str]:
        if not any(BLOCKS in part.file for part in stored.parts):
            return LocalEngine().parquet_files(stored)
        folder = stored.folder / (name := f"{stored.name}-{new_id()}")
        with self.job(f"write {stored.name}"):
            self.frame_of(stored).write.options(**_WRITING).parquet(spark_path(folder.uri))
            files = [file for file in folder.files() if is_part(file) and not file.startswith(".")]
            rows = self.session.read.parquet(*(spark_path(f"{folder.uri}/{file}") for file in files)).count()
        if rows != stored.rows:
            raise StorageError(f"{folder.uri} shows {rows:,} rows, and {stored.rows:,} were written. Link again")
        return [f"{name}/{file}" for file in files]

    def frame_of(self, stored: Stored) -> DataFrame:
        """A dataset of results as plain rows, with a partition for each of its parts."""
        step = Step(f"write {stored.name}", len(stored.parts), lambda *_: (), [stored.one_to_a_task()])
        schema, columns = self._plain(stored.read(min(stored.parts, key=lambda part: part.rows)).schema)
        stage, frame = _Call(self, [step], stored.folder, self.opens(stored.folder.uri)).stage(0, None)
        return frame.mapInArrow(_named(step.label, stage.rows, schema), columns)

    def frame_from(self, table: pa.Table) -> DataFrame:
        """A small table of results as a DataFrame. Spark 3.5 takes no Arrow table."""
        schema, columns = self._plain(table.schema)
        return self.session.range(0, 1, 1, 1).mapInArrow(lambda _: table.cast(schema).to_batches(), columns)

    @contextmanager
    def job(self, label: str) -> Iterator[None]:
        """Show a label in the log and in Spark's UI, and explain what goes wrong."""
        context = None if is_connect(self.session) else self.session.sparkContext
        before: Any = context and context.getLocalProperty("spark.job.description")
        try:
            if context:
                context.setJobDescription(f"arealink: {label}")
            with track(label), explained_faults(self.session):
                yield
        finally:
            if context:
                context.setJobDescription(before)

    @cached_property
    def large_types(self) -> bool:
        return self.session.conf.get("spark.sql.execution.arrow.useLargeVarTypes", "false").lower() == "true"  # type: ignore[union-attr]

    def _plain(self, schema: pa.Schema) -> tuple[pa.Schema, str]:
        """The Arrow schema in which Spark takes rows of this one, and the same in SQL."""
        kinds = {each.name: _in_spark(each.name, each.type, self.large_types) for each in schema}
        columns = (f"`{name.replace('`', '``')}` {kind}" for name, (_, kind) in kinds.items())
        return pa.schema({name: kind for name, (kind, _) in kinds.items()}), ", ".join(columns)


@dataclass
class _Call:
    """One call of `SparkEngine.run`, and what its jobs have left so far."""

    engine: SparkEngine
    steps: Sequence[Step]
    folder: Folder | None
    spark_writes: bool
    totals: dict[str, list[Any]] = field(default_factory=lambda: merged_totals(()))
    written: dict[str, str] = field(default_factory=dict)
    """The folder in which Spark last wrote each dataset's blocks."""

    def run(self, numbers: range, frame: DataFrame | None) -> None:
        """Run some steps as one job."""
        given, place = frame, f"step-{numbers[-1]}-{new_id()}{BLOCKS}"
        for number in numbers:
            stage, blocks = self.stage(number, frame if given is None else None, numbers)
            stage = replace(stage, written_to=place if self.spark_writes else None)
            work = _named(stage.step.label, stage.run if given is None else stage.take_in)
            frame = (given or blocks).mapInArrow(work, COLUMNS)
        assert frame is not None
        writes = self.spark_writes and any(isinstance(each, Kept) for each in stage.step.writes)
        if writes and self.folder:
            writer = frame.write.options(**_WRITING, **_BLOCK_FILES).partitionBy("dataset")
            writer.parquet(spark_path(f"{self.folder.uri}/{place}"))
            frame = self._read(TOTALS, [f"{self.folder.uri}/{place}/dataset={TOTALS}"])
        frame = frame.where(sql.col("dataset") == TOTALS)
        while stage.size > 2:  # the driver gets two tasks' totals at most
            size = -(-stage.size // FAN_IN)
            stage = replace(stage, step=Step("add up", 0, stage.step.work), size=size, followers=1, passed_on=set())
            frame = _routed(frame, size).mapInArrow(_named("add up", stage.run), COLUMNS)
        totals = merged_totals(row.blob for row in sorted(frame.collect(), key=lambda row: row.sender))
        if FAULT.name in totals:
            raise InputError(FAULT.merge(totals[FAULT.name]))
        if writes:
            self._commit(self.steps[numbers.start : numbers.stop], place, totals)
        for name, values in totals.items():
            self.totals[name] += values

    def stage(self, number: int, previous: DataFrame | None, job: range = range(1)) -> tuple[SparkStage, DataFrame]:
        """A step as Spark runs it, and the blocks that it gets: the `previous` stage's, and those read from files."""
        step, size, onward = self.steps[number], self._size(number), passed_on(self.steps, number)
        frames = [] if previous is None else [previous]  # first in the union, or its partitions would be renumbered
        expected: dict[tuple[str, int], int] = {}
        made = {each.name for earlier in self.steps[job.start : number] for each in earlier.writes}
        for each in (each for each in step.reads if self.spark_writes and each.name not in made):
            if isinstance(each, Stored):
                frames += [self._read_stored(each)] if each.parts else []
                for part in each.parts:
                    expected[each.name, part.task] = expected.get((each.name, part.task), 0) + part.rows
            else:
                frames += [self._read(each.name, [self.written[each.name]])] if each.name in self.written else []
                writer = max(k for k in range(number) if each in self.steps[k].writes)
                rows = ROWS.merge(self.totals[ROWS.name]) if ROWS.name in self.totals else {}
                expected |= {key[1:]: count for key, count in rows.items() if key[:2] == (writer, each.name)}
        wanted = {each.name for each in step.reads if self.spark_writes or isinstance(each, Dataset)}
        totals = [FAULT, TASKS, ROWS, PARTS, *(each for any_step in self.steps for each in any_step.writes)]
        stage = SparkStage(
            step=replace(step, reads=()) if self.spark_writes else step,
            number=number,
            size=size,
            followers=self._size(number + 1) if number + 1 < len(self.steps) else 1,
            passed_on=onward & made,
            wanted=wanted,
            totals={each.name: each for each in totals if isinstance(each, Total)},
            folder=self.folder,
            writing=new_id(),
            written_to=None,
            expected=expected,
            large_types=self.engine.large_types,
        )
        if not frames:
            return stage, self.engine.session.range(0, size, 1, size)
        return stage, _routed(reduce(lambda a, b: a.unionByName(b), frames), size)

    def _size(self, number: int) -> int:
        step = self.steps[number]
        return -(-step.tasks // LIGHT_TASKS) if step.light else step.tasks

    def _read(self, name: str, uris: Iterable[str]) -> DataFrame:
        frame = self.engine.session.read.schema(COLUMNS).parquet(*map(spark_path, uris))
        return frame.withColumn("dataset", sql.lit(name))

    def _read_stored(self, stored: Stored) -> DataFrame:
        frame = self._read(stored.name, sorted({f"{stored.folder.uri}/{part.file}" for part in stored.parts}))
        keys = (f"'{part.file.rpartition('/')[2]} {part.sender} {part.order}', {part.task}" for part in stored.parts)
        task = f"map({', '.join(keys)})[concat_ws(' ', _metadata.file_name, sender, `order`)]"
        return frame.withColumn("to", sql.expr(task)).dropna(subset="to")

    def _commit(self, steps: Sequence[Step], place: str, totals: dict[str, list[Any]]) -> None:
        """Note where the blocks are, and give each part the name that Spark chose for its task's file."""
        assert self.folder is not None
        files = [f"{place}/{path}" for path in (self.folder / place).files()]
        for each in (each for step in steps for each in step.writes):
            self.written.pop(each.name, None)
        for name in {path.split("/")[1].removeprefix("dataset=") for path in files}:
            self.written[name] = f"{self.folder.uri}/{place}/dataset={name}"
        by_task = {found[0]: path for path in files if (found := re.match(r".*/part-\d+", path))}
        parts = PARTS.merge(totals[PARTS.name])
        if lost := [part.file for _, part in parts if part.file not in by_task]:
            raise StorageError(f"{self.folder.uri}/{lost[0]} is missing, though Spark wrote it. Link again")
        totals[PARTS.name] = [[(name, replace(part, file=by_task[part.file])) for name, part in parts]]


def spark_path(uri: str) -> str:
    """Spark takes a path as a pattern, and a bare one as lying in its default file system."""
    return ("" if "://" in uri else "file://") + re.sub(r"([][{}*?\\])", r"\\\1", uri)


def _in_spark(name: str, kind: pa.DataType, large: bool) -> tuple[pa.DataType, str]:
    """The Arrow type in which Spark takes a column of this one, and the same in SQL."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_list(kind):
        item, sql_type = _in_spark(name, kind.value_type, large)
        return pa.list_(item), f"array<{sql_type}>"
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC"), "timestamp" if kind.tz else "timestamp_ntz"
    if pa.types.is_decimal128(kind):
        return kind, f"decimal({kind.precision}, {kind.scale})"
    kind = pa.int64() if pa.types.is_unsigned_integer(kind) else kind
    if str(kind) not in _SQL_TYPES:
        raise InputError(f'a table of Spark\'s cannot take the column "{name}", of type {kind}. Write Parquet')
    wide = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
    return wide.get(kind, kind) if large else kind, _SQL_TYPES[str(kind)]


def _routed(blocks: DataFrame, size: int) -> DataFrame:
    """Each block in partition `to` modulo `size`."""
    keys = ", ".join(map(str, partition_keys(size).tolist()))
    return blocks.repartition(size, sql.expr(f"array({keys})[`to` % {size}]"))


def _named(label: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function under the name by which Spark's query plans show it."""
    named: Any = partial(function, *arguments)
    named.__name__ = label
    return named
