"""An export is checked against what pandas makes of the inputs and the run's own tables."""

import csv
import datetime
import shutil
import stat
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import arealink
from arealink.cli import main
from arealink.errors import InputError
from pipeline.runs import census, run, save


def as_rows(frame):
    return sorted(map(str, frame.astype(object).where(frame.notna(), None).to_dict("records")))


@pytest.fixture(scope="module")
def frames(data):
    """With whole numbers for ids, a column that both have, and one of each's own."""
    left, right = (table.to_pandas().assign(id=lambda x: 7 * x.index) for table in (data.census, data.survey))
    return left.assign(income=left.id / 4, visits=left.id % 5), right.assign(visits=right.id % 3, note="seen")


@pytest.fixture(scope="module")
def linked(frames, tmp_path_factory):
    """Each input is several row groups and so several parts."""
    folder = tmp_path_factory.mktemp("export")
    for side, frame in zip(("left", "right"), frames, strict=True):
        for start in range(0, len(frame), 500):
            save(pa.Table.from_pandas(frame[start : start + 500]), folder / side / f"{start:04}.parquet")
    return run(str(folder / "left"), str(folder / "right"), census(), folder / "run")


@pytest.mark.parametrize("cardinality", ["one-to-one", "many-to-one", "many-to-many"])
def test_a_cluster_is_the_records_that_links_join_and_is_named_by_the_first(data, cardinality):
    left = data.census.to_pandas()
    left = pd.concat([left, left[:200].assign(id=lambda x: "0" + x.id)])
    result = arealink.link(left, data.survey, census(cardinality=cardinality))
    keys, links = pd.Index(result.records.side + ":" + result.records.id), result.pairs.query("decision == 'link'")
    repeats = result.records.query("status == 'lost to a rival' and flag == 'likely duplicate'")
    assert (len(repeats) > 100) == (cardinality == "one-to-one")
    links = pd.concat([links, repeats.rename(columns={"id": "id_left", "partner": "id_right"})])
    ends = keys.get_indexer("left:" + links.id_left), keys.get_indexer("right:" + links.id_right)
    _, component = connected_components(coo_array(([1] * len(links), ends), shape=(len(keys),) * 2), directed=False)
    assert result.records.cluster.tolist() == keys.to_series().groupby(component).transform("min").tolist()


def test_every_record_comes_once_in_order_with_its_cluster_and_its_own_columns(frames, linked, tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["export", str(linked.folder), "--out", str(tmp_path / "all.parquet")])
    found = pd.read_parquet(tmp_path / "all.parquet")
    expected = pd.concat([frames[0].assign(side="left"), frames[1].assign(side="right")], ignore_index=True)
    expected["cluster"] = [linked.records[side, str(own)]["cluster"] for side, own in expected[["side", "id"]].values]
    assert list(found) == ["side", "id", "cluster", *frames[0].columns.drop("id"), "note"]
    pd.testing.assert_frame_equal(
        found.astype(object).fillna(-1), expected[list(found)].astype(object).fillna(-1), check_dtype=False
    )
    assert found.id.dtype == found.visits.dtype == "int64"
    assert stat.S_IMODE((tmp_path / "all.parquet").stat().st_mode) == 0o600
    assert not list(linked.folder.glob("work/export*"))


def test_links_come_side_by_side(frames, linked):
    found = arealink.export(linked.folder, rows="links")
    links = pd.DataFrame([linked.pairs[pair] for pair in linked.links])[["id_left", "id_right", "probability"]]
    links = links.assign(cluster="left:" + links.id_left).astype({"id_left": int, "id_right": int})
    expected = links.merge(frames[0].add_suffix("_left")).merge(frames[1].add_suffix("_right"))
    assert list(found)[:4] == ["id_left", "id_right", "cluster", "probability"] and set(found) == set(expected)
    assert as_rows(found) == as_rows(expected[list(found)])


def test_a_person_has_the_value_that_most_of_their_records_have_or_else_the_fullest(data, tmp_path):
    people = data.census.to_pandas()
    one = people.dropna().iloc[[0] * 3].assign(id=["Z1", "Z2", "Z3"], last_name=["OKONKWOO", "Okonkwo", "OKONKWO"])
    one = one.assign(first_name=["UNKNOWN", "J", "Jörg"], dob=["1931-04", "UNKNOWN", "1931-04-17"], phone=None)
    labels = pd.DataFrame({"id_left": ["Z1", "Z2"], "id_right": ["Z2", "Z3"], "label": "match"})
    left = pd.concat([people.drop(one.index), one])
    result = arealink.link(left, None, census(), labels=labels, out=tmp_path / "run")
    found = arealink.export(tmp_path / "run", rows="people", left=left).set_index("cluster")
    assert found.records_left.to_dict() == result.records.cluster.value_counts().to_dict()
    assert found.loc["Z1", ["first_name", "last_name", "dob"]].tolist() == ["Jörg", "Okonkwo", "1931-04-17"]
    assert pd.isna(found.phone["Z1"]) and found.records_left["Z1"] == 3
    alone = found[found.records_left == 1].last_name.dropna()
    assert len(alone) > 1000 and (alone == left.set_index("id").last_name[alone.index]).all()


