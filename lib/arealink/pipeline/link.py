"""A linkage: the stages in order."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any, Literal

from arealink.engines import Stored
from arealink.engines.start import open_engine
from arealink.errors import InputError
from arealink.files.storage import Folder, is_part
from arealink.labels.stated import Stated, read_labels
from arealink.method.compare.layout import lay_out
from arealink.method.compare.similarities import similarity
from arealink.method.estimate.table import Columns
from arealink.method.linkage_model import LinkageModel, for_pairings
from arealink.pipeline.compare import count
from arealink.pipeline.decide import choose_cutoffs, write_patterns
from arealink.pipeline.decide.person_ids import CHANGED, find_people
from arealink.pipeline.decide.rows import Deciding
from arealink.pipeline.estimate import estimate
from arealink.pipeline.estimate.labelled_pairs import find_labels
from arealink.pipeline.job import Job
from arealink.pipeline.read import read
from arealink.pipeline.read.inputs import Input, open_input, open_inputs
from arealink.pipeline.read.updated import unchanged_since, with_updates
from arealink.pipeline.resolve import resolve
from arealink.pipeline.results import Reporter, copy_model, write_results
from arealink.pipeline.score import score
from arealink.pipeline.standardise import standardise
from arealink.pipeline.standardise.limits import check_limits
from arealink.progress import log
from arealink.runs.earlier_formats import with_first_defaults
from arealink.runs.finished import Finished
from arealink.runs.lookup import Lookup
from arealink.runs.ownership import SUMMARY
from arealink.runs.saved_model import load_models, model_digest
from arealink.runs.writer import Run, check_destination, code_version, open_run, remove_datasets
from arealink.schemas import CHANGES, MEMBERS, RECORDS
from arealink.schemas.stages import (
    Counted,
    Estimated,
    Fitted,
    Index,
    Labels,
    PatternTable,
    Read,
    Resolved,
    Scored,
    Standardised,
)
from arealink.spec.linkage import Spec
from arealink.spec.source import Side, Source

Until = Literal["patterns", "model", "pairs", "report"]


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
    """A linkage under way. Asking for a stage makes it and those before it, unless the run folder has them."""

    request: Request
    job: Job
    run: Run
    inputs: list[Input]
    stated: Stated
    saved: list[LinkageModel] | None
    started: float

    @cached_property
    def earlier(self) -> Finished | None:
        """The results that the folder has, unless their summary is damaged."""
        with suppress(InputError):
            return Finished.at(self.run.folder.uri)
        return None

    @cached_property
    def read(self) -> Read:
        """An input that is as it was before the folder's updates keeps them."""
        job, earlier, index = self.job, self.earlier, None
        with suppress(InputError):  # if work/ is gone then so are the updates, and the summary will say that
            index = earlier.index if earlier and earlier.summary.get("updated") else None

        def work(folder: Folder) -> Read:
            rows = read(job.engine, self.inputs, folder)
            if index is None:
                return rows
            kept, wanted = unchanged_since(job.engine, job.spec, rows, index), [each.wanted for each in self.inputs]
            return with_updates(job.engine, job.spec, wanted, rows, index, kept)

        files = [each.data.fingerprint for each in self.inputs]
        wanted = [[each.options.model_dump(), each.wanted, each.history] for each in self.inputs]
        contents = None if all(files) else lambda result: result.contents
        return self.run.stage("read", None, [files, wanted, index and index.revision], Read, work, contents)

    @cached_property
    def standardised(self) -> Standardised:
        spec, work = self.job.spec, partial(standardise, self.job, self.read)
        options = spec.model_dump(exclude={"model", "decision", "work", "output", "cardinality", "rules"})
        options |= {"frequencies": spec.model.frequencies, "passes": self.job.layout.pass_names}
        return self.run.stage("standardise", "read", options, Standardised, work)

    @cached_property
    def counted(self) -> Counted:
        check_limits(self.job, self.read, self.standardised)
        functions = [_source(field.function) for field in self.job.spec.fields.values() if field.function]
        return self.run.stage("count", "standardise", functions, Counted, partial(count, self.job, self.standardised))

    @cached_property
    def labels(self) -> Labels:
        lookup = Lookup(self.job.engine, self.job.spec, self.job.layout, self.counted.records, self.read.values)
        work = partial(find_labels, self.job, lookup, self.stated)
        return self.run.stage("labels", "count", [list(self.stated.pairs.items()), self.stated.answers], Labels, work)

    @cached_property
    def estimated(self) -> Estimated:
        spec, work = (
            self.job.spec,
            partial(estimate, self.job, self.standardised, self.counted, self.labels, self.saved),
        )
        options = [spec.model.model_dump(), spec.cardinality, self.request.model and model_digest(self.request.model)]
        return self.run.stage("estimate", "labels", options, Estimated, work)

    @cached_property
    def scored(self) -> Scored:
        work = partial(score, self.job, self.standardised, self.counted, self.labels, self.estimated)
        return self.run.stage("score", "estimate", self.job.spec.rules.model_dump(), Scored, work)

    @cached_property
    def resolved(self) -> Resolved:
        work = partial(resolve, self.job, self.counted, self.estimated, self.scored)
        return self.run.stage("resolve", "score", None, Resolved, work)

    @cached_property
    def pattern_table(self) -> PatternTable:
        def work(areas: list[str], counted: Counted, folder: Folder) -> PatternTable:
            patterns = write_patterns(self.job, areas, counted, folder)
            return PatternTable(folder, patterns, self.job.engine.parquet_files(patterns))

        return self.run.stage(
            "patterns", "count", None, PatternTable, partial(work, self.standardised.areas, self.counted)
        )

    def finish(self, until: Until, report: Reporter | None) -> dict[str, Any] | None:
        """Publish the results as far as `until`. From "pairs" on the run is finished, and its summary is returned."""
        job, run, summary, revision = self.job, self.run, None, 1
        last = {"patterns": "counted", "model": "estimated"}.get(until, "resolved")
        getattr(self, last)
        if last != "resolved" and run.folder.has(SUMMARY):
            log.info("The earlier results stay as they are until the pairs are scored again")
            return None
        draft = run.draft()
        tables = [write_patterns(job, self.standardised.areas, self.counted, draft)]
        if until == "model":
            copy_model(self.estimated.folder, draft)
        if last == "resolved":
            index = run.renew("index", self._index)
            assert index is not None
            fitted = Fitted(self.read, self.standardised, self.counted, self.labels, self.estimated, self.scored)
            names = dict(zip(job.spec.sides, self.read.names, strict=True))
            more = {
                "inputs": {**names, "model": self.request.model, "labels": self.request.labels},
                "configuration": job.spec.model_dump(mode="json", by_alias=True, exclude_unset=True),
                "updates": [],
            }
            reporter, revision = report if until == "report" else None, index.revision
            summary, decided = write_results(job, run, fitted, index, draft, more, self.started, reporter)
            tables += decided
            del self.earlier
        run.publish(draft, {table.name: job.engine.parquet_files(table) for table in tables}, revision)
        return summary

    def tidy(self) -> None:
        """Once the run is finished, remove the datasets that only a rerun could use. They are two thirds of it."""
        if not self.job.spec.work.keep_stages:
            needed = Finished.at(self.run.folder.uri).index.needed
            remove_datasets(self.run.folder / "work", self.run.stages.values(), but=needed)

    def _index(self, folder: Folder) -> Index:
        job, read, known, scored, labels = self.job, self.read, self.standardised, self.scored, self.labels
        cutoffs = choose_cutoffs(job, known, scored, self.resolved, self.estimated.unproposed_share)
        before = self.earlier.summary if self.earlier else {}
        parts, revision = [scored.records, self.resolved.edges], before.get("revision", 1) + bool(before)
        deciding, earlier = Deciding(job.spec, job.layout, known.areas, scored.prior), self._earlier_ids(folder)
        people = find_people(job.engine, deciding, cutoffs, parts, earlier, revision, folder)
        datasets = [read.values, *parts, people.stored(MEMBERS), people.stored(CHANGES)]
        return Index(
            folder=folder,
            parts={each.name: each.within(folder.parent).parts for each in datasets},
            size=read.values.rows,
            chunks=read.chunks,
            sides=job.spec.sides,
            updated=read.updated,
            areas=known.areas,
            prior=scored.prior,
            unmatched=scored.unmatched,
            cutoffs=cutoffs,
            labels=[(*pair, match) for pair, match in zip(labels.pairs, labels.match.tolist(), strict=True)],
            stated=[(*pair, match) for pair, (match, _) in self.stated.pairs.items()],
            revision=revision,
            changes=dict(people.get(CHANGED, {})),
            warnings=[
                f"The run no longer has its updates of {side}: that source is now just as its input has it."
                for side in before.get("updated", ())
                if side not in read.updated
            ],
            code=code_version(),
        )

    def _earlier_ids(self, folder: Folder) -> Stored | None:
        """What is left of the folder's records/, if that has people's ids."""
        if self.earlier is None or not (self.earlier.summary["format"] >= 3 or self.earlier.summary["deduplication"]):
            return None
        there, columns = self.run.folder / RECORDS.name, dict.fromkeys(("side", "id", "cluster"), "a run's results")
        if not (
            paths := tuple(f"{there.uri}/{name}" for name, size in there.files().items() if size and is_part(name))
        ):
            return None
        return read(
            self.job.engine, [open_input(self.job.engine, RECORDS.name, Source(path=paths), columns)], folder
        ).values


