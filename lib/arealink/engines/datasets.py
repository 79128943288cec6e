"""What steps read and write: datasets with a name and a schema, and small totals for the driver."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arealink.errors import StorageError
from arealink.files.storage import Folder
from arealink.method.arrays import Array, Ints
from arealink.method.tables import take, to_numpy, with_columns

T = TypeVar("T")
BLOCKS = ".blocks.parquet"
"""Added to the name of a dataset's folder where Spark wrote it: the rows of its files are shuffle blocks."""
_BLOCK_BYTES = 1 << 20
_TAKEN_ROWS = 8_192


class Output(NamedTuple):
    """One thing that a task yields. `task` is the one that a shuffled table is for."""

    of: "Dataset | Total[Any]"
    value: Any
    task: int = 0

    def by_task(self) -> Iterator["Output"]:
        """Itself or, if its value is `Addressed`, a table for each task."""
        if isinstance(self.value, Addressed):
            yield from (Output(self.of, table, task) for task, table in self.value.pieces())
        else:
            yield self


@dataclass(frozen=True)
class Dataset:
    name: str
    schema: str
    """Its columns, as `name:type`. A type that ends in `[]` is a matrix. A name with a `*` stands for any number of
    columns, such as one for each field, and the type `*` for any type."""

    @property
    def columns(self) -> list[str]:
        return [column.partition(":")[0] for column in self.schema.split()]

    def check(self, table: pa.Table) -> pa.Table:
        """The table, which must have just the declared columns."""
        declared = dict(column.split(":") for column in self.schema.split())
        found = {column.name: _type_name(column.type) for column in table.schema}
        odd = {name for name in declared if "*" not in name and name not in found}
        for name, kind in found.items():
            wanted = declared.get(name) or next((declared[key] for key in declared if fnmatchcase(name, key)), None)
            odd |= set() if wanted in (kind, "*") else {f"{name}:{kind}"}
        if odd:
            raise TypeError(f"a table differs from the schema of {self.name} in {', '.join(sorted(odd))}")
        return table