def test_people_of_two_files_are_counted_in_each(linked):
    found = arealink.export(linked.folder, rows="people")
    assert len(found) == len(linked.records) - len(linked.links)
    assert ((found.records_left == 1) & (found.records_right == 1)).sum() == len(linked.links)


def test_a_sheet_keeps_text_as_text_and_a_file_keeps_its_rows_numbers(data, tmp_path):
    notes = ["=1+1", "@SUM(A1)", "-3.5", "-3+cmd", "007", "two\nlines", "é" * 2_000]
    people = data.census.to_pandas().drop(columns="id")
    people = people.assign(**{"=note": (notes * 200)[: len(people)], "Cluster": "mine"})
    total = "Total" + "," * (len(people.columns) - 2) + "checked,\n"
    (tmp_path / "people.csv").write_text("A title\n" + people.to_csv(index=False) + total)
    run(str(tmp_path / "people.csv"), None, census(id=None), tmp_path / "run")
    arealink.export(tmp_path / "run", tmp_path / "out.CSV")
    with open(tmp_path / "out.CSV", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == [str(k + 1) for k in range(len(people))]
    assert [row["'=note"] for row in rows[:7]] == ["'=1+1", "'@SUM(A1)", "-3.5", "'-3+cmd", *notes[4:]]
    assert {row["Cluster_original"] for row in rows} == {"mine"}


def test_columns_that_are_not_compared_keep_their_types_and_unlike_types_become_text(frames, linked):
    when = datetime.datetime(2020, 1, 1, 23, tzinfo=datetime.UTC)
    left = frames[0].assign(when=when, day=when.date(), codes=[[1, 2]] * len(frames[0]))
    right = frames[1].assign(id=frames[1].id.astype(str)).sample(frac=1, random_state=0)
    found = arealink.export(linked.folder, left=left, right=right)
    assert (found.when[0], found.day[0], list(found.codes[0])) == (when, when.date(), [1, 2])
    assert found.id.tolist() == [*left.id.astype(str), *right.id]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[1:], "it has 1,1.. records, and had"),
        (lambda frame: frame.assign(id=frame.id[::-1].to_numpy()), "some values differ"),
        (lambda frame: frame.assign(dob=frame.dob.mask(frame.index == 9, "1901-01-01")), "some values differ"),
    ],
)
def test_a_changed_input_is_refused(frames, linked, tmp_path, change, message):
    with pytest.raises(InputError, match=f"changed since it was linked: {message}"):
        arealink.export(linked.folder, tmp_path / "out.csv", left=change(frames[0]))
    assert not list(tmp_path.iterdir()) and not list(linked.folder.glob("work/export*"))


def test_where_rows_are_the_ids_their_order_must_be_unchanged(frames, tmp_path):
    arealink.link(frames[0], None, census(id=None), out=tmp_path / "run")
    with pytest.raises(InputError, match="was a table, which the run does not keep"):
        arealink.export(tmp_path / "run")
    with pytest.raises(InputError, match="some values differ"):
        arealink.export(tmp_path / "run", left=frames[0][::-1])
    assert arealink.export(tmp_path / "run", left=frames[0]).id_original.tolist() == frames[0].id.tolist()


def test_no_links_give_a_file_with_its_columns(frames, tmp_path):
    left = frames[0][:40].drop_duplicates("last_name")
    assert (
        arealink.link(left, None, census(passes=[["last_name"], ["sex"]]), out=tmp_path / "run").summary["links"] == 0
    )
    arealink.export(tmp_path / "run", tmp_path / "links.parquet", rows="links", left=left)
    found = pq.read_table(tmp_path / "links.parquet")
    assert len(found) == 0 and found.schema.field("income_right").type == pa.float64()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "mine.csv"}, "exists, and is left as it is"),
        ({"out": "people.xlsx"}, r"End it in \.csv or \.parquet"),
        ({"out": "nowhere/people.csv"}, "there is no such folder"),
        ({"table": "people"}, "only Spark writes"),
        ({"rows": "pairs"}, "Choose records, links or people"),
    ],
)
def test_what_cannot_be_written_is_refused_by_name(linked, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Path("mine.csv").write_text("mine")
    with pytest.raises(InputError, match=message):
        arealink.export(linked.folder, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_run_of_the_first_release_is_to_be_linked_again(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "samples" / "format1", tmp_path / "run")
    with pytest.raises(InputError, match="Link into it again"):
        arealink.export(folder)
