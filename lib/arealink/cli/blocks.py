"""`arealink blocks`"""

from typing import Annotated

import typer

from arealink.cli.link import Configuration, EngineName, Left, Master, Paths, Right, by_source


def command(
    configuration: Configuration,
    left: Left = None,
    right: Right = None,
    paths: Paths = None,
    engine: EngineName = None,
    master: Master = None,
    out: Annotated[
        str | None, typer.Option(help="A run folder for `link` to carry on from. A Spark cluster needs one.")
    ] = None,
) -> None:
    """Show what each pass would compare and roughly how long it would take, without comparing any pair."""
    from arealink.api.linking import stages
    from arealink.config import load

    spec = load(configuration, left=left, right=right, paths=by_source(paths))
    with stages(None, None, spec, out=out, engine=engine, master=master) as underway:
        print(underway.blocks())
