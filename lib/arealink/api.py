"""The Python API: `link` for a whole linkage, `stages` for one stage at a time, and `update`, `open` and
`export` for a finished one."""

import os
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

import pyarrow as pa
import pyarrow.parquet as pq

from arealink.config import Config, load
from arealink.engines.start import open_engine
from arealink.errors import InputError
from arealink.files.columns import WithOthers
from arealink.files.dataframes import is_pandas, is_spark, to_table
from arealink.files.sheets import read_sheet
from arealink.files.storage import Folder
from arealink.files.temporary import Temporary
from arealink.files.written import check_new_file, write_file
from arealink.method.compare.layout import lay_out
from arealink.method.tables import table_of, texts
from arealink.pipeline.export import exported
from arealink.pipeline.export.join import Rows
from arealink.pipeline.job import wanted_columns
from arealink.pipeline.link import Request, Stages, begin
from arealink.pipeline.standardise.preview import Preview, preview
from arealink.pipeline.update import Request as UpdateRequest
from arealink.pipeline.update import source_number
from arealink.pipeline.update import update as update_run
from arealink.report import write_report
from arealink.runs.finished import Finished
from arealink.runs.names import SOURCES
from arealink.runs.ownership import SUMMARY
from arealink.search import Searcher
from arealink.spec.linkage import Spec
from arealink.spec.settings import FileAccess
from arealink.spec.source import Side

Path = str | os.PathLike[str]
_LABELS = "the labels table"
_NEEDS_OUT = "Spark's executors cannot reach a temporary folder here. Set out to a folder that every machine reaches"


@dataclass(frozen=True)
class _Tables:
    """Gives tables of the caller's kind: Spark's if there is a `session`, otherwise Arrow's or pandas's."""

    session: Any
    arrow: bool
    scratch: Temporary | None
    files: FileAccess

    def of(self, table: pa.Table) -> Any:
        if self.session is None:
            return table if self.arrow else table.to_pandas()
        from arealink.engines.spark import SparkEngine

        return SparkEngine(self.session).frame_from(table)

    def read(self, folder: Folder, files: Iterable[str]) -> Any:
        if self.session is None:
            return self.of(pa.concat_tables(map(folder.read, files)))
        from arealink.engines.spark import spark_path

        if self.scratch is not None:  # a frame made from this one refers to the session, and to nothing of ours
            weakref.finalize(self.session, lambda scratch: scratch.remove(), self.scratch)
        return self.session.read.parquet(*(spark_path(f"{folder.uri}/{file}") for file in files))


@dataclass(frozen=True)
class Linkage:
    """A finished linkage. Its tables are of the kind that went in, and have the columns of the run folder's files."""

    summary: dict[str, Any] = field(repr=False)
    """summary.json: counts, estimated errors, warnings and the configuration."""
    model: dict[str, Any] = field(repr=False)
    """model.json."""
    _folder: Folder
    _tables: _Tables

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


@dataclass(frozen=True)
class Underway:
    """A linkage under way. Each method runs the stages before its own, and none is run twice."""

    _stages: Stages
    _tables: _Tables

    def blocks(self) -> Preview:
        """What the passes would compare. No pair is compared yet."""
        return preview(self._stages.job, self._stages.read, self._stages.standardised)

    def patterns(self) -> Any:
        """How many pairs show each pattern of levels, by area and pass."""
        self._stages.finish("patterns", write_report)
        return self._tables.read(self._stages.pattern_table.folder, self._stages.pattern_table.files)

    def model(self) -> Any:
        """The fitted probability of each level, by area, pass, class and field."""
        self._stages.finish("model", write_report)
        texts = ["area", "pass", "class", "field", "level"]
        return self._tables.of(read_sheet(self._stages.estimated.folder, "parameters.csv", texts))

    def pairs(self) -> Linkage:
        """Score and decide the pairs, which finishes the linkage."""
        out = self._stages.request.out
        self._stages.finish("report" if self._tables.scratch is None else "pairs", write_report)
        linkage = Linkage(out.read_json(SUMMARY), out.read_json("model.json"), out, self._tables)
        if self._stages.job.engine.name != "local":  # Spark's results may be too large to fetch unasked
            return linkage
        vars(linkage).update({name: getattr(linkage, name) for name in ("pairs", "records", "areas")})
        vars(linkage)["_tables"] = replace(self._tables, scratch=None)
        return linkage


