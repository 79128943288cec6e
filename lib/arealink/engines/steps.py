"""A step, and how one of its tasks is run. Both engines share this."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa

from arealink.engines.datasets import Dataset, Kept, Output, Part, Stored, Total, listed, write_part
from arealink.files.storage import Folder

T = TypeVar("T")
U = TypeVar("U")
PARTS: Total[list[tuple[str, Part]]] = Total("parts", listed)
"""The parts that were written, each with its dataset's name. They make the manifests."""


@dataclass(frozen=True)
class Inputs:
    """What a task reads: for each dataset, its tables stacked in the order of the tasks that wrote them.

    A dataset that has nothing for this task is absent.
    """

    tables: dict[str, pa.Table]

    def __contains__(self, dataset: Dataset) -> bool:
        return dataset.name in self.tables

    def __getitem__(self, dataset: Dataset) -> pa.Table:
        return self.tables[dataset.name]

    def get(self, dataset: Dataset) -> pa.Table | None:
        return self.tables.get(dataset.name)

    def pop(self, dataset: Dataset) -> pa.Table:
        """Take a table out, so that its memory is freed once the task has done with it."""
        return self.tables.pop(dataset.name)


@dataclass(frozen=True)
class Step:
    """`tasks` calls of `work(task number, inputs)`, each made even if it has no inputs.

    `work` must be picklable and safe to repeat, and opens no file of the run. `reads` are datasets that earlier steps
    of the same call wrote, or committed ones. It may yield only what it `writes`.
    """

    label: str
    tasks: int
    work: Callable[[int, Any], Iterable[Output]]
    reads: Sequence[Dataset | Stored] = ()
    writes: Sequence[Dataset | Total[Any]] = ()
    light: bool = False
    """Its tasks read and do so little that Spark should run several as one."""

    def perform(self, task: int, inputs: Any) -> Iterator[Output]:
        """One task's outputs, with each total merged into one value."""
        totals: dict[Total[Any], list[Any]] = defaultdict(list)
        for output in self.work(task, inputs):
            if output.of not in self.writes:
                raise TypeError(f'the step "{self.label}" does not declare that it writes {output.of.name}')
            if isinstance(output.of, Total):
                totals[output.of].append(output.value)
            else:
                yield from output.by_task()
        yield from (total.of(total.merge(values)) for total, values in totals.items())

    def gather(self, task: int, sent: Iterable[tuple[str, pa.Table | Part]], folder: Folder | None) -> Inputs:
        """A task's inputs, from the tables and the parts that it was `sent` and the committed parts that are its."""
        tables: dict[str, list[pa.Table]] = defaultdict(list)
        shuffled = set()
        for name, item in sent:
            tables[name].append(Stored(name, folder, ()).read(item) if folder and isinstance(item, Part) else item)
            shuffled |= set() if isinstance(item, Part) else {name}
        for name in shuffled:  # a piece comes from each task, and all later work is quicker on one
            tables[name] = [pa.concat_tables(tables.pop(name)).combine_chunks()]
        for stored in (each for each in self.reads if isinstance(each, Stored)):
            tables[stored.name] += [stored.read(part) for part in stored.parts if part.task == task]
        return Inputs({name: pa.concat_tables(some) for name, some in tables.items() if some})


def with_parts_written(outputs: Iterable[Output], folder: Folder | None, writing: str, task: int) -> Iterator[Output]:
    """The outputs, with each kept table written to a file and replaced by its `Part`."""
    for order, output in enumerate(outputs):
        if isinstance(output.of, Kept):
            assert folder is not None
            part = write_part(output.of, output.value, folder, writing, task, order)
            yield Output(output.of, part, task)
            yield PARTS.of([(output.of.name, part)])
        else:
            yield output


def passed_on(steps: Sequence[Step], number: int) -> set[str]:
    """The datasets that must outlast step `number`: a later one reads them, and this one does not write them anew."""
    later = {each.name for step in steps[number + 1 :] for each in step.reads if isinstance(each, Dataset)}
    return later - {each.name for each in steps[number].writes}


def make_folders(steps: Sequence[Step], folder: Folder | None) -> None:
    for dataset in (each for step in steps for each in step.writes if isinstance(each, Kept)):
        assert folder is not None
        (folder / dataset.name).create()


@dataclass(frozen=True)
class Outputs:
    """What some steps left for the driver."""

    folder: Folder | None
    totals: Mapping[str, list[Any]] = field(default_factory=dict)

    def __getitem__(self, total: Total[T]) -> T:
        return total.merge(self.totals[total.name])

    def get(self, total: Total[T], default: U) -> T | U:
        return self[total] if total.name in self.totals else default

    def stored(self, dataset: Kept) -> Stored:
        assert self.folder is not None
        parts = sorted(part for name, part in self.get(PARTS, []) if name == dataset.name)
        return Stored(dataset.name, self.folder, tuple(parts))
