"""The Spark engine. It uses only the DataFrame calls that Spark Connect has too.

Tables cross Spark's shuffle as Arrow blobs: the JVM copies bytes and never sees a record.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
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
_RESULT, _FAULT = "driver result", "driver fault"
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
            mail = mail.mapInArrow(partial(_task, number, step), _MAIL_DDL)
        with track(", ".join(step.label for step in steps)):
            return collect(mail)


def collect(mail: DataFrame) -> list[Any]:
    """What the tasks addressed to the driver. A fault in the user's input is raised here, with its own message."""
    rows = sorted(mail.collect(), key=lambda row: (row.step, row.sender, row.order))
    for row in rows:
        if row.name == _FAULT:
            raise InputError(bytes(row.blob).decode())
    return [pickle.loads(row.blob) for row in rows]


def map_frame(frame: DataFrame, work: Any) -> list[Any]:
    """Call `work(partition number, its Arrow batches)` on the executors, and collect the small things it yields."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return _post(0, lambda: work(_partition(), batches))

    return collect(frame.mapInArrow(task, _MAIL_DDL))


def _task(number: int, step: Step, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    letters, failed = [], False
    for batch in batches:
        if "blob" not in batch.schema.names:
            continue
        for row, (sender, order, name) in enumerate(zip(*(batch[c].to_pylist() for c in _MAIL.names[2:5]), strict=True)):
            if name in (_RESULT, _FAULT):  # passed along the chain, since only its end reaches the driver
                failed |= name == _FAULT
                yield batch.slice(row, 1)
            else:
                letters.append((sender, order, name, batch["blob"][row].as_buffer()))
    letters.sort(key=lambda letter: letter[:2])
    if not failed:
        inbox = gather((name, pa.ipc.open_stream(blob).read_all()) for _, _, name, blob in letters)
        del letters
        yield from _post(number, lambda: step.work(_partition(), inbox))


def _post(step: int, work: Any) -> Iterator[pa.RecordBatch]:
    """The outputs of `work()` as mail."""
    sender, order = _partition(), 0
    try:
        for output in work():
            for to, name, blob in _letters(output, sender):
                order += 1
                yield _letter(to, step, sender, order, name, blob)
    except InputError as error:
        yield _letter(sender, step, sender, order, _FAULT, pa.py_buffer(str(error).encode()))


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


def _partition() -> int:
    from pyspark import TaskContext

    context = TaskContext.get()
    assert context is not None
    return context.partitionId()
