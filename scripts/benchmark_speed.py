"""arealink against Splink, side by side in one run. Run it on an idle machine, under Linux.

    AREALINK_DATA=../shared/data python scripts/benchmark_speed.py --peer PYTHON [small] [million] [spark] [tasks]
        [tenfold] [spilling]

PYTHON is the interpreter of an environment that has splink, pandas, pyarrow and pyspark. The peer's scripts lie in
peers/ beside the data folder. Every time is of a whole process, and numba's cache is warm unless a row says not.
"""

import argparse
import json
import os
import re
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path

import public_data
from timing import BIN, CORES, Timed, submit, timed

from arealink.method.pair_tables import TaskPairs
from arealink.runs.finished import Finished
from arealink.schemas.stages import Counted

FOUR_PASSES = [["zip"], ["area", "dob"], ["area", "first_name", "last_name"], ["last_name", "dob"]]


def ours(configuration: Path, files: list[Path], spark: bool = False, **environment: str) -> Timed:
    shutil.rmtree(RUN, ignore_errors=True)
    start = submit("link") if spark else [BIN / "arealink", "link"]
    return timed(*start, configuration, "--left", files[0], "--right", files[1], "--out", RUN, **environment)


@cache
def splink(data: Path, backend: str = "duckdb") -> Timed:
    path = f"{ARGUMENTS.peer.parent}{os.pathsep}{os.environ['PATH']}"
    return timed(
        ARGUMENTS.peer, PEERS / "splink_link.py", data, SCRATCH / "peer.parquet", "--backend", backend, PATH=path
    )


@cache
def simulated(records: int) -> Path:
    timed(BIN / "arealink", "simulate", "--records", records, "--out", SCRATCH / str(records))
    return SCRATCH / str(records)


def row(name: str, peer: float | None, own: float, unit: str = "s", more_is_better: bool = False) -> None:
    ratio = "" if peer is None else f"{own / peer if more_is_better else peer / own:.1f}"
    print(f"| {name} | {'' if peer is None else f'{peer:.3g} {unit}'} | {own:.3g} {unit} | {ratio} |", flush=True)


def kernel_rate(configuration: Path, files: list[Path]) -> float:
    """Millions of pairs a second on one core: blocking, comparing and counting every task of a run."""
    timed(
        BIN / "arealink",
        "link",
        configuration,
        "--left",
        files[0],
        "--right",
        files[1],
        "--out",
        RUN,
        "--until",
        "pairs",
    )
    run, pairs, seconds = Finished.at(str(RUN)), 0, 0.0
    for task, records in enumerate(run.stage("count", Counted).task_records.tables()):
        for warm in (False, True) if task == 0 else (True,):
            start, own = time.perf_counter(), TaskPairs(run.layout, records)
            counted = sum(int(own.comparer.count(each).count.sum()) for _, each, _ in own.of(run.spec.pairings[0]))
            pairs, seconds = pairs + warm * counted, seconds + warm * (time.perf_counter() - start)
    return pairs / seconds / 1e6


def local(name: str, data: Path) -> None:
    configuration, files, _ = public_data.census_shaped(data)
    own, peer = ours(configuration, files), splink(data)
    row(f"{name}: local engine against DuckDB", peer.seconds, own.seconds)
    row(f"{name}: peak memory", peer.gigabytes, own.gigabytes, "GB")
    row(f"{name}: run folder", None, sum(path.stat().st_size for path in RUN.rglob("*")) / 1e9, "GB")
    pairs, predict = summary()["pairs_compared"], float(re.findall(r"predict ([\d.]+) s", peer.output)[-1])
    row(
        f"{name}: compare and count against predict, per core",
        pairs / predict / CORES / 1e6,
        kernel_rate(configuration, files),
        "M pairs/s",
        True,
    )


def summary() -> dict:
    return json.loads((RUN / "summary.json").read_text())


