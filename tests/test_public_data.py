"""Each shipped configuration on its public data, against the errors that it is held to."""

import runpy
from pathlib import Path

import pytest

import arealink

CONF = Path(__file__).parents[1] / "conf"
MOST_ERRORS = {
    "essnet_cis": 25,
    "essnet_prd": 70,
    "pseudopeople_decade": 30,
    "pseudopeople_w2": 200,
    "winkler_census": 10,
    "rldata10000": 50,
    "febrl4_nossn": 2,
    "febrl3": 2,
}
LEAST_F1 = {"historical50k": 0.92, "italy_shiw": 0.66}


@pytest.fixture(scope="module")
def scorer(shared_data):
    return runpy.run_path(str(shared_data.parent / "score.py"))


def test_areas550(shared_data, scorer):
    folder = shared_data / "areas550"
    pairs = arealink.link(folder / "census.parquet", folder / "survey.parquet", CONF / "census.toml").pairs
    truth = scorer["read"](folder / "truth.parquet")
    assert scorer["score"](pairs, truth)["errors"] <= 1500
    assert scorer["score"](pairs.assign(probability=pairs.pair_probability), truth)["errors"] <= 7000


@pytest.mark.parametrize("task", [*MOST_ERRORS, *LEAST_F1])
def test_task(shared_data, scorer, task):
    folder, configuration = shared_data / "tasks" / task, CONF / "examples" / f"{task}.toml"
    if (folder / "records.csv.gz").exists():
        pairs = scorer["cluster_pairs"](arealink.link(folder / "records.csv.gz", None, configuration).records)
    else:
        pairs = arealink.link(folder / "left.csv.gz", folder / "right.csv.gz", configuration).pairs
    score = scorer["score"](pairs, scorer["read"](folder / "truth.csv.gz"))
    assert score["errors"] <= MOST_ERRORS[task] if task in MOST_ERRORS else score["f1"] >= LEAST_F1[task]
