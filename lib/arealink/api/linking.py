"""`link` for a whole linkage, and `stages` for one stage at a time."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from arealink.api.configuration import init
from arealink.api.results import Linkage, held_files
from arealink.api.tables import Path, Tables, as_file, as_tables, kind_of, sorted_inputs
from arealink.config import Config, load
from arealink.errors import InputError
from arealink.files.sheets import read_sheet
from arealink.files.storage import Folder
from arealink.files.temporary import Temporary
from arealink.pipeline.link import Request, Stages, begin
from arealink.pipeline.standardise.preview import Preview, preview
from arealink.report import write_report
from arealink.runs.ownership import SUMMARY
from arealink.spec.source import Side

_LABELS = "the labels table"
_NEEDS_OUT = "Spark's executors cannot reach a temporary folder here. Set out to a folder that every machine reaches"


@dataclass(frozen=True)
class Underway:
    """A linkage under way. Each method runs the stages before its own, and none is run twice."""

    _stages: Stages
    _tables: Tables
    _inputs: Mapping[Side, Any]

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
        linkage = Linkage(out.read_json(SUMMARY), out.read_json("model.json"), out, self._tables, self._inputs)
        if self._stages.job.engine.name != "local":  # Spark's results may be too large to fetch unasked
            return linkage
        vars(linkage).update({name: getattr(linkage, name) for name in ("pairs", "records", "areas")})
        vars(linkage)["_tables"] = replace(self._tables, scratch=None)
        vars(linkage)["_held"] = self._tables.scratch and held_files(out)
        return linkage


def link(
    left: Any = None,
    right: Any = None,
    config: Config | None = None,
    *,
    out: Path | None = None,
    engine: str | None = None,
    master: str | None = None,
    model: Path | Linkage | None = None,
    labels: Any = None,
    sources: Mapping[str, Any] | None = None,
) -> Linkage:
    """Link `left` to `right`, or deduplicate `left` if `right` is None. If both are None, the configuration's serve.

    For a configuration with `[sources]`, both are None, and `sources` gives any of its inputs by name.

    Each is a Spark, pandas or Polars DataFrame, an Arrow table or a path, and the results are of the same kind (pandas
    for paths). `config` is a TOML file, a mapping of the same shape, or a Spec; by default `init` proposes it. `out` is
    a run folder to keep, with a report. `model` is an earlier result, a run folder or its model.json, to link without
    refitting. `labels` is a path or a table of id_left, id_right and label. A fault in any of them raises InputError.
    """
    with stages(
        left, right, config, out=out, engine=engine, master=master, model=model, labels=labels, sources=sources
    ) as underway:
        linkage = underway.pairs()
        underway._stages.tidy()
        return linkage


@contextmanager
def stages(
    left: Any = None,
    right: Any = None,
    config: Config | None = None,
    *,
    out: Path | None = None,
    engine: str | None = None,
    master: str | None = None,
    model: Path | Linkage | None = None,
    labels: Any = None,
    sources: Mapping[str, Any] | None = None,
) -> Iterator[Underway]:
    """As `link`, but each stage waits to be called: `blocks()`, `patterns()`, `model()` and `pairs()`."""
    paths, frames, session = sorted_inputs(left, right, sources)
    config = init(left, right, sources=sources) if config is None else config
    spec = load(config, paths=paths, two_files="right" in paths | frames)
    if right is None and left is not None and "right" not in paths | frames:
        spec = load(spec.model_dump(exclude_unset=True, by_alias=True, exclude={"right"}))
    tables = as_tables(spec, frames)
    if out is None and master and not master.startswith(("local", "sc://")):
        raise InputError(_NEEDS_OUT)
    scratch = Temporary() if out is None else None
    with ExitStack() as stack:
        if scratch is not None:  # a notebook keeps the last traceback, and with it the folder
            stack.push(lambda fault, *_: bool(fault and scratch.remove()))
        with as_file(labels, _LABELS) as stated:
            folder = Folder.at(out or "") if scratch is None else scratch.folder
            request = Request(spec, folder, tables, _model_file(model, stack), stated)
            begun = stack.enter_context(begin(request, engine, master, session))
        if scratch is not None and begun.job.engine.name == "spark":
            from arealink.engines.cluster import on_this_machine

            if not on_this_machine(begun.job.engine):
                raise InputError(_NEEDS_OUT)
        if labels is not None and not isinstance(labels, str | os.PathLike):
            begun.request, begun.stated = replace(request, labels=_LABELS), replace(begun.stated, name=_LABELS)
        yield Underway(begun, Tables(session, kind_of(frames), scratch, spec.work.files), frames)


def _model_file(model: Path | Linkage | None, stack: ExitStack) -> str | None:
    if isinstance(model, Linkage):
        return f"{stack.enter_context(model.run_folder())}/model.json"
    if model is not None and not isinstance(model, str | os.PathLike):
        raise InputError(f"model is a {type(model).__name__}. Give a result of link, a run folder or its model.json")
    return None if model is None else os.fspath(model)
