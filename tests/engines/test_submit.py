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
SIMILARITY = '''
import os, signal, sys
from pathlib import Path

def initials(a, b):
    """The first task to compare two names kills its own executor: the parent of the worker's daemon."""
    if "pyspark.worker" in sys.modules and not os.path.exists({killed!r}):
        executor = int(Path(f"/proc/{{os.getppid()}}/stat").read_text().rpartition(")")[2].split()[1])
        assert "CoarseGrainedExecutorBackend" in Path(f"/proc/{{executor}}/cmdline").read_text()
        Path({killed!r}).touch()
        os.kill(executor, signal.SIGKILL)
        os._exit(1)
    return float(a[0] == b[0])
'''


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


def test_a_cluster_that_loses_an_executor_mid_stage_gives_the_local_links(paths, tmp_path, monkeypatch):
    killed, config, script = tmp_path / "killed", tmp_path / "job.toml", ROOT / "scripts" / "cluster"
    (tmp_path / "fatal.py").write_text(SIMILARITY.format(killed=str(killed)))
    own = '{ role = "given_name", function = "fatal:initials", levels = ["typo", "function 1"] }'
    config.write_text(CONF.read_text().replace('"given_name"', own) + "[work]\npartitions = 3\n")
    with started(script, "start", "cluster", folder=tmp_path) as cluster:
        master = cluster.stdout.read().strip()
    try:
        assert master.startswith("spark://127.0.0.1:")
        arguments = (config, "--left", paths[0], "--right", paths[1], "--out", "run")
        settings = ROOT / "conf" / "spark" / "local.conf"
        spark = ("--properties-file", settings, "--master", master, "--py-files", "fatal.py")
        status, lines = submit("link.py", *arguments, folder=tmp_path, spark=spark, beside=[cluster])
    finally:
        subprocess.run([script, "stop", tmp_path / "cluster"], check=True)
    assert status == 0, "".join(lines)
    assert killed.exists() and "Lost executor" in "".join(lines)
    assert not [folder for folder in members(cluster) if b"deploy" in (folder / "cmdline").read_bytes()]
    monkeypatch.syspath_prepend(tmp_path)
    assert_same(run(*paths, config, tmp_path / "local"), Output(tmp_path / "run"))
