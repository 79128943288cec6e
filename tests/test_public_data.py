"""Each shipped configuration on its public data, and `init` on the real tasks, against the errors allowed."""

import runpy
import tomllib
from pathlib import Path

import pytest

import arealink
from arealink.propose.proposal import propose
from arealink.propose.wording import as_toml

CONF = Path(__file__).parents[1] / "conf"
MOST_ERRORS = {
    "essnet_cis": 5,
    "essnet_prd": 38,
    "pseudopeople_decade": 25,
    "pseudopeople_w2": 170,
    "winkler_census": 6,
    "rldata10000": 42,
    "febrl4_nossn": 2,
    "febrl3": 2,
}
LEAST_F1 = {"historical50k": 0.947, "italy_shiw": 0.7}
MOST_ERRORS_AFTER_INIT = {
    "brazil_tse": 65,
    "openstates": 235,
    "cape_reinet": 76,
    "foreigners": 5200,
    "chicago_ece": 1350,
    "patentsview": 190,
    "hongkong": 165,
}


@pytest.fixture(scope="module")
def scorer(shared_data):
    return runpy.run_path(str(shared_data.parent / "score.py"))


def test_areas550(shared_data, scorer):
    folder = shared_data / "areas550"
    pairs = arealink.link(folder / "census.parquet", folder / "survey.parquet", CONF / "census.toml").pairs
    truth = scorer["read"](folder / "truth.parquet")
    assert scorer["score"](pairs, truth)["errors"] <= 890
    assert scorer["score"](pairs.assign(probability=pairs.pair_probability), truth)["errors"] <= 4600


@pytest.mark.parametrize("task", [*MOST_ERRORS, *LEAST_F1])
def test_task(shared_data, scorer, task):
    folder, configuration = shared_data / "tasks" / task, CONF / "examples" / f"{task}.toml"
    if (folder / "records.csv.gz").exists():
        pairs = scorer["cluster_pairs"](arealink.link(folder / "records.csv.gz", None, configuration).records)
    else:
        pairs = arealink.link(folder / "left.csv.gz", folder / "right.csv.gz", configuration).pairs
    score = scorer["score"](pairs, scorer["read"](folder / "truth.csv.gz"))
    assert score["errors"] <= MOST_ERRORS[task] if task in MOST_ERRORS else score["f1"] >= LEAST_F1[task]


def test_union_army_needs_only_a_configuration(shared_data, scorer):
    folder = shared_data / "real" / "union_army"
    pairs = arealink.link(folder / "left.csv.gz", folder / "right.csv.gz", CONF / "examples" / "union_army.toml").pairs
    assert scorer["score"](pairs, scorer["read"](folder / "truth.csv.gz"))["errors"] <= 2600


@pytest.mark.parametrize("task", MOST_ERRORS_AFTER_INIT)
def test_real_task_with_no_edit(shared_data, scorer, task, tmp_path):
    folder = shared_data / "real" / task
    paths = [str(path) for name in ("left", "right", "records") if (path := folder / f"{name}.csv.gz").exists()]
    result = arealink.link(None, None, tomllib.loads(as_toml(propose(paths), tmp_path)) | {"decision": {"link": 0.5}})
    pairs = result.pairs if paths[1:] else scorer["cluster_pairs"](result.records)
    assert scorer["score"](pairs, scorer["read"](folder / "truth.csv.gz"))["errors"] <= MOST_ERRORS_AFTER_INIT[task]
    assert result.summary["check"]["passed"]
