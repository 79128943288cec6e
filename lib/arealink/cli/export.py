"""`arealink export`."""

from enum import StrEnum
from typing import Annotated

import typer

from arealink.cli.link import EngineName, Master, Paths, by_source


class Rows(StrEnum):
    records = "records"
    links = "links"
    people = "people"


def command(
    run: Annotated[str, typer.Argument(help="The folder of a finished run.")],
    out: Annotated[str | None, typer.Option(help="A new file, ending in .csv or .parquet.")] = None,
    table: Annotated[str | None, typer.Option(help="A table of Spark's catalogue, in place of a file.")] = None,
    rows: Annotated[Rows, typer.Option(help="What each row is.")] = Rows.records,
    left: Annotated[str | None, typer.Option(help="The left file, if it is no longer where it was linked.")] = None,
    right: Annotated[str | None, typer.Option(help="The right file, likewise.")] = None,
    paths: Paths = None,
    engine: EngineName = None,
    master: Master = None,
) -> None:
    """Write every record with its person and its original columns, or the links, or a row for each person."""
    from arealink.api.exporting import export
    from arealink.errors import InputError

    if out is None and table is None:
        raise InputError("there is nowhere to write. Give --out a file that ends in .csv or .parquet")
    export(
        run,
        out,
        table=table,
        rows=rows.value,
        left=left,
        right=right,
        sources=by_source(paths),
        engine=engine,
        master=master,
    )
    print(f"Exported the {rows.value} to {out or table}")
