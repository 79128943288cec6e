"""Where the work runs. An engine has one verb: run a chain of steps, with a shuffle between each and the next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Ints
from arealink.method.tables import take, with_columns

Inbox = dict[str, pa.Table]
"""What a task was sent, by name: each name's tables stacked, in the order of the tasks that sent them."""


@dataclass(frozen=True)
class Send:
    """A table for task number `to` of the next step."""

    to: int
    name: str
    table: pa.Table


@dataclass(frozen=True)
class Step:
    """`tasks` calls of `work(task number, inbox)`, each made even if its inbox is empty.

    `work` must be picklable and safe to repeat. Whatever it yields that is not a `Send` goes to the
    driver, so it must be small. Large results belong in files.
    """

    label: str
    tasks: int
    work: Callable[[int, Inbox], Iterable[Any]]


class Engine(Protocol):
    """The local engine or Spark."""

    @property
    def name(self) -> str: ...

    @property
    def cores(self) -> int: ...

    def run(self, steps: Sequence[Step]) -> list[Any]:
        """Run the steps in order; return what they yielded for the driver, by step and then by task."""
        ...


def scatter(name: str, table: pa.Table, to: Ints, rows: Ints | None = None, **more: Array) -> Iterator[Send]:
    """Send row `rows[i]` of a table (by default row i), and item i of `more` columns, to task `to[i]`, in order."""
    sizes = np.bincount(to)
    order = np.argsort(to.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort, for small integers
    table, ends = table.combine_chunks(), np.cumsum(sizes)
    for task in np.flatnonzero(sizes).tolist():
        items = order[ends[task] - sizes[task] : ends[task]]
        taken = take(table, items if rows is None else rows[items])
        yield Send(task, name, with_columns(taken, **{key: column[items] for key, column in more.items()}))


def gather(mail: Iterable[tuple[str, pa.Table]]) -> Inbox:
    """Stack a task's mail by name."""
    tables: dict[str, list[pa.Table]] = {}
    for name, table in mail:
        tables.setdefault(name, []).append(table)
    return {name: pa.concat_tables(parts) for name, parts in tables.items()}
