"""An update: add, correct or remove some of a finished run's records, and link again only the groups that they touch.

The run's model stays. Nothing that the run has is overwritten before the results are published, so a failed or killed
update changes nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Engine, Outputs, Stored
from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.labels.stated import Stated, read_labels
from arealink.method.decide.batches import FEWEST, shortfalls
from arealink.method.decide.rules import CONFIRMED, REJECTED
from arealink.method.hashing import hash_text
from arealink.method.partitions import ROW_BITS
from arealink.method.tables import texts, to_numpy
from arealink.pipeline.decide.person_ids import CHANGED, find_people
from arealink.pipeline.decide.rows import Deciding
from arealink.pipeline.estimate.labelled_pairs import find_labels
from arealink.pipeline.job import Job
from arealink.pipeline.read.updated import digests
from arealink.pipeline.results import Reporter, write_results
from arealink.pipeline.score.edges import edges_of
from arealink.pipeline.update.batch import Batch, read_batch
from arealink.pipeline.update.groups import AGREEMENT, KNOWN, Touched, relink_groups, set_aside
from arealink.pipeline.update.neighbourhood import Linker
from arealink.pipeline.update.rebuild import rebuilt
from arealink.pipeline.update.standing import Standing
from arealink.runs.finished import Finished
from arealink.runs.lookup import Lookup
from arealink.runs.names import Pair, keys_of
from arealink.runs.ownership import RESULTS, check_ours
from arealink.runs.writer import open_run
from arealink.schemas import CHANGES, COMPONENT_RECORDS, EARLIER, MEMBERS, PARTITIONS, RESOLVED
from arealink.schemas.stages import Index, Labels, Updated
from arealink.spec.linkage import Spec
from arealink.spec.source import Side


@dataclass(frozen=True)
class Request:
    """One update, as the user asked for it. `batch` and `remove` are paths, Arrow tables or Spark DataFrames."""

    source: Side | None
    batch: Any = None
    remove: Any = None


def source_number(spec: Spec, name: Side | None, *, needed: bool = True) -> int:
    """The number of the source that the user named. None is allowed where there is no doubt, or no need."""
    if name is None and (len(spec.sides) == 1 or not needed):
        return 0
    if name not in spec.sides:
        fault = "say which source the records are of" if name is None else f'the run has no source "{name}"'
        raise InputError(f"{fault}. Give --source one of: {', '.join(spec.sides)}")
    return spec.sides.index(str(name))


def update(engine: Engine, place: str, request: Request, report: Reporter) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the run's summary, and what the update did. One that would change nothing writes nothing."""
    started, spec = perf_counter(), Finished.at(place).spec
    if engine.name == "spark":
        engine = replace(engine, files=spec.work.files)  # type: ignore[type-var]
    elif spec.output.pairs or spec.output.records:
        raise InputError("the run also writes tables under [output], which only Spark can. Use --engine spark")
    source = source_number(
        spec, request.source, needed=(given := request.batch is not None or request.remove is not None)
    )
    if given and not spec.id_column(spec.sides[source]):
        cause = f"the ids of {spec.sides[source]} are row numbers, which a batch cannot refer to"
        raise InputError(f"{cause}. Give the source an id column, and link again")
    with open_run(Folder.at(place)) as run:
        check_ours(run.folder, RESULTS)
        reporter = report if run.folder.has("report.html") else None
        finished = rebuilt(engine, run, Finished.at(place), reporter)
        job, standing, done = Job(engine, finished.spec), Standing.of(finished), dict[str, Any]()
        run.stages, run.seconds = dict(finished.summary["stages"]), {}
        index = run.renew(
            "index", partial(_next_index, job, standing, replace(request, source=spec.sides[source]), run.folder, done)
        )
        if index is None:
            return finished.summary, done
        more = {key: finished.summary[key] for key in ("inputs", "configuration")}
        fitted, draft = replace(standing.fitted, labels=done.pop("labels")), run.draft()
        more["updates"] = [*finished.summary["updates"], done]
        summary, tables = write_results(job, run, fitted, index, draft, more, started, reporter)
        run.publish(draft, {table.name: engine.parquet_files(table) for table in tables}, index.revision, index)
    return summary, done


