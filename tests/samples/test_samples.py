"""A run folder and a model that were written earlier still open. To write them anew:

cd tests/samples && rm -r format1 && arealink link sample.toml --out format1 --until pairs && rm -r format1/work
"""

import shutil
from pathlib import Path

import pytest

from arealink.pipeline.inspect import Finished
from pipeline.runs import Output, run

HERE = Path(__file__).parent
SAMPLE = Output(HERE / "format1")


def test_the_sample_run_opens():
    finished = Finished.at(str(SAMPLE.folder))
    assert list(finished.spec.fields) == ["first_name", "last_name", "sex", "dob"]
    assert finished.summary["links"] == len(SAMPLE.links) > 0
    assert sum(finished.summary["records"].values()) == len(SAMPLE.records)


def test_the_sample_model_gives_the_sample_links_in_the_sample_folder(tmp_path):
    folder = shutil.copytree(SAMPLE.folder, tmp_path / "run")
    output = run(None, None, HERE / "sample.toml", folder, model=str(folder / "model.json"))
    assert output.links == SAMPLE.links
    for pair in output.links:
        assert output.pairs[pair]["weight"] == pytest.approx(SAMPLE.pairs[pair]["weight"], abs=0.01)
    for name in ("pairs", "records", "patterns"):
        assert set(SAMPLE.table(name)[0]) <= set(output.table(name)[0])
