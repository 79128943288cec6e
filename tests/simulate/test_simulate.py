import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from nicknames import NickNamer

import arealink.simulate
from arealink.cli import main
from arealink.errors import InputError
from arealink.simulate import generate, simulate


@pytest.fixture(scope="module")
def world():
    return generate(records=120_000, areas=40, seed=1)


@pytest.fixture(scope="module")
def true_pairs(world):
    census, survey = world.census.to_pandas().add_suffix("_left"), world.survey.to_pandas().add_suffix("_right")
    return world.truth.to_pandas().merge(census).merge(survey)


@pytest.mark.parametrize("field", ["first_name", "middle_initial", "sex", "dob"])
def test_true_pairs_agree_at_each_areas_stated_rate(world, true_pairs, field):
    pairs = true_pairs.dropna(subset=[f"{field}_left", f"{field}_right"])
    agree = (pairs[f"{field}_left"] == pairs[f"{field}_right"]).groupby(pairs.area_left)
    rate = world.rates.to_pandas().query("field == @field").set_index("area").agreement
    z = (agree.mean() - rate) / np.sqrt(rate * (1 - rate) / agree.size())
    assert z.notna().sum() == 40
    assert abs(z.sum()) < 3.5 * np.sqrt(40)
    assert (z**2).mean() < 1.8
    assert (1 - rate).max() > 3 * (1 - rate).min()


@pytest.mark.parametrize("overlap", [0, 0.1, 0.5, 0.9, 1])
def test_sizes_and_overlap_are_as_asked(overlap):
    world = generate(records=20_000, overlap=overlap)
    assert len(world.census) == pytest.approx(20_000, rel=0.03)
    assert len(world.survey) == pytest.approx(18_000, rel=0.03)
    assert len(world.truth) / len(world.survey) == pytest.approx(overlap, abs=0.015 if 0 < overlap < 1 else 0)


def test_truth_is_one_to_one_and_cannot_be_read_from_ids(world, true_pairs):
    assert len(true_pairs) == len(world.truth)
    assert true_pairs.id_left.is_unique and true_pairs.id_right.is_unique
    left, right = (true_pairs[name].str[1:].astype(int) for name in ("id_left", "id_right"))
    assert abs(left.corr(right)) < 0.015
    assert (right.diff().abs() == 1).mean() < 0.001


def test_a_zip_holds_about_zip_size_records(world):
    census, survey = (table.to_pandas().zip.value_counts() for table in (world.census, world.survey))
    assert (census * survey).sum() / len(world.census) == pytest.approx(290, rel=0.08)


def test_true_pairs_show_each_kind_of_difference(true_pairs):
    p = true_pairs.dropna()
    nicknames = NickNamer().nickname_lookup
    names = zip(p.first_name_left.str.lower(), p.first_name_right.str.lower(), strict=True)
    left, right = pd.to_datetime(p.dob_left).dt, pd.to_datetime(p.dob_right).dt  # raises on an impossible date
    kinds = {
        "nickname": np.array([short in nicknames.get(name, ()) for name, short in names]),
        "initial": p.first_name_left.str[0] == p.first_name_right,
        "swapped names": (p.first_name_left == p.last_name_right) & (p.last_name_left != p.last_name_right),
        "swapped day and month": (left.day == right.month) & (left.month == right.day) & (left.day != right.day),
        "1 January": (right.day_of_year == 1) & (left.day_of_year > 1),
        "moved in the area": (p.area_left == p.area_right) & (p.street_left.str[:3] != p.street_right.str[:3]),
        "moved out of the area": p.area_left != p.area_right,
    }
    assert not [kind for kind, seen in kinds.items() if not 0.001 < seen.mean() < 0.1]


def test_the_census_has_twins_juniors_apartments_and_institutions(world):
    census = world.census.to_pandas().dropna()
    phones = census.groupby("phone").size()
    family = census[census.phone.map(phones) <= 7]
    assert family.duplicated(["phone", "dob"]).sum() > 100
    assert family.duplicated(["phone", "first_name", "middle_initial", "last_name"]).sum() > 50  # a handful by chance
    assert (census.groupby(["zip", "street", "house_number"]).phone.nunique() >= 5).sum() > 100
    assert 1 <= (phones > 15).sum() <= 10


def test_names_agree_by_chance_about_as_often_as_in_the_public_areas(world, shared_data):
    public, ours = pd.read_parquet(shared_data / "areas550/census.parquet"), world.census.to_pandas()
    assert list(ours) == list(public)
    for field in ("first_name", "last_name"):
        chance, expected = ((table[field].value_counts(normalize=True) ** 2).sum() for table in (ours, public))
        assert chance == pytest.approx(expected, rel=0.3)


def test_files_are_written_in_row_groups_and_follow_the_seed(tmp_path, monkeypatch):
    monkeypatch.setattr(arealink.simulate, "ROW_GROUP", 500)
    rows = simulate(tmp_path / "out", records=1_800, areas=5, seed=3, registers=1, visits=True)
    made = generate(records=1_800, areas=5, seed=3, registers=1, visits=True)
    tables = vars(made) | made.further
    assert set(rows) == set(tables) - {"further", "customs"} and len(rows) == 7
    for name, table in ((name, tables[name]) for name in rows):
        assert pq.read_table(tmp_path / f"out/{name}.parquet").equals(table)
        assert rows[name] == len(table)
    census = pq.ParquetFile(tmp_path / "out/census.parquet")
    assert census.num_row_groups == 4
    assert census.read().to_pandas().id.is_unique
    assert not census.read().equals(generate(records=1_800, areas=5, seed=4).census)


@pytest.mark.parametrize("seed", range(5))
def test_one_record_in_many_areas_is_possible(seed):
    world = generate(records=1, areas=550, seed=seed)
    assert 1 <= len(world.census) + len(world.survey) <= 2


@pytest.mark.parametrize("out", [".", "mine.txt"])
def test_a_folder_in_use_is_refused_and_left_alone(tmp_path, capsys, out):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(SystemExit) as exit:
        main(["simulate", "--out", str(tmp_path / out), "--records", "10"])
    assert exit.value.code == 2
    assert "new or empty folder" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("bad", [{"records": 0}, {"areas": 0}, {"overlap": 1.1}, {"zip_size": 0}, {"seed": -1}])
def test_impossible_arguments_are_refused(tmp_path, bad):
    with pytest.raises(InputError):
        simulate(tmp_path / "out", **bad)
    assert not (tmp_path / "out").exists()