def _next_index(
    job: Job, standing: Standing, request: Request, run: Folder, done: dict[str, Any], folder: Folder
) -> Index | None:
    """The index of the next revision, or None if nothing changes. `done` gains an account of the update."""
    engine, spec, index = job.engine, job.spec, standing.index
    side, work = str(request.source), index.values.folder
    batch = read_batch(job, standing.fitted.known, index, spec.sides.index(side), request.batch, request.remove, folder)
    linker = standing.linker(batch.encoded, batch.origin, batch.source)
    labels, stated = _labels(job, index, batch, linker, run, folder)
    applied = dict(zip(labels.pairs, labels.match.tolist(), strict=True))
    relabelled = {pair for pair, _ in applied.items() ^ {((left, right), match) for left, right, match in index.labels}}
    done |= {
        "revision": index.revision,
        "source": side,
        "added": len(batch.encoded) - len(batch.corrected),
        "corrected": len(batch.corrected),
        "removed": len(batch.removed),
        "unchanged": batch.unchanged,
        "not_found": batch.unknown,
        "answers": len(relabelled),
        "warnings": [],
    }
    if not (len(batch.encoded) or len(batch.removed) or relabelled):
        return None
    if standing.records[batch.source] + done["added"] == done["removed"]:
        raise InputError(f"this would remove every record of {side}. Link again without that source")

    renewed = (labels.left >> ROW_BITS == linker.partition) | (labels.right >> ROW_BITS == linker.partition)
    touched = _touched(spec, batch, relabelled | {labels.pairs[k] for k in np.flatnonzero(renewed)})
    log_odds = linker.log_odds(labels.pairing, labels.areas, labels.passes, labels.pattern)
    ends, answer = np.stack([labels.left, labels.right], axis=1), np.where(labels.match, CONFIRMED, REJECTED)
    labelled = edges_of(ends, labels.areas, log_odds, labels.passes, labels.pattern, answer, labels.pairing)
    linked, numbers = relink_groups(engine, index, linker, touched, labelled, standing.usual(batch.source), folder)
    parts, deciding = [linked.stored(COMPONENT_RECORDS), linked.stored(RESOLVED)], Deciding.of(job, index)
    people = find_people(engine, deciding, index.cutoffs, parts, linked.stored(EARLIER), index.revision + 1, folder)
    new = (each.within(work).for_task(linker.partition) for each in (*parts, people.stored(MEMBERS)))
    kept = set_aside(engine, index, numbers, touched, folder)

    updated = dict(index.updated)
    if len(batch.encoded) or len(batch.removed):
        own = updated.get(side) or Updated(
            np.zeros(0, np.uint64), digests(engine, spec, index.values, index.chunks, batch.source)
        )
        ids = np.append(hash_text(batch.encoded["id"]), hash_text(batch.removed))
        updated[side] = replace(own, touched=np.union1d(own.touched, ids))
    warnings = [*(each.warning for each in batch.unused), *_misfits(standing, batch, linked)]
    done |= {
        "revision": index.revision + 1,
        "known": round(linked.get(KNOWN, 0.0)),
        "warnings": warnings,
        "labels": labels,
    }
    datasets = [batch.values, *map(Stored.replaced, kept, new), people.stored(CHANGES).within(work)]
    return replace(
        index,
        folder=folder,
        parts={each.name: each.parts for each in datasets},
        size=index.size + done["added"] - done["removed"],
        chunks=batch.chunks,
        updated=updated,
        revision=index.revision + 1,
        changes=dict(people.get(CHANGED, {})),
        labels=[(*pair, match) for pair, match in applied.items()],
        stated=[(*pair, match) for pair, (match, _) in stated.pairs.items()],
        warnings=warnings,
    )


def _labels(job: Job, index: Index, batch: Batch, linker: Linker, run: Folder, folder: Folder) -> tuple[Labels, Stated]:
    """The labels that the run was given, and the answers that it has now, on the records as the batch leaves them."""
    removed = {(batch.source, own) for own in batch.removed.to_pylist()} if index.stated else set()
    pairs = {(left, right): (match, k + 1) for k, (left, right, match) in enumerate(index.stated)}
    pairs = {pair: own for pair, own in pairs.items() if removed.isdisjoint(keys_of(job.spec, pair))}
    stated, records = replace(read_labels(job.spec, None, run), name="the run's labels", pairs=pairs), index.records
    if stated.pairs or stated.answers:
        new = job.engine.put(PARTITIONS, [(linker.partition, linker.batch)], folder)
        records = records.replaced(new.within(records.folder))
    lookup = Lookup(job.engine, job.spec, job.layout, records, batch.values, index.members)
    return find_labels(job, lookup, stated, folder), stated


def _touched(spec: Spec, batch: Batch, relabelled: set[Pair]) -> Touched:
    keys, sources = [key for pair in relabelled for key in keys_of(spec, pair)], range(len(spec.sides))
    gone, removed = (
        [own if source == batch.source else texts([]) for source in sources]
        for own in (pa.concat_arrays([batch.corrected, batch.removed]), batch.removed)
    )
    return Touched(gone, removed, [texts([own for s, own in keys if s == source]) for source in sources])


def _misfits(standing: Standing, batch: Batch, linked: Outputs) -> Iterator[str]:
    """What shows that the run's model does not fit the batch."""
    known, names, size = standing.fitted.known, standing.scoring.layout.names, len(batch.encoded)
    advice = "Check its columns. If they are right, link afresh, so that the model is fitted to it too."
    present = np.count_nonzero(to_numpy(batch.encoded["codes"]), axis=0)
    usual = known.present[batch.source] / known.records[batch.source].sum()
    if fields := ", ".join(shortfalls(names, present, np.full(len(names), size), usual)):
        yield f"The batch does not fit the model: far fewer of its records have {fields}. {advice}"
    rates = zip(linked.get(AGREEMENT, np.zeros(0)), standing.agreement, strict=False)
    if fields := ", ".join(each for (agree, have), usual in rates for each in shortfalls(names, agree, have, usual)):
        yield f"The batch does not fit the model: far fewer of its matches agree on {fields}. {advice}"
    share, usual_share = linked.get(KNOWN, 0.0) / max(size, 1), standing.usual(batch.source)
    if usual_share * size >= FEWEST and share < usual_share / 4:
        yield (
            f"{share:.0%} of the batch's records match an earlier one, where {usual_share:.0%} of their source's are "
            "linked. Unless they are mostly new people, check that each column holds what its name says."
        )
