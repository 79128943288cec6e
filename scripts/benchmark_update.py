"""Updates and searches of a simulated run, against linking everything again. Run it on an idle machine, under Linux.

    python scripts/benchmark_update.py [--records 1000000] [--batches 12] [--searches 200] [--engine local|spark]

The last records of the survey are held back, and added in batches of 10,000. Times are of whole processes, but for a
search, which is of one call on a run that is open. Errors are false plus missed pairs within clusters.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from public_data import CONF
from timing import BIN, submit, timed

import arealink
from arealink.simulate import simulate

BATCH, STRANGERS = 10_000, 2_000


def clusters(run: Path) -> pd.Series:
    return pd.read_parquet(run / "records", columns=["id", "cluster"]).set_index("id").cluster


def errors(run: Path, truth: pd.DataFrame) -> int:
    cluster = clusters(run)
    found, sizes = (truth.id_left.map(cluster) == truth.id_right.map(cluster)).sum(), cluster.value_counts()
    return int((sizes * (sizes - 1) // 2).sum() + len(truth) - 2 * found)


def copy_of(run: Path) -> Path:
    """An update writes no file in place, so links serve."""
    shutil.rmtree(copy := run.with_name("copy"), ignore_errors=True)
    return shutil.copytree(run, copy, copy_function=lambda old, new: Path(new).hardlink_to(old))


def searches(run: Path, records: pd.DataFrame) -> None:
    start = time.perf_counter()
    opened, rows = arealink.open(run), records.drop(columns="id").to_dict("records")
    opened.search(rows[0])
    print(f"| Opening the run, and the first search | {time.perf_counter() - start:.1f} s |")
    for source, label in ((None, "with no source"), ("right", "as a record of one source")):
        seconds, found = [], {}
        for own, row in zip(records.id, rows, strict=True):
            start, matches = time.perf_counter(), opened.search(row, source=source)
            seconds.append(time.perf_counter() - start)
            found |= {(own, match.cluster): match.probability for match in matches}
        print(
            f"| A search {label}: median, and 95th percentile | "
            f"{np.median(seconds) * 1e3:.0f} ms, {np.quantile(seconds, 0.95) * 1e3:.0f} ms |"
        )
    before = clusters(run)

    def differing(some: pd.DataFrame) -> pd.Index:
        pairs = arealink.update(copy_of(run), some, source="right").pairs
        pairs = pairs[pairs.id_right.isin(some.id)]
        updated = pairs.assign(cluster=pairs.id_left.map(before)).groupby(["id_right", "cluster"]).probability.max()
        gaps = pd.Series(found).sub(updated.rename_axis([None, None]), fill_value=0).abs().groupby(level=0).max()
        return gaps.index[gaps > 0.02].intersection(some.id)

    # One update takes them all. Each record that then differs from its search gets an update of its own.
    apart = sum(len(differing(records[records.id == own])) for own in differing(records))
    print(f"| Searches within 0.02 of an update | {len(records) - apart} of {len(records)} |", flush=True)


def main(folder: Path, records: int, batches: int, searched: int, engine: str) -> None:
    def command(name: str, *arguments: object) -> float:
        return timed(*(submit(name) if engine == "spark" else [BIN / "arealink", name]), *arguments).seconds

    def link(survey: str, out: Path) -> float:
        return command(
            "link", CONF / "census.toml", "--left", folder / "census.parquet", "--right", folder / survey, "--out", out
        )

    simulate(folder, records=records)
    survey, truth, run = (
        pd.read_parquet(folder / "survey.parquet"),
        pd.read_parquet(folder / "truth.parquet"),
        folder / "run",
    )
    held = survey[-batches * BATCH :]
    survey[: -len(held)].to_parquet(folder / "standing.parquet", index=False)
    print("| | |\n|---|---|")
    print(
        f"| The full run, of {records:,} records and {len(survey) - len(held):,} | "
        f"{link('standing.parquet', run):.1f} s |",
        flush=True,
    )
    if searched:
        searches(run, held[:searched])
        before, new = json.loads((run / "summary.json").read_text()), held[~held.id.isin(truth.id_right)][:STRANGERS]
        links = arealink.update(copy_of(run), new, source="right").summary["links"] - before["links"]
        print(f"| Links gained from {len(new):,} people who are all new | {links} |", flush=True)

    first, seconds = clusters(run), []
    for k in range(batches):
        held[k * BATCH : (k + 1) * BATCH].to_parquet(folder / "batch.parquet", index=False)
        seconds.append(command("update", run, folder / "batch.parquet", "--source", "right"))
    print(f"| Each update | {', '.join(f'{each:.1f}' for each in seconds)} s |")
    moved = first.index[clusters(run)[first.index] != first]
    listed = moved.isin(pd.read_parquet(run / "changes").id).sum() if len(moved) else 0
    print(
        f"| Standing records whose person's id changed; of those, in changes/ | "
        f"{len(moved):,} of {len(first):,}; {listed:,} |",
        flush=True,
    )
    if batches > 1:
        link("survey.parquet", folder / "whole")
        print(
            f"| Errors after the updates; in one full run | "
            f"{errors(run, truth):,}; {errors(folder / 'whole', truth):,} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, default in (("records", 1_000_000), ("batches", 12), ("searches", 200), ("engine", "local")):
        parser.add_argument(f"--{option}", type=type(default), default=default)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *vars(parser.parse_args()).values())
