"""`arealink search`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from arealink.cli.startup import uncollected
from arealink.cli.terminal import as_table, percent, safe

if TYPE_CHECKING:
    from arealink.search import Match


def command(
    run: Annotated[str, typer.Argument(help="The folder of a finished run.")],
    values: Annotated[list[str], typer.Argument(metavar="FIELD=VALUE...", help="What is known of the record.")],
    source: Annotated[str | None, typer.Option(help="Take it for a new record of this source.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most people to show.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure in full.")] = False,
) -> None:
    """Find the people that one record could be. Nothing in the run changes."""
    if any("=" not in each for each in values):
        raise typer.BadParameter("write each as FIELD=VALUE, in quotes if it has a space", param_hint="values")
    with uncollected():
        from arealink.search import Searcher

    matches = Searcher(run).search(dict(each.split("=", 1) for each in values), source=source, limit=limit)
    if as_json:
        print(json.dumps(list(map(asdict, matches)), indent=1))
    else:
        print("\n\n".join(map(describe, matches)) or "Nobody is likely. A record is found only through a pass's key")


def describe(match: "Match") -> str:
    rows = [
        ["  " + step.field, match.values.get(step.field, ""), step.level, f"{step.weight:+.2f}"]
        for step in match.explanation
        if step.level != "missing" or match.values.get(step.field)
    ]
    heading = (
        f"{safe(match.cluster)}: probability {percent(match.probability)}, as {match.side} record {safe(match.id)}"
    )
    return "\n".join([heading, *as_table(rows, numbers=(3,))])
