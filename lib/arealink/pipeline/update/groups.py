"""The steps of an update that go through a run's parts: probing them, gathering groups, and setting those aside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from arealink.engines import Engine, Inputs, Kept, Output, Outputs, Step, Stored, Total, added, listed
from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compare.layout import EXACT
from arealink.method.decide.rule import SURE_ALONE
from arealink.method.grouping import distinct_sorted
from arealink.method.groups import in_groups_of, live_rows, only, whole_groups
from arealink.method.mixture import MISSING
from arealink.method.partitions import ROW_BITS
from arealink.method.tables import among, named, table_of, take, to_numpy, with_columns
from arealink.pipeline.update.neighbourhood import Linker, carried, known_before
from arealink.schemas import (
    COMPONENT_RECORDS,
    EARLIER,
    GATHERED_EDGES,
    GATHERED_RECORDS,
    MEMBERS,
    PROBED,
    RESOLVED,
)
from arealink.schemas.stages import Index

MAX_RELINKED = 5_000_000
_SEEDS: Total[Ints] = Total("seeds", lambda parts: distinct_sorted(*parts))
_COMPARED: Total[Ints] = Total("compared", _SEEDS.merge)
_EMPTIED: Total[list[int]] = Total("emptied", listed)
KNOWN: Total[float] = Total("known", added)
"""How many of the batch's records are expected to match an earlier one."""
AGREEMENT: Total[Floats] = Total("agreement", added)
"""[pairings, 2, fields]: how many of their sure matches agree exactly on each field, and how many have it."""


@dataclass(frozen=True)
class Touched:
    """The standing records that an update concerns by their ids, each by source."""

    gone: Sequence[pa.Array]
    """Those that are corrected or removed."""
    removed: Sequence[pa.Array]
    relabelled: Sequence[pa.Array]


def _has(records: pa.Table, ids: Sequence[pa.Array]) -> Flags:
    source, found = to_numpy(records["source"]), np.zeros(len(records), bool)
    for own, wanted in enumerate(ids):
        found |= (source == own) & among(records["id"], wanted)
    return found


def relink_groups(
    engine: Engine,
    index: Index,
    linker: Linker,
    touched: Touched,
    labelled: pa.Table,
    usual: float,
    folder: Folder,
) -> tuple[Outputs, Ints]:
    """Link the batch with every group that it touches.

    Returns one part of `COMPONENT_RECORDS`, `RESOLVED` and `EARLIER`, and the numbers of the groups' records.
    """
    tasks, parts = index.records.tasks, [index.records, index.members]
    step = Step("compare the batch", tasks + 1, partial(_probe, linker, touched), parts, [PROBED, _SEEDS, _COMPARED])
    probed = engine.run([step], folder)

    def reach(numbers: Ints) -> Ints:
        step = Step("follow groups", tasks, partial(_reach, numbers), [index.members], [_SEEDS], light=True)
        return engine.run([step]).get(_SEEDS, numbers)

    numbers = whole_groups(probed[_SEEDS], reach)
    if len(numbers) > MAX_RELINKED:
        cause = f"the batch bears on {len(numbers):,} records, and an update links {MAX_RELINKED:,} again at most"
        raise InputError(f"{cause}. Split it, or add it to the source's paths and link again")
    gathered = [GATHERED_RECORDS, GATHERED_EDGES]
    relink = partial(_relink, linker, touched, labelled, probed[_COMPARED], usual, tasks)
    return engine.run([
        Step("gather groups", tasks + 1, partial(_gather, numbers),
             [*parts, index.edges, probed.stored(PROBED).within(index.records.folder)], gathered),
        Step("link the batch", 1, relink, gathered, [COMPONENT_RECORDS, RESOLVED, EARLIER, KNOWN, AGREEMENT]),
    ], folder), numbers  # fmt: skip


def _probe(linker: Linker, touched: Touched, task: int, inputs: Inputs) -> Iterator[Output]:
    """The task after the last part compares the batch with itself."""
    seeds = [np.zeros(0, np.int64)]
    if COMPONENT_RECORDS in inputs:
        records = inputs[COMPONENT_RECORDS]
        rows, gone = live_rows(records, inputs[MEMBERS]), _has(records, touched.gone)
        edges, compared, housemates = linker.probe(records, rows[~gone[rows]])
        seeds += [housemates, to_numpy(records["number"])[rows[(gone | _has(records, touched.relabelled))[rows]]]]
    elif task == linker.partition:
        edges, compared = linker.probe_itself()
    else:
        return
    yield PROBED.part(edges)
    yield _COMPARED.of(compared)
    yield _SEEDS.of(np.concatenate([*seeds, to_numpy(edges["ends"]).ravel()]))


