"""Shuffles between many tasks, in two hops.

If each of n tasks sends to every other there are n * n pieces, and with thousands of tasks each is a few rows. So
senders and receivers are put in groups of about the square root of n, and a *relay* task serves each two groups. It
gathers what the one group has for the other, and deals that out. Rows move twice, in 2 * n ** 1.5 pieces, and arrive in
the same order. A table with no rows is not passed on.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isqrt
from typing import Any

import numpy as np

from arealink.engines.datasets import Addressed, Dataset, Output, Shuffled, Total
from arealink.engines.steps import Inputs, Step
from arealink.method.tables import to_numpy

MANY_TASKS = 128
"""From so many senders and receivers on, the pieces cost more than moving the rows again."""
_RECEIVER = "#receiver"
_Carriers = Mapping[Dataset | Total[Any], Shuffled]
"""For each dataset that is relayed, the one that carries its rows to the relays."""


def with_relays(steps: Sequence[Step]) -> list[Step]:
    """The steps, with one of relays after each that sends from many tasks to many."""
    every = []
    for number, step in enumerate(steps):
        receivers = {
            each: max((later.tasks for later in steps[number + 1 :] if each in later.reads), default=0)
            for each in step.writes
            if isinstance(each, Shuffled)
        }
        wide = {each: tasks for each, tasks in receivers.items() if min(tasks, step.tasks) >= MANY_TASKS}
        every += _in_two_hops(step, wide) if wide else [step]
    return every


def _in_two_hops(step: Step, receivers: Mapping[Shuffled, int]) -> list[Step]:
    """`receivers` are the number of tasks that read each dataset that is to be relayed."""
    carriers: _Carriers = {
        each: Shuffled(f"{each.name}_relayed", f"{each.schema} {_RECEIVER}:int32") for each in receivers
    }
    size = isqrt(max(step.tasks, *receivers.values()) - 1) + 1
    sender_groups, receiver_groups = -(-step.tasks // size), -(-max(receivers.values()) // size)
    send, writes = (
        partial(_send, step.work, carriers, size, receiver_groups),
        [carriers.get(each, each) for each in step.writes],
    )
    relay, relays = partial(_relay, carriers), sender_groups * receiver_groups
    return [
        replace(step, work=send, writes=writes),
        Step(f"{step.label} (relay)", relays, relay, [*carriers.values()], [*receivers], light=step.light),
    ]


def _send(
    work: Callable[[int, Any], Iterable[Output]],
    carriers: _Carriers,
    size: int,
    receiver_groups: int,
    task: int,
    inputs: Any,
) -> Iterator[Output]:
    for output in work(task, inputs):
        if output.of not in carriers:
            yield output
            continue
        rows = output.value
        rows = rows if isinstance(rows, Addressed) else Addressed(rows, np.full(len(rows), output.task), None, {})
        relay, more = (
            task // size * receiver_groups + rows.to // size,
            {**rows.more, _RECEIVER: rows.to.astype(np.int32)},
        )
        yield Output(carriers[output.of], replace(rows, to=relay, more=more))


def _relay(carriers: _Carriers, _: int, inputs: Inputs) -> Iterator[Output]:
    for dataset, carrier in carriers.items():
        if carrier in inputs:
            table = inputs.pop(carrier)
            yield Output(dataset, Addressed(table.drop_columns(_RECEIVER), to_numpy(table[_RECEIVER]), None, {}))
