"""The first stage: read and standardise both files, check their ids, and measure areas, values and blocks."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Inbox, Step, scatter
from arealink.errors import InputError
from arealink.files.sources import Opened, Split
from arealink.files.storage import Folder
from arealink.method.arrays import Ints, Words
from arealink.method.blocking import pass_keys
from arealink.method.compare.encode import encode
from arealink.method.compare.layout import Layout
from arealink.method.frequency import Common, count_values, merge_common
from arealink.method.hashing import combine, hash_text
from arealink.method.localities import crowded, neighbourhoods
from arealink.method.runs import runs
from arealink.method.standardise import as_text, standardise
from arealink.method.tables import table_of, take, texts, to_arrow, to_numpy, with_columns
from arealink.method.units import BlockSizes, measure_blocks, merge_blocks
from arealink.pipeline.inputs import Recipe, group_columns, recipes
from arealink.pipeline.job import Job
from arealink.pipeline.unused import Unused, add_up_unused, count_unused
from arealink.spec.linkage import AREA
from arealink.spec.source import Side

MAX_AREAS = 100_000


@dataclass(frozen=True)
class Read:
    """Its folder has values/ (the columns as read) and coded/ (the records), part for part and row for row."""

    folder: Folder
    parts: list[str]
    first_rows: list[int]
    """Where each part starts in its file."""
    areas: list[str]
    """Sorted. An area's number is its place here, and -1 is no area."""
    area_words: Words
    records: Ints
    """[sides, areas + 1]: the last column, which area -1 reaches, counts records with no area."""
    present: Ints
    unparsed: Ints
    """[sides, fields]"""
    keyed: Ints
    """[sides, passes + 1]: records that have each pass's key, and then those that have none."""
    common: list[Common]
    """For each banded field."""
    crowded: Words
    """The neighbourhoods that are too large to keep together."""
    blocks: list[BlockSizes]
    """For each pass. A pair that several passes propose counts in each."""
    unused: list[Unused] = field(default_factory=list)

    @property
    def sizes(self) -> tuple[int, int]:
        """How many records each file has. In a deduplication, the one file twice."""
        return int(self.records[0].sum()), int(self.records[-1].sum())


@dataclass(frozen=True)
class _Part:
    name: str
    first_row: int
    side: int
    areas: dict[str | None, tuple[int, int]]
    """Each area's word and records."""
    present: Ints
    unparsed: Ints
    keyed: Ints


