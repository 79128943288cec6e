"""The public data sets, their configurations and their scorer, for the benchmarks."""

import os
import runpy
import sys
from pathlib import Path
from typing import Any

CONF = Path(__file__).resolve().parents[1] / "conf"


def folder() -> Path:
    if "AREALINK_DATA" not in os.environ:
        sys.exit("error: set AREALINK_DATA to the folder of public data")
    return Path(os.environ["AREALINK_DATA"]).resolve()


def scorer() -> dict[str, Any]:
    """The functions of the score.py that lies beside the data."""
    return runpy.run_path(str(folder().parent / "score.py"))


def census_shaped(place: Path) -> tuple[Path, list[Path], Path]:
    """The configuration, files and truth of a folder such as `arealink simulate` writes."""
    return CONF / "census.toml", [place / "census.parquet", place / "survey.parquet"], place / "truth.parquet"


def data_sets() -> dict[str, tuple[Path, list[Path], Path]]:
    """Each one's configuration, files and truth."""
    sets = {"areas550": census_shaped(folder() / "areas550")}
    for task in sorted((folder() / "tasks").iterdir()):
        files = [path for name in ("left", "right", "records") if (path := task / f"{name}.csv.gz").exists()]
        sets[task.name] = CONF / "examples" / f"{task.name}.toml", files, task / "truth.csv.gz"
    return sets
