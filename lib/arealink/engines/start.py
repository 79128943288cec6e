"""Choosing and starting an engine."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from arealink.engines import Engine
from arealink.engines.local import LocalEngine, machine_cores
from arealink.errors import InputError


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
    if name == "local" or not (name or master or session or under_spark_submit()):
        yield LocalEngine()
        return
    from pyspark.sql import SparkSession

    from arealink.engines.spark import SparkEngine

    running = session or SparkSession.getActiveSession()
    spark = running or _start(master)
    try:
        yield SparkEngine(spark, _cores(spark))
    finally:
        if running is None:
            spark.stop()


def _start(master: str | None) -> Any:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.appName("arealink")
    if (master or os.environ.get("SPARK_REMOTE", "")).startswith("sc://"):
        return builder.remote(master or os.environ["SPARK_REMOTE"]).getOrCreate()
    settings = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "WARN"}
    given = SparkConf(loadDefaults=False)
    if under_spark_submit():
        SparkContext._ensure_initialized()  # attaches to spark-submit's JVM, so that its settings can be read
        given = SparkConf()
    elif not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or newer. Install it, or use --engine local")
    else:
        settings["spark.driver.memory"] = "3g"
    master = master or given.get("spark.master") or "local[*]"
    if master.startswith(("local", "spark://127.0.0.1", "spark://localhost")):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
        settings["spark.ui.enabled"] = "false"
    unset: dict[str, Any] = {key: value for key, value in settings.items() if not given.contains(key)}
    return builder.master(master).config(map=unset | {"spark.ui.showConsoleProgress": "false"}).getOrCreate()


def _cores(spark: Any) -> int:
    """How many tasks run at once. Spark Connect has no call for it, but a range is cut into that many parts."""
    master = str(spark.conf.get("spark.master", ""))
    if master.startswith("local[") and (threads := master[6:-1].split(",")[0]):
        return int(threads) if threads.isdigit() else machine_cores()
    return int(spark.range(1 << 16).selectExpr("max(spark_partition_id()) + 1").first()[0])
