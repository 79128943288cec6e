"""Choosing and starting an engine."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from arealink.engines import Engine, jvm
from arealink.engines.local import LocalEngine, machine_cores
from arealink.errors import InputError

_MASTER = re.compile(r"local(\[(\*|[1-9]\d*)(\s*,\s*\d+)?\])?|local-cluster\[.+\]|yarn|(spark|k8s|sc)://.+")
_HERE = ("local", "spark://127.0.0.1:", "spark://localhost:")
# Spark only carries our mail. We size the tasks ourselves, and generating code for so few rows never pays.
_SETTINGS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
# For a JVM of our own, with the executors in it. Optimising its code would take cores from the tasks.
_EMBEDDED = {"spark.driver.memory": "3g", "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}


def under_spark_submit() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ or "SPARK_REMOTE" in os.environ


@contextmanager
def open_engine(name: str | None = None, master: str | None = None, session: Any = None) -> Iterator[Engine]:
    """Spark when it is named, under spark-submit, with a `master` or with a `session`; otherwise the local engine.

    A session that was already running is left running and unchanged.
    """
    if name not in (None, "local", "spark"):
        raise InputError(f'"{name}" is not an engine. Choose local or spark')
    if name == "local" and (master or session):
        raise InputError("the local engine takes no Spark master or DataFrame. Use the spark engine")
    if master is not None and not _MASTER.fullmatch(master):
        raise InputError(f'"{master}" is not a Spark master. Give local[4], spark://HOST:7077, yarn, k8s:// or sc://')
    if name == "local" or not (name or master or session or under_spark_submit()):
        yield LocalEngine()
        return
    _prefer_installed_pyspark()
    from pyspark.sql import SparkSession

    from arealink.engines.spark import SparkEngine

    running = session or SparkSession.getActiveSession() or SparkSession._instantiatedSession
    spark = running or _start(master)
    try:
        yield SparkEngine(spark, _cores(spark))
    finally:
        if running is None:
            spark.stop()


def _prefer_installed_pyspark() -> None:
    """pip's spark-submit puts a zip of the same package first on the path, and a zip is compiled on every import."""
    for entry in [entry for entry in sys.path if entry.endswith("/pyspark/python/lib/pyspark.zip")]:
        if "pyspark" not in sys.modules and str(Path(entry).parents[3]) in sys.path:
            sys.path.remove(entry)


def _start(master: str | None) -> Any:
    """A new session. Settings that spark-submit was given win over ours."""
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    builder = SparkSession.builder
    if (remote := master or os.environ.get("SPARK_REMOTE", "")).startswith("sc://"):
        try:
            return builder.remote(remote).getOrCreate()
        except ImportError:
            raise InputError("Spark Connect needs more packages. Install arealink with its extra `connect`") from None
    if not (under_spark_submit() or os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or newer. Install it, or use --engine local")
    settings = dict(_SETTINGS)
    if not under_spark_submit():
        master, launch = master or "local[*]", SparkConf(loadDefaults=False).setAppName("arealink")
        if master.startswith(_HERE):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            launch.setAll(list(_EMBEDDED.items()))
        SparkContext._ensure_initialized(conf=launch)
    SparkContext._ensure_initialized()  # attaches to the JVM, so that its settings can be read
    given = SparkConf()
    master = master or given.get("spark.master") or "local[*]"
    if master.startswith(_HERE):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= _LOOPBACK
    if master.startswith("local") and under_spark_submit() and not given.contains("spark.driver.extraJavaOptions"):
        jvm.compile_lightly(SparkContext._gateway)
    if not given.contains("spark.log.level"):
        jvm.quieten(SparkContext._gateway)
    unset: dict[str, Any] = {key: value for key, value in settings.items() if not given.contains(key)}
    return builder.master(master).config(map=unset | {"spark.ui.showConsoleProgress": "false"}).getOrCreate()


def _cores(spark: Any) -> int:
    """How many tasks run at once. Spark Connect has no call for it, but a range is cut into that many parts."""
    master = str(spark.conf.get("spark.master", ""))
    if master.startswith("local[") and (threads := master[6:-1].split(",")[0].strip()):
        return int(threads) if threads.isdigit() else machine_cores()
    return int(spark.range(1 << 16).where("id = 65535").selectExpr("spark_partition_id() + 1").collect()[0][0])
