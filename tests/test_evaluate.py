import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import arealink.evaluate
from arealink.cli import main
from arealink.errors import InputError
from arealink.evaluate import evaluate
from arealink.simulate import simulate

IDS = ["id_left", "id_right"]


@pytest.fixture
def blocking_loses_id_5(monkeypatch):
    def proposed(run, records, keys):
        return np.array([records.table["id"][key // len(records.table)].as_py() != "5" for key in keys.tolist()], bool)

    monkeypatch.setattr(arealink.evaluate, "_proposed", proposed)


def write_run(folder, records, pairs, truth):
    pairs = pd.DataFrame(pairs, columns=[*IDS, "probability"]).astype(dict.fromkeys(IDS, "string"))
    pairs["probability"] = pairs.probability.astype(float)
    pairs["pair_probability"] = pairs.probability / 1.5
    decisions = np.select([pairs.probability >= 0.9, pairs.probability >= 0.1], ["link", "review"], "nonlink")
    pairs["decision"] = pd.array(decisions, "string")
    for name, table in (("pairs", pairs), ("records", records)):
        (folder / name).mkdir()
        table.iloc[:2].to_parquet(folder / name / "part-00000.parquet", index=False)
        table.iloc[2:].to_parquet(folder / name / "part-00001.parquet", index=False)
    spec = {"fields": {"sex": "sex"}, "passes": [["sex"]], **{side: {} for side in records.side}}
    summary = {"format": 1, "configuration": spec, "records": Counter(records.side)}
    (folder / "summary.json").write_text(json.dumps(summary))
    listed = {str(path.relative_to(folder)): [] for path in folder.glob("*/*.parquet")}
    (folder / "arealink.json").write_text(json.dumps({"format": 1, "files": listed}))
    pd.DataFrame(truth, columns=IDS).to_csv(folder / "truth.csv", index=False)
    return str(folder), str(folder / "truth.csv")


def two_files(size):
    """The files use the same ids."""
    areas = [None, *("north" if k % 2 else "south" for k in range(1, size))] + ["east"] * size
    return pd.DataFrame({"side": ["left"] * size + ["right"] * size, "id": [*map(str, range(size))] * 2, "area": areas})


@pytest.fixture
def run(tmp_path, blocking_loses_id_5):
    pairs = [("0", "0", 0.99), ("1", "2", 0.95), ("2", "2", 0.6), ("3", "3", 0.05), ("6", "7", 0.2)]
    truth = [(k, k) for k in "0123450"] + [("6", "gone")]
    return write_run(tmp_path, two_files(8), pairs, truth)


def test_every_missed_pair_has_one_cause(run):
    result = evaluate(*run)
    assert result["true_pairs"] == 7
    assert [result["decisions"][key] for key in ("found", "false", "missed")] == [1, 1, 6]
    assert result["decisions"]["false_expected"] == pytest.approx(0.06)
    assert result["missed"] == {"in_review": 1, "scored_too_low": 3, "never_proposed": 1, "not_in_the_files": 1}
    assert result["review"] == {"pairs": 2, "true": 1}
    assert result["probability"]["found"] == 2
    assert evaluate(*run, threshold=0.01)["probability"]["found"] == 3


def test_a_pair_counts_in_its_left_records_area_or_failing_that_its_rights(run):
    areas = {row.pop("area"): list(row.values()) for row in evaluate(*run)["areas"]}
    assert areas == {"east": [1, 1, 0, 0, 0, 0], "north": [3, 1, 1, 3, 1, 0], "south": [2, 0, 0, 2, 0, 2]}


def test_the_command_prints_a_summary_and_saves_the_whole(run, tmp_path, capsys):
    with pytest.raises(SystemExit) as exit:
        main(["evaluate", *run])
    assert exit.value.code == 0
    assert "3 scored too low, 1 never proposed" in capsys.readouterr().out
    assert json.loads((tmp_path / "evaluation.json").read_text()) == evaluate(*run)


def test_a_deduplication_is_scored_by_clusters_whatever_the_order_of_ids(tmp_path, blocking_loses_id_5):
    records = pd.DataFrame({"side": "left", "id": list("abcde"), "area": None, "cluster": list("aaade")})
    pairs = [("a", "b", 0.99), ("b", "c", 0.95)]
    result = evaluate(*write_run(tmp_path, records, pairs, [("b", "a"), ("a", "b"), ("c", "a"), ("d", "e")]))
    assert [result["decisions"][key] for key in ("found", "false", "missed")] == [1, 1, 2]
    assert [result["clusters"][key] for key in ("found", "false", "missed")] == [2, 1, 1]
    assert [row["area"] for row in result["areas"]] == [None]


def test_a_run_with_no_pairs_misses_every_true_one(tmp_path, blocking_loses_id_5):
    assert evaluate(*write_run(tmp_path, two_files(3), [], [("1", "1")]))["decisions"]["errors"] == 1


@pytest.mark.parametrize(
    ("truth", "message"), [([], "no rows"), ([("x", "y")], "Is id_left"), ([("1", None)], "1 empty ids")]
)
def test_truth_that_cannot_belong_to_the_run_is_refused(tmp_path, truth, message):
    with pytest.raises(InputError, match=message):
        evaluate(*write_run(tmp_path, two_files(3), [("1", "1", 1)], truth))


def test_an_unfinished_run_is_refused(run, tmp_path):
    (tmp_path / "summary.json").unlink()
    with pytest.raises(InputError, match="not a finished run"):
        evaluate(*run)


def test_counts_equal_the_public_scorers(tmp_path, shared_data, blocking_loses_id_5):
    rng = np.random.default_rng(0)
    pairs = [(str(k), str(k + step), rng.random() ** (1 + 3 * step)) for k in range(300) for step in (0, 1)]
    run, truth = write_run(tmp_path, two_files(400), pairs, [(k, k) for k in range(50, 350)])
    result = evaluate(run, truth)
    for column in ("probability", "pair_probability"):
        command = [sys.executable, shared_data.parent / "score.py", f"{run}/pairs", truth, "--column", column]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        for key, tolerance in {"false": 0, "missed": 0, "f1": 1e-5, "false_expected": 0.05}.items():
            assert result[column][key] == pytest.approx(theirs[key], abs=tolerance)


def test_a_real_run_loses_to_blocking_the_true_pairs_that_differ_on_its_key(tmp_path):
    simulate(tmp_path / "in", records=1_000, areas=2)
    fields = {"first_name": "given_name", "last_name": "surname", "dob": "birth_date"}
    lines = ['id = "id"', 'passes = [["zip"]]', "[fields]", *(f'{name} = "{role}"' for name, role in fields.items())]
    (tmp_path / "zip.toml").write_text("\n".join(lines))
    census, survey, truth = (f"{tmp_path}/in/{name}.parquet" for name in ("census", "survey", "truth"))
    with pytest.raises(SystemExit) as exit:
        main(["link", f"{tmp_path}/zip.toml", "--out", f"{tmp_path}/run", "--left", census, "--right", survey])
    assert exit.value.code == 0
    left, right = pd.read_parquet(census).add_suffix("_left"), pd.read_parquet(survey).add_suffix("_right")
    pairs = pd.read_parquet(truth).merge(left).merge(right)
    result = evaluate(f"{tmp_path}/run", truth)
    assert result["missed"]["never_proposed"] == (pairs.zip_left != pairs.zip_right).sum() > 0
    assert sum(result["missed"].values()) == result["decisions"]["missed"]