def _reach(numbers: Ints, _: int, inputs: Inputs) -> Iterator[Output]:
    if MEMBERS in inputs:
        yield _SEEDS.of(to_numpy(inputs[MEMBERS]["number"])[in_groups_of(inputs[MEMBERS], numbers)])


def groups_in(records: pa.Table, edges: pa.Table, members: pa.Table, numbers: Ints) -> tuple[pa.Table, pa.Table]:
    """A part's records that are in the groups of some `numbers`, each with its `cluster`, and their edges."""
    members = take(members, in_groups_of(members, numbers) & (to_numpy(members["row"]) >= 0))
    records, edges = only(records, edges, to_numpy(members["row"]))
    return with_columns(records, cluster=members["cluster"]), carried(edges)


def _gather(numbers: Ints, _: int, inputs: Inputs) -> Iterator[Output]:
    if COMPONENT_RECORDS in inputs:
        records, edges = groups_in(inputs[COMPONENT_RECORDS], inputs[RESOLVED], inputs[MEMBERS], numbers)
        yield from (GATHERED_RECORDS.to(0, records), GATHERED_EDGES.to(0, edges))
    if PROBED in inputs:
        yield GATHERED_EDGES.to(0, inputs[PROBED])


def _relink(
    linker: Linker,
    touched: Touched,
    labelled: pa.Table,
    compared: Ints,
    usual: float,
    partition: int,
    _: int,
    inputs: Inputs,
) -> Iterator[Output]:
    standing, spec = inputs[GATHERED_RECORDS], linker.scoring.spec
    side = named(to_numpy(standing["source"]), spec.sides).cast(pa.string())
    yield EARLIER.part(table_of(side=side, id=standing["id"], cluster=standing["cluster"]))
    standing = take(standing, ~_has(standing, touched.gone))
    if not len(standing) + len(linker.batch):
        return
    records, edges = linker.relink(standing, inputs[GATHERED_EDGES], compared, labelled, usual)
    yield KNOWN.of(float(known_before(edges, len(standing), len(records)).sum()))
    sure = ((to_numpy(edges["ends"]) >= len(standing)).sum(axis=1) == 1) & (
        to_numpy(edges["probability"]) >= SURE_ALONE
    )
    levels = linker.columns.levels(to_numpy(edges["pattern"])[sure])[:, : len(linker.scoring.layout.fields)]
    of_pairings = np.eye(len(spec.pairings))[:, to_numpy(edges["pairing"])[sure]]
    yield AGREEMENT.of(np.stack([of_pairings @ (levels == EXACT), of_pairings @ (levels != MISSING)], axis=1))
    first = partition << ROW_BITS
    numbered = {name: to_numpy(records[name]) + first for name in ("number", "household", "member", "component")}
    yield COMPONENT_RECORDS.part(with_columns(records, **numbered))
    yield RESOLVED.part(with_columns(edges, ends=to_numpy(edges["ends"]) + first))


def set_aside(engine: Engine, index: Index, numbers: Ints, touched: Touched, folder: Folder) -> list[Stored]:
    """The run's records, edges and members, without the groups of these `numbers`.

    Only the members are written again, unless a part is mostly set aside or holds a copy of a removed record.
    """
    before, datasets = [index.records, index.edges, index.members], [COMPONENT_RECORDS, RESOLVED, MEMBERS]
    step = Step(
        "set groups aside", before[0].tasks, partial(_set_aside, numbers, touched), before, [*datasets, _EMPTIED]
    )
    outputs = engine.run([step], folder)
    after = (old.replaced(outputs.stored(new).within(old.folder)) for old, new in zip(before, datasets, strict=True))
    emptied = outputs.get(_EMPTIED, [])
    return [replace(each, parts=tuple(part for part in each.parts if part.task not in emptied)) for each in after]


def _set_aside(numbers: Ints, touched: Touched, task: int, inputs: Inputs) -> Iterator[Output]:
    if COMPONENT_RECORDS not in inputs:
        return
    records, reached = inputs[COMPONENT_RECORDS], in_groups_of(inputs[MEMBERS], numbers)
    members = take(inputs[MEMBERS], ~reached)
    if not len(rows := live_rows(records, members)):
        yield _EMPTIED.of([task])
    elif 2 * len(rows) < len(records) or _has(records, touched.removed).any():
        here = to_numpy(members["row"]) >= 0
        yield from map(Kept.part, (COMPONENT_RECORDS, RESOLVED), only(records, inputs[RESOLVED], rows))
        yield MEMBERS.part(with_columns(members, row=np.where(here, np.cumsum(here) - 1, -1).astype(np.int32)))
    elif reached.any():
        yield MEMBERS.part(members)
