"""Columns that a source derives from its others."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import arealink
from arealink.method.standardise.derived import with_derived
from arealink.spec.source import Source
from pipeline.runs import census

TABLE = pa.table({
    "seen on": ["28/03/1985", "19990102", "Mar 2001", None],
    "age": ["45 years", "7", "unknown", "3"],
    "born": [None, 1990, None, None],
})  # fmt: skip


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('year(column("seen on")) - age', [1940, 1992, None, None]),
        ('coalesce(born, year(column("seen on")) - age, 0)', [1940, 1990, 0, 0]),
        ("floor(age / 10) * 10", [40, 0, None, 0]),
        ("abs(-age) / (age - 7)", [45 / 38, None, None, -0.75]),
    ],
)
def test_an_expression_gives_a_column_that_is_missing_where_its_parts_are(expression, expected):
    assert with_derived(Source(derive={"new": expression}), TABLE, "file")["new"].to_pylist() == expected


@pytest.mark.parametrize(
    "expression", ["__import__('os')", "age.real", "age ** 99", "'a' * age", "year(age + 1)", "age +", "3"]
)
def test_anything_but_arithmetic_on_columns_is_refused(expression):
    with pytest.raises(ValueError, match=r"not an expression|must read some"):
        Source(derive={"new": expression})


def test_a_date_taken_for_a_number_is_refused():
    with pytest.raises(arealink.InputError, match='cannot read most values of "seen on"'):
        with_derived(Source(derive={"new": 'column("seen on") - age'}), TABLE, "file")


def test_an_age_at_a_date_meets_a_birth_date_in_every_command(data, truth, tmp_path):
    left, right = data.census.to_pandas(), data.survey.to_pandas()
    seen = pd.Timestamp("2026-06-01")
    right = right.assign(age=np.floor((seen - pd.to_datetime(right.dob, errors="coerce")).dt.days / 365.25), seen=seen)
    right = right.drop(columns="dob")
    config = census(passes=["zip", "phone", ["first_name", "last_name"]], left={"derive": {"born": "year(dob)"}})
    config["right"] = {"derive": {"born": "year(seen) - age"}}
    del config["fields"]["dob"]
    config["fields"]["born"] = {"role": "number", "levels": ["within 1"]}
    result = arealink.link(left, right[:-50], config, out=tmp_path / "run")
    true = result.pairs[pd.MultiIndex.from_frame(result.pairs[["id_left", "id_right"]]).isin(truth)]
    assert true.level_born.isin(["exact", "within 1"]).sum() > 0.95 * (true.level_born != "missing").sum() > 700
    row = right[-50:].dropna().iloc[0]
    assert result.export(rows="people").born.count() > 0.9 * result.summary["people"]
    after = arealink.update(tmp_path / "run", right[-50:], source="right")
    assert after.explain(row.id, right=True).records[-1]["values"]["born"] == str(2026 - int(row.age))
    found = arealink.open(tmp_path / "run").search(row.drop("id").to_dict())[0]
    assert {step.field: step.level for step in found.explanation}["born"] in ("exact", "within 1")
