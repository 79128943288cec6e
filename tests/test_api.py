import gc
import stat
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arealink
from arealink.simulate import generate
from pipeline.runs import frame_of

CONF = Path(__file__).parents[1] / "conf" / "census.toml"


@pytest.fixture(scope="module")
def data():
    return generate(records=600, areas=3, zip_size=100)


@pytest.fixture(scope="module")
def expected(data):
    return arealink.link(data.census, data.survey, CONF)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary [1]"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def links(pairs):
    frame = pairs.to_pandas() if isinstance(pairs, pa.Table) else pairs
    return set(frame.loc[frame.decision == "link", ["id_left", "id_right"]].itertuples(index=False, name=None))


def test_arrow_tables_give_arrow_tables_that_hold_the_true_pairs(data, expected):
    truth = set(zip(*data.truth.to_pydict().values(), strict=True))
    assert isinstance(expected.pairs, pa.Table)
    assert len(links(expected.pairs) ^ truth) < 0.05 * len(truth)
    assert len(expected.records) == len(data.census) + len(data.survey)
    assert expected.areas["area"].to_pylist()[:3] == ["001", "002", "003"]
    assert expected.summary["links"] == len(links(expected.pairs))
    assert "last_name" in expected.model["fields"]


def test_untidy_pandas_columns_link_as_clean_ones_and_leave_nothing_behind(data, expected, temporary):
    left, right = data.census.to_pandas().set_index("id"), data.survey.to_pandas()
    left["zip"] = [int(code) if k % 2 and pd.notna(code) else code for k, code in enumerate(left.zip)]
    left["first_name"] = left.first_name.where(left.first_name.notna(), np.nan)
    left["unused"] = [[k] if k % 2 else object() for k in range(len(left))]
    right["sex"], right["street"] = right.sex.astype("category"), right.street.astype("string")
    result = arealink.link(left, right, tomllib.loads(CONF.read_text()))
    assert not list(temporary.iterdir())
    assert links(result.pairs) == links(expected.pairs)
    assert isinstance(result.records, pd.DataFrame)


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.Table.from_pandas], ids=["pandas", "arrow"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Pacific/Auckland", "America/Chicago"])
def test_birth_dates_as_timestamps_in_a_zone_are_the_dates_that_their_owner_sees(data, expected, kind, zone):
    left = data.census.to_pandas()
    left["dob"] = pd.to_datetime(left.dob).dt.tz_localize(zone, nonexistent="shift_forward", ambiguous=True)
    pairs = pa.table(arealink.link(kind(left), data.survey, CONF).pairs)
    columns = ["id_left", "id_right", "level_dob"]
    assert pairs.select(columns).to_pylist() == expected.pairs.select(columns).to_pylist()


def test_paths_give_pandas_and_a_saved_model_serves_again(data, expected, tmp_path):
    pq.write_table(data.census, tmp_path / "a.parquet")
    pq.write_table(data.survey, tmp_path / "b.parquet")
    result = arealink.link(tmp_path / "a.parquet", str(tmp_path / "b.parquet"), CONF, out=tmp_path / "run")
    assert isinstance(result.pairs, pd.DataFrame)
    assert links(result.pairs) == links(expected.pairs)
    assert (tmp_path / "run" / "report.html").exists()
    again = arealink.link(data.census, data.survey, CONF, model=tmp_path / "run" / "model.json")
    assert links(again.pairs) == links(expected.pairs)


def test_no_right_table_deduplicates_whatever_the_configuration_says(data):
    result = arealink.link(pa.concat_tables([data.census, data.survey]), None, CONF)
    assert {"A", "B"} == {record[0] for record in result.records["id"].to_pylist()}
    assert "cluster" in result.records.column_names


def test_a_table_of_labels_overrules_the_model(data, expected):
    pair = min(links(expected.pairs))
    labels = pd.DataFrame([(*pair, False)], columns=["id_left", "id_right", "label"])
    assert pair not in links(arealink.link(data.census, data.survey, CONF, labels=labels).pairs)
    with pytest.raises(arealink.InputError, match=r"^the labels table, row 1"):
        arealink.link(data.census, data.survey, CONF, labels=labels.assign(label="perhaps"))


def test_stages_one_at_a_time_agree_and_none_runs_twice(data, expected, temporary):
    with arealink.stages(data.census, data.survey, CONF) as stages:
        blocks, patterns, model = stages.blocks(), stages.patterns().to_pandas(), stages.model().to_pandas()
        (folder,) = temporary.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert len(list(folder.glob("work/read-*"))) == len(list(folder.glob("work/count-*"))) == 1
        result = stages.pairs()
    assert patterns.loc[patterns["pass"] == "zip", "count"].sum() == blocks.passes[0].pairs
    matches = model[(model["class"] == "match") & (model.field == "sex") & (model.area == "001")]
    assert matches.probability.sum() == pytest.approx(1, abs=1e-4)
    assert links(result.pairs) == links(expected.pairs)


def test_faults_are_named_and_leave_nothing_behind(data, temporary):
    with pytest.raises(arealink.InputError, match="left is a list"):
        arealink.link([1], None, CONF)
    with pytest.raises(arealink.InputError, match="Set out"):
        arealink.link(data.census, data.survey, CONF, master="yarn")
    with pytest.raises(arealink.InputError, match='no column "phone"') as kept:
        arealink.link(data.census.drop_columns("phone"), data.survey, CONF)
    assert kept.traceback
    assert not list(temporary.iterdir())


def test_spark_frames_outlive_the_result_and_the_session_is_left_as_it_was(data, expected, temporary):
    from arealink.engines.start import open_engine

    with open_engine("spark", "local[2]") as engine:
        spark, before = engine.session, engine.session.sql("SET").collect()
        result = arealink.link(*(frame_of(spark, table) for table in (data.census, data.survey)), CONF)
        assert [row.area for row in result.areas.collect()] == expected.areas["area"].to_pylist()
        derived = result.pairs.select("id_left", "id_right", "decision")
        del result
        gc.collect()
        assert links(pa.Table.from_pandas(derived.toPandas())) == links(expected.pairs)
        assert spark.sql("SET").collect() == before
