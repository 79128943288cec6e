"""Counting the words of the fields that are compared word by word."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from arealink.engines import Inbox, Send, Step, scatter
from arealink.method.compare.rarity import split_words
from arealink.method.frequency import Common, count_values, merge_common
from arealink.method.tables import table_of, to_numpy
from arealink.pipeline.job import Job
from arealink.pipeline.read import Read


def count_words(job: Job, read: Read) -> dict[int, Common]:
    """For each field with a `words` level, its commonest words in the whole input."""
    fields, tasks = [f for f, field in enumerate(job.layout.fields) if field.by_words], len(read.parts)
    if not fields:
        return {}
    parts = job.engine.run([
        Step("split words", tasks, partial(_split, read, fields, tasks)),
        Step("count words", tasks, partial(_count, fields)),
    ])  # fmt: skip
    return {f: merge_common(own) for f, own in zip(fields, zip(*parts, strict=True), strict=True)}


def _split(read: Read, fields: list[int], tasks: int, task: int, _: Inbox) -> Iterator[Send]:
    records = (read.folder / "coded").read(read.parts[task])
    for f in fields:
        word, count = np.unique(split_words(records[f"text_{f}"])[1], return_counts=True)
        yield from scatter(str(f), table_of(word=word, count=count), (word % np.uint64(tasks)).view(np.int64))


def _count(fields: list[int], _: int, inbox: Inbox) -> Iterator[list[Common]]:
    nothing = table_of(word=np.zeros(0, np.uint64), count=np.zeros(0, np.int64))
    yield [count_values(*map(to_numpy, inbox.get(str(f), nothing).columns)) for f in fields]