@contextmanager
def begin(
    request: Request, engine: str | None = None, master: str | None = None, session: Any = None
) -> Iterator[Stages]:
    """Check all that can be checked quickly, start an engine, and take hold of the run folder.

    The engine starts last, unless some file lies at a URI, which may need Spark's credentials.
    """
    started, spec = perf_counter(), request.spec
    paths = [path for side in spec.sides if side not in request.tables for path in spec.source(side).paths]
    places = filter(None, [request.out.uri, request.model, request.labels, *paths])
    with ExitStack() as stack:
        start = partial(stack.enter_context, open_engine(engine, master, session, spec.work.files))
        running = None if all(Folder.at(place).local for place in places) else start()
        check_destination(request.out)
        if request.model and not request.model.endswith(".json") and Folder.at(request.model).has("model.json"):
            request = replace(request, model=f"{request.model.rstrip('/')}/model.json")
        inputs, stated = open_inputs(running, spec, request.tables), read_labels(spec, request.labels, request.out)
        saved = None if request.model is None else for_pairings(load_models(request.model), spec, request.model)
        if saved is not None and saved[0].has(Columns(lay_out(first := with_first_defaults(spec)))):
            spec = first
        for model in saved or ():
            model.check_fits(Columns(lay_out(spec)), str(request.model))
        if running is None:
            running = start()
            if spec.work.files == "spark" or not all(each.data.fingerprint for each in inputs):
                inputs = open_inputs(running, request.spec, request.tables)
        for name in filter(None, (spec.output.pairs, spec.output.records)):
            if running.name != "spark":
                raise InputError("only Spark writes the tables under [output]. Use --engine spark, or remove them")
            from arealink.engines.frames import check_table

            check_table(running, name)
        yield Stages(
            request, Job(running, spec), stack.enter_context(open_run(request.out)), inputs, stated, saved, started
        )


def _source(function: str) -> str:
    """A user's function as its module's text, so that editing it makes the counts stale."""
    try:
        return inspect.getsource(inspect.getmodule(similarity(function)) or similarity(function))
    except (OSError, TypeError):  # compiled, or typed at a prompt: nothing shows that it is unchanged
        return str(perf_counter())
