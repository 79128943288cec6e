"""An export: a finished run's people, joined to the original columns of its inputs.

The run holds only the columns that it compared, so the inputs are read again, and checked against those.
"""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from arealink.engines import Engine, Inputs, Output, Step, Stored, Total, listed
from arealink.engines.datasets import BLOCKS
from arealink.errors import InputError
from arealink.files.columns import Wanted
from arealink.pipeline.export.columns import shared_schema
from arealink.pipeline.export.join import Joining, Rows, steps
from arealink.pipeline.job import Job
from arealink.pipeline.read import read
from arealink.pipeline.read.digest import HashSums, digest, hash_sums
from arealink.pipeline.read.inputs import Input, open_input, open_inputs
from arealink.pipeline.read.updated import still_there, with_updates
from arealink.pipeline.standardise.encoding import encoders
from arealink.runs.finished import Finished
from arealink.runs.names import SOURCES, qualified
from arealink.runs.ownership import FORMAT
from arealink.runs.stage_cache import remove_stage
from arealink.runs.writer import open_run
from arealink.schemas import EXPORTED, VALUES
from arealink.schemas.stages import Read
from arealink.spec.linkage import Spec
from arealink.spec.source import Side, Source

_RESULT_COLUMNS = {"records": ("side", "id", "cluster"), "pairs": ("id_left", "id_right", "probability", "decision")}


@dataclass(frozen=True)
class _Seen:
    """A part of an input."""

    task: int
    sums: HashSums
    schema: pa.Schema


_SEEN: Total[list[_Seen]] = Total("seen", listed)


@contextmanager
def exported(engine: Engine, run: Finished, spec: Spec, tables: Mapping[Side, Any], rows: Rows) -> Iterator[Stored]:
    """The rows of an export, in the run's folder for as long as the context lasts.

    `spec` is the run's, with the places where its inputs are now. `tables` stand in for those that were no files.
    """
    _check_run(engine, run, spec, tables)
    inputs, job = open_inputs(engine, spec, tables, others=rows != "people"), Job(engine, spec)
    with ExitStack() as stack:
        stack.enter_context(open_run(run.folder))
        # Named as a stage is, so that the next run clears it away if this process is killed.
        folder = (run.folder / "work" / f"export-{uuid.uuid4().hex[:16]}").create()
        stack.callback(remove_stage, folder)
        originals = read(engine, inputs, folder)
        linked = (
            run.stage("read", Read)
            if run.summary["format"] < FORMAT
            else replace(originals, values=run.index.values, chunks=run.index.chunks)
        )
        if run.summary.get("updated"):
            originals = with_updates(
                engine, spec, [own.wanted for own in inputs], originals, run.index, run.index.updated
            )
        schemas = _check_unchanged(engine, inputs, originals, linked)
        results = read(engine, _open_results(engine, run, pairs=rows == "links" and run.summary["links"] > 0), folder)
        readings = [own.readings for own in encoders(spec, job.layout, originals)] if rows == "people" else []
        joining = Joining(spec, job.layout, rows, originals.chunks, schemas, readings)
        stored = engine.run(steps(joining, originals.values, results), folder).stored(EXPORTED)
        yield replace(stored, parts=tuple(part for part in stored.parts if part.rows) or stored.parts[:1])


def _check_run(engine: Engine, run: Finished, spec: Spec, tables: Mapping[Side, Any]) -> None:
    if run.summary["format"] < 3:
        raise InputError(f"{run.folder.uri} is of an earlier release, and has no people. Link into it again")
    for side in (side for side in spec.sides if side not in tables):
        if spec.source(side).options:
            raise InputError(f"a run keeps no values of options. Give the {side} input as a DataFrame, from Python")
        if not (spec.source(side).paths or spec.source(side).table):
            raise InputError(f"the {side} input was a table, which the run does not keep. Give it again")
    spark: Any = engine if engine.name == "spark" else None
    if spark and spark.opens(run.folder.uri) and BLOCKS not in run.workings.values.parts[0].file:
        raise InputError(f"{run.folder.uri} was not written with Spark's credentials. Export it on the local engine")


def _open_results(engine: Engine, run: Finished, *, pairs: bool) -> list[Input]:
    """records/ and perhaps pairs/, which are read as any input is, so that the same credentials serve."""
    opened = []
    for name in list(_RESULT_COLUMNS)[: 1 + pairs]:
        columns = _RESULT_COLUMNS[name] + SOURCES * (name == "pairs" and qualified(run.spec))
        files = Source(path=tuple(f"{run.folder.uri}/{path}" for path in run.paths(name)))
        opened.append(open_input(engine, name, files, dict.fromkeys(columns, "a run's results")))
    return opened


def _check_unchanged(engine: Engine, inputs: Sequence[Input], originals: Read, linked: Read) -> list[pa.Schema]:
    """Refuse an input that differs from what was linked, in a column that the run used. Gives each one's columns."""
    now, then = (_look_at(engine, each, [own.wanted for own in inputs]) for each in (originals, linked))
    for own, seen, before in zip(inputs, now, then, strict=True):
        new, old = ([part.sums for part in parts] for parts in (seen, before))
        if digest(new, ordered=own.numbered) != digest(old, ordered=own.numbered):
            counts = sum(part.rows for part in new), sum(part.rows for part in old)
            how = "it has {:,} records, and had {:,}".format(*counts) if len(set(counts)) > 1 else "some values differ"
            raise InputError(f"{own.data.name} has changed since it was linked: {how}. Link it again")
    return [shared_schema([part.schema for part in parts]) for parts in now]


def _look_at(engine: Engine, values: Read, wanted: Sequence[Wanted]) -> list[list[_Seen]]:
    """The parts of each source, in order."""
    sources = [chunk.source for chunk in values.chunks]
    step = Step("check the inputs", len(sources), partial(_look, sources, wanted), [values.values], [_SEEN])
    seen = sorted(engine.run([step])[_SEEN], key=lambda part: part.task)
    return [[part for part in seen if sources[part.task] == source] for source in range(len(wanted))]


def _look(sources: Sequence[int], wanted: Sequence[Wanted], task: int, inputs: Inputs) -> Iterator[Output]:
    table = still_there(inputs[VALUES])
    columns = table.schema.remove(table.num_columns - 1)
    yield _SEEN.of([_Seen(task, hash_sums(table.select(sorted(wanted[sources[task]]))), columns)])
