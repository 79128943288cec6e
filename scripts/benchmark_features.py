"""What each feature costs. Run it on an idle machine, under Linux.

    python scripts/benchmark_features.py [jobs] [standardisers] [comparators] [--sizes 5000 300000]
        [--through cli api spark] [--only TEXT]

`jobs` times whole processes. The other two time the code that runs inside a task, which every interface shares.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import feature_jobs
import numpy as np
import pandas as pd
import pyarrow as pa
from timing import BIN, submit, timed

from arealink.config import load
from arealink.method.compare.comparer import Comparer, tiled
from arealink.method.compare.encode import encode
from arealink.method.compare.layout import lay_out
from arealink.method.standardise.fields import infer_readings, standardise
from arealink.spec.field import ROLES, Field
from arealink.spec.source import Source

# Reading the files is left out of the time, since a caller of the API holds its tables already.
API = """
import sys, time, pandas, arealink
from pathlib import Path
folder = Path(sys.argv[1])
read = lambda path: pandas.read_csv(path, dtype=str) if path.suffix == ".csv" else pandas.read_parquet(path)
left, right, labels = (next(map(read, folder.glob(f"{name}.*")), None) for name in ("left", "right", "labels"))
start = time.perf_counter()
arealink.link(left, right, folder / "job.toml", labels=labels)
print("seconds", time.perf_counter() - start)
"""
COLUMNS = {
    role if isinstance(role, str) else role["role"]: [name] for name, role in feature_jobs.CENSUS["fields"].items()
}
COLUMNS |= {role: [role] for role in feature_jobs.FURTHER_ROLES} | {"coordinates": ["latitude", "longitude"]}
LEVELS = {
    "given_name": (
        "exact", "typo", "edits 2", "jaro_winkler 0.88", "jaro_winkler 0.72", "nickname", "initial", "phonetic",
    ),
    "surname": ("strcmp95 0.88", "function 0.88"),
    "full_name": ("double", "tokens 0.5"),
}  # fmt: skip
BLOCKS = (3, 300, 3_000)


def whole_job(folder: Path, interface: str) -> float:
    if interface == "api":
        return float(timed(sys.executable, "-c", API, folder).output.split("seconds")[-1])
    shutil.rmtree(folder / "run", ignore_errors=True)
    labels = ["--labels", folder / "labels.csv"] if (folder / "labels.csv").exists() else []
    start = submit("link") if interface == "spark" else [BIN / "arealink", "link"]
    return timed(*start, folder / "job.toml", "--out", folder / "run", *labels).seconds


def jobs() -> None:
    print(
        f"| Job | Records | Pairs | {' | '.join(ARGUMENTS.through)} |\n|---|---|---|{'---|' * len(ARGUMENTS.through)}"
    )
    for name, shape in feature_jobs.SHAPES.items():
        for records in ARGUMENTS.sizes if ARGUMENTS.only in name else ():
            with tempfile.TemporaryDirectory() as scratch:
                shape(records).write(folder := Path(scratch))
                seconds = [f"{whole_job(folder, interface):.1f} s" for interface in ARGUMENTS.through]
                pairs = json.loads((folder / "run/summary.json").read_text())["pairs_compared"]
            print(f"| {name} | {records:,} | {pairs / 1e6:,.1f}M | {' | '.join(seconds)} |", flush=True)


def standardised(field: Field, table: pd.DataFrame, names: list[str]) -> tuple[pa.Array, float]:
    columns = [pa.array(table[name], from_pandas=True) for name in names]
    reading = infer_readings("field", field, {"left": [column[:1_000] for column in columns]}, {"left": Source()})[
        "left"
    ]
    standardise(field, reading, [column[:10] for column in columns])
    start = time.perf_counter()
    return standardise(field, reading, columns)[0], time.perf_counter() - start


def standardisers() -> None:
    print(f"| Standardiser | {' | '.join(f'{size:,} values' for size in ARGUMENTS.sizes)} |")
    tables = [feature_jobs.every_role(records)[0] for records in ARGUMENTS.sizes]
    fields = {role: (Field(role=role), COLUMNS[role]) for role in ROLES}
    fields["part of a name"] = Field(role="surname", part="surname"), ["full_name"]
    fields["part of an address"] = Field(role="street", part="street"), ["address"]
    for name, (field, names) in fields.items():
        if ARGUMENTS.only in name:
            costs = (standardised(field, table, names)[1] / len(table) * 1e6 for table in tables)
            print(f"| {name} | {' | '.join(f'{cost:.2f} µs' for cost in costs)} |", flush=True)


def pair_cost(field: Field, sides: list[pd.DataFrame], block: int) -> float:
    """Nanoseconds to compare and count a pair, on this field alone, in square blocks."""
    layout = lay_out(load({"left": {}, "right": {}, "passes": [[]], "fields": {"field": field.model_dump()}}))
    in_python = any(level.test == "function" for level in field.tests)
    size = min(len(sides[1]), max(int((1e6 if in_python else 2e7) / block), block)) // block * block
    table = pd.concat([side[:size] for side in sides])
    comparer = Comparer(layout, encode(layout, {"field": standardised(field, table, COLUMNS[field.role])[:1]}, "left"))
    rows, first = np.arange(size), np.arange(0, size, block)
    blocks = np.stack([first, first + block] * 2, axis=1)
    comparer.count(tiled(rows, rows + size, np.array([[0, 1, 0, 1]])))
    start = time.perf_counter()
    comparer.count(tiled(rows, rows + size, blocks))
    return (time.perf_counter() - start) / (size * block) * 1e9


def comparators() -> None:
    print(f"| Levels | {' | '.join(f'Blocks of {block:,}' for block in BLOCKS)} |")
    sides = [side.sort_values("zip") for side in feature_jobs.every_role(max(ARGUMENTS.sizes))]
    fields = {f"the role {role}": Field(role=role) for role in ROLES if len(ROLES[role].levels) > 1}
    for role, levels in LEVELS.items():
        for level in levels:
            function = "jellyfish:jaro_similarity" if level.startswith("function") else None
            fields[level] = Field(role=role, levels=(level,), function=function)
    for name, field in fields.items():
        if ARGUMENTS.only in name:
            print(
                f"| {name} | {' | '.join(f'{pair_cost(field, sides, block):,.1f} ns' for block in BLOCKS)} |",
                flush=True,
            )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (jobs, standardisers, comparators)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--sizes", type=int, nargs="+", default=[5_000, 300_000])
    parser.add_argument("--through", nargs="+", choices=("cli", "api", "spark"), default=["cli", "api", "spark"])
    parser.add_argument("--only", default="", help="Only the rows whose name holds this text.")
    ARGUMENTS = parser.parse_args()
    for chosen in ARGUMENTS.sections:
        sections[chosen]()
