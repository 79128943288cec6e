"""A made-up census and survey of one population, and perhaps further sources, with the truth about who is who."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arealink.errors import InputError, StorageError
from arealink.files.storage import Folder
from arealink.method.tables import named
from arealink.simulate.customs import CUSTOMS, custom_of, with_full_names
from arealink.simulate.enumeration import (
    EXACT_FIELDS,
    area_names,
    as_visits,
    draw_listed,
    draw_quality,
    record_ids,
    record_table,
)
from arealink.simulate.geography import draw_places
from arealink.simulate.people import draw_people

ROW_GROUP = 125_000
MAX_REGISTERS = 20


@dataclass(frozen=True)
class Simulation:
    """`truth` has id_left (census) and id_right (survey). `rates` has area, field and agreement: the chance that a
    true pair whose census record is in the area agrees exactly on the field, given that both records have it.
    `further` has any registers and visits, by name. With those comes `people`: each record's source, id and person.
    With naming `customs`, that table has the id and the custom of each record of the census."""

    census: pa.Table
    survey: pa.Table
    truth: pa.Table
    rates: pa.Table
    further: dict[str, pa.Table]
    people: pa.Table | None
    customs: pa.Table | None


def simulate(
    out: Path,
    *,
    records: int = 200_000,
    areas: int = 550,
    overlap: float = 0.85,
    zip_size: int = 300,
    seed: int = 0,
    registers: int = 0,
    visits: bool = False,
    customs: bool = False,
) -> dict[str, int]:
    """Write each table of a `Simulation` to `out` as one Parquet file, and return how many rows each has.

    The census has about `records` rows and the survey 90% of that. `overlap` is the share of the survey that
    is in the census, and `zip_size` the number of census records in a typical ZIP code. Each of the `registers` lists
    a person once, and `visits` is a file in which people have several records. Each is about as large as the census.
    With `customs`, the census and the survey have full names, which follow several naming customs.
    """
    _check(records, areas, overlap, zip_size, seed, registers)
    folder = Folder.at(out)
    try:
        if folder.names():
            raise InputError(f"{out} is not empty. Choose a new or empty folder")
        folder.create()
    except (OSError, StorageError) as error:
        raise InputError(f"cannot use {out} as a folder ({error}). Choose a new or empty folder") from None
    rows = {}
    for name, parts in groupby(
        _parts(records, areas, overlap, zip_size, seed, registers, visits, customs), key=lambda part: part[0]
    ):
        tables = (table for _, table in parts)
        first = next(tables)
        with folder.writing(f"{name}.parquet") as stream, pq.ParquetWriter(stream, first.schema) as writer:
            writer.write_table(first)
            rows[name] = len(first)
            for table in tables:
                writer.write_table(table)
                rows[name] += len(table)
    return rows


def generate(
    *,
    records: int = 2_000,
    areas: int = 5,
    overlap: float = 0.85,
    zip_size: int = 300,
    seed: int = 0,
    registers: int = 0,
    visits: bool = False,
    customs: bool = False,
) -> Simulation:
    """The tables that `simulate` writes for the same arguments, in memory."""
    _check(records, areas, overlap, zip_size, seed, registers)
    parts = groupby(
        _parts(records, areas, overlap, zip_size, seed, registers, visits, customs), key=lambda part: part[0]
    )
    tables = {name: pa.concat_tables(table for _, table in some) for name, some in parts}
    first = {name: tables.pop(name, None) for name in ("census", "survey", "truth", "rates", "people", "customs")}
    return Simulation(**first, further=tables)


def _check(records: int, areas: int, overlap: float, zip_size: int, seed: int, registers: int) -> None:
    for name, value, least in (
        ("records", records, 1),
        ("areas", areas, 1),
        ("zip size", zip_size, 1),
        ("seed", seed, 0),
        ("registers", registers, 0),
    ):
        if value < least:
            raise InputError(f"{name} is {value}. Give {least} or more")
    if registers > MAX_REGISTERS:
        raise InputError(f"registers is {registers}. Give {MAX_REGISTERS} at most")
    if not 0 <= overlap <= 1:
        raise InputError(f"overlap is {overlap}. Give the share of the survey that is in the census, from 0 to 1")


def _parts(
    records: int, areas: int, overlap: float, zip_size: int, seed: int, registers: int, visits: bool, customs: bool
) -> Iterator[tuple[str, pa.Table]]:
    """Each table in turn, a row group at a time. Only the population's integer codes are held whole."""
    rng = np.random.default_rng(seed)
    places = draw_places(rng, records, areas, zip_size)
    people = draw_people(rng, places, records, overlap)
    quality = draw_quality(rng, places, people)
    # An id is a row number, and each file is shuffled by itself, so neither says anything about the truth.
    orders = [rng.permutation(np.flatnonzero(counted).astype(np.int32)) for counted in people.counted]
    for file, (name, order) in enumerate(zip(("census", "survey"), orders, strict=True)):
        for start in range(0, max(len(order), 1), ROW_GROUP):
            table = record_table(rng, places, people, quality, file, who := order[start : start + ROW_GROUP], start)
            yield name, with_full_names(np.random.default_rng([seed, file, start]), table, who) if customs else table
    if customs:
        yield (
            "customs",
            pa.table(
                {
                    "id": record_ids(0, np.arange(len(orders[0]))),
                    "custom": named(custom_of(orders[0]), list(CUSTOMS)).cast("string"),
                }
            ),
        )
    survey_row = np.full(len(people.male), -1, np.int32)
    survey_row[orders[1]] = np.arange(len(orders[1]))
    partner = survey_row[orders[0]]
    matched = np.flatnonzero(partner >= 0)
    for start in range(0, max(len(matched), 1), ROW_GROUP):
        rows = matched[start : start + ROW_GROUP]
        yield "truth", pa.table({"id_left": record_ids(0, rows), "id_right": record_ids(1, partner[rows])})
    for field in EXACT_FIELDS:
        rates = {"area": area_names(np.arange(areas)), "field": [field] * areas, "agreement": 1 - quality.error[field]}
        yield "rates", pa.table(rates)
    listed = dict(zip(("census", "survey"), orders, strict=True))
    for file, name in enumerate([f"register{k + 1}" for k in range(registers)] + ["visits"] * visits, 2):
        who = listed[name] = draw_listed(rng, people, records, repeats=name == "visits")
        for start in range(0, max(len(who), 1), ROW_GROUP):
            table = record_table(rng, places, people, quality, file, who[start : start + ROW_GROUP], start)
            yield name, as_visits(rng, table) if name == "visits" else table
    for file, (name, who) in enumerate(listed.items() if len(listed) > 2 else ()):
        yield (
            "people",
            pa.table({"source": pa.repeat(name, len(who)), "id": record_ids(file, np.arange(len(who))), "person": who}),
        )
