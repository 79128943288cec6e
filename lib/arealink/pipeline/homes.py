"""Records at home: numbered, grouped into households, given frequency bands, and sent on to the units."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inbox, Send, scatter
from arealink.files.storage import Folder
from arealink.method.arrays import Floats, Words
from arealink.method.blocking import block_pairs, pass_keys
from arealink.method.compare.comparer import NO_RANK, Comparer
from arealink.method.compare.layout import Layout
from arealink.method.compare.rarity import with_rarity
from arealink.method.estimate import design, kin
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.table import Columns
from arealink.method.frequency import Common, with_bands
from arealink.method.hashing import combine, hash_text, uniform
from arealink.method.households import find_households
from arealink.method.localities import HOME_BITS, Homes
from arealink.method.runs import find, runs, spread
from arealink.method.tables import take, to_numpy, with_columns
from arealink.method.units import Units, route
from arealink.pipeline.job import part
from arealink.pipeline.read import Read
from arealink.spec.linkage import Spec

CHANCE = "chance"
CHANCE_RECORDS = 500
"""About this many records of each file are compared with each other, to see what agrees by chance."""
LOTS = 1 << 30
"""Each record draws a `lot` below this, by which units sample it whatever the partitions."""


def send_home(layout: Layout, read: Read, homes: Homes, task: int, _: Inbox) -> Iterator[Send]:
    records = (read.folder / "coded").read(read.parts[task])
    words, id_hash = to_numpy(records["words"]), hash_text(records["id"])
    area = np.full(len(records), -1, np.int32)
    if layout.area is not None:
        order = np.argsort(read.area_words)
        area[:] = np.append(order, -1)[find(read.area_words[order], words[:, layout.area])]
    locality = homes.locality(layout, area, words, id_hash, read.crowded).astype(np.int32)
    origin = (task << HOME_BITS) + np.arange(len(records))
    records = with_columns(records, hash=id_hash, area=area, locality=locality, origin=origin)
    yield from scatter("records", records, homes.home[locality])


def settle_home(
    spec: Spec,
    layout: Layout,
    read: Read,
    vocabularies: Mapping[int, Common],
    units: Units,
    folder: Folder,
    home: int,
    inbox: Inbox,
) -> Iterator[Any]:
    """Write the home's records, with `number`, `household` (its first member's number) and banded `words`.

    Their `origin` is the part of the first stage, above HOME_BITS bits that hold their row in it.
    """
    if "records" not in inbox:
        return
    records = inbox.pop("records").combine_chunks()
    locality, right, id_hash = (to_numpy(records[name]) for name in ("locality", "right", "hash"))
    # Within a locality records go by the hash of their id, so that the order of the input's rows leaves no trace.
    records = take(records, np.argsort(locality.astype(np.uint64) << np.uint64(44) | id_hash >> np.uint64(20)))
    locality, right, id_hash, words = (to_numpy(records[name]) for name in ("locality", "right", "hash", "words"))
    given = to_numpy(records["household"]) if spec.household_columns else None
    household = find_households(layout, words, combine(2 * locality + right + 1), given)
    words = with_bands(words, dict(zip(layout.banded, read.common, strict=True)), locality, right, household)
    first = home << HOME_BITS
    records = with_columns(records, words=words, number=first + np.arange(len(records)), household=first + household)
    records = with_rarity(records, vocabularies)
    folder.write(part(home), records)

    slim = compared_columns(records)
    drawn = uniform(combine(id_hash[household], salt=3)) * read.records.sum() < kin.SAMPLED_RECORDS
    for side in range(len(spec.sides)):
        own = drawn & (right == side)
        found = Comparer(layout, take(slim.drop_columns("area"), own)).count(kin.pairs_within(household[own]))
        yield "kin", Counts(np.full(len(found.count), side, np.int8), found.pattern, found.count.astype(float))
    drawn = uniform(combine(id_hash, salt=1)) * np.array(read.sizes)[right.astype(int)] < CHANCE_RECORDS
    yield Send(0, CHANCE, take(with_columns(slim, right=right), drawn))
    keys = pass_keys(layout, words)
    yield "sums", np.array([_record_sums(spec, layout, read, records, keys, p) for p in range(keys.shape[1])])
    lot = (uniform(combine(id_hash, salt=4)) * LOTS).astype(np.uint32)
    rows, unit, as_left, as_right = route(units, keys, ~right, right | spec.dedupe)
    yield from scatter("records", slim, unit, rows, as_left=as_left, as_right=as_right, lot=lot[rows])


def _record_sums(spec: Spec, layout: Layout, read: Read, records: pa.Table, keys: Words, p: int) -> Floats:
    """`design.record_sums` over a sample of a pass's pairs within localities, which the data alone fixes."""
    blocks, columns = read.blocks[p], Columns(layout)
    rate = design.SAMPLED_PAIRS / min(max(blocks.pairs, 1), max(blocks.blocks, 1) * design.SAMPLED_SIDE**2)
    rows = np.flatnonzero((keys[:, p] != 0) & (uniform(combine(keys[:, p])) < rate))
    key, right = combine(keys[rows, p], to_numpy(records["locality"])[rows] + 1), to_numpy(records["right"])[rows]
    order = np.argsort(key + right, kind="stable")
    kept = order[spread(runs((key + right)[order])[1])[1] < design.SAMPLED_SIDE]
    rows, key, right = rows[kept], key[kept], right[kept]
    own = np.column_stack([keys[rows, :p], key])
    pairs = block_pairs(own, p, ~right, right | spec.dedupe, rows if spec.dedupe else NO_RANK)
    sample = Comparer(layout, take(compared_columns(records), rows)).every(pairs)
    return design.record_sums(columns, columns.levels(sample.pattern), sample.left, sample.right)


def compared_columns(records: pa.Table) -> pa.Table:
    """What the kernel needs of a home's records."""
    names = records.column_names
    return records.select(
        [
            name
            for name in names
            if name in ("words", "area", "number") or name.startswith(("text_", "sound_", "rarity_"))
        ]
    )
