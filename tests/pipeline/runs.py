"""Running small linkages from files, and reading back what they wrote."""

import csv
import json
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arealink.config import load
from arealink.files.storage import Folder
from arealink.pipeline.link import Request, begin
from arealink.report import write_report

ROOT = Path(__file__).parents[2]
CONF = ROOT / "conf" / "census.toml"


def census(**changes):
    """conf/census.toml without its paths. A change to None removes a key."""
    values = tomllib.loads(CONF.read_text()) | {"left": None, "right": None} | changes
    return {key: value for key, value in values.items() if value is not None}


def save(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
    return str(path)


def run(left, right, config, out, until="report", engine=None, session=None, **options):
    """Link tables or paths on the engine given, by default the local one."""
    left, right = (
        save(given, out.with_name(f"{out.name}-{side}.parquet")) if isinstance(given, pa.Table) else given
        for side, given in (("left", left), ("right", right))
    )
    request = Request(load(config, left=left, right=right), Folder.at(out), **options)
    with begin(request, engine, None, session) as stages:
        stages.finish(until, write_report)
    return Output(out)


def frame_of(session, table):
    """An Arrow table of text as a Spark DataFrame, on Spark 3.5 too."""
    columns = ", ".join(f"`{name.replace('`', '``')}` string" for name in table.column_names)
    return session.createDataFrame(
        list(zip(*(c.cast(pa.string()).to_pylist() for c in table.columns), strict=True)), columns
    )


def rewrite(table, **columns):
    """Each named column from a function of the row's number and the row."""
    rows = table.to_pylist()
    arrays = {name: [make(k, row) for k, row in enumerate(rows)] for name, make in columns.items()}
    arrays = {name: pa.array(values, pa.string()) for name, values in arrays.items()}
    return pa.table({name: table[name] for name in table.column_names} | arrays)


@dataclass
class Output:
    folder: Path

    @cached_property
    def pairs(self):
        return {(row["id_left"], row["id_right"]): row for row in self.table("pairs")}

    @cached_property
    def records(self):
        return {(row["side"], row["id"]): row for row in self.table("records")}

    @cached_property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def links(self):
        return {pair for pair, row in self.pairs.items() if row["decision"] == "link"}

    def table(self, name):
        return pq.read_table(self.folder / name).to_pylist()

    def sheet(self, name):
        with open(self.folder / name, newline="") as file:
            return list(csv.DictReader(file))

    def results(self):
        """The bytes of everything published."""
        paths = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        return {str(path): (self.folder / path).read_bytes() for path in paths if path.parts[0] != "work"}


def assert_same(first, second, tolerance=1e-6):
    """The same pairs, decisions, probabilities, statuses, partners and clusters."""
    assert first.links
    for name, words, numbers in (
        ("pairs", ("decision", "pass", "area", "flag"), ("probability", "pair_probability")),
        ("records", ("status", "partner", "flag"), ()),
    ):
        ours, theirs = getattr(first, name), getattr(second, name)
        assert ours.keys() == theirs.keys()
        for column in words:
            assert [key for key in ours if ours[key].get(column) != theirs[key].get(column)] == [], column
        for column in numbers:
            assert max(abs(ours[key][column] - theirs[key][column]) for key in ours) == pytest.approx(0, abs=tolerance)
    names = {(ours[key]["cluster"], theirs[key]["cluster"]) for key in ours}
    assert len(names) == len({own for own, _ in names}) == len({own for _, own in names})
    if first.summary["revision"] == second.summary["revision"]:  # a later revision keeps the names of earlier ones
        assert all(own == other for own, other in names)


def assert_sound(output, *tables):
    """What holds of every finished run."""
    pairs, records, summary = output.table("pairs"), output.table("records"), output.summary
    sides = dict(zip(("left", "right"), tables, strict=False))
    assert len(pairs) == len(output.pairs)
    assert sorted((row["side"], row["id"]) for row in records) == sorted(
        (side, own) for side, table in sides.items() for own in table["id"].to_pylist()
    )
    for row in pairs:
        assert 0 <= row["probability"] <= 1 and 0 <= row["pair_probability"] <= 1 and abs(row["weight"]) < 1e4
        assert max(row["probability"], row["pair_probability"]) >= 0.01 or row["flag"] == "labelled"
    decisions = [row["decision"] for row in pairs]
    assert (summary["links"], summary["review"]) == (decisions.count("link"), decisions.count("review"))
    linked = {(side, own) for pair in output.links for side, own in zip(("left", [*sides][-1]), pair, strict=True)}
    assert {key for key, row in output.records.items() if row["status"] == "linked"} == linked
    areas = output.sheet("areas.csv")
    for side, table in sides.items():
        assert sum(summary["status"][side].values()) == summary["records"][side] == len(table)
        assert sum(int(row[f"records_{side}"]) for row in areas) == len(table)
    assert sum(int(row["links"]) for row in areas) == summary["links"]
    assert sum(int(row["pairs"]) for row in areas) == summary["pairs_compared"]
    assert sum(row["count"] for row in output.table("patterns")) == summary["pairs_compared"]
    for row in areas + output.sheet("parameters.csv"):
        assert not {"nan", "inf", "-inf"} & {value.lower() for value in row.values()}, row
