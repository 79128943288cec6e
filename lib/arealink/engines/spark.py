"""The Spark engine. It uses only the DataFrame calls that Spark Connect has too.

Tables cross Spark's shuffle as Arrow blobs: the JVM copies bytes and never sees a record.
"""

import gc
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from arealink.engines import Send, Step, gather
from arealink.errors import InputError, limit_reached
from arealink.method.tables import texts, to_arrow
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
        if not steps[0].tasks:
            return self.run(steps[1:]) if steps[1:] else []
        mail = self.session.range(0, steps[0].tasks, 1, steps[0].tasks)
        for number, step in enumerate(steps):
            if number:
                mail = mail.repartitionById(step.tasks, "to")
            followers = steps[number + 1].tasks if number + 1 < len(steps) else 1
            mail = mail.mapInArrow(partial(_task, number, step, followers), _MAIL_DDL)
        with track(", ".join(step.label for step in steps)), cluster_faults():
            return _collect(mail)


@contextmanager
def cluster_faults() -> Iterator[None]:
    """Raise a failed job as an InputError if the remedy lies with whoever runs the cluster."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the type depends on the session's kind, and on where the task died
        if message := limit_reached(error):
            raise InputError(message) from None
        if lacking := re.search(r"No module named '([\w.]+)'", str(error)):
            raise InputError(
                f"Spark's executors cannot import {lacking[1]}. Install it there, name the right Python in "
                "spark.pyspark.python, or ship the environment with scripts/pack (docs/cluster.md)"
            ) from None
        raise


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
    _spare_imports(len(sys.modules))


@lru_cache(maxsize=1)
def _spare_imports(modules: int) -> None:
    """Spark collects garbage after every task, and going through numba's objects takes longer than a small task."""
    gc.collect()
    gc.freeze()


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
    """Built from buffers, since pa.array would have every worker import pandas."""
    numbers = to_arrow(np.array([to, step, sender, order], np.int32))
    body = pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(np.array([0, blob.size], np.int32)), blob])
    return pa.RecordBatch.from_arrays([*(numbers.slice(k, 1) for k in range(4)), texts([name]), body], schema=_MAIL)


def partition() -> int:
    from pyspark import TaskContext

    context = TaskContext.get()
    assert context is not None
    return context.partitionId()
