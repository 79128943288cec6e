"""From a run's index to its published results. A linkage and an update both end here."""

from collections.abc import Callable, Iterator, Mapping
from time import perf_counter
from typing import Any

from arealink import __version__
from arealink.engines import Inputs, Output, Step, Stored
from arealink.files.storage import Folder, read_bytes
from arealink.pipeline.decide import decide
from arealink.pipeline.decide.rows import TOTALS
from arealink.pipeline.decide.summary import Summary
from arealink.pipeline.job import Job
from arealink.runs.ownership import FORMAT, SUMMARY
from arealink.runs.saved_model import copy_models
from arealink.runs.writer import Run
from arealink.schemas import CHANGES, PAIRS, RECORDS
from arealink.schemas.stages import Fitted, Index

Reporter = Callable[[Folder, dict[str, Any]], None]


def copy_model(fitted_in: Folder, draft: Folder, fitted: Fitted | None = None) -> None:
    draft.write_bytes("parameters.csv", read_bytes(f"{fitted_in.uri}/parameters.csv"))
    copy_models(fitted_in, draft, fitted.scored.collective if fitted else [])


def write_results(
    job: Job,
    run: Run,
    fitted: Fitted,
    index: Index,
    draft: Folder,
    more: Mapping[str, Any],
    started: float,
    report: Reporter | None,
) -> tuple[dict[str, Any], list[Stored]]:
    """Write all the results but patterns/ in the draft. Returns the summary, which has `more` keys, and the tables."""
    start = perf_counter()
    copy_model(fitted.estimated.folder, draft, fitted)
    outputs = decide(job, index, draft)
    tables = [outputs.stored(PAIRS), outputs.stored(RECORDS)]
    for table in tables:
        if name := getattr(job.spec.output, table.name):
            from arealink.engines.frames import write_table

            write_table(job.engine, table, name)
    if (changes := index.stored(CHANGES)).parts:
        step = Step("list changes", changes.tasks, _changes, [changes], [CHANGES], light=True)
        tables.append(job.engine.run([step], draft).stored(CHANGES))
    counts = Summary(job=job, **vars(fitted), index=index, sums=outputs[TOTALS]).write(draft)
    seconds = {"decide": round(perf_counter() - start, 2), "total": round(perf_counter() - started, 2)}
    summary = {
        "format": FORMAT,
        "version": __version__,
        **counts,
        "engine": job.engine.name,
        "seconds": run.seconds | seconds,
        **more,
        "stages": run.stages,
    }
    if report is not None:
        report(draft, summary)
    draft.write_json(SUMMARY, summary)
    return summary, tables


def _changes(_: int, inputs: Inputs) -> Iterator[Output]:
    if CHANGES in inputs:
        yield CHANGES.part(inputs[CHANGES])
