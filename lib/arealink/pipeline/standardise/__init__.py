"""The stage "standardise": encode each record's fields, check the ids, and measure areas, values and blocks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Step, Total, added, listed
from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.files.unused import Unused, add_up_unused
from arealink.files.unused import count_unused as count_unused
from arealink.method.arrays import Hashes, Ints
from arealink.method.blocking import pass_keys
from arealink.method.compare.encode import all_codes
from arealink.method.compare.layout import Layout
from arealink.method.compare.rarity import split_words
from arealink.method.frequency import Common, count_values, merge_common
from arealink.method.hashing import combine, hash_text, share_out
from arealink.method.partitions import crowded, neighbourhoods
from arealink.method.tables import table_of, to_numpy
from arealink.method.tasks import BlockSizes, measure_blocks, merge_blocks
from arealink.pipeline.ids import check_ids
from arealink.pipeline.job import Job
from arealink.pipeline.standardise.encoding import AreaCounts, Encoder, encoders
from arealink.schemas import BLOCK_KEYS, ENCODED, IDS, VALUE_COUNTS, VALUES
from arealink.schemas.stages import Chunk, Read, Standardised
from arealink.spec.source import Pairing

MAX_AREAS = 100_000
PARTS_MEASURED_TOGETHER = 4


_AREAS: Total[AreaCounts] = Total("areas", lambda parts: Counter(dict(added(parts).most_common(3 * MAX_AREAS))))
_PRESENT: Total[Ints] = Total("present", added)
_UNPARSED: Total[Ints] = Total("unparsed", added)
_KEYED: Total[Ints] = Total("keyed", added)
_UNUSED: Total[list[Unused]] = Total("unused", listed)
_COMMON: Total[list[Common]] = Total("common", lambda parts: list(map(merge_common, zip(*parts, strict=True))))
_BLOCKS: Total[list[BlockSizes]] = Total("blocks", lambda parts: list(map(merge_blocks, zip(*parts, strict=True))))


def standardise(job: Job, read: Read, folder: Folder) -> Standardised:
    layout, parts = job.layout, len(read.chunks)
    tasks = job.spec.work.partitions or max(job.engine.cores, -(-parts // PARTS_MEASURED_TOGETHER))
    shuffled = [IDS, BLOCK_KEYS, VALUE_COUNTS]
    by_source = encoders(job.spec, layout, read)
    encode = partial(_encode, by_source, read.chunks, tasks)
    outputs = job.engine.run([
        Step("standardise", parts, encode, [read.values],
             [ENCODED, *shuffled, _AREAS, _PRESENT, _UNPARSED, _KEYED, _UNUSED]),
        Step("measure blocks", tasks, partial(_measure, layout, job.spec.pairings, read.names),
             shuffled, [_COMMON, _BLOCKS]),
    ], folder)  # fmt: skip
    if len({name for _, name, _ in outputs[_AREAS]} - {None}) > MAX_AREAS:
        remedy = "Use a coarser area, and this column as a pass's key"
        raise InputError(f"the area column has over {MAX_AREAS:,} values. {remedy}")
    codes = dict(sorted({name: code for _, name, code in outputs[_AREAS] if name is not None}.items()))
    place = {name: number for number, name in enumerate([*codes, None])}
    records = np.zeros((len(read.names), len(place)), np.int64)
    for (source, name, _), count in outputs[_AREAS].items():
        records[source, place[name]] += count
    *common, places = outputs[_COMMON]
    return Standardised(
        encoded=outputs.stored(ENCODED),
        areas=list(codes),
        area_codes=np.array([*codes.values()], np.uint64),
        records=records,
        present=outputs[_PRESENT],
        unparsed=outputs[_UNPARSED],
        keyed=outputs[_KEYED],
        common=common[: len(layout.banded)],
        vocabularies=common[len(layout.banded) :],
        crowded=crowded(places),
        blocks=outputs[_BLOCKS],
        unused=add_up_unused(outputs[_UNUSED]),
        readings=[dict(each.readings) for each in by_source],
    )


def _encode(by_source: list[Encoder], chunks: list[Chunk], tasks: int, part: int, inputs: Inputs) -> Iterator[Output]:
    chunk, encoder = chunks[part], by_source[chunks[part].source]
    layout, source, own = encoder.layout, chunk.source, np.eye(len(by_source), dtype=np.int64)[:, [chunk.source]]
    rows = to_numpy(inputs[VALUES].columns[-1]) + chunk.offset
    records, areas, unparsed, unused = encoder.encode(inputs[VALUES], rows, chunk)
    codes = to_numpy(records["codes"])
    every_key = pass_keys(layout, all_codes(records))
    keys = every_key[:, : len(layout.passes)]
    yield ENCODED.part(records)
    yield _AREAS.of(areas)
    yield _PRESENT.of(own * np.count_nonzero(codes, axis=0))
    yield _UNPARSED.of(own * unparsed)
    yield _KEYED.of(own * np.append(np.count_nonzero(keys, axis=0), (~keys.any(axis=1)).sum()))
    yield _UNUSED.of(unused)

    id_hash, file = hash_text(records["id"]), np.full(len(rows), 0 if chunk.file is None else chunk.file + 1, np.int32)
    ids = table_of(source=records["source"], hash=id_hash, id=records["id"], file=file, row=rows)
    yield from IDS.scatter(ids, share_out(id_hash, tasks))
    key, passes = _stacked([column[column != 0] for column in every_key.T], np.int8)
    passes = np.array([p for p, _ in layout.key_columns], np.int8)[passes]
    yield from BLOCK_KEYS.scatter(table_of(passes=passes, key=key | np.uint64(source)), share_out(key, tasks))
    counted = [np.unique(values[values != 0], return_counts=True) for values in _counted_values(layout, records)]
    code, kind = _stacked([values for values, _ in counted], np.int16)
    table = table_of(kind=kind, code=code, count=np.concatenate([counts for _, counts in counted]))
    yield from VALUE_COUNTS.scatter(table, share_out(combine(code), tasks))


def _counted_values(layout: Layout, records: pa.Table) -> Iterator[Hashes]:
    """The values of each kind in `VALUE_COUNTS`."""
    codes = to_numpy(records["codes"])
    yield from (codes[:, f] for f in layout.banded)
    yield from (split_words(records[f"text_{f}"])[1] for f in layout.by_words)
    yield neighbourhoods(layout, codes)


def _stacked(arrays: list[Hashes], kind: type) -> tuple[Hashes, Ints]:
    """The arrays end to end, and which each item came from."""
    return np.concatenate(arrays), np.arange(len(arrays), dtype=kind).repeat([len(each) for each in arrays])


def _measure(layout: Layout, pairings: Sequence[Pairing], names: list[str], _: int, inputs: Inputs) -> Iterator[Output]:
    if IDS in inputs:
        check_ids(names, inputs.pop(IDS))
    none = np.zeros(0, np.uint64)
    kind, code, count = map(to_numpy, inputs.pop(VALUE_COUNTS).columns) if VALUE_COUNTS in inputs else [none] * 3
    kinds = range(len(layout.banded) + len(layout.by_words) + 1)
    yield _COMMON.of([count_values(code[kind == k], count[kind == k].astype(float)) for k in kinds])
    passes, key = map(to_numpy, inputs.pop(BLOCK_KEYS).columns) if BLOCK_KEYS in inputs else [none] * 2
    yield _BLOCKS.of([measure_blocks(key[passes == p], pairings) for p in range(len(layout.passes))])
