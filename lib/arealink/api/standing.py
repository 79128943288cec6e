"""`update` and `open`: a finished run as a standing index."""

import os
from collections.abc import Collection
from typing import Any

from arealink.api.results import Linkage
from arealink.api.tables import Path, Tables, kind_of, sorted_inputs
from arealink.engines.start import open_engine
from arealink.files.columns import WithOthers
from arealink.files.dataframes import is_spark, to_table
from arealink.files.storage import Folder
from arealink.method.compare.layout import lay_out
from arealink.method.tables import table_of, texts
from arealink.pipeline.job import wanted_columns
from arealink.pipeline.update import Request as UpdateRequest
from arealink.pipeline.update import source_number
from arealink.pipeline.update import update as update_run
from arealink.report import write_report
from arealink.runs.finished import Finished
from arealink.search import Searcher


def update(
    run: Path,
    batch: Any = None,
    *,
    source: str | None = None,
    remove: Any = None,
    engine: str | None = None,
    master: str | None = None,
) -> Linkage:
    """Add a `batch` of one source's records to a finished run, correct those whose ids it has, and `remove` others.

    `batch` is a table or a path, as `link` takes them. `remove` is one too, with the source's id column, or is a list
    of ids. The run's review answers are applied as well. The result's tables are read when they are first used.
    """
    _, frames, session = sorted_inputs(batch, remove, None)
    with open_engine(engine, master, session) as running:
        spec = Finished.at(os.fspath(run)).spec
        side = spec.sides[source_number(spec, source, needed=batch is not None or remove is not None)]
        if isinstance(remove, Collection) and not isinstance(remove, str) and not hasattr(remove, "columns"):
            ids, frames = list(map(str, remove)), {key: own for key, own in frames.items() if own is not remove}
            remove = table_of(**{spec.id_column(side) or "id": texts(ids)}) if ids else None
        wanted = WithOthers(wanted_columns(spec, lay_out(spec), side)), {spec.id_column(side) or "id": "remove"}
        given = (
            os.fspath(own) if isinstance(own, str | os.PathLike) else own if own is None or is_spark(own)
            else to_table(own, columns, side, spec.source(side).timezone)
            for own, columns in zip((batch, remove), wanted, strict=True)
        )  # fmt: skip
        summary, _ = update_run(running, os.fspath(run), UpdateRequest(side, *given), write_report)
        folder = Folder.at(run)
        return Linkage(
            summary,
            folder.read_json("model.json"),
            folder,
            Tables(session, kind_of(frames), None, spec.work.files),
        )


def open(run: Path) -> Searcher:
    """A finished run, to `search` for the people that one record could be."""
    searcher = Searcher(os.fspath(run))
    searcher.current()
    return searcher
