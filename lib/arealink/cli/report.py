"""`arealink report`."""

from typing import Annotated

import typer


def command(
    run: Annotated[str, typer.Argument(help="The folder of a finished run.")],
    against: Annotated[str | None, typer.Option(help="Another run: show what changed since it.")] = None,
    truth: Annotated[str | None, typer.Option(help="The true pairs, id_left and id_right: score the run.")] = None,
    boundaries: Annotated[
        str | None, typer.Option("--map", metavar="GEOJSON", help="The areas' boundaries: add a map.")
    ] = None,
) -> None:
    """Write a run's report.html again."""
    from arealink.evaluate import evaluate
    from arealink.report import NAME, rebuild
    from arealink.runs.finished import Finished

    finished, other = Finished.at(run), None if against is None else Finished.at(against)
    if truth is not None:
        evaluate(run, truth)
    rebuild(finished, other, boundaries)
    print(f"Report: {run.rstrip('/')}/{NAME}")