def link(
    left: Any,
    right: Any,
    config: Config,
    *,
    out: Path | None = None,
    engine: str | None = None,
    master: str | None = None,
    model: Path | None = None,
    labels: Any = None,
    sources: Mapping[str, Any] | None = None,
) -> Linkage:
    """Link `left` to `right`, or deduplicate `left` if `right` is None. If both are None, the configuration's serve.

    For a configuration with `[sources]`, both are None, and `sources` gives any of its inputs by name.

    Each is a Spark or pandas DataFrame, an Arrow table or a path, and the results are of the same kind (pandas for
    paths). `config` is a TOML file, a mapping of the same shape, or a Spec. `out` is a run folder to keep, with a
    report. `model` is a run's model.json, to link without refitting. `labels` is a path or a table of id_left,
    id_right and label. A fault in any of them raises InputError.
    """
    with stages(
        left, right, config, out=out, engine=engine, master=master, model=model, labels=labels, sources=sources
    ) as underway:
        return underway.pairs()


@contextmanager
def stages(
    left: Any,
    right: Any,
    config: Config,
    *,
    out: Path | None = None,
    engine: str | None = None,
    master: str | None = None,
    model: Path | None = None,
    labels: Any = None,
    sources: Mapping[str, Any] | None = None,
) -> Iterator[Underway]:
    """As `link`, but each stage waits to be called: `blocks()`, `patterns()`, `model()` and `pairs()`."""
    paths, frames, session = _inputs(left, right, sources)
    spec = load(config, paths=paths, two_files="right" in paths | frames)
    if right is None and left is not None and "right" not in paths | frames:
        spec = load(spec.model_dump(exclude_unset=True, by_alias=True, exclude={"right"}))
    tables = _tables(spec, frames)
    if out is None and master and not master.startswith(("local", "sc://")):
        raise InputError(_NEEDS_OUT)
    scratch = Temporary() if out is None else None
    with ExitStack() as stack:
        if scratch is not None:  # a notebook keeps the last traceback, and with it the folder
            stack.push(lambda fault, *_: bool(fault and scratch.remove()))
        with _labels_file(labels) as stated:
            folder = Folder.at(out or "") if scratch is None else scratch.folder
            request = Request(spec, folder, tables, None if model is None else os.fspath(model), stated)
            begun = stack.enter_context(begin(request, engine, master, session))
        if scratch is not None and begun.job.engine.name == "spark":
            from arealink.engines.cluster import on_this_machine

            if not on_this_machine(begun.job.engine):
                raise InputError(_NEEDS_OUT)
        if labels is not None and not isinstance(labels, str | os.PathLike):
            begun.request, begun.stated = replace(request, labels=_LABELS), replace(begun.stated, name=_LABELS)
        yield Underway(begun, _Tables(session, _gives_arrow(frames), scratch, spec.work.files))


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
    _, frames, session = _inputs(batch, remove, None)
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
            _Tables(session, _gives_arrow(frames), None, spec.work.files),
        )


def open(run: Path) -> Searcher:
    """A finished run, to `search` for the people that one record could be."""
    searcher = Searcher(os.fspath(run))
    searcher.current()
    return searcher


