"""`arealink simulate`"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    records: Annotated[int, typer.Option(help="The size of the census, roughly. The survey is 90% of it.")] = 200_000,
    areas: Annotated[int, typer.Option(help="How many areas.")] = 550,
    overlap: Annotated[float, typer.Option(help="The share of the survey that is in the census.")] = 0.85,
    zip_size: Annotated[int, typer.Option(help="Census records in a typical ZIP code.")] = 300,
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
    registers: Annotated[int, typer.Option(help="Further files that list each person once.")] = 0,
    visits: Annotated[
        bool, typer.Option("--visits", help="Also write a file in which people have several records.")
    ] = False,
    customs: Annotated[bool, typer.Option("--customs", help="Write full names, by several naming customs.")] = False,
) -> None:
    """Make up a census and a survey, and perhaps further sources, with the truth about who is who."""
    from arealink.simulate import simulate

    for name, rows in simulate(
        out,
        records=records,
        areas=areas,
        overlap=overlap,
        zip_size=zip_size,
        seed=seed,
        registers=registers,
        visits=visits,
        customs=customs,
    ).items():
        print(f"{out / name}.parquet: {rows:,} rows")
