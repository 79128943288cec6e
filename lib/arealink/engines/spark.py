"""The Spark engine. It uses only the DataFrame calls that Spark Connect has too.

Tables cross Spark's shuffle as Arrow blobs: the JVM copies bytes and never sees a record.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from arealink.engines import Send, Step, gather
from arealink.errors import InputError
from arealink.progress import track

_MAIL = pa.schema([("to", pa.int32()), ("step", pa.int32()), ("sender", pa.int32()), ("order", pa.int32()),
                   ("name", pa.string()), ("blob", pa.binary())])  # fmt: skip
_MAIL_DDL = "to int, step int, sender int, order int, name string, blob binary"
_RESULT, _FAULT, _DONE = "driver result", "driver fault", "task done"
_BLOB_BYTES = 32 << 20


@dataclass(frozen=True)
class SparkEngine:
    session: SparkSession
    cores: int
    name: str = "spark"

    def run(self, steps: Sequence[Step]) -> list[Any]:
        mail = self.session.range(0, steps[0].tasks, 1, steps[0].tasks)
        for number, step in enumerate(steps):
            if number:
                mail = mail.repartitionById(step.tasks, "to")
            followers = steps[number + 1].tasks if number + 1 < len(steps) else 1
            mail = mail.mapInArrow(partial(_task, number, step, followers), _MAIL_DDL)
        with track(", ".join(step.label for step in steps)):
            return _collect(mail)


def _collect(mail: DataFrame) -> list[Any]:
    """What the tasks addressed to the driver. A fault in the user's input is raised here, with its own message."""
    rows = sorted(mail.collect(), key=lambda row: (row.step, row.sender, row.order))
    for row in rows:
        if row.name == _FAULT:
            raise InputError(bytes(row.blob).decode())
    return [pickle.loads(row.blob) for row in rows if row.name == _RESULT]


def _task(number: int, step: Step, followers: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    letters, fault = [], None
    for batch in batches:
        if "blob" not in batch.schema.names:
            continue
        envelopes = zip(*(batch[column].to_pylist() for column in ("sender", "order", "name")), strict=True)
        for row, (sender, order, name) in enumerate(envelopes):
            if name == _RESULT:  # passed along the chain, since only its end reaches the driver
                yield batch.slice(row, 1)
            elif name == _FAULT:
                fault = InputError(batch["blob"][row].as_py().decode())
            elif name != _DONE:
                letters.append((sender, order, name, batch["blob"][row].as_buffer()))

    def work() -> Iterable[Any]:
        if fault:
            raise fault
        letters.sort(key=lambda letter: letter[:2])
        return step.work(partition(), gather((name, pa.ipc.open_stream(blob).read_all()) for *_, name, blob in letters))

    yield from _post(number, followers, work)


def _post(step: int, followers: int, work: Callable[[], Iterable[Any]]) -> Iterator[pa.RecordBatch]:
    """The outputs of `work()` as mail. A fault goes to all of the next step's tasks, so that none of them starts."""
    sender, order = partition(), 0
    try:
        for output in work():
            for to, name, blob in _letters(output, sender):
                order += 1
                yield _letter(to, step, sender, order, name, blob)
    except InputError as error:
        for to in range(followers):
            yield _letter(to, step, sender, order, _FAULT, pa.py_buffer(str(error).encode()))
    # Adaptive execution would skip the steps after one that sent nothing.
    yield _letter(sender, step, sender, order, _DONE, pa.py_buffer(b""))


def _letters(output: Any, sender: int) -> Iterator[tuple[int, str, pa.Buffer]]:
    if not isinstance(output, Send):
        yield sender, _RESULT, pa.py_buffer(pickle.dumps(output))
        return
    table = output.table
    rows = max(1, len(table) * _BLOB_BYTES // max(table.nbytes, 1))
    for start in range(0, max(len(table), 1), rows):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table.slice(start, rows))
        yield output.to, output.name, sink.getvalue()


def _letter(to: int, step: int, sender: int, order: int, name: str, blob: pa.Buffer) -> pa.RecordBatch:
    offsets = pa.array([0, blob.size], pa.int32()).buffers()[1]
    columns = [[to], [step], [sender], [order], [name], pa.Array.from_buffers(pa.binary(), 1, [None, offsets, blob])]
    return pa.record_batch(columns, schema=_MAIL)


def partition() -> int:
    from pyspark import TaskContext

    context = TaskContext.get()
    assert context is not None
    return context.partitionId()
