"""`arealink link`."""

import sys
from contextlib import nullcontext
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from arealink.cli.startup import uncollected
from arealink.cli.terminal import safe

if TYPE_CHECKING:
    from arealink.files.storage import Folder

NAMED_LABELS = 20


class Stop(StrEnum):
    patterns = "patterns"
    model = "model"
    pairs = "pairs"
    report = "report"


Configuration = Annotated[str, typer.Argument(metavar="CONF", help="The configuration, in TOML.")]
Left = Annotated[str | None, typer.Option(help="The left file, in place of the configuration's.")]
Right = Annotated[str | None, typer.Option(help="The right file, in place of the configuration's.")]
Paths = Annotated[
    list[str] | None,
    typer.Option(
        "--input", metavar="SOURCE=PATH", help="A source's file, in place of the configuration's. Repeatable."
    ),
]
EngineName = Annotated[str | None, typer.Option(help="local or spark. Under spark-submit or with --master, spark.")]
Master = Annotated[str | None, typer.Option(help="A Spark master, or sc:// for Spark Connect.")]


def command(
    configuration: Configuration,
    out: Annotated[str, typer.Option(help="A new or empty folder, or a run to resume or update.")],
    left: Left = None,
    right: Right = None,
    paths: Paths = None,
    engine: EngineName = None,
    master: Master = None,
    model: Annotated[
        str | None, typer.Option(help="A run folder or its model.json, to link without refitting.")
    ] = None,
    labels: Annotated[str | None, typer.Option(help="Known pairs: id_left, id_right, label.")] = None,
    until: Annotated[Stop, typer.Option(help="Stop once this is written.")] = Stop.report,
) -> None:
    """Link two or more files, or deduplicate one."""
    with uncollected():
        from arealink.config import load
        from arealink.engines.start import under_spark_submit
        from arealink.files.storage import Folder
        from arealink.pipeline.link import Request, begin
        from arealink.progress import bars
        from arealink.report import write_report

    request = Request(
        load(configuration, left=left, right=right, paths=by_source(paths)), Folder.at(out), model=model, labels=labels
    )
    with (
        bars() if sys.stderr.isatty() and not under_spark_submit() else nullcontext(),
        begin(request, engine, master) as stages,
    ):
        summary = stages.finish(until.value, write_report)
        if until == Stop.report:
            stages.tidy()
        doubted = describe_labels(request.out, summary) if summary and any(summary["labels"].values()) else []
    if summary is not None:
        print("\n".join([describe(summary), *doubted]))
    print(f"Results: {out}" + (f". Report: {out}/report.html" if until == Stop.report else ""))


def by_source(paths: list[str] | None) -> dict[str, str]:
    if any("=" not in each for each in paths or ()):
        raise typer.BadParameter("write it as SOURCE=PATH", param_hint="--input")
    return dict(each.split("=", 1) for each in paths or ())


def describe_labels(out: "Folder", summary: dict[str, Any]) -> list[str]:
    """They are named here and not in the summary, which holds no ids."""
    from arealink.review.contradicted import contradicted
    from arealink.runs.finished import Finished

    found = contradicted(Finished(out, summary))
    return [
        "Applied from review and --labels: {match:,} same and {nonmatch:,} different".format(**summary["labels"]),
        *[f"The data strongly contradict {len(found):,} of them. Check these with `arealink explain`:"] * bool(found),
        *(safe(f"  {a} and {b}, {'same' if match else 'different'}") for (a, b), match in found[:NAMED_LABELS]),
    ]


def describe(summary: dict[str, Any]) -> str:
    """A finished run in a few lines. A failed check comes first, since it puts the rest in doubt."""

    def about(name: str) -> str:
        error = summary["errors"][name]
        high = "or more, with no upper bound" if error["high"] is None else f"to {error['high']:,.0f}"
        return f"{error['estimate']:,.0f} ({error['low']:,.0f} {high})"

    records = " and ".join(f"{count:,}" for count in summary["records"].values())
    failed = summary["check"]["failures"]
    return "\n".join([
        *(f"WARNING: {warning}" for warning in failed),
        f"{records} records, {summary['pairs_compared']:,} pairs compared, in {summary['seconds']['total']:.1f} s",
        f"{summary['links']:,} links, and {summary['review']:,} pairs to review",
        f"{summary['people']:,} people, as the links join the records",
        f"Estimated: {about('false_links')} false links, and {about('missed_links')} missed, "
        f"of which {summary['matches_in_review']:,.0f} are in review",
        *(f"Note: {warning}" for warning in summary["warnings"] if warning not in failed),
    ])  # fmt: skip
