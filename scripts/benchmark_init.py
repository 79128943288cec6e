"""Run `arealink init` and then link, with no edit, on each data set, beside its shipped configuration.

    AREALINK_DATA=../shared/data python scripts/benchmark_init.py [NAME ...] [--anonymous] [--init-only]

Errors are false plus missed links at a probability of 0.5, by the score.py that lies beside the data folder.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import public_data

import arealink


def anonymous(path: Path, folder: Path, seed: int) -> Path:
    """A copy whose columns are shuffled and called c1, c2 and so on."""
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.iloc[:, np.random.default_rng(seed).permutation(table.shape[1])]
    copy = folder / f"{seed}.parquet"
    table.set_axis([f"c{k + 1}" for k in range(table.shape[1])], axis=1).to_parquet(copy)
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="data sets, or parts of their names; by default all")
    parser.add_argument("--anonymous", action="store_true", help="hide the columns' names and order from init")
    parser.add_argument("--init-only", action="store_true", help="skip the shipped configurations")
    arguments = parser.parse_args()
    scorer = public_data.scorer()

    def measure(configuration: Path, files: list[Path], truth: Path) -> str:
        result = arealink.link(files[0], files[1] if files[1:] else None, configuration)
        pairs = result.pairs if files[1:] else scorer["cluster_pairs"](result.records)
        score = scorer["score"](pairs, scorer["read"](truth))
        return f"{score['errors']:,} | {score['f1']:.4f} | {result.summary['pairs_compared']:,}"

    columns = ["Data", "init, seconds", "Errors", "F1", "Pairs"]
    columns += [] if arguments.init_only else ["Errors, shipped", "F1, shipped", "Pairs, shipped"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name, (shipped, files, truth) in public_data.data_sets().items():
        if arguments.names and not any(part in name for part in arguments.names):
            continue
        with tempfile.TemporaryDirectory() as folder:
            given = [anonymous(path, Path(folder), k) for k, path in enumerate(files)] if arguments.anonymous else files
            proposed, start = Path(folder) / "link.toml", time.perf_counter()
            command = [sys.executable, "-m", "arealink", "init", *given, "--out", proposed]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            row = [name, f"{time.perf_counter() - start:.1f}", measure(proposed, given, truth)]
        row += [] if arguments.init_only else [measure(shipped, files, truth)]
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
