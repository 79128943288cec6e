"""The stage "count": move records to their partitions and on to the comparison tasks, and count patterns by area."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Step, Total, added, by_key
from arealink.files.storage import Folder
from arealink.method.arrays import Floats
from arealink.method.compare.comparer import NO_RANK, Comparer, crossed
from arealink.method.compare.layout import Layout
from arealink.method.estimate.counts import Counts, by_area, likeliest, stack, summed, thinned
from arealink.method.grouping import add_up, order_of, starts_run
from arealink.method.hashing import combine
from arealink.method.pair_tables import TaskPairs, of_pairing, similarity_table, with_pairing
from arealink.method.partitions import Partitions, plan_partitions
from arealink.method.tables import table_of, take, to_numpy, with_columns
from arealink.method.tasks import plan_tasks
from arealink.pipeline.compare.partitioning import HOUSEMATES, RECORD_SUMS, fill_partition, place_records
from arealink.pipeline.job import Job
from arealink.schemas import (
    COPIES,
    COUNTS,
    PARTITIONS,
    PLACED,
    POOLED_COUNTS,
    RANDOM_RECORDS,
    SIMILARITIES,
    TASK_COUNTS,
    TASK_RECORDS,
)
from arealink.schemas.stages import Counted, PairingCounts, Standardised
from arealink.spec.source import Pairing

PARTITIONS_POOLED_TOGETHER = 8
_RANDOM_PAIRS: Total[dict[int, Counts]] = Total("random pairs", by_key(stack))
_PAIRS: Total[dict[int, Floats]] = Total("pairs", by_key(added))
_POOL: Total[dict[int, Counts]] = Total("pool", by_key(lambda parts: likeliest(stack(parts))))
"""Each is by pairing."""


def count(job: Job, known: Standardised, folder: Folder) -> Counted:
    spec, layout, cores = job.spec, job.layout, job.engine.cores
    partitions = plan_partitions(known.records.sum(axis=0), cores, spec.work.partitions)
    tasks = plan_tasks(known.blocks, cores, spec.work.partitions)
    pools = -(-len(partitions) // PARTITIONS_POOLED_TOGETHER)
    outputs = job.engine.run([
        Step("move records", known.encoded.tasks, partial(place_records, layout, known, partitions),
             [known.encoded], [PLACED]),
        Step("find households", len(partitions), partial(fill_partition, spec, layout, known, tasks),
             [PLACED], [PARTITIONS, COPIES, RANDOM_RECORDS, HOUSEMATES, RECORD_SUMS]),
        Step("compare", len(tasks), partial(_compare, layout, spec.pairings, partitions),
             [COPIES, RANDOM_RECORDS], [TASK_RECORDS, SIMILARITIES, TASK_COUNTS, _RANDOM_PAIRS]),
        Step("sum by area", len(partitions),
             partial(_sum_by_area, spec.pairings, len(known.areas), len(layout.passes), pools),
             [TASK_COUNTS], [COUNTS, POOLED_COUNTS, _PAIRS]),
        Step("pool", pools, partial(_pool, spec.pairings), [POOLED_COUNTS], [_POOL]),
    ], folder)  # fmt: skip
    nothing = Counts(np.zeros(0, np.int8), np.zeros((0, layout.pattern_width), np.uint32), np.zeros(0))
    return Counted(
        records=outputs.stored(PARTITIONS),
        task_records=outputs.stored(TASK_RECORDS),
        similarities=outputs.stored(SIMILARITIES),
        counts=outputs.stored(COUNTS),
        partitions=partitions,
        tasks=tasks,
        pairings=[
            PairingCounts(
                pairs=outputs.get(_PAIRS, {}).get(k, np.zeros((len(known.areas) + 1, len(layout.passes)))),
                pool=thinned(outputs.get(_POOL, {}).get(k, nothing)),
                random_pairs=outputs[_RANDOM_PAIRS][k],
                record_sums=outputs[RECORD_SUMS][:, k],
            )
            for k in range(len(spec.pairings))
        ],
        housemates=outputs[HOUSEMATES],
    )


def _compare(
    layout: Layout, pairings: Sequence[Pairing], partitions: Partitions, task: int, inputs: Inputs
) -> Iterator[Output]:
    if RANDOM_RECORDS in inputs:
        comparer, source = Comparer(layout, inputs[RANDOM_RECORDS]), to_numpy(inputs[RANDOM_RECORDS]["source"])
        for pairing in pairings:
            left, right = (np.flatnonzero(source == each) for each in pairing.sources)
            found = comparer.count(crossed(left, right, np.arange(len(source)) if pairing.within else NO_RANK))
            counts = Counts(np.zeros(len(found.key), np.int8), found.pattern, found.count.astype(float))
            yield _RANDOM_PAIRS.of({pairing.number: summed(counts)})
    if COPIES not in inputs:
        return
    records = inputs.pop(COPIES)
    yield TASK_RECORDS.part(records)
    own, tables = TaskPairs(layout, records), []
    for pairing in pairings:
        for p, pairs, similarities in own.of(pairing):
            if len(similarities):
                yield SIMILARITIES.part(with_pairing(similarity_table(similarities), pairing))
            found = own.comparer.count(pairs, similarities)
            same = {"passes": np.full(len(found.key), p, np.int8), "task": np.full(len(found.key), task, np.int32)}
            tables.append(with_pairing(table_of(**vars(found), **same), pairing))
    table = pa.concat_tables(tables)
    area, anywhere = to_numpy(table["area"]), combine(to_numpy(table["key"])).view(np.int64) % len(partitions)
    yield from TASK_COUNTS.scatter(table, np.where(area >= 0, partitions.of_area(area), anywhere))


def _sum_by_area(
    pairings: Sequence[Pairing], areas: int, all_passes: int, pools: int, _: int, inputs: Inputs
) -> Iterator[Output]:
    if TASK_COUNTS not in inputs:
        return
    received = inputs.pop(TASK_COUNTS)
    for pairing in pairings:
        if not len(table := of_pairing(received, pairing)):
            continue
        area, passes, key = (to_numpy(table[name]) for name in ("area", "passes", "key"))
        order = order_of(combine(key, passes + 1))
        table = take(table, order[np.argsort(area[order].astype(np.min_scalar_type(-areas - 1)), kind="stable")])
        table = with_columns(table, first=starts_run(*(to_numpy(table[name]) for name in ("key", "passes"))))
        yield COUNTS.part(table)
        area, counts = by_area(table)
        pairs = add_up(area % (areas + 1) * all_passes + counts.passes, counts.count, (areas + 1) * all_passes)
        yield _PAIRS.of({pairing.number: pairs.reshape(areas + 1, all_passes)})
        counts = summed(counts)
        to = (counts.hashes % np.uint64(pools)).view(np.int64)
        yield from POOLED_COUNTS.scatter(with_pairing(table_of(**vars(counts)), pairing), to)


def _pool(pairings: Sequence[Pairing], _: int, inputs: Inputs) -> Iterator[Output]:
    for pairing in pairings if POOLED_COUNTS in inputs else ():
        columns = of_pairing(inputs[POOLED_COUNTS], pairing).drop_columns("pairing").columns
        yield _POOL.of({pairing.number: summed(Counts(*map(to_numpy, columns)))})
