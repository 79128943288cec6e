"""A run that another release wrote is linked again from its own values and with its own model, before it is updated.

Its records may have been standardised by other rules, and then would not compare rightly with a batch.
"""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np

from arealink.engines import Engine, Inputs, Output, Step, Total, listed
from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.labels.stated import Stated, read_labels
from arealink.method.linkage_model import for_pairings
from arealink.method.partitions import ROW_BITS
from arealink.method.tables import among, take, to_numpy
from arealink.pipeline.job import Job, wanted_columns
from arealink.pipeline.link import Request, Stages
from arealink.pipeline.read.updated import copied
from arealink.pipeline.results import Reporter
from arealink.progress import log
from arealink.runs.finished import Finished
from arealink.runs.names import IDS
from arealink.runs.ownership import FORMAT
from arealink.runs.saved_model import load_models
from arealink.runs.writer import Run, code_version
from arealink.schemas import PARTITIONS
from arealink.schemas.stages import Chunk, Read

_SOURCES: Total[list[tuple[int, int]]] = Total("sources", listed)


def rebuilt(engine: Engine, run: Run, finished: Finished, report: Reporter | None) -> Finished:
    """The run, which this process holds, as today's code writes it."""
    if finished.summary["format"] == FORMAT and finished.index.code == code_version():
        return finished
    log.info("Another release wrote this run, so its records are first linked again with its model")
    spec, job, model = finished.spec, Job(engine, finished.spec), f"{run.folder.uri}/model.json"
    chunks, names = _chunks(engine, finished), [finished.summary["inputs"][side] for side in spec.sides]
    updated = finished.index.updated if finished.summary["format"] == FORMAT else {}

    def work(folder: Folder) -> Read:
        wanted = [wanted_columns(spec, job.layout, side) for side in spec.sides]
        return Read(*copied(engine, spec, wanted, finished.workings.values, chunks, {}, folder), names, [], "", updated)

    request, saved = Request(spec, run.folder, model=model), for_pairings(load_models(model), spec, model)
    stages = Stages(request, job, run, [], _labels(finished), saved, perf_counter())
    stages.read = run.stage("read", None, finished.summary["stages"], Read, work)
    stages.finish("report" if report else "pairs", report)
    stages.tidy()
    return Finished.at(run.folder.uri)


def _chunks(engine: Engine, run: Finished) -> list[Chunk]:
    """Before format 3 a run did not say where each part of its values came from."""
    if run.summary["format"] >= 3:
        return run.index.chunks if run.summary["format"] == FORMAT else run.stage("read", Read).chunks
    spec, records = run.spec, run.workings.partitions
    if any(spec.source(side).prefix_ids or not spec.id_column(side) for side in spec.sides):
        raise InputError(f"{run.folder.uri} is of an earlier release, and does not keep its ids' files. Link it again")
    found = engine.run([Step("find sources", records.tasks, _sources, [records], [_SOURCES])])[_SOURCES]
    return [Chunk(source, None, run.summary["inputs"][spec.sides[source]]) for _, source in sorted(set(found))]


def _sources(_: int, inputs: Inputs) -> Iterator[Output]:
    part, first = np.unique(to_numpy(inputs[PARTITIONS]["origin"]) >> ROW_BITS, return_index=True)
    yield _SOURCES.of(list(zip(part.tolist(), to_numpy(inputs[PARTITIONS]["source"])[first].tolist(), strict=True)))


def _labels(run: Finished) -> Stated:
    """The answers, and the other pairs that the run had labels for."""
    stated, pairs = read_labels(run.spec, None, run.folder), {}
    if run.summary["format"] == FORMAT:
        pairs = {(left, right): match for left, right, match in run.index.stated}
    elif run.summary["inputs"]["labels"]:
        for part in run.named_pairs(["flag", "probability"]):
            rows = take(part, among(part["flag"], ["labelled"])).to_pylist()
            pairs |= {(row[IDS[0]], row[IDS[1]]): row["probability"] > 0.5 for row in rows}
        pairs = {pair: pairs[pair] for pair in pairs.keys() - {answer.pair for answer in stated.answers}}
    return replace(
        stated, name="the run's labels", pairs={pair: (pairs[pair], k) for k, pair in enumerate(sorted(pairs), 1)}
    )