def export(
    run: Path,
    out: Path | None = None,
    *,
    table: str | None = None,
    rows: Rows = "records",
    left: Any = None,
    right: Any = None,
    sources: Mapping[str, Any] | None = None,
    engine: str | None = None,
    master: str | None = None,
) -> Any:
    """A finished run's `rows` with their original columns: its "records", its "links" or its "people".

    They go to `out`, a new CSV or Parquet file, or to a `table` of Spark's catalogue. With neither they are returned.
    `left` and `right`, or `sources` by name, are the run's inputs, which are needed if they were tables or their files
    have moved.
    """
    if rows not in get_args(Rows):
        raise InputError(f'rows cannot be "{rows}". Choose records, links or people')
    paths, frames, session = _inputs(left, right, sources)
    with ExitStack() as stack:
        running = stack.enter_context(open_engine(engine, master, session))
        finished = Finished.at(os.fspath(run))
        if len(finished.spec.sides) == 1 and right is not None:
            raise InputError(f"{run} is a deduplication, and has no right input")
        spec = load(finished.spec, paths=paths)
        if running.name == "spark":
            from arealink.engines.frames import check_table, write_table

            spark: Any = running
            running = stack.enter_context(open_engine(None, None, spark.session, spec.work.files))
        if table is not None and running.name != "spark":
            raise InputError("only Spark writes a table of its catalogue. Use --engine spark, or write a file")
        if out is None and table is None and running.name == "spark":
            raise InputError("an export on Spark may be too large to return. Give out or table")
        if table is not None:
            check_table(running, table)
        if out is not None:
            check_new_file(os.fspath(out))
        tables = _tables(spec, frames, others=rows != "people")
        stored = stack.enter_context(exported(running, finished, spec, tables, rows))
        if table is not None:
            write_table(running, stored, table)
        if out is not None:
            write_file(os.fspath(out), stored.tables())
        if out is None and table is None:
            return _Tables(None, _gives_arrow(frames), None, "auto").of(pa.concat_tables(stored.tables()))
        return None


def _inputs(left: Any, right: Any, sources: Mapping[str, Any] | None) -> tuple[dict[Side, str], dict[Side, Any], Any]:
    """Those that are paths, those that are tables, and the Spark session of any of them."""
    given: dict[Side, Any] = {"left": left, "right": right, **(sources or {})}
    paths = {side: os.fspath(value) for side, value in given.items() if isinstance(value, str | os.PathLike)}
    frames = {side: value for side, value in given.items() if value is not None and side not in paths}
    return paths, frames, next((frame.sparkSession for frame in frames.values() if is_spark(frame)), None)


def _tables(spec: Spec, frames: Mapping[Side, Any], *, others: bool = False) -> dict[Side, Any]:
    """Spark's DataFrames as they are, and all others as Arrow tables."""
    tables = dict(frames)
    if unknown := [side for side in frames if side not in spec.sides]:
        raise InputError(f'the configuration has no source "{unknown[0]}". Its sources: {", ".join(spec.sides)}')
    for side in (side for side, frame in frames.items() if not is_spark(frame)):
        wanted = wanted_columns(spec, lay_out(spec), side)
        tables[side] = to_table(
            frames[side], WithOthers(wanted) if others else wanted, side, spec.source(side).timezone
        )
    return tables


def _gives_arrow(frames: Mapping[Side, Any]) -> bool:
    return bool(frames) and not is_pandas(next(iter(frames.values())))


@contextmanager
def _labels_file(labels: Any) -> Iterator[str | None]:
    if labels is None or isinstance(labels, str | os.PathLike):
        yield None if labels is None else os.fspath(labels)
        return
    wanted = dict.fromkeys(("id_left", "id_right", "label"), "labels")
    labels = labels.toPandas() if is_spark(labels) else labels
    names = getattr(labels, "column_names", getattr(labels, "columns", ()))
    table = to_table(labels, wanted | {name: "labels" for name in SOURCES if name in names}, "labels")
    temporary = Temporary()
    path = f"{temporary.folder.uri}/labels.parquet"
    try:
        pq.write_table(table, path)
        yield path
    except InputError as error:
        raise InputError(str(error).replace(path, _LABELS)) from None
    finally:
        temporary.remove()
