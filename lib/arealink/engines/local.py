"""The local engine: a thread for each core, and shuffles that spill to disk."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from arealink.engines.datasets import Kept, Output, Shuffled, Stored, Total, new_id, write_part
from arealink.engines.relays import with_relays
from arealink.engines.steps import Outputs, Step, make_folders, passed_on, with_parts_written
from arealink.engines.waiting import Piece, Waiting
from arealink.files.storage import Folder
from arealink.progress import track

_MERGED_AT = 16
"""How many values of a total may wait to be merged."""


def machine_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class LocalEngine:
    name: str = "local"
    cores: int = field(default_factory=machine_cores)
    quiet: bool = False
    """Whether to show no progress."""

    def run(self, steps: Sequence[Step], folder: Folder | None = None) -> Outputs:
        make_folders(steps := with_relays(steps), folder)
        totals: dict[str, list[Any]] = defaultdict(list)
        sent: dict[tuple[str, int], list[Any]] = defaultdict(list)
        waiting, pool = Waiting(folder), ThreadPoolExecutor(self.cores)
        try:
            for number, step in enumerate(steps):
                later = passed_on(steps, number)
                earlier, sent = sent, defaultdict(list, {key: sent[key] for key in sent if key[0] in later})
                with track(step.label, step.tasks, quiet=self.quiet) as advance:
                    for outputs in pool.map(
                        partial(_task, step, earlier, waiting, folder, new_id()), range(step.tasks)
                    ):
                        for of, value, task in outputs:
                            values = totals[of.name] if isinstance(of, Total) else sent[of.name, task]
                            values.append(value)
                            if isinstance(of, Total) and len(values) == _MERGED_AT:
                                values[:] = [of.merge(values)]
                        advance()
        finally:
            pool.shutdown(cancel_futures=True)
        return Outputs(folder, dict(totals))

    def put(self, dataset: Kept, tables: Iterable[tuple[int, pa.Table]], folder: Folder) -> Stored:
        (folder / dataset.name).create()
        parts = (write_part(dataset, dataset.check(table), folder, new_id(), task, 0) for task, table in tables)
        return Stored(dataset.name, folder, tuple(parts))

    def parquet_files(self, stored: Stored) -> list[str]:
        return [part.file for part in stored.parts]


def _task(
    step: Step, sent: dict[tuple[str, int], list[Any]], waiting: Waiting, folder: Folder | None, writing: str, task: int
) -> list[Output]:
    own = (
        (each.name, waiting.take(item) if isinstance(item, Piece) else item)
        for each in step.reads
        for item in sent.pop((each.name, task), ())  # freed task by task
    )
    outputs, row_bytes = [], dict[str, float]()
    for of, value, to in with_parts_written(step.perform(task, step.gather(task, own, folder)), folder, writing, task):
        if isinstance(of, Shuffled) and len(value):
            if of.name not in row_bytes:  # measuring each of many small tables would be slow
                row_bytes[of.name] = value.nbytes / len(value)
            value = waiting.put(of.name, to, value, int(row_bytes[of.name] * len(value)))
        outputs.append(Output(of, value, to))
    return outputs
