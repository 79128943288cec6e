"""The stages in order."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, Literal

from arealink import __version__
from arealink.engines.start import open_engine
from arealink.files.sources import Opened
from arealink.files.storage import Folder
from arealink.method.compare.answers import similarity
from arealink.method.compare.layout import lay_out
from arealink.method.estimate.check import FAILED
from arealink.method.estimate.table import Columns
from arealink.pipeline.count import Counted, count
from arealink.pipeline.decide import decide
from arealink.pipeline.estimate import Estimated, estimate
from arealink.pipeline.inputs import open_files, stage_table
from arealink.pipeline.job import Job
from arealink.pipeline.labels import Labels, Stated, find_labels, read_labels
from arealink.pipeline.limits import check_limits
from arealink.pipeline.manifest import FORMAT, SUMMARY
from arealink.pipeline.model import Model, copy_model, load_model, model_digest
from arealink.pipeline.read import Read, read
from arealink.pipeline.resolve import Resolved, resolve
from arealink.pipeline.results import Results
from arealink.pipeline.run import Run, check_destination, open_run
from arealink.pipeline.score import Scored, score
from arealink.progress import log
from arealink.spec.first_release import with_first_defaults
from arealink.spec.linkage import Spec
from arealink.spec.source import Side

Until = Literal["patterns", "model", "pairs", "report"]
Reporter = Callable[[Folder, dict[str, Any]], None]


@dataclass(frozen=True)
class Request:
    """One linkage, as the user asked for it."""

    spec: Spec
    out: Folder
    tables: Mapping[Side, Any] = field(default_factory=dict)
    """Arrow tables or Spark DataFrames, in place of the configuration's paths."""
    model: str | None = None
    labels: str | None = None


@dataclass
class Stages:
    """A linkage under way. Each method makes its stage and those before it, unless the run folder has them."""

    request: Request
    job: Job
    run: Run
    opened: dict[Side, Opened]
    stated: Stated
    saved: Model | None
    started: float

    def read(self) -> Read:
        spec = self.job.spec
        for side in (side for side in spec.sides if side not in self.opened):
            self.opened[side] = stage_table(
                self.job.engine, spec, self.job.layout, side, self.request.tables.get(side), self.run.input(side)
            )
        inputs = [self.opened[side].fingerprint for side in spec.sides]
        own = spec.model_dump(exclude={"model", "decision", "work", "cardinality"})
        return self.run.stage("read", [inputs, own, spec.model.frequencies], Read, partial(read, self.job, self.opened))

    def count(self) -> tuple[Read, Counted]:
        records = self.read()
        check_limits(self.job, records)
        functions = [_source(field.function) for field in self.job.spec.fields.values() if field.function]
        return records, self.run.stage("count", functions, Counted, partial(count, self.job, records))

    def estimate(self) -> tuple[Read, Counted, Labels, Estimated]:
        job, run = self.job, self.run
        records, counted = self.count()
        said = [list(self.stated.pairs.items()), self.stated.answers]
        labels = run.stage("labels", said, Labels, partial(find_labels, job, records, counted, self.stated))
        saved = self.request.model and model_digest(self.request.model)
        options = [job.spec.model.model_dump(), job.spec.cardinality, saved]
        return (
            records,
            counted,
            labels,
            run.stage("estimate", options, Estimated, partial(estimate, job, records, counted, labels, self.saved)),
        )

    def finish(self, until: Until, report: Reporter) -> dict[str, Any] | None:
        """Publish the results as far as `until`. From "pairs" on the run is finished, and its summary is returned."""
        job, run = self.job, self.run
        if until in ("patterns", "model"):
            counted, estimated = (self.count()[1], None) if until == "patterns" else self.estimate()[1::2]
            if run.folder.has(SUMMARY):
                log.info("The earlier results stay as they are until the pairs are scored again")
                return None
            draft = self._draft(counted, estimated)
            if estimated is not None:
                copy_model(estimated.folder, draft, None)
            run.publish(draft)
            return None
        records, counted, labels, estimated = self.estimate()
        scored = run.stage("score", None, Scored, partial(score, job, records, counted, labels, estimated))
        resolved = run.stage("resolve", None, Resolved, partial(resolve, job, records, estimated, scored))
        start, draft = perf_counter(), self._draft(counted, estimated)
        copy_model(estimated.folder, draft, scored.context)
        pool = load_model(estimated.model, areas=()).pool
        cutoffs, tallies = decide(job, records, scored, resolved, estimated.fitted.unproposed_share, draft)
        summary: dict[str, Any] = {
            "format": FORMAT,
            "version": __version__,
            **Results(job, records, counted, estimated, pool, scored, cutoffs, tallies).write(draft),
            "labels": {"match": int(labels.match.sum()), "nonmatch": int((~labels.match).sum())},
            "engine": job.engine.name,
            "seconds": {
                **run.seconds,
                "decide": round(perf_counter() - start, 2),
                "total": round(perf_counter() - self.started, 2),
            },
            "inputs": {
                **{side: source.name for side, source in self.opened.items()},
                "model": self.request.model,
                "labels": self.request.labels,
            },
            "configuration": job.spec.model_dump(mode="json", by_alias=True, exclude_unset=True),
            "stages": run.stages,
        }
        warnings = [*labels.warnings, *summary["warnings"]]
        summary["warnings"] = sorted(warnings, key=lambda warning: not warning.startswith(FAILED))
        if until == "report":
            report(draft, summary)
        draft.write_json(SUMMARY, summary)
        run.publish(draft)
        return summary

    def _draft(self, counted: Counted, estimated: Estimated | None) -> Folder:
        """A draft of the results that holds copies of those which earlier stages made."""
        draft = self.run.draft()
        source, target = counted.folder / "patterns", (draft / "patterns").create()
        for name in source.part_names():
            source.copy(name, target)
        if estimated is not None:
            estimated.folder.copy("parameters.csv", draft)
        return draft


@contextmanager
def begin(
    request: Request, engine: str | None = None, master: str | None = None, session: Any = None
) -> Iterator[Stages]:
    """Check all that can be checked without an engine, then start one and take hold of the run folder."""
    started, spec, layout = perf_counter(), request.spec, lay_out(request.spec)
    check_destination(request.out)
    opened, stated = open_files(spec, layout, request.tables), read_labels(spec, request.labels, request.out)
    saved = None if request.model is None else load_model(request.model)
    if saved is not None:
        if saved.has(Columns(lay_out(first := with_first_defaults(spec)))):
            spec = first
        saved.check_fits(Columns(lay_out(spec)), str(request.model))
    with open_engine(engine, master, session) as running, open_run(request.out) as run:
        yield Stages(request, Job(running, spec), run, opened, stated, saved, started)


def _source(function: str) -> str:
    """A user's function as its module's text, so that editing it makes the counts stale."""
    import inspect

    try:
        return inspect.getsource(inspect.getmodule(similarity(function)) or similarity(function))
    except (OSError, TypeError):  # compiled, or typed at a prompt: nothing shows that it is unchanged
        return str(perf_counter())
