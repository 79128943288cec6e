"""`arealink update`."""

from typing import Annotated, Any

import typer

from arealink.cli.link import EngineName, Master
from arealink.cli.startup import uncollected


def command(
    run: Annotated[str, typer.Argument(help="The folder of a finished run.")],
    file: Annotated[str | None, typer.Argument(help="Records to add or, if the run has their ids, to correct.")] = None,
    source: Annotated[str | None, typer.Option(help="The source that they belong to, such as left or right.")] = None,
    remove: Annotated[str | None, typer.Option(help="A file with the source's id column: records to remove.")] = None,
    engine: EngineName = None,
    master: Master = None,
) -> None:
    """Add, correct or remove records of a finished run, and apply its review answers. People keep their ids."""
    with uncollected():
        from arealink.engines.start import open_engine
        from arealink.pipeline.update import Request, update
        from arealink.report import write_report

    with open_engine(engine, master) as running:
        print(describe(*update(running, run, Request(source, file, remove), write_report)))


def describe(summary: dict[str, Any], done: dict[str, Any]) -> str:
    counts = [f"{done[key]:,} {key}" for key in ("added", "corrected", "removed", "unchanged") if done[key]]
    lines = [f"Records of {done['source']}: {', '.join(counts)}"] * bool(counts)
    lines += [f"{done['not_found']:,} ids to remove are not in the run"] * bool(done["not_found"])
    lines += [f"{done['answers']:,} answers from review are new or withdrawn"] * bool(done["answers"])
    if "known" not in done:
        return "\n".join([*lines, f"Nothing changes. The run stays at revision {summary['revision']}"])
    changes = ", ".join(f"{count:,} by a {kind}" for kind, count in summary["changes"].items() if count)
    return "\n".join([
        *lines,
        *[f"About {done['known']:,} of the batch match an earlier record"] * bool(done["added"] + done["corrected"]),
        f"Revision {summary['revision']}: {summary['people']:,} people, {summary['links']:,} links, "
        f"and {summary['review']:,} pairs to review",
        f"Records that lost their person's id: {changes}. changes/ lists them" if changes else "Every id stays",
        *(f"WARNING: {warning}" for warning in done["warnings"]),
    ])  # fmt: skip
