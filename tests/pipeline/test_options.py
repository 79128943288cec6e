"""Each option of the configuration has its effect, and so have labels and a saved model."""

import json
import shutil
from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest

from arealink.errors import InputError
from arealink.simulate import generate
from pipeline.runs import assert_same, assert_sound, census, rewrite, run


@pytest.fixture
def rerun(plain, paths, data, tmp_path):
    """The default run with some changes, taking over those of its stages that still hold."""

    def rerun(labels=None, **changes):
        shutil.rmtree(tmp_path / "run/changes", ignore_errors=True)
        shutil.copytree(plain.folder, tmp_path / "run", dirs_exist_ok=True)
        output = run(*paths, census(**changes), tmp_path / "run", labels=labels)
        assert_sound(output, data.census, data.survey)
        return output

    return rerun


def match_rates(output, field, level="exact"):
    rows = output.sheet("parameters.csv")
    wanted = (row for row in rows if (row["class"], row["field"], row["level"]) == ("match", field, level))
    return {row["area"]: float(row["probability"]) for row in wanted}


def test_areas_are_pooled_shrunk_or_separate(plain, rerun):
    def spread(output):
        rates = [rate for area, rate in match_rates(output, "first_name").items() if area.isdigit()]
        return max(rates) - min(rates)

    assert spread(rerun(model={"areas": "pooled"})) < 1e-6
    assert 1e-3 < spread(plain) < spread(rerun(model={"areas": "separate"}))


@pytest.mark.parametrize(("classes", "names"), [(2, {"match", "other"}), (3, {"match", "household", "other"})])
def test_two_classes_or_three(rerun, classes, names):
    assert {row["class"] for row in rerun(model={"classes": classes}).sheet("parameters.csv")} == names


def test_a_stated_interaction_is_fitted(rerun):
    output = rerun(model={"interactions": [["sex", "dob"]], "search": False})
    match = json.loads((output.folder / "aggregates.json").read_text())["classes"][0]
    assert any({"sex", "dob"} <= set(group) for group in match["interactions"])


def test_a_constraint_holds_in_the_pool_and_in_every_area(plain, rerun):
    output = rerun(model={"constraints": [{"field": "sex", "levels": ["exact"], "at_most": 0.9}]})
    assert min(match_rates(plain, "sex").values()) > 0.95
    assert max(match_rates(output, "sex").values()) <= 0.9 + 1e-4


@pytest.mark.parametrize("option", [{"alpha": 30}, {"delta": 30}, {"delta": 1e9}])
def test_smoothing_lifts_a_rare_level(plain, rerun, option):
    rates = [match_rates(output, "sex", "different")["(pooled)"] for output in (plain, rerun(model=option))]
    assert rates[1] > 1.2 * rates[0]


@pytest.mark.parametrize("option", [{"frequencies": False}, {"households": False}, {"max_iterations": 1}])
def test_parts_of_the_model_can_be_turned_off(plain, rerun, truth, option):
    output = rerun(model=option)
    assert len(output.links ^ truth) < 0.1 * len(truth)
    assert any(row["probability"] != plain.pairs[pair]["probability"] for pair, row in output.pairs.items())


def test_links_stay_one_to_one_at_the_lowest_cutoff(plain, rerun):
    output = rerun(decision={"link": 0.01})
    assert len(output.links) > len(plain.links)
    assert all(len({pair[side] for pair in output.links}) == len(output.links) for side in (0, 1))


@pytest.mark.parametrize("per_area", [False, True])
def test_a_bound_on_false_links_is_met_and_used(rerun, per_area):
    counts = []
    for bound in (1e-5, 2e-3):
        output, doubts = rerun(decision={"false_share": bound, "per_area": per_area}), defaultdict(list)
        for pair in output.links:
            doubts[per_area and output.pairs[pair]["area"]].append(1 - output.pairs[pair]["probability"])
        assert all(sum(own) <= 1.001 * bound * len(own) for own in doubts.values())
        counts.append(len(output.links))
    assert 0 < counts[0] < counts[1]


