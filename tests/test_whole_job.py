"""From files to scored links, by the installed commands. scripts/compatibility runs this under other versions."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from pipeline.runs import CONF, ROOT, Output, assert_same

ENVIRONMENT = {key: value for key, value in os.environ.items() if "SPARK_" not in key} | {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
}


def test_both_engines_find_the_true_pairs_and_the_other_commands_read_the_run(tmp_path):
    def run(*command, status=0):
        done = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stdout

    run("arealink", "simulate", "--out", "data", "--records", "3000", "--areas", "5")
    files = ("--left", "data/census.parquet", "--right", "data/survey.parquet")
    run("arealink", "link", CONF, *files, "--out", "local")
    run("spark-submit", "--master", "local[2]", ROOT / "jobs" / "link.py", CONF, *files, "--out", "spark")
    local, spark = Output(tmp_path / "local"), Output(tmp_path / "spark")
    assert (local.summary["engine"], spark.summary["engine"]) == ("local", "spark")
    assert_same(local, spark)
    assert json.loads(run("arealink", "evaluate", "local", "data/truth.parquet", "--json"))["probability"]["f1"] > 0.98

    pair = min(local.links)
    assert json.loads(run("arealink", "explain", "local", *pair, "--json"))["decision"] == "link"
    pq.write_table(pq.read_table(tmp_path / "data/survey.parquet")[:50], tmp_path / "gone.parquet")
    removal = "--source", "right", "--remove", "gone.parquet"
    run("arealink", "update", "local", *removal)
    run("spark-submit", "--master", "local[2]", ROOT / "jobs" / "update.py", "spark", *removal)
    assert_same(Output(tmp_path / "local"), Output(tmp_path / "spark"))
    run("arealink", "init", *files[1::2], "--out", "proposed.toml")
    assert "within the limits" in run("arealink", "blocks", "proposed.toml")
    run("arealink", "link", status=2)
