"""`init` and then `link`, with only `link = 0.5` added, on the real tasks, beside Splink as an expert set it up.

    AREALINK_DATA=../shared/data python scripts/benchmark_real.py [NAME ...] [--variants] [--labels 200]

Errors are false plus missed pairs. One file, or three, are scored by their clusters. `--variants` runs harder forms of
each task.
"""

import argparse
import tempfile
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import public_data

import arealink
from arealink.propose.proposal import propose
from arealink.propose.wording import as_toml

SCORER = public_data.scorer()
SET_ASIDE = ("cape_reinet", "hongkong", "india_lok_sabha")
UNSCORED = ("union_army",)  # it needs a birth year derived from an age
THREE_FILES = ("congress3", "artists3")
SAMPLED_ROWS = 300

Tables = list[pd.DataFrame]


def load(task: str) -> tuple[Tables, pd.DataFrame]:
    folder = public_data.folder() / "real" / task
    files = [path for name in ("left", "right", "records") if (path := folder / f"{name}.csv.gz").exists()]
    read = partial(pd.read_csv, dtype=str, keep_default_na=False)
    if files:
        return [*map(read, files)], SCORER["read"](folder / "truth.csv.gz")
    truth = read(folder / "truth.csv.gz")  # its ids differ from file to file
    tables = [read(folder / f"{source}.csv.gz") for source in truth.source.unique()]
    return tables, SCORER["cluster_pairs"](truth.rename(columns={"entity": "cluster"}))[["id_left", "id_right"]]


def link(tables: Tables, truth: pd.DataFrame, labels: int = 0) -> tuple[dict[str, Any], dict[str, Any]]:
    """The score and the summary of an unedited proposal."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{k}.csv" for k in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False)
        headers = [True] * len(paths)
        configuration = tomllib.loads(as_toml(propose(paths, headers=headers), Path(folder)))
        configuration |= {"id": "id", "decision": {"link": 0.5}}
        given = truth.sample(labels, random_state=0).assign(label="match") if labels else None
        result = arealink.link(None, None, configuration, labels=given)
    pairs = result.pairs if len(tables) == 2 else SCORER["cluster_pairs"](result.records)
    return SCORER["score"](pairs, truth), result.summary


def shared_columns(tables: Tables) -> list[str]:
    return [name for name in tables[0].columns[1:] if name in tables[-1] and (tables[0][name] != "").mean() > 0.5]


def dropped(tables: Tables, rng: np.random.Generator) -> Tables:
    """Without one column, which is not among the two with the most values."""
    column = rng.choice(sorted(shared_columns(tables), key=lambda name: tables[0][name].nunique())[:-2])
    return [table.drop(columns=column) for table in tables]


def renamed(tables: Tables, _: np.random.Generator) -> Tables:
    names = {name: f"c{k}" for k, name in enumerate(dict.fromkeys(c for t in tables for c in t.columns[1:]), 1)}
    return [table.rename(columns=names) for table in tables]


def repeated(tables: Tables, rng: np.random.Generator) -> Tables:
    """With two columns given twice, each copy blank in a tenth of the rows."""
    columns = rng.choice(shared_columns(tables), 2, replace=False)
    return [t.assign(**{f"{c} again": t[c].where(rng.random(len(t)) > 0.1, "") for c in columns}) for t in tables]


def shuffled(tables: Tables, rng: np.random.Generator) -> Tables:
    return [table[["id", *rng.permutation(table.columns[1:])]] for table in tables]


VARIANTS: list[Callable[[Tables, np.random.Generator], Tables]] = [dropped, renamed, repeated, shuffled]


def few_rows(tables: Tables, truth: pd.DataFrame, rng: np.random.Generator) -> tuple[Tables, pd.DataFrame]:
    """300 rows a file, of which about half are the ends of true pairs drawn at random."""
    ends = truth.sample(SAMPLED_ROWS // 4 * len(tables), random_state=0)
    wanted = {*ends.id_left, *ends.id_right}
    few = [
        t.iloc[np.argsort(rng.random(len(t)) - t.id.isin(wanted))[:SAMPLED_ROWS]].sample(frac=1, random_state=0)
        for t in tables
    ]
    return few, truth[truth.id_left.isin(few[0].id) & truth.id_right.isin(few[-1].id)]


def interval(error: dict[str, Any]) -> str:
    high = "or more" if error["high"] is None else f"to {error['high']:,.0f}"
    return f"{error['estimate']:,.0f} ({error['low']:,.0f} {high})"


def errors(splink: pd.Series, labels: int) -> None:
    print("| Task | Splink | arealink | Ratio | False | Estimated | Missed | Estimated |\n" + "|---" * 8 + "|")
    ratios = {}
    for task, theirs in splink.items():
        score, summary = link(*load(str(task)), labels)
        ratios[task] = (score["errors"] + 10) / (theirs + 10)
        counts = [f"{score[kind]:,} | {interval(summary['errors'][f'{kind}_links'])}" for kind in ("false", "missed")]
        print(f"| {task} | {theirs:,} | {score['errors']:,} | {ratios[task]:.2f} | {' | '.join(counts)} |", flush=True)
    for name, tasks in (("all", set(ratios) - {*UNSCORED, *THREE_FILES}), ("set aside", set(ratios) & set(SET_ASIDE))):
        if tasks:
            print(f"Geometric mean, {name}: {np.exp(np.mean([np.log(ratios[task]) for task in tasks])):.2f}")


def variants(tasks: list[str]) -> None:
    names = ["as given", *(variant.__name__ for variant in VARIANTS), f"{SAMPLED_ROWS} rows"]
    print(f"| F1 | {' | '.join(names)} |\n" + "|---" * (len(names) + 1) + "|")
    for task in tasks:
        (tables, truth), rng = load(task), np.random.default_rng(0)
        forms = [
            (tables, truth),
            *((variant(tables, rng), truth) for variant in VARIANTS),
            few_rows(tables, truth, rng),
        ]
        print(f"| {task} | {' | '.join(format(link(*form)[0]['f1'], '.3f') for form in forms)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="tasks; by default all")
    parser.add_argument("--variants", action="store_true", help="drop, rename, repeat and shuffle columns; few rows")
    parser.add_argument("--labels", type=int, default=0, help="give so many true pairs as labels")
    arguments = parser.parse_args()
    peers = pd.read_csv(public_data.folder().parent / "peers" / "real_results.csv", index_col="task")
    peers = peers[peers.index.isin(arguments.names or peers.index)]
    peers = peers.drop(list(THREE_FILES) * bool(arguments.labels or arguments.variants), errors="ignore")
    if arguments.variants:
        variants(list(peers.index))
    else:
        errors(peers.splink_errors, arguments.labels)
