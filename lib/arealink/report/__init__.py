"""report.html: one page of a run's aggregates, which opens offline."""

from typing import Any

from arealink.files.storage import Folder
from arealink.report.page import render
from arealink.report.results import read_results
from arealink.runs.finished import Finished
from arealink.runs.ownership import check_ours, replace_ours

NAME = "report.html"


def write_report(folder: Folder, summary: dict[str, Any]) -> None:
    """Write report.html in a folder that holds a run's results but perhaps not yet its summary."""
    folder.write_bytes(NAME, render(read_results(Finished(folder, summary))))


def rebuild(run: Finished, against: Finished | None = None, boundaries: str | None = None) -> None:
    """Replace a finished run's report, atomically. With `against` it shows what changed since that run.

    `boundaries` is a GeoJSON file of the areas, for a map.
    """
    check_ours(run.folder, [NAME, "evaluation.json"])
    page = render(read_results(run), None if against is None else read_results(against), boundaries)
    replace_ours(run.folder, NAME, {NAME: page})
