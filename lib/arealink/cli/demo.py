"""`arealink demo`"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

RECORDS, AREAS = 100_000, 550
_DATA = "simulated"


def command(
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an earlier demo's.")] = Path("demo"),
) -> None:
    """Simulate a census and a survey of 550 areas, link them, score the links, and write the report."""
    from importlib.resources import files
    from tempfile import TemporaryDirectory

    from arealink.cli import evaluate as evaluate_command
    from arealink.cli import link as link_command
    from arealink.config import load
    from arealink.errors import InputError
    from arealink.evaluate import evaluate
    from arealink.files.storage import MARKER, Folder
    from arealink.pipeline.link import Request, begin
    from arealink.progress import bars, log, track
    from arealink.report import rebuild, write_report
    from arealink.runs.finished import Finished
    from arealink.runs.ownership import check_ours, replace_ours
    from arealink.runs.writer import check_destination, open_run
    from arealink.simulate import simulate

    folder, data = Folder.at(out), out / _DATA
    check_destination(folder)
    if folder.has(MARKER) and not folder.has(_DATA) and folder.names() != [MARKER]:
        raise InputError(f"{out} holds a linkage that the demo would replace. Give --out a new or empty folder")
    log.info("A first run also compiles the comparison loops, which later runs reuse")
    with bars() if sys.stderr.isatty() else nullcontext():
        with open_run(folder), track("simulate"), TemporaryDirectory() as made:
            check_ours(folder, [_DATA])
            simulate(Path(made), records=RECORDS, areas=AREAS)
            configuration = files("arealink.simulate") / "census.toml"
            written = [configuration, *Path(made).iterdir()]
            replace_ours(folder, _DATA, {f"{_DATA}/{file.name}": file.read_bytes() for file in written})
        with begin(Request(load(data / configuration.name), folder), "local") as stages:
            summary = stages.finish("pairs", write_report)
            assert summary is not None
            stages.tidy()
            with track("score against the truth"):
                evaluation = evaluate(str(out), str(data / "truth.parquet"))
            with track("write the report"):
                rebuild(Finished(folder, summary))
    print(link_command.describe(summary), "", "Against the truth:", evaluate_command.describe(evaluation), "", sep="\n")
    print(f"Report: {out / 'report.html'}. The simulated files and their configuration: {data}")