@pytest.mark.parametrize(("name", "tight", "loose"), [("missed_share", 1e-3, 0.2), ("lambda", 1e-3, 0.2)])
def test_a_tighter_bound_on_missed_matches_keeps_more_pairs(rerun, name, tight, loose):
    summaries = [rerun(decision={name: bound, "link": 0.999}).summary for bound in (tight, loose)]
    assert summaries[0]["links"] + summaries[0]["review"] > summaries[1]["links"] + summaries[1]["review"]


def test_mu_bounds_the_false_links_among_all_pairs(rerun, data):
    output = rerun(decision={"mu": 1e-8})
    false = sum(1 - output.pairs[pair]["probability"] for pair in output.links)
    assert 0 < false <= 1.001e-8 * len(data.census) * len(data.survey)


def test_a_bound_that_cannot_be_met_is_reported(plain, rerun):
    assert set(rerun(decision={"missed_share": 0}).summary["warnings"]) - set(plain.summary["warnings"])


def test_groups_share_out_every_record_and_link(data, tmp_path):
    tables = [rewrite(t, tenure=lambda k, row: ["owns", "rents", None][k % 3]) for t in (data.census, data.survey)]
    output = run(*tables, census(groups=["sex", "tenure"]), tmp_path / "run")
    for column in ("sex", "tenure"):
        rows = [row for row in output.sheet("groups.csv") if row["column"] == column]
        assert sum(int(row["links"]) for row in rows) == len(output.links)
        assert sum(int(row["records_right"]) for row in rows) == len(data.survey)
    counts = {row["value"]: int(row["records_left"]) for row in rows}
    assert counts == {
        value or "(missing)": tables[0]["tenure"].to_pylist().count(value) for value in ("owns", "rents", None)
    }