def small() -> None:
    sets = public_data.data_sets()
    local("areas550", public_data.folder() / "areas550")
    peer = timed(
        ARGUMENTS.peer,
        PEERS / "splink_public.py",
        public_data.folder() / "tasks",
        "essnet_cis",
        SCRATCH / "peer.parquet",
    )
    row("essnet_cis: local engine against DuckDB", peer.seconds, ours(*sets["essnet_cis"][:2]).seconds)
    row(
        "areas550: first run, compiling",
        None,
        ours(*sets["areas550"][:2], NUMBA_CACHE_DIR=str(SCRATCH / "cold")).seconds,
    )


def million() -> None:
    data = simulated(1_000_000)
    local("1M a side", data)
    own = ours(*public_data.census_shaped(data)[:2], spark=True)
    row("1M a side: spark-submit against DuckDB", splink(data).seconds, own.seconds)


def spark() -> None:
    own = ours(*public_data.data_sets()["areas550"][:2], spark=True)
    row(
        "areas550: spark-submit against Splink on Spark",
        splink(public_data.folder() / "areas550", "spark").seconds,
        own.seconds,
    )


def tasks() -> None:
    """What it costs to cut the million into more tasks. The ratio is of that time to the default's."""
    (usual, files, _), configuration = public_data.census_shaped(simulated(1_000_000)), SCRATCH / "cut.toml"
    for engine, counts in (("local", (64, 256)), ("spark-submit", (64,))):
        default = ours(usual, files, engine != "local").seconds
        for count in counts:
            configuration.write_text(f"{usual.read_text()}\n[work]\npartitions = {count}\n")
            row(
                f"{engine}: {count} partitions, and the default",
                ours(configuration, files, engine != "local").seconds,
                default,
            )


def spilling() -> None:
    """The local engine, which then keeps most of its shuffles on disk. It needs 40 GB there."""
    for records in (1_000_000, 10_000_000):
        own, name = ours(four_passes(), public_data.census_shaped(simulated(records))[1]), f"{records // 10**6}M a side"
        row(f"{name}, four passes: local engine, {summary()['pairs_compared'] / 1e6:,.0f}M pairs", None, own.seconds)
        row(f"{name}, four passes: peak memory", None, own.gigabytes, "GB")


def four_passes() -> Path:
    text, configuration = (public_data.CONF / "census.toml").read_text(), SCRATCH / "four.toml"
    configuration.write_text(re.sub(r"(?s)passes = \[.*?\n\]", f"passes = {json.dumps(FOUR_PASSES)}", text))
    return configuration


def tenfold() -> None:
    for records in (1_000_000, 10_000_000):
        own = ours(four_passes(), public_data.census_shaped(simulated(records))[1], spark=True)
        result, name = summary(), f"{records // 10**6}M a side, four passes"
        row(f"{name}: spark-submit, {result['pairs_compared'] / 1e6:,.0f}M pairs", None, own.seconds)
        in_tasks = sum(map(float, re.findall(r"arealink: (?!fit the pool).*: ([\d.]+) s", own.output)))
        row(f"{name}: on the driver alone", None, 100 * (1 - in_tasks / own.seconds), "%")
        for process, peak in zip(("JVM", "Python process"), own.driver_gigabytes, strict=True):
            row(f"{name}: the driver's {process}", None, peak, "GB")
        row(f"{name}: run folder", None, sum(path.stat().st_size for path in RUN.rglob("*")) / 1e9, "GB")


if __name__ == "__main__":
    sections = {section.__name__: section for section in (small, million, spark, tasks, tenfold, spilling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--peer", type=Path, required=True)
    ARGUMENTS, PEERS = parser.parse_args(), public_data.folder().parent / "peers"
    with tempfile.TemporaryDirectory() as temporary:
        SCRATCH, RUN = Path(temporary), Path(temporary) / "run"
        ours(*public_data.data_sets()["areas550"][:2])
        print("| | Splink | arealink | Ratio |\n|---|---|---|---|")
        for chosen in ARGUMENTS.sections:
            sections[chosen]()
