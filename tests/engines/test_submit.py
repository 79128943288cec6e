"""The jobs under the venv's own spark-submit, alone and on the cluster of scripts/cluster."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline.runs import CONF, ROOT, Output, assert_same, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

BIN = Path(sys.executable).parent
ENVIRONMENT = {key: value for key, value in os.environ.items() if "SPARK_" not in key} | {
    "PATH": os.pathsep.join(folder for folder in os.get_exec_path() if folder != str(BIN))
}
"""A newcomer's: the venv is not active, and nothing about Spark is set."""
LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}
KILLED_IN = ["read", "measure blocks", "sum by area", "fit areas", "prune", "gather components", "resolve", "decide"]
FATAL_JOB = """
import os, signal, sys
from dataclasses import replace
from pathlib import Path
from arealink.cli import main
from arealink.engines.spark import SparkEngine

def fatal(step, mark):
    def work(task, inputs):
        yield from step.work(task, inputs)
        if task == step.tasks - 1 and not mark.exists():  # it has written its parts, and now loses its executor
            executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
            assert "CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_text()
            mark.touch()
            os.kill(executor, signal.SIGKILL)
            os._exit(1)
    return replace(step, work=work) if step.label in os.environ["KILLED_IN"].split(",") else step

run = SparkEngine.run
SparkEngine.run = lambda self, steps, *more: run(self, [fatal(s, Path(s.label).absolute()) for s in steps], *more)
main(["link", *sys.argv[1:]])
"""


@contextmanager
def started(*command, folder):
    """A process in a session of its own, by which its descendants are known."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, **options) as process:
        try:
            yield process
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def members(*leaders):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(folder.name)) in [leader.pid for leader in leaders] and (folder / "cmdline").read_bytes():
                yield folder


def listening(*leaders):
    """The addresses on which these processes and their descendants listen."""
    sockets = set()
    for folder in members(*leaders):
        for name in (folder / "fd").glob("*"):
            with suppress(OSError):
                sockets.add(os.readlink(name))
    rows = (row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()[1:])
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def submit(job, *arguments, folder, spark=(), beside=()):
    """The exit status and the lines printed. Whenever a step ends, all that listens does so on loopback."""
    lines, addresses = [], set()
    with started(BIN / "spark-submit", *spark, ROOT / "jobs" / job, *arguments, folder=folder) as process:
        for line in process.stdout:
            lines.append(line)
            addresses |= listening(process, *beside) if " arealink: " in line else set()
    assert addresses <= LOOPBACK and (addresses or process.returncode)
    return process.returncode, lines


def test_bad_input_gives_status_2_before_a_session_starts(paths, tmp_path):
    status, lines = submit(
        "link.py", CONF, "--left", paths[0], "--right", "absent.csv", "--out", "run", folder=tmp_path
    )
    assert status == 2 and [line for line in lines if line.startswith("error: cannot read absent.csv")]
    assert not re.search("Traceback|Exception|SparkContext", "".join(lines)) and not list(tmp_path.iterdir())


def test_a_step_job_is_quiet_and_the_local_engine_can_finish_its_run(paths, plain, tmp_path):
    arguments = (CONF, "--left", paths[0], "--right", paths[1], "--out", "run")
    status, lines = submit("estimate.py", *arguments, folder=tmp_path)
    assert status == 0, lines
    assert len([line for line in lines if " arealink: " not in line]) <= 8 and not re.search(
        "INFO|\x1b", "".join(lines)
    )
    assert sorted(os.listdir(tmp_path)) == ["run"] and not (tmp_path / "run" / "summary.json").exists()
    stages = set(os.listdir(tmp_path / "run" / "work"))
    finished = run(*paths, CONF, tmp_path / "run")
    assert stages < set(finished.summary["stages"].values())
    assert_same(plain, finished)


@pytest.mark.slow
def test_the_text_job_predicts_as_the_local_engine_does(tmp_path):
    words = {"farm": "wheat barley harvest tractor", "bank": "loan interest deposit teller"}
    rows = [f"{label}{k},{' '.join(text.split()[k % 3 :])},{label}" for label, text in words.items() for k in range(30)]
    (tmp_path / "train.csv").write_text("\n".join(["id,text,label", *rows]))
    for arguments in (("fit", "train.csv", "--out", "model"), ("predict", "model", "train.csv", "--out", "spark")):
        status, lines = submit("text.py", *arguments, folder=tmp_path)
        assert status == 0, lines
    command = [BIN / "arealink", "text", "predict", "model", "train.csv", "--out", "local"]
    subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, check=True)
    spark, local = (pq.read_table(tmp_path / name).sort_by("id").to_pylist() for name in ("spark", "local"))
    assert spark == local and len(spark) == len(words) * len(rows)


def test_a_cluster_that_loses_an_executor_in_each_stage_gives_the_local_links(paths, plain, tmp_path, monkeypatch):
    config, script = tmp_path / "job.toml", ROOT / "scripts" / "cluster"
    (tmp_path / "fatal.py").write_text(FATAL_JOB)
    config.write_text(CONF.read_text() + "[work]\npartitions = 3\n")
    monkeypatch.setitem(ENVIRONMENT, "KILLED_IN", ",".join(KILLED_IN))
    with started(script, "start", "cluster", folder=tmp_path) as cluster:
        master = cluster.stdout.read().strip()
    try:
        assert master.startswith("spark://127.0.0.1:")
        arguments = (config, "--left", paths[0], "--right", paths[1], "--out", "run")
        settings = ROOT / "conf" / "spark" / "local.conf"
        spark = ("--properties-file", settings, "--master", master, "--conf", "spark.speculation=true")
        status, lines = submit(tmp_path / "fatal.py", *arguments, folder=tmp_path, spark=spark, beside=[cluster])
    finally:
        subprocess.run([script, "stop", tmp_path / "cluster"], check=True)
    assert status == 0, "".join(lines)
    assert all((tmp_path / label).exists() for label in KILLED_IN) and "Lost executor" in "".join(lines)
    assert not [folder for folder in members(cluster) if b"deploy" in (folder / "cmdline").read_bytes()]
    assert_same(plain, Output(tmp_path / "run"))


LATER_SESSION = """
import os, sys, arealink
from pyspark.sql import SparkSession
with arealink.stages(*sys.argv[1:], engine="spark") as stages:
    stages.blocks()
assert not {"PYSPARK_PYTHON", "SPARK_LOCAL_IP"} & set(os.environ)
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
builder = SparkSession.builder.config("spark.driver.memory", "700m").config("spark.ui.enabled", "false")
spark = builder.config("spark.driver.bindAddress", "127.0.0.1").getOrCreate()
java = spark._jvm.java.lang
print(spark.conf.get("spark.sql.adaptive.enabled"), java.Runtime.getRuntime().maxMemory() < 1 << 30)
"""


@pytest.mark.slow
def test_a_later_session_has_its_own_jvm_and_none_of_our_settings(paths, tmp_path):
    with started(sys.executable, "-c", LATER_SESSION, *paths, CONF, folder=tmp_path) as process:
        printed = process.stdout.read()
    assert printed.split()[-2:] == ["true", "True"], printed
