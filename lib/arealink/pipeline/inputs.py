"""Opening the inputs: files, tables in memory, and what only Spark reads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from hashlib import file_digest, sha256
from typing import Any

import pyarrow as pa

from arealink.engines import Engine, Inbox, Step
from arealink.errors import InputError
from arealink.files.sources import TABLE_ROWS, Opened, Split, is_text, match_columns, open_source, reads, select
from arealink.files.storage import Folder
from arealink.files.times import local_times
from arealink.method.compare.layout import Layout
from arealink.method.standardise import Reading, settle
from arealink.pipeline.job import part
from arealink.spec.linkage import AREA, Spec
from arealink.spec.source import Side, Source

HEAD_ROWS = 100_000


@dataclass(frozen=True)
class Recipe:
    """All that a task needs to turn one file's rows into records."""

    spec: Spec
    layout: Layout
    side: Side
    name: str
    is_files: bool
    readings: Mapping[str, Reading]


def wanted_columns(spec: Spec, layout: Layout, side: Side) -> dict[str, str]:
    """Each column that a file must have, and where the configuration asks for it."""
    wanted = dict.fromkeys(filter(None, [spec.id_column(side)]), "id")
    for compared in layout.fields:
        where = (
            f"fields.{compared.name}" if compared.name in spec.fields else AREA if compared.name == AREA else "passes"
        )
        for column in compared.field.columns(compared.name, side) if compared.key is None else ():
            wanted.setdefault(column, where)
    for where, columns in (("household", spec.household_columns), ("groups", group_columns(spec, layout))):
        for column in columns:
            wanted.setdefault(column, where)
    return wanted


def group_columns(spec: Spec, layout: Layout) -> list[str]:
    """The groups that are plain columns. A text field is grouped by its standardised value."""
    return [name for name in spec.groups if name not in layout.names or layout.field(name).field.kind != "text"]


def open_files(spec: Spec, layout: Layout, tables: Mapping[Side, Any]) -> dict[Side, Opened]:
    """Open the sides that are files which we read ourselves. This needs no engine, so faults show at once."""
    sides = (side for side in spec.sides if side not in tables and reads(spec.source(side)))
    return {side: open_source(spec.source(side), wanted_columns(spec, layout, side)) for side in sides}


def stage_table(engine: Engine, spec: Spec, layout: Layout, side: Side, table: Any, folder: Folder) -> Opened:
    """Copy the wanted columns of an Arrow table, a Spark DataFrame or (for None) Spark's source into `folder`.

    Only its contents tell whether such an input has changed, so the fingerprint is a digest of the copy.
    """
    wanted, name = wanted_columns(spec, layout, side), f"the {side} table"
    source, copies = spec.source(side), None
    if isinstance(table, pa.Table):
        table = select(table, wanted, name)
        table = pa.Table.from_arrays([local_times(each, source.timezone) for each in table.columns], table.column_names)
        for number, start in enumerate(range(0, max(len(table), 1), TABLE_ROWS)):
            folder.create().write(part(number, "parquet"), table.slice(start, TABLE_ROWS))
    elif engine.name != "spark":
        raise InputError(f"only Spark reads the {side} input. Use --engine spark, or save it as CSV or Parquet")
    elif table is None and is_text(source):
        from arealink.engines.frames import copy_files

        copies = source.model_copy(update={"path": tuple(copy_files(engine, source, folder))})
    else:
        from arealink.engines.frames import read_frame, save_frame, session_zone

        frame = read_frame(engine, source) if table is None else table
        # A DataFrame shows its timestamps in the session's zone. For what nobody has seen, UTC is only a default.
        local = source.timezone is None and (table is not None or session_zone(frame) != "UTC")
        save_frame(frame, match_columns(frame.columns, wanted, name), folder.create(), local_times=local)
    parts = tuple(f"{folder.uri}/{name}" for name in folder.part_names())
    opened = open_source(copies or Source(path=parts, timezone=source.timezone), wanted)
    files = [split for split in opened.splits if not split.first_row]
    digests = engine.run([Step(f"take in {name}", len(files), partial(_digest, files))])
    return replace(opened, name=name, is_files=False, fingerprint=sha256(b"".join(digests)).hexdigest())


def _digest(files: list[Split], task: int, _: Inbox) -> Iterator[bytes]:
    with files[task].records.place.open(seekable=True) as file:
        yield file_digest(file, "sha256").digest()


def recipes(spec: Spec, layout: Layout, opened: Mapping[Side, Opened]) -> dict[Side, Recipe]:
    """Settle how each file writes each field, from its first rows."""
    heads = {side: source.head(HEAD_ROWS) for side, source in opened.items()}
    for side, head in heads.items():
        if not len(head):
            raise InputError(f"{opened[side].name} has no records. Check the path, and that rows follow its header")
    sources, readings = {side: spec.source(side) for side in opened}, {}
    for compared in (compared for compared in layout.fields if compared.key is None):
        name, field = compared.name, compared.field
        samples = {side: [head[column] for column in field.columns(name, side)] for side, head in heads.items()}
        readings[name] = settle(name, field, samples, sources, {side: opened[side].name for side in opened})
    return {
        side: Recipe(
            spec,
            layout,
            side,
            source.name,
            source.is_files,
            {name: reading[side] for name, reading in readings.items()},
        )
        for side, source in opened.items()
    }