def read(job: Job, opened: Mapping[Side, Opened], folder: Folder) -> Read:
    spec, layout = job.spec, job.layout
    recipe = recipes(spec, layout, opened)
    splits = [(recipe[side], split) for side in spec.sides for split in opened[side].splits]
    tasks = spec.work.partitions or max(job.engine.cores, len(splits) // 4)
    for name in ("values", "coded"):
        (folder / name).create()
    names = [opened[side].name for side in spec.sides]
    results = job.engine.run([
        Step("read", len(splits), partial(_read_split, splits, tasks, folder)),
        Step("measure blocks", tasks, partial(_measure, layout, names)),
    ])  # fmt: skip
    parts = [result for result in results if isinstance(result, _Part)]
    measured = [result for result in results if isinstance(result, tuple)]
    words = {area: word for part in parts for area, (word, _) in part.areas.items() if area is not None}
    _check_areas(len(words))
    place = {area: number for number, area in enumerate([*sorted(words), None])}
    records = np.zeros((len(names), len(place)), np.int64)
    for part in parts:
        records[part.side, [place[area] for area in part.areas]] += [count for _, count in part.areas.values()]

    def by_side(name: str) -> Any:
        return np.array([sum(getattr(p, name) for p in parts if p.side == side) for side in range(len(names))])

    *common, places = (merge_common(each) for each in zip(*(values for values, _ in measured), strict=True))
    return Read(
        folder=folder,
        parts=[part.name for part in parts],
        first_rows=[part.first_row for part in parts],
        areas=sorted(words),
        area_words=np.array([words[area] for area in sorted(words)], np.uint64),
        records=records,
        present=by_side("present"),
        unparsed=by_side("unparsed"),
        keyed=by_side("keyed"),
        common=common,
        crowded=crowded(places),
        blocks=[merge_blocks(each) for each in zip(*(blocks for _, blocks in measured), strict=True)],
        unused=add_up_unused(result for result in results if isinstance(result, Unused)),
    )


def _read_split(
    splits: Sequence[tuple[Recipe, Split]], tasks: int, folder: Folder, task: int, _: Inbox
) -> Iterator[Any]:
    recipe, split = splits[task]
    layout, side = recipe.layout, int(recipe.side == "right")
    several = any(other.side == recipe.side and part.file for other, part in splits)
    for chunk, (table, rows, passed_over) in enumerate(split.numbered()):
        unused = partial(count_unused, recipe.side, split.records.place.name if recipe.is_files else recipe.name)
        yield from unused("not a record", {None: passed_over})
        if not len(table):
            continue
        name = f"part-{task:05}-{chunk:05}.arrow"
        ids = _ids(recipe, split, several, table, rows)
        coded, areas, unparsed, future = _code(recipe, table)
        yield from unused("unparsed", dict(zip(layout.names, unparsed, strict=True)))
        yield from unused("in the future", dict(zip(layout.names, future, strict=True)))
        coded = with_columns(coded, id=ids, right=np.full(len(table), bool(side)))
        (folder / "values").write(name, table)
        (folder / "coded").write(name, coded)
        words, id_hash = to_numpy(coded["words"]), hash_text(ids)
        keys = pass_keys(layout, words)
        checks = table_of(
            hash=id_hash, id=ids, file=np.full(len(rows), split.file + 1 if several else 0, np.int32), row=rows
        )
        yield from scatter(f"ids {side}", checks, _share(id_hash, tasks))
        for p in range(keys.shape[1]):
            key = keys[:, p][keys[:, p] != 0]
            yield from scatter(f"keys {p}", table_of(key=key | np.uint64(side)), _share(key, tasks))
        for k, values in enumerate([*(words[:, f] for f in layout.banded), neighbourhoods(layout, words)]):
            word, count = np.unique(values[values != 0], return_counts=True)
            yield from scatter(f"values {k}", table_of(word=word, count=count), _share(combine(word), tasks))
        keyed = np.append(np.count_nonzero(keys, axis=0), (~keys.any(axis=1)).sum())
        yield _Part(name, int(rows[0]) - 1, side, areas, np.count_nonzero(words, axis=0), unparsed, keyed)


def _share(hashes: Words, tasks: int) -> Ints:
    """A task for each hash, from bits that every kind of hash fills."""
    return ((hashes >> np.uint64(8) & np.uint64(0xFFFFFFFF)) * np.uint64(tasks) >> np.uint64(32)).view(np.int64)


def _ids(recipe: Recipe, split: Split, several: bool, table: pa.Table, rows: Ints) -> pa.Array:
    column, file = recipe.spec.id_column(recipe.side), split.records.place.name
    ids = to_arrow(rows).cast(pa.string()) if column is None else as_text(table[column])
    if ids.null_count:
        where = f"{file if several else recipe.name} has no id in record {rows[to_numpy(ids.is_null())][0]:,}"
        raise InputError(f'{where}. Fill the column "{column}", or remove id from the configuration to use row numbers')
    if recipe.spec.source(recipe.side).prefix_ids or (column is None and several):
        prefix = texts([os.path.basename(file) if column else str(split.file + 1), ":"])
        return pc.binary_join_element_wise(prefix[0], ids, prefix[1])
    return ids


def _code(recipe: Recipe, table: pa.Table) -> tuple[pa.Table, dict[str | None, tuple[int, int]], Ints, Ints]:
    """A table's records, their areas as `_Part` holds them, and each field's counts of unparsed and future values."""
    spec, layout = recipe.spec, recipe.layout
    values = {}
    unparsed, future = np.zeros((2, len(layout.fields)), np.int64)
    for f, compared in enumerate(layout.fields):
        if compared.key is None:
            columns = [table[column] for column in compared.field.columns(compared.name, recipe.side)]
            found = standardise(compared.field, recipe.readings[compared.name], columns)
            values[compared.name], unparsed[f], future[f] = found
    coded, plain = encode(layout, values, recipe.side), group_columns(spec, layout)
    more: dict[str, Any] = {
        f"group_{g}": as_text(table[name]) if name in plain else values[name].dictionary_decode()
        for g, name in enumerate(spec.groups)
    }
    if spec.household_columns:
        more["household"] = combine(*(hash_text(as_text(table[column])) for column in spec.household_columns))
    areas: dict[str | None, tuple[int, int]] = {None: (0, len(table))}
    if layout.area is not None:
        word, example, count = np.unique(
            to_numpy(coded["words"])[:, layout.area], return_index=True, return_counts=True
        )
        _check_areas(len(word))
        names = take(values[AREA], example).to_pylist()
        areas = dict(zip(names, zip(word.tolist(), count.tolist(), strict=True), strict=True))
    return with_columns(coded, **more), areas, unparsed, future


def _measure(layout: Layout, names: Sequence[str], _: int, inbox: Inbox) -> Iterator[Any]:
    def column(name: str, key: str, kind: type) -> Any:
        return to_numpy(inbox[name][key]) if name in inbox else np.zeros(0, kind)

    for side, name in enumerate(names):
        if f"ids {side}" in inbox:
            _check_ids(name, inbox[f"ids {side}"])
    common = [
        count_values(column(f"values {k}", "word", np.uint64), column(f"values {k}", "count", int))
        for k in range(len(layout.banded) + 1)
    ]
    yield (
        common,
        [measure_blocks(column(f"keys {p}", "key", np.uint64), len(names) == 1) for p in range(len(layout.passes))],
    )


def _check_ids(name: str, ids: pa.Table) -> None:
    hashes = to_numpy(ids["hash"])
    ordered = np.sort(hashes)
    starts, sizes = runs(ordered)
    if (sizes == 1).all():
        return
    places = defaultdict(list)
    for row in take(ids, np.isin(hashes, ordered[starts[sizes > 1][:100]])).slice(0, 10_000).to_pylist():
        places[row["id"]].append(f"{row['row']:,}" + (f" of file {row['file']}" if row["file"] else ""))
    for rows in places.values():
        if len(rows) > 1:
            stacked = "; for stacked files that reuse ids, set prefix_ids = true" if "file" in rows[0] else ""
            raise InputError(
                f"{name} repeats an id, in records {rows[0]} and {rows[1]}. "
                f"Give each record its own, or remove id from the configuration to use row numbers{stacked}"
            )


def _check_areas(areas: int) -> None:
    if areas > MAX_AREAS:
        raise InputError(
            f"the area column has over {MAX_AREAS:,} values. Use a coarser area, and this column as a pass's key"
        )
