"""Where the work runs. An engine runs steps, and owns the datasets that they read and write."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import pyarrow as pa

from arealink.engines.datasets import Dataset, Kept, Output, Shuffled, Stored, Total, added, by_key, listed
from arealink.engines.steps import Inputs, Outputs, Step
from arealink.files.storage import Folder

__all__ = [
    "Dataset",
    "Engine",
    "Inputs",
    "Kept",
    "Output",
    "Outputs",
    "Shuffled",
    "Step",
    "Stored",
    "Total",
    "added",
    "by_key",
    "listed",
]


class Engine(Protocol):
    """The local engine or Spark."""

    @property
    def name(self) -> str: ...

    @property
    def cores(self) -> int:
        """How many tasks can be expected to run at once."""
        ...

    def run(self, steps: Sequence[Step], folder: Folder | None = None) -> Outputs:
        """Run the steps in order. The datasets that they keep go in `folder`."""
        ...

    def put(self, dataset: Kept, tables: Iterable[tuple[int, pa.Table]], folder: Folder) -> Stored:
        """Keep tables that the driver has, each as a part for the task of the number beside it."""
        ...

    def parquet_files(self, stored: Stored) -> list[str]:
        """Plain Parquet files that hold a dataset which is kept as Parquet, by their paths from its folder."""
        ...
