"""The Python API with no configuration and no folder, as a notebook uses it."""

import html
import re
import subprocess
import sys
import tomllib

import polars as pl
import pytest

import arealink
from pipeline.conftest import data, truth  # noqa: F401


@pytest.fixture(scope="module")
def frames(data):  # noqa: F811
    return data.census.to_pandas(), data.survey.to_pandas()


@pytest.fixture(scope="module")
def result(frames):
    return arealink.link(*frames)


def links(pairs):
    return {
        (left, right)
        for left, right, decision in zip(pairs["id_left"], pairs["id_right"], pairs["decision"], strict=True)
        if decision == "link"
    }


def test_two_tables_link_with_no_configuration_and_the_result_scores_itself(result, data, truth):  # noqa: F811
    assert len(links(result.pairs) ^ truth) < 0.04 * len(truth)
    assert result.evaluate(data.truth.to_pandas())["decisions"]["errors"] == len(links(result.pairs) ^ truth)


def test_the_result_explains_and_exports_though_its_folder_is_gone(result, frames):
    assert not result._folder.names()
    pair = result.pairs.iloc[0]
    assert result.explain(pair.id_left, pair.id_right).weight == pytest.approx(pair.weight)
    exported = result.export().set_index("id")
    assert exported.cluster.to_dict() == result.records.set_index("id").cluster.to_dict()
    assert exported.street[frames[0].id].equals(frames[0].set_index("id").street)


def test_a_proposal_can_be_edited_saved_and_used(frames, result, tmp_path):
    config = arealink.init(*frames)
    assert "street: street" in config.notes and "path" not in config["left"]
    del config["fields"]["middle_initial"]
    config.save(tmp_path / "link.toml")
    assert tomllib.loads((tmp_path / "link.toml").read_text()) == config
    assert set(result.pairs) - set(arealink.link(*frames, tmp_path / "link.toml").pairs) == {"level_middle_initial"}
    with pytest.raises(arealink.InputError, match="cannot write"):
        config.save(tmp_path / "link.toml")


def test_polars_in_gives_polars_out(frames, result):
    own = arealink.link(*map(pl.from_pandas, frames))
    assert all(isinstance(table, pl.DataFrame) for table in (own.pairs, own.records, own.areas, own.export()))
    assert links(own.pairs) == links(result.pairs)


def test_a_model_is_a_result_or_a_run_folder(frames, result, tmp_path):
    config = arealink.init(*frames)
    arealink.link(*frames, config, model=result, out=tmp_path / "run")
    assert links(arealink.link(*frames, config, model=tmp_path / "run").pairs) == links(result.pairs)
    with pytest.raises(arealink.InputError, match="model is a dict"):
        arealink.link(*frames, config, model=result.model)


def test_a_notebook_shows_the_report(result):
    (page,) = re.findall(r'<iframe sandbox="allow-scripts"[^>]* srcdoc="([^"]*)"></iframe>', result._repr_html_())
    assert f'<dd class="big">{result.summary["links"]:,}</dd>' in html.unescape(page)


def test_the_names_and_the_version_show():
    assert {"init", "link", "update", "open", "export"} <= set(dir(arealink))
    assert all(getattr(arealink, name) for name in dir(arealink))
    shown = subprocess.run([sys.executable, "-m", "arealink", "--version"], capture_output=True, text=True, check=True)
    assert shown.stdout == f"arealink {arealink.__version__}\n"
