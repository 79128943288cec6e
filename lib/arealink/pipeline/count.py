"""The second stage: move records to their homes and then to units, compare them, and count patterns by area."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inbox, Step, scatter
from arealink.files.storage import Folder
from arealink.method.arrays import Floats, Ints
from arealink.method.compare.comparer import Comparer, crossed
from arealink.method.compare.layout import Layout
from arealink.method.estimate.counts import Counts, likeliest, stack, summed, thinned
from arealink.method.hashing import combine
from arealink.method.localities import Homes, plan_homes
from arealink.method.runs import starts_run
from arealink.method.tables import named, table_of, take, to_numpy, with_columns
from arealink.method.units import Units, plan_units
from arealink.pipeline.homes import CHANCE, send_home, settle_home
from arealink.pipeline.job import Job, part
from arealink.pipeline.read import Read
from arealink.pipeline.unit import keep_answers, level_columns, unit_passes
from arealink.pipeline.vocabulary import count_words
from arealink.spec.linkage import Spec

POOL_FAN_IN = 16


@dataclass(frozen=True)
class Counted:
    """Its folder has homes/ and units/ (records), answers/ (of Python similarities), counts/ (patterns by unit,
    kept by area) and patterns/."""

    folder: Folder
    homes: Homes
    units: Units
    pairs: Floats
    """[areas + 1, passes]: the last row, which area -1 reaches, is for pairs that are not within one area."""
    pool: Counts
    chance: Counts
    """The patterns of pairs drawn at random."""
    kin: Counts
    """The patterns of a sample of housemates within each file, with the side in place of the pass."""
    record_sums: Floats
    """[passes, 5, all levels], for standard errors."""


def count(job: Job, read: Read, folder: Folder) -> Counted:
    spec, layout, cores = job.spec, job.layout, job.engine.cores
    homes = plan_homes(read.records.sum(axis=0), cores, spec.work.partitions)
    units = plan_units(read.blocks, cores, spec.work.partitions)
    pools, words = -(-len(homes) // POOL_FAN_IN), count_words(job, read)
    for name in ("homes", "units", "answers", "counts", "patterns"):
        (folder / name).create()
    results = job.engine.run([
        Step("move records", len(read.parts), partial(send_home, layout, read, homes)),
        Step("find households", len(homes), partial(settle_home, spec, layout, read, words, units, folder / "homes")),
        Step("compare", len(units), partial(_count_unit, spec, layout, homes, folder)),
        Step("sum by area", len(homes), partial(_sum_areas, layout, read.areas, pools, folder)),
        Step("pool", pools, partial(_pool, layout)),
    ])  # fmt: skip

    def named_results(name: str) -> list[Any]:
        return [value for key, value in results if key == name]

    pairs = np.zeros((len(read.areas) + 1, len(layout.passes)))
    for area, passes, sums in named_results("pairs"):
        np.add.at(pairs, (area, passes), sums)
    pool = thinned(stack(named_results("pool")))
    (chance,), sums = named_results(CHANCE), np.sum(named_results("sums"), axis=0)
    return Counted(folder, homes, units, pairs, pool, chance, summed(stack(named_results("kin"))), sums)


def _count_unit(spec: Spec, layout: Layout, homes: Homes, folder: Folder, unit: int, inbox: Inbox) -> Iterator[Any]:
    if unit == 0:
        yield CHANCE, _chance(spec, layout, inbox[CHANCE])
    if "records" in inbox:
        records = inbox["records"].combine_chunks()
        (folder / "units").write(part(unit), records)
        comparer, tables = Comparer(layout, records), []
        for p, pairs in unit_passes(spec, layout, records):
            answers = comparer.ask(pairs)
            keep_answers(folder, unit, p, answers)
            found = comparer.count(pairs, answers)
            passes, units = np.full(len(found.key), p, np.int8), np.full(len(found.key), unit, np.int32)
            tables.append(
                table_of(
                    area=found.area, passes=passes, pattern=found.pattern, count=found.count, key=found.key, unit=units
                )
            )
        counts = pa.concat_tables(tables)
        area, key = to_numpy(counts["area"]), to_numpy(counts["key"])
        yield from scatter(
            "counts", counts, np.where(area >= 0, homes.of_area(area), combine(key).view(np.int64) % len(homes))
        )


def _chance(spec: Spec, layout: Layout, records: pa.Table) -> Counts:
    right, rows = to_numpy(records["right"]), np.arange(len(records))
    pairs = crossed(rows, rows, rank=rows) if spec.dedupe else crossed(rows[~right], rows[right])
    found = Comparer(layout, records).count(pairs)
    return summed(Counts(np.zeros(len(found.count), np.int8), found.pattern, found.count.astype(float)))


def _sum_areas(layout: Layout, areas: list[str], pools: int, folder: Folder, home: int, inbox: Inbox) -> Iterator[Any]:
    if "counts" not in inbox:
        return
    table = inbox["counts"].combine_chunks()
    area, passes, key = (to_numpy(table[name]) for name in ("area", "passes", "key"))
    order = np.argsort(combine(key, passes + 1))
    table = take(table, order[np.argsort(area[order].astype(np.min_scalar_type(-len(areas) - 1)), kind="stable")])
    table = with_columns(table, first=starts_run(*(to_numpy(table[name]) for name in ("key", "passes"))))
    (folder / "counts").write(part(home), table)
    area, counts = by_area(table)
    public = table_of(area=named(area, areas), **{"pass": named(counts.passes, layout.pass_names)})
    public = with_columns(
        public, **level_columns(layout, counts.pattern, bands=True), count=counts.count.astype(np.int64)
    )
    (folder / "patterns").write(part(home, "parquet"), public)
    cell, pairs = np.unique((area + 1) * len(layout.passes) + counts.passes, return_inverse=True)
    yield "pairs", (cell // len(layout.passes) - 1, cell % len(layout.passes), np.bincount(pairs, counts.count))
    counts = summed(counts)
    table = table_of(passes=counts.passes, pattern=counts.pattern, count=counts.count)
    yield from scatter("pool", table, (counts.hashes % np.uint64(pools)).view(np.int64))


def by_area(table: pa.Table) -> tuple[Ints, Counts]:
    """A part of counts/ summed over units: each row's area, in order, and the rows."""
    first = np.flatnonzero(to_numpy(table["first"]))
    area, passes, pattern = (to_numpy(table[name]).take(first, axis=0) for name in ("area", "passes", "pattern"))
    return area, Counts(passes, pattern, np.add.reduceat(to_numpy(table["count"]), first).astype(np.float64))


def _pool(layout: Layout, _: int, inbox: Inbox) -> Iterator[Any]:
    counts = Counts(np.zeros(0, np.int8), np.zeros((0, layout.words), np.uint32), np.zeros(0))
    if "pool" in inbox:
        counts = Counts(*(to_numpy(column) for column in inbox["pool"].columns))
    yield "pool", likeliest(summed(counts))
