"""`init` and then `link` on simulated people: families with duplicates, three sources, and a file that repeats a few.

    python scripts/benchmark_people.py [families] [sources] [repeats] [scale] [--seed N] [--engine local|spark]

Errors are false plus missed pairs within clusters, at the default cutoff. `scale` times whole processes, on a
million records a source, with the fields and passes of conf/census.toml.
"""

import argparse
import json
import re
import shutil
import tempfile
import tomllib
from pathlib import Path
from string import ascii_uppercase, digits
from typing import Any

import numpy as np
import pandas as pd
from public_data import CONF
from timing import BIN, submit, timed

import arealink
from arealink.propose.proposal import propose
from arealink.propose.wording import as_toml
from arealink.simulate import generate

FAMILY_RECORDS, SOURCE_RECORDS, SCALE_RECORDS, OFTEN = 40_000, 50_000, 1_000_000, 5_000


def link(tables: dict[str, pd.DataFrame], engine: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The records, each with its true `person`, and the summary. Ids differ from table to table."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.drop(columns="person").to_csv(f"{folder}/{name}.csv", index=False)
        configuration = tomllib.loads(as_toml(propose([f"{folder}/{name}.csv" for name in tables]), Path(folder)))
        result = arealink.link(None, None, configuration, engine=engine, out=f"{folder}/run")
        records = result.records
    return records.merge(pd.concat(tables.values())[["id", "person"]]), result.summary


def simulated(records: int, seed: int) -> dict[str, pd.DataFrame]:
    made = generate(records=records, areas=20, seed=seed, visits=True)
    people = made.people.to_pandas()[["id", "person"]]
    tables = {"census": made.census, "survey": made.survey, **made.further}
    return {name: table.to_pandas().merge(people) for name, table in tables.items()}


def pairs(records: pd.DataFrame, *columns: str) -> int:
    sizes = records.groupby(list(columns), observed=True).size()
    return int((sizes * (sizes - 1) // 2).sum())


def scored(records: pd.DataFrame, summary: dict[str, Any]) -> str:
    found, cells = pairs(records, "cluster", "person"), [f"{pairs(records, 'person'):,}"]
    for name, column in (("false", "cluster"), ("missed", "person")):
        error = summary["errors"][f"{name}_links"]
        high = "or more" if error["high"] is None else f"to {error['high']:,.0f}"
        cells += [f"{pairs(records, column) - found:,}", f"{error['estimate']:,.0f} ({error['low']:,.0f} {high})"]
    return " | ".join(cells)


def with_duplicates(tables: dict[str, pd.DataFrame], share: float) -> pd.DataFrame:
    """The census, with so many of its people listed again as the survey has them."""
    census, survey = tables["census"], tables["survey"]
    again = survey[survey.person.isin(census.person)].sample(round(share * len(census)), random_state=0)
    return pd.concat([census, again]).sample(frac=1, random_state=0)


def families(seed: int, engine: str) -> None:
    print("| Duplicates | True pairs | False | Estimated | Missed | Estimated |\n" + "|---" * 6 + "|")
    tables = simulated(FAMILY_RECORDS, seed)
    for share in (0, 0.01, 0.1, 0.5):
        print(f"| {share:.0%} | {scored(*link({'people': with_duplicates(tables, share)}, engine))} |", flush=True)


def sources(seed: int, engine: str) -> None:
    print("| Run | True pairs | False | Estimated | Missed | Estimated | Listed twice |\n" + "|---" * 7 + "|")
    tables = simulated(SOURCE_RECORDS, seed)
    alike = tables["visits"].rename(columns={"forename": "first_name", "surname": "last_name"})
    stacked = pd.concat([tables["census"], tables["survey"], alike.drop(columns="visit_date")])
    for name, given in (("Three sources", tables), ("Stacked as one file", {"stacked": stacked})):
        records, summary = link(given, engine)
        once = records.assign(source=records.id.str[0]).query("source != 'C'")
        twice = len(once) - len(once.drop_duplicates(["source", "cluster"]))
        print(f"| {name} | {scored(records, summary)} | {twice:,} |", flush=True)


def repeats(seed: int, engine: str) -> None:
    print("| Duplicates | Of linked people | Found | Wrongly | In review | Population |\n" + "|---" * 6 + "|")
    tables = simulated(SOURCE_RECORDS, seed)
    visits = tables["visits"].rename(columns={"forename": "first_name", "surname": "last_name"})
    others = visits[visits.person.isin(tables["census"].person)].drop(columns="visit_date").drop_duplicates("person")
    for share in (0, 0.01, 0.04):
        left = pd.concat([tables["census"], others.sample(round(share * SOURCE_RECORDS), random_state=0)])
        records, summary = link({"left": left, "right": tables["survey"]}, engine)
        own = records.query("side == 'left'")
        linked = own[own.person.isin(tables["survey"].person)]
        found, right = pairs(own, "cluster"), pairs(own, "cluster", "person")
        figures = pairs(linked, "person"), right, found - right, summary["review"]
        population = summary["errors"].get("population", {}).get("estimate", float("nan"))
        print(f"| {share:.0%} | {' | '.join(f'{each:,}' for each in figures)} | {population:,.0f} |", flush=True)


def often_seen(visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """One person's many visits. Each value is missing in one of twenty, and has a wrong character in another."""
    table = visits.dropna().iloc[[0] * OFTEN].reset_index(drop=True).assign(id=[f"often{k}" for k in range(OFTEN)])
    for name in table.columns.drop(["id", "person", "sex"]):
        value, chance = table[name][0], rng.random(OFTEN)
        places = rng.choice([k for k, letter in enumerate(value) if letter.isalnum()], OFTEN)
        typos = [
            value[:k] + rng.choice(list(digits if value[k].isdigit() else ascii_uppercase)) + value[k + 1 :]
            for k in places
        ]
        table[name] = table[name].mask(chance < 0.05, pd.Series(typos)).mask(chance > 0.95)
    return table


def scale(seed: int, engine: str) -> None:
    print("| Run | Time | Peak memory | True pairs | False | Estimated | Missed | Estimated |\n" + "|---" * 8 + "|")
    made = generate(records=SCALE_RECORDS, areas=550, seed=seed, registers=1, visits=True)
    people = made.people.to_pandas()[["id", "person"]]
    tables = {"census": made.census, "survey": made.survey, **made.further}
    tables = {name: table.to_pandas().merge(people) for name, table in tables.items()}
    tables["visits"] = tables["visits"].rename(columns={"forename": "first_name", "surname": "last_name"})
    tables["often"] = pd.concat([tables["visits"], often_seen(tables["visits"], np.random.default_rng(seed))])
    runs = {
        "Census and survey": [],
        "With a register": ["register1"],
        "With visits": ["visits"],
        f"With visits, {OFTEN:,} of them by one person": ["often"],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.reindex(columns=made.census.column_names).astype("string").to_parquet(f"{folder}/{name}.parquet")
        for label, more in runs.items():
            names, run = ["census", "survey", *more], Path(folder, "run")
            once = [json.dumps(name not in ("visits", "often")) for name in names]
            sources = "".join(map('[sources.{0}]\npath = "{0}.parquet"\nonce = {1}\n'.format, names, once))
            text = re.sub(r"(?s)\[left\].*(?=\[fields\])", sources, (CONF / "census.toml").read_text())
            Path(folder, "link.toml").write_text(text)
            start = submit("link") if engine == "spark" else [BIN / "arealink", "link"]
            took = timed(*start, f"{folder}/link.toml", "--out", run)
            records = pd.read_parquet(run / "records").merge(pd.concat(tables[n][["id", "person"]] for n in names))
            figures = scored(records, json.loads((run / "summary.json").read_text()))
            print(f"| {label} | {took.seconds:.1f} s | {took.gigabytes:.1f} GB | {figures} |", flush=True)
            shutil.rmtree(run)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tables = {each.__name__: each for each in (families, sources, repeats, scale)}
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(tables)}; by default all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--engine", default="local")
    arguments = parser.parse_args()
    for name in arguments.names or tables:
        tables[name](arguments.seed, arguments.engine)
