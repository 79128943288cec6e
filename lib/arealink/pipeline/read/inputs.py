"""What each side's input is, and who reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from arealink.engines import Engine
from arealink.errors import InputError
from arealink.files.columns import Wanted, WithOthers
from arealink.files.loaded import queried
from arealink.files.places import Place, find, fingerprint
from arealink.files.sources import Opened, check_places, open_source, reads
from arealink.files.storage import Folder, reachable
from arealink.method.compare.layout import Layout, lay_out
from arealink.pipeline.job import wanted_columns
from arealink.spec.linkage import Spec
from arealink.spec.source import Side, Source


@dataclass(frozen=True)
class Carried:
    """Files that Spark opens, with its own credentials, and whose bytes it carries to our reader."""

    name: str
    places: list[Place]

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.places)


@dataclass(frozen=True)
class Tabular:
    """An Arrow table or a Spark DataFrame; or None, for a table or a format that Spark is to read."""

    name: str
    table: Any
    fingerprint: None = None
    """Only its contents tell whether it has changed."""


@dataclass(frozen=True)
class History:
    """How the rows with one id become one record."""

    id: str
    several: tuple[str, ...]
    """The columns that keep all their values. The others keep their last."""

    @staticmethod
    def of(spec: Spec, layout: Layout, side: Side) -> "History | None":
        if not spec.source(side).history:
            return None
        read = [
            (each.values > 1 and len(own) == 1, (*own, *each.field.also_in(side))) for each, own in layout.read_in(side)
        ]
        single = {*spec.household_columns, *(name for several, own in read if not several for name in own)}
        return History(str(spec.id_column(side)), tuple(name for _, own in read for name in own if name not in single))


@dataclass(frozen=True)
class Input:
    side: Side
    options: Source
    wanted: Wanted
    data: Opened | Carried | Tabular
    numbered: bool = False
    """Whether its records' ids are their rows' numbers."""
    history: History | None = None


def open_inputs(engine: Engine | None, spec: Spec, tables: Mapping[Side, Any], *, others: bool = False) -> list[Input]:
    """Each source's input: its table if it has one, otherwise what the configuration names.

    With `others`, the columns that the configuration does not name are read too.
    """
    inputs, layout = [], lay_out(spec)
    for side in spec.sides:
        wanted = wanted_columns(spec, layout, side)
        own = open_input(engine, side, spec.source(side), WithOthers(wanted) if others else wanted, tables.get(side))
        inputs.append(replace(own, numbered=spec.id_column(side) is None, history=History.of(spec, layout, side)))
    return inputs


def open_input(engine: Engine | None, side: str, source: Source, wanted: Wanted, table: Any = None) -> Input:
    """Check what can be checked of an input without reading it. Local files need no `engine`."""
    spark: Any = engine if engine and engine.name == "spark" else None
    if table is None and source.query is not None:  # it is run once the engine is known, and only then
        return Input(side, source, wanted, Tabular(f"the {side} query", engine and queried(source, side)))
    ours = table is None and reads(source, json_lines=bool(engine) and not spark)
    if engine and not (spark or isinstance(table, pa.Table) or (ours and all(map(reachable, source.paths)))):
        raise InputError(f"only Spark reads the {side} input. Use --engine spark, or save it as CSV or Parquet")
    if not ours:
        return Input(side, source, wanted, Tabular(f"the {side} table", table))
    if not (spark and any(map(spark.opens, source.paths))):
        return Input(side, source, wanted, open_source(source, wanted))
    if all(reachable(path) or spark.file_system(Folder.at(path).uri) for path in source.paths):
        places = [place for path in source.paths for place in find(path)]
    else:
        from arealink.engines.frames import list_files

        places = list_files(spark.session, source)
    check_places(source, places)
    return Input(side, source, wanted, Carried(source.name, places))
