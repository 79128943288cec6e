"""From files to scored links, by the installed commands. scripts/compatibility runs this under other versions."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline.runs import CONF, ROOT, Output, assert_same

ENVIRONMENT = {key: value for key, value in os.environ.items() if "SPARK_" not in key} | {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
}


FILES = ("--left", "data/census.parquet", "--right", "data/survey.parquet")


def run_in(folder, *command, status=0):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A folder with simulated files, and their runs `local` and `spark`."""
    run = partial(run_in, folder := tmp_path_factory.mktemp("whole"))
    run("arealink", "simulate", "--out", "data", "--records", "3000", "--areas", "5")
    run("arealink", "link", CONF, *FILES, "--out", "local")
    run("spark-submit", "--master", "local[2]", ROOT / "jobs" / "link.py", CONF, *FILES, "--out", "spark")
    return folder


def test_both_engines_find_the_true_pairs(linked):
    local, spark = Output(linked / "local"), Output(linked / "spark")
    assert (local.summary["engine"], spark.summary["engine"]) == ("local", "spark")
    assert_same(local, spark)
    scores = json.loads(run_in(linked, "arealink", "evaluate", "local", "data/truth.parquet", "--json"))
    assert scores["probability"]["f1"] > 0.98


def test_the_other_commands_read_and_update_the_run(linked, tmp_path):
    run, local = partial(run_in, shutil.copytree(linked, tmp_path, dirs_exist_ok=True)), Output(linked / "local")
    pair = min(local.links)
    assert json.loads(run("arealink", "explain", "local", *pair, "--json"))["decision"] == "link"
    pq.write_table(pq.read_table(tmp_path / "data/survey.parquet")[:50], tmp_path / "gone.parquet")
    removal = "--source", "right", "--remove", "gone.parquet"
    run("arealink", "update", "local", *removal)
    run("spark-submit", "--master", "local[2]", ROOT / "jobs" / "update.py", "spark", *removal)
    assert_same(Output(tmp_path / "local"), Output(tmp_path / "spark"))
    run("arealink", "init", *FILES[1::2], "--out", "proposed.toml")
    assert "within the limits" in run("arealink", "blocks", "proposed.toml")
    run("arealink", "link", status=2)
