"""The local engine: a thread for each core, and shuffles in memory. It is for jobs that fit one machine."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from arealink.engines import Send, Step, gather
from arealink.progress import track


def machine_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class LocalEngine:
    name: str = "local"
    cores: int = field(default_factory=machine_cores)

    def run(self, steps: Sequence[Step]) -> list[Any]:
        results: list[Any] = []
        mail: dict[int, list[tuple[str, pa.Table]]] = {}
        pool = ThreadPoolExecutor(self.cores)
        try:
            for step in steps:
                sent = defaultdict(list)
                with track(step.label, step.tasks) as advance:
                    for outputs in pool.map(partial(_work, step, mail), range(step.tasks)):
                        for output in outputs:
                            if isinstance(output, Send):
                                sent[output.to].append((output.name, output.table))
                            else:
                                results.append(output)
                        advance()
                mail = sent
        finally:
            pool.shutdown(cancel_futures=True)
        return results


def _work(step: Step, mail: dict[int, list[tuple[str, pa.Table]]], task: int) -> list[Any]:
    return list(step.work(task, gather(mail.pop(task, ()))))  # popped, so that memory is freed task by task
