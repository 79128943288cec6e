"""Linking named sources from pandas tables, and scoring their clusters by a plain count of pairs."""

import json
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd

import arealink
from pipeline.runs import census


def three_sources(fields=(), **changes):
    """conf/census.toml for the simulated census, survey and visits."""
    values = census(sources={"census": {"once": True}, "survey": {"once": True}, "visits": {}}) | changes
    values["fields"] |= {
        "first_name": {"role": "given_name", "columns": {"visits": "forename"}},
        "last_name": {"role": "surname", "columns": {"visits": "surname"}},
        "middle_initial": {"role": "initial", "sources": ["census", "survey"]},
    }
    values["fields"] |= dict(fields)
    return values


def added(table, *rows):
    return pd.concat([table, pd.DataFrame(rows)], ignore_index=True)


def pairs_within(records, column):
    return {pair for ids in records.groupby(column).id.agg(sorted) for pair in combinations(ids, 2)}


@dataclass
class Linked:
    """Ids differ from source to source. `records` are by id, and have the true `person`."""

    folder: Path
    records: pd.DataFrame
    pairs: pd.DataFrame
    summary: dict

    def together(self, *ids):
        return self.records.cluster[list(ids)].nunique() == 1

    def pair(self, left, right):
        return self.pairs.set_index(["id_left", "id_right"]).loc[left, right]

    def errors(self):
        """The false pairs within clusters, and the missed ones."""
        found, true = (pairs_within(self.records.reset_index(), name) for name in ("cluster", "person"))
        return found - true, true - found


def link(tables, config, out, **options):
    """With `[sources]` the tables go by their names, and otherwise they are left and right."""
    for name, table in tables.items():
        table.to_parquet(out.with_name(f"{out.name}-{name}.parquet"))
    paths = {name: out.with_name(f"{out.name}-{name}.parquet") for name in tables}
    arealink.link(None, None, config, sources=paths, out=out, **options)
    records, pairs = (pd.read_parquet(out / name) for name in ("records", "pairs"))
    records = records.astype({"cluster": str}).merge(pd.concat(tables.values())[["id", "person"]])
    return Linked(out, records.set_index("id"), pairs, json.loads((out / "summary.json").read_text()))
