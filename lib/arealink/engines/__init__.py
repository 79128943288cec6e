"""Where the work runs. An engine has one verb: run a chain of steps, with a shuffle between each and the next."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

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

    name: str
    cores: int

    def run(self, steps: Sequence[Step]) -> list[Any]:
        """Run the steps in order; return what they yielded for the driver, by step and then by task."""
        ...
