"""Records in their partitions: numbered, grouped into households, given frequency bands, and sent to be compared."""

from collections.abc import Iterator

import numpy as np

from arealink.engines import Inputs, Output, Total, added
from arealink.method.arrays import Floats
from arealink.method.blocking import pass_keys
from arealink.method.compare.comparer import Comparer
from arealink.method.compare.encode import all_codes
from arealink.method.compare.layout import Layout
from arealink.method.compare.rarity import with_rarity
from arealink.method.estimate import design, household_prior
from arealink.method.estimate.counts import Counts, stack, summed
from arealink.method.frequency import with_bands
from arealink.method.grouping import order_of
from arealink.method.hashing import combine, hash_text, lots_of, uniform
from arealink.method.households import LARGEST, find_households
from arealink.method.pair_tables import compared_columns
from arealink.method.partitions import ROW_BITS, Partitions
from arealink.method.tables import take, to_numpy, with_columns
from arealink.method.tasks import ComparisonTasks, route
from arealink.schemas import COPIES, ENCODED, PARTITIONS, PLACED, RANDOM_RECORDS
from arealink.schemas.stages import Standardised
from arealink.spec.linkage import Spec

RANDOM_SIDE = 500
"""About this many records of each source are compared with each other, for the u-probabilities."""
HOUSEMATES: Total[Counts] = Total("housemates", lambda parts: summed(stack(parts)))
RECORD_SUMS: Total[Floats] = Total("record sums", added)


def place_records(
    layout: Layout, known: Standardised, partitions: Partitions, part: int, inputs: Inputs
) -> Iterator[Output]:
    records = inputs[ENCODED]
    codes, id_hash = to_numpy(records["codes"]), hash_text(records["id"])
    area = np.full(len(records), -1, np.int32) if layout.area is None else known.area_of(codes[:, layout.area])
    locality = partitions.locality(layout, area, codes, id_hash, known.crowded).astype(np.int32)
    origin = (part << ROW_BITS) + np.arange(len(records))
    records = with_columns(records, hash=id_hash, area=area, locality=locality, origin=origin)
    yield from PLACED.scatter(records, partitions.partition[locality])


def fill_partition(
    spec: Spec, layout: Layout, known: Standardised, tasks: ComparisonTasks, partition: int, inputs: Inputs
) -> Iterator[Output]:
    if PLACED not in inputs:
        return
    records = inputs.pop(PLACED)
    locality, id_hash = to_numpy(records["locality"]), to_numpy(records["hash"])
    # Within a locality records go by the hash of their id, so that the order of the input's rows leaves no trace.
    records = take(records, order_of(locality.astype(np.uint64) << np.uint64(44) | id_hash >> np.uint64(20)))
    locality, source, id_hash, codes = (to_numpy(records[name]) for name in ("locality", "source", "hash", "codes"))
    given = to_numpy(records["household_key"]) if spec.household_columns else None
    within = combine(np.int64(len(spec.sides)) * locality + source + 1)
    household = find_households(layout, codes, within, given, ~np.array(spec.once)[source])
    records, first = with_bands(layout, records, known.common, locality, household), partition << ROW_BITS
    records = with_columns(records, number=first + np.arange(len(records)), household=first + household)
    records = with_rarity(layout, records, known.vocabularies)
    yield PARTITIONS.part(records.drop_columns("locality"))

    slim = compared_columns(records)
    drawn = uniform(combine(id_hash[household], salt=3)) * known.records.sum() < household_prior.SAMPLED_RECORDS
    drawn &= np.bincount(household)[household] <= LARGEST  # one with more has too many pairs of one person
    for side in range(len(spec.sides)):
        own = drawn & (source == side)
        pairs = household_prior.pairs_within(household[own])
        found = Comparer(layout, take(slim.drop_columns("area"), own)).count(pairs)
        yield HOUSEMATES.of(Counts(np.full(len(found.count), side, np.int8), found.pattern, found.count.astype(float)))
    drawn = uniform(combine(id_hash, salt=1)) * known.records.sum(axis=1)[source] < RANDOM_SIDE
    yield RANDOM_RECORDS.to(0, take(slim, drawn))
    keys = pass_keys(layout, all_codes(records))
    yield RECORD_SUMS.of(
        np.array(
            [design.sampled_sums(layout, records, keys, p, each, spec.pairings) for p, each in enumerate(known.blocks)]
        )
    )
    lot = lots_of(id_hash)
    sides = (np.isin(source, [each.sources[end] for each in spec.pairings]) for end in (0, 1))
    rows, task, as_left, as_right = route(tasks, keys, [p for p, _ in layout.key_columns], *sides)
    yield from COPIES.scatter(slim, task, rows, as_left=as_left, as_right=as_right, lot=lot[rows])