def test_a_users_function_and_strcmp95_are_levels_and_an_edit_recounts(data, paths, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = tmp_path / "own_similarity.py"
    source.write_text("def ends(a, b):\n    return float(a[-1] == b[-1])\n")
    fields = census()["fields"] | {
        "first_name": {"role": "given_name", "function": "own_similarity:ends", "levels": ["function 1"]},
        "last_name": {"role": "surname", "levels": ["strcmp95 0.9"]},
    }
    output = run(*paths, census(fields=fields), tmp_path / "run")
    name = {row["id"]: row["first_name"] for table in (data.census, data.survey) for row in table.to_pylist()}
    seen = defaultdict(set)
    for (a, b), row in output.pairs.items():
        if name[a] and name[b] and (name[a] + name[b]).isalpha():
            seen[row["level_first_name"]].add(name[a][-1] == name[b][-1])
    assert seen["function 1"] == {True} and seen["different"] == {False}
    assert "strcmp95 0.9" in {row["level_last_name"] for row in output.pairs.values()}
    before = output.summary["stages"]["count"]
    source.write_text("def ends(a, b):\n    return float(a[-2:] == b[-2:])\n")
    assert run(*paths, census(fields=fields), tmp_path / "run").summary["stages"]["count"] != before


def test_labels_overrule_the_model(plain, rerun, tmp_path):
    rejected = min(plain.links)
    stated = tuple(
        min(own for (at, own), row in plain.records.items() if at == side and row["partner"] is None)
        for side in ("left", "right")
    )
    labels = tmp_path / "labels.csv"
    labels.write_text(f"id_left,id_right,label\n{','.join(rejected)},nonmatch\n{','.join(stated)},match\n")
    output = rerun(labels=str(labels))
    assert (output.pairs[rejected]["decision"], output.pairs[stated]["decision"]) == ("nonlink", "link")
    assert output.summary["labels"] == {"match": 1, "nonmatch": 1}


def test_a_saved_model_gives_its_own_run_again(plain, paths, tmp_path):
    assert_same(plain, run(*paths, census(), tmp_path / "run", model=str(plain.folder / "model.json")))


def test_a_saved_model_whose_areas_have_changed_is_not_taken_for_the_same(plain, paths, tmp_path):
    folder = shutil.copytree(plain.folder, tmp_path / "saved")
    before = match_rates(run(*paths, census(), tmp_path / "run", model=str(folder / "model.json")), "first_name")
    areas = pq.read_table(folder / "model_areas.parquet")
    pq.write_table(areas.set_column(0, "area", areas["area"][::-1]), folder / "model_areas.parquet", row_group_size=1)
    after = match_rates(run(*paths, census(), tmp_path / "run", model=str(folder / "model.json")), "first_name")
    assert after["001"] == before[areas["area"][-1].as_py()] != before["001"]


def test_a_saved_model_links_new_files_and_an_unseen_area_takes_the_pool(plain, tmp_path):
    new = generate(records=900, areas=6, zip_size=60, seed=8)
    output = run(new.census, new.survey, census(), tmp_path / "run", model=str(plain.folder / "model.json"))
    assert_sound(output, new.census, new.survey)
    before, after = (json.loads((each.folder / "model.json").read_text()) for each in (plain, output))
    assert after["pool"]["tables"] == pytest.approx(np.array(before["pool"]["tables"]))
    assert after["dependence"] == before["dependence"] and after["pool"]["shares"] != before["pool"]["shares"]
    saved, used = match_rates(plain, "first_name"), match_rates(output, "first_name")
    assert used["001"] == pytest.approx(saved["001"]) != used["005"]
    assert used["005"] == used["006"] == pytest.approx(saved["(pooled)"], abs=0.01)
    truth = set(zip(*new.truth.to_pydict().values(), strict=True))
    assert len(output.links ^ truth) < 0.06 * len(truth)


@pytest.mark.parametrize("changes", [{"passes": ["zip"]}, {"fields": census()["fields"] | {"phone": "category"}}])
def test_a_saved_model_is_refused_for_other_passes_or_levels(plain, paths, tmp_path, changes):
    with pytest.raises(InputError, match="configuration that it was fitted with"):
        run(*paths, census(**changes), tmp_path / "run", model=str(plain.folder / "model.json"))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("column", ["house_number", "zip", "phone"])
def test_a_code_in_scientific_notation_is_refused_and_never_compared_as_written(data, tmp_path, column):
    left = rewrite(data.census, **{column: lambda k, row: f"{1000 + k:.2E}"})
    with pytest.raises(InputError, match=rf'"{column}" in the left file \(.*left\.parquet\) has lost digits'):
        run(left, data.survey, census(), tmp_path / "run")


FEW = [["phone", "first_name"], ["last_name", "dob"]]


def test_a_saved_model_takes_further_passes_and_finds_their_matches(paths, truth, tmp_path):
    def errors(output):
        return len(output.links ^ truth)

    few, more = (census(passes=passes) for passes in (FEW, [*FEW, ["zip"], ["dob"]]))
    saved, fresh = run(*paths, few, tmp_path / "few"), run(*paths, more, tmp_path / "fresh")
    extended = run(*paths, more, tmp_path / "more", model=str(saved.folder))
    assert errors(extended) < 0.6 * errors(saved) and errors(extended) <= errors(fresh) + 5
    assert_same(extended, run(*paths, more, tmp_path / "again", model=str(extended.folder)), tolerance=0.02)
    narrow = run(*paths, census(passes=[["zip"]]), tmp_path / "narrow")
    with pytest.raises(InputError, match="never seen the matches that differ"):
        run(*paths, census(passes=[["zip"], ["dob"]]), tmp_path / "wider", model=str(narrow.folder))
    with pytest.raises(InputError, match="Further passes may follow"):
        run(*paths, census(passes=[["dob"], ["zip"]]), tmp_path / "other", model=str(saved.folder))
