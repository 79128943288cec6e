"""What a linkage gives back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import pyarrow as pa

from arealink.api.exporting import export
from arealink.api.tables import Path, Tables, as_file
from arealink.engines.start import open_engine
from arealink.errors import InputError
from arealink.evaluate import evaluate
from arealink.files.sheets import read_sheet
from arealink.files.storage import Folder, is_part
from arealink.files.temporary import Temporary
from arealink.pipeline.export.join import Rows
from arealink.report.page import render
from arealink.report.results import read_results
from arealink.review.explain import Explanation, explain
from arealink.runs.finished import Finished
from arealink.runs.ownership import SUMMARY
from arealink.spec.source import Side


@dataclass(frozen=True)
class Linkage:
    """A finished linkage. Its tables are of the kind that went in, and have the columns of the run folder's files."""

    summary: dict[str, Any] = field(repr=False)
    """summary.json: counts, estimated errors, warnings and the configuration."""
    model: dict[str, Any] = field(repr=False)
    """model.json."""
    _folder: Folder
    _tables: Tables
    _inputs: Mapping[Side, Any] = field(default_factory=dict, repr=False)
    """Those that were tables."""
    _held: Mapping[str, pa.Buffer] | None = field(default=None, repr=False)
    """The files of a temporary run folder that has been removed."""

    @cached_property
    def pairs(self) -> Any:
        """Every pair with a probability of 0.01 or more, with its `decision`."""
        return self._table("pairs")

    @cached_property
    def records(self) -> Any:
        """Every input record, with its status and best partner."""
        return self._table("records")

    @cached_property
    def areas(self) -> Any:
        """A row for each area."""
        with self._unchanged():
            return self._tables.of(read_sheet(self._folder, "areas.csv", ["area", "flags"]))

    def explain(self, first: object, second: object = None, *, right: bool = False) -> Explanation:
        """Why a pair has its probability or, given one id, that record's best pair. With `right`, it is a right id."""
        with self.run_folder() as run:
            return explain(run, str(first), None if second is None else str(second), right=right)

    def evaluate(self, truth: Any, threshold: float = 0.5) -> dict[str, Any]:
        """Score it against a path or a table: id_left and id_right of every true pair, or source, id and person."""
        with self.run_folder() as run, as_file(truth, "the truth table") as path:
            return evaluate(run, str(path), threshold)

    def export(self, out: Path | None = None, *, table: str | None = None, rows: Rows = "records") -> Any:
        """As `arealink.export`, with the inputs that the linkage was given."""
        with self.run_folder() as run:
            return export(run, out, table=table, rows=rows, sources=self._inputs)

    @contextmanager
    def run_folder(self) -> Iterator[str]:
        """The run folder. If that was a temporary one, it is there again for as long as the context lasts."""
        if self._held is None:
            with self._unchanged():
                yield self._folder.uri
            return
        scratch = Temporary()
        try:
            for path, contents in self._held.items():
                above, _, name = path.rpartition("/")
                with ((scratch.folder / above).create() if above else scratch.folder).writing(name) as stream:
                    stream.write(contents)
            yield scratch.folder.uri
        finally:
            scratch.remove()

    def _repr_html_(self) -> str:
        """A notebook shows the report, in a frame that can reach nothing of the notebook's."""
        with self.run_folder() as run:
            page = escape(render(read_results(Finished.at(run))).decode())
        frame = f'<iframe sandbox="allow-scripts" width="100%" height="640" srcdoc="{page}"></iframe>'
        return f"<p>{escape(repr(self))}</p>{frame}"

    def __repr__(self) -> str:
        return f"<Linkage: {self.summary['links']:,} links, {self.summary['review']:,} pairs to review>"

    def _table(self, name: str) -> Any:
        with self._unchanged():
            return self._tables.read(self._folder, Finished(self._folder, self.summary).paths(name))

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Reach the run folder, through the caller's session if there is one."""
        session = self._tables.session
        with open_engine(None if session else "local", None, session, self._tables.files):
            if not self._folder.has(SUMMARY) or self._folder.read_json(SUMMARY) != self.summary:
                raise InputError(f"{self._folder.uri} no longer holds this linkage. Give each linkage its own out")
            yield


def held_files(folder: Folder) -> dict[str, pa.Buffer]:
    """The files that a finished run needs, mapped into memory. They stay readable once the folder is removed."""
    needed, held = {f"work/{path}" for path in Finished.at(folder.uri).index.needed}, {}
    for path in (
        path
        for path in folder.files()
        if path in needed
        or not path.startswith(("work/", "lease-"))
        or (not is_part(path) and path.startswith("work/"))
    ):
        with pa.memory_map(f"{folder.uri}/{path}") as file:
            held[path] = file.read_buffer()
    return held
