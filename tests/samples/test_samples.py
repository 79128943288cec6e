"""A run folder, a model and a review answer that were written earlier still open. format1/ was made here by:

arealink link sample.toml --out format1 --until pairs
arealink review format1 --import answers.csv
arealink link sample.toml --out format1 --until pairs

Its arealink.json lists no files. manifest1.json is an arealink.json that lists them.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from arealink.errors import InputError
from arealink.pipeline.inspect import Finished
from pipeline.runs import Output, run

HERE = Path(__file__).parent
SAMPLE = Output(HERE / "format1")
ANSWERED = ("A00000046", "B00000082")


def test_the_sample_run_opens():
    finished = Finished.at(str(SAMPLE.folder))
    assert list(finished.spec.fields) == ["first_name", "last_name", "sex", "dob"]
    assert finished.summary["links"] == len(SAMPLE.links) > 0
    assert sum(finished.summary["records"].values()) == len(SAMPLE.records)


def test_the_sample_run_is_explained_reviewed_and_reported(tmp_path):
    folder = shutil.copytree(SAMPLE.folder, tmp_path / "run")

    def printed(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "arealink", *arguments], capture_output=True, text=True, check=True
        ).stdout

    left, right = min(SAMPLE.links)
    explained = printed("explain", folder, left, right)
    with open(HERE / "census.csv") as file:
        assert next(row for row in csv.DictReader(file) if row["id"] == left)["last_name"] in explained
    assert f"{SAMPLE.pairs[left, right]['weight']:.1f}" in explained
    printed("review", folder, "--undo")
    assert ANSWERED[0] not in (folder / "labels.csv").read_text()
    printed("report", folder)
    assert (folder / "report.html").exists()


def test_the_sample_run_is_audited(tmp_path):
    folder = shutil.copytree(SAMPLE.folder, tmp_path / "run")
    subprocess.run([sys.executable, "-m", "arealink", "audit", folder, "--result"], check=True)
    assert json.loads((folder / "audit.json").read_text())["sample"]["links"] == len(SAMPLE.links)


def test_the_sample_manifest_tells_the_sample_results_from_edited_ones(tmp_path):
    folder = shutil.copytree(SAMPLE.folder, tmp_path / "run")
    shutil.copy(HERE / "manifest1.json", folder / "arealink.json")
    with open(folder / "areas.csv", "a") as file:
        file.write("checked\n")
    with pytest.raises(InputError, match=r"areas\.csv has changed"):
        run(None, None, HERE / "sample.toml", folder)
    shutil.copy(SAMPLE.folder / "areas.csv", folder)
    assert run(None, None, HERE / "sample.toml", folder).links


def test_the_sample_model_gives_the_sample_links_in_the_sample_folder(tmp_path):
    folder = shutil.copytree(SAMPLE.folder, tmp_path / "run")
    output = run(None, None, HERE / "sample.toml", folder, model=str(folder / "model.json"))
    assert output.links == SAMPLE.links and output.pairs[ANSWERED]["flag"] == "labelled"
    for pair in output.links:
        assert output.pairs[pair]["weight"] == pytest.approx(SAMPLE.pairs[pair]["weight"], abs=0.01)
    for name in ("pairs", "records", "patterns"):
        assert set(SAMPLE.table(name)[0]) <= set(output.table(name)[0])