@dataclass(frozen=True)
class Addressed:
    """Rows for many tasks: row `rows[i]` of a table (by default row i), with item i of `more` columns, is for task
    `to[i]`."""

    table: pa.Table
    to: Ints
    rows: Ints | None
    more: Mapping[str, Array]

    def pieces(self) -> Iterator[tuple[int, pa.Table]]:
        """Each task that has rows, with those in order."""
        sizes = np.bincount(self.to)
        order = np.argsort(self.to.astype(np.min_scalar_type(len(sizes))), kind="stable")  # small integers sort fastest
        table, ends = self.table.combine_chunks(), np.cumsum(sizes)
        tasks, starts = np.flatnonzero(sizes), ends - sizes
        # Small pieces are taken together and then sliced, or with many tasks the calls would cost more than the rows.
        for some in np.split(tasks, np.flatnonzero(np.diff(starts[tasks] // _TAKEN_ROWS)) + 1) if len(tasks) else ():
            items = order[starts[some[0]] : ends[some[-1]]]
            taken = take(table, items if self.rows is None else self.rows[items])
            taken = with_columns(taken, **{name: column[items] for name, column in self.more.items()})
            pieces = zip(some.tolist(), (starts[some] - starts[some[0]]).tolist(), sizes[some].tolist(), strict=True)
            yield from ((task, taken.slice(start, size)) for task, start, size in pieces)


class Shuffled(Dataset):
    """Rows that one step sends to the tasks of a later one. They last for one call of `Engine.run`."""

    def to(self, task: int, table: pa.Table) -> Output:
        return Output(self, self.check(table), task)

    def scatter(self, table: pa.Table, to: Ints, rows: Ints | None = None, **more: Array) -> Iterator[Output]:
        """Send rows as `Addressed` describes."""
        self.check(with_columns(table.slice(0, 0), **{name: column[:0] for name, column in more.items()}))
        yield Output(self, Addressed(table, to, rows, more))


@dataclass(frozen=True)
class Kept(Dataset):
    """Rows that are kept in files. A later task reads the parts that the task of its own number wrote."""

    ending: str = "arrow"

    def part(self, table: pa.Table) -> Output:
        return Output(self, self.check(table))


@dataclass(frozen=True)
class Total(Generic[T]):
    """A small value for the driver. Values are merged on the way, so the driver gets a few however many tasks ran."""

    name: str
    merge: Callable[[Sequence[T]], T] = field(compare=False)
    """It must be associative, and its result must not grow with the records."""

    def of(self, value: T) -> Output:
        return Output(self, value)


def added(values: Sequence[Any]) -> Any:
    """The merge for numbers, arrays and counters."""
    return sum(values[1:], values[0])


def listed(lists: Sequence[list[T]]) -> list[T]:
    """The merge for lists."""
    return [item for items in lists for item in items]


def by_key(merge: Callable[[Sequence[T]], T]) -> Callable[[Sequence[dict[int, T]]], dict[int, T]]:
    """The merge for dictionaries, whose values of one key are merged by `merge`."""

    def merge_each(parts: Sequence[dict[int, T]]) -> dict[int, T]:
        keys = sorted({key for part in parts for key in part})
        return {key: merge([part[key] for part in parts if key in part]) for key in keys}

    return merge_each


@dataclass(frozen=True, order=True)
class Part:
    """One table of a kept dataset."""

    sender: int
    order: int
    """The task that wrote it, and its place among what that task yielded."""
    task: int
    """The task that reads it."""
    rows: int
    file: str
    """Its path from the dataset's folder."""


@dataclass(frozen=True)
class Stored:
    """A committed dataset: the manifest of the parts that the tasks' successful attempts wrote. No folder is listed."""

    name: str
    folder: Folder
    parts: tuple[Part, ...]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def tasks(self) -> int:
        """How many tasks it takes to read every part."""
        return max((part.task for part in self.parts), default=-1) + 1

    def one_to_a_task(self) -> "Stored":
        return replace(self, parts=tuple(replace(part, task=task) for task, part in enumerate(self.parts)))

    def for_task(self, task: int) -> "Stored":
        return replace(self, parts=tuple(replace(part, task=task) for part in self.parts))

    def within(self, folder: Folder) -> "Stored":
        """The same parts, by their paths from a folder that holds this dataset's."""
        path = f"{self.folder.uri}/".removeprefix(f"{folder.uri}/")
        return Stored(self.name, folder, tuple(replace(part, file=path + part.file) for part in self.parts))

    def replaced(self, newer: "Stored") -> "Stored":
        """With the parts of another dataset of the same folder, in place of any that are for the same tasks."""
        tasks = {part.task for part in newer.parts}
        parts = [*(part for part in self.parts if part.task not in tasks), *newer.parts]
        return replace(self, parts=tuple(sorted(parts, key=lambda part: part.task)))

    def read(self, part: Part) -> pa.Table:
        """A part that is missing, or has lost rows, is an error."""
        if BLOCKS not in part.file:
            table = self.folder.read(part.file)
        else:
            with self.folder.reading(part.file) as file:
                blocks = pq.read_table(file, filters=[("sender", "=", part.sender), ("order", "=", part.order)])
            pieces = take(blocks["blob"], np.argsort(to_numpy(blocks["piece"])))
            table = pa.concat_tables([unpack(blob.as_buffer()) for blob in pieces] or [pa.table({})])
        if len(table) != part.rows:
            cause = f"{self.folder.uri}/{part.file} has {len(table):,} rows, and {part.rows:,} were written"
            raise StorageError(f"{cause}. Remove it, and run the linkage again")
        return table

    def tables(self) -> Iterator[pa.Table]:
        return map(self.read, self.parts)

    def of_task(self, task: int) -> pa.Table:
        return pa.concat_tables(self.read(part) for part in self.parts if part.task == task)


def new_id() -> str:
    return uuid.uuid4().hex[:12]


def write_part(dataset: Kept, table: pa.Table, folder: Folder, writing: str, task: int, order: int) -> Part:
    """`writing` is a `new_id` that keeps these files apart from those of any other call that could differ."""
    name = f"part-{task:05}-{order}-{writing}.{dataset.ending}"
    (folder / dataset.name).write(name, table)
    return Part(task, order, task, len(table), f"{dataset.name}/{name}")


def pack(table: pa.Table) -> Iterator[pa.Buffer]:
    """A table as one or more pieces of bytes. In this form Spark moves records without looking at them."""
    rows = max(1, len(table) * _BLOCK_BYTES // max(table.nbytes, 1))
    for start in range(0, max(len(table), 1), rows):
        yield pack_whole(table.slice(start, rows))


def pack_whole(table: pa.Table) -> pa.Buffer:
    """A table as one piece of bytes, however long."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def unpack(piece: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(piece).read_all()


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_fixed_size_list(kind):
        return f"{kind.value_type}[]"
    return str(kind.value_type if pa.types.is_dictionary(kind) else kind)
