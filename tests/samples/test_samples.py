"""A run folder, a model and a review answer that were written earlier still open. format1/ was made here by these
commands, and the others likewise:

arealink link sample.toml --out format1 --until pairs
arealink review format1 --import answers.csv
arealink link sample.toml --out format1 --until pairs

The arealink.json of format1/ lists no files. manifest1.json is one that lists them.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from arealink.errors import InputError
from arealink.runs.finished import Finished
from pipeline.runs import Output, run

HERE = Path(__file__).parent
ANSWERED = ("A00000046", "B00000082")


@pytest.fixture(params=["format1", "format2", "format3", "format4"])
def sample(request):
    return Output(HERE / request.param)


def test_the_sample_run_opens(sample):
    finished = Finished.at(str(sample.folder))
    assert list(finished.spec.fields) == ["first_name", "last_name", "sex", "dob"]
    assert finished.summary["links"] == len(sample.links) > 0
    assert sum(finished.summary["records"].values()) == len(sample.records)


def test_the_sample_run_is_explained_reviewed_and_reported(sample, tmp_path):
    folder = shutil.copytree(sample.folder, tmp_path / "run")

    def printed(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "arealink", *arguments], capture_output=True, text=True, check=True
        ).stdout

    left, right = min(sample.links)
    explained = printed("explain", folder, left, right)
    with open(HERE / "census.csv") as file:
        assert next(row for row in csv.DictReader(file) if row["id"] == left)["last_name"] in explained
    assert f"{sample.pairs[left, right]['weight']:.1f}" in explained
    printed("review", folder, "--undo")
    assert ANSWERED[0] not in (folder / "labels.csv").read_text()
    printed("report", folder)
    assert (folder / "report.html").exists()


def test_the_sample_run_is_audited(sample, tmp_path):
    folder = shutil.copytree(sample.folder, tmp_path / "run")
    audit, sheet = [sys.executable, "-m", "arealink", "audit", folder], tmp_path / "sample.csv"
    subprocess.run([*audit, "--export", sheet], check=True)
    sheet.write_text(sheet.read_text().replace('",,', '",same,', 1))
    subprocess.run([*audit, "--import", sheet], check=True)
    assert json.loads((folder / "audit.json").read_text())["sample"]["links"] == len(sample.links)


def test_the_sample_manifest_tells_the_sample_results_from_edited_ones(sample, tmp_path):
    folder = shutil.copytree(sample.folder, tmp_path / "run")
    if sample.folder.name == "format1":
        shutil.copy(HERE / "manifest1.json", folder / "arealink.json")
    with open(folder / "areas.csv", "a") as file:
        file.write("checked\n")
    with pytest.raises(InputError, match=r"areas\.csv has changed"):
        run(None, None, HERE / "sample.toml", folder)
    shutil.copy(sample.folder / "areas.csv", folder)
    assert run(None, None, HERE / "sample.toml", folder).links


def test_the_sample_model_gives_the_sample_links_in_the_sample_folder(sample, tmp_path):
    folder = shutil.copytree(sample.folder, tmp_path / "run")
    output = run(None, None, HERE / "sample.toml", folder, model=str(folder / "model.json"))
    assert output.links == sample.links and output.pairs[ANSWERED]["flag"] == "labelled"
    for pair in output.links:
        assert output.pairs[pair]["weight"] == pytest.approx(sample.pairs[pair]["weight"], abs=0.01)
    for name in ("pairs", "records", "patterns"):
        assert set(sample.table(name)[0]) <= set(output.table(name)[0])
