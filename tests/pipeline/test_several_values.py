"""Fields with several values: lists, further columns and a record's history."""

import numpy as np
import pandas as pd
import pytest

import arealink
from pipeline.runs import census


@pytest.fixture(scope="module")
def files(data):
    """A census, and a survey in which every third person has moved and has another surname as well as the old one."""
    left, right = data.census.to_pandas(), data.survey.to_pandas()
    changed = np.arange(len(right)) % 3 == 0
    new = pd.Series([f"NEW{chr(65 + k % 26)}{chr(65 + k // 26 % 26)}SON" for k in range(len(right))])
    return left, right.assign(last_name=right.last_name.mask(changed, new), maiden=right.last_name.where(changed))


def settings(**last_name):
    fields = {name: census()["fields"][name] for name in ("first_name", "sex", "dob", "street")}
    return {"id": "id", "passes": [["last_name"]], "fields": fields | {"last_name": {"role": "surname", **last_name}}}


def probabilities(result):
    return result.pairs.set_index(["id_left", "id_right"]).probability.to_dict()


@pytest.fixture(scope="module")
def by_columns(files, tmp_path_factory):
    return arealink.link(*files, settings(also={"right": ["maiden"]}), out=tmp_path_factory.mktemp("several") / "run")


def test_every_value_is_a_blocking_key_and_no_pair_is_compared_twice(files, by_columns, truth):
    left, right = files
    keys = pd.concat([right[["id", "last_name"]], right[["id", "maiden"]].set_axis(["id", "last_name"], axis=1)])
    keys, left = (
        table.assign(last_name=table.last_name.str.replace("-", " ").str.replace("'", "")).dropna(subset="last_name")
        for table in (keys, left)
    )
    proposed = left[["id", "last_name"]].merge(keys, on="last_name")[["id_x", "id_y"]].drop_duplicates()
    assert by_columns.summary["pairs_compared"] == len(proposed)
    reachable = truth & set(proposed.itertuples(index=False, name=None))
    links = {pair for pair, probability in probabilities(by_columns).items() if probability > 0.5}
    assert len(links ^ reachable) < 0.02 * len(reachable)


@pytest.mark.parametrize("join", [list, "; ".join, "|".join])
def test_a_list_or_a_cell_with_separators_is_read_as_further_columns_are(files, by_columns, join):
    left, right = files
    cells = [join([*filter(pd.notna, both)]) for both in zip(right.last_name, right.maiden, strict=True)]
    result = arealink.link(left, right.assign(last_name=cells), settings(values=2))
    assert probabilities(result) == pytest.approx(probabilities(by_columns))


def test_a_list_is_refused_where_one_value_is_expected_and_values_past_the_limit_are_counted(files):
    left, right = files
    right = right.assign(last_name=[[own, "AA", "BB"] for own in right.last_name.fillna("CC")])
    with pytest.raises(arealink.InputError, match='"last_name" in right holds lists'):
        arealink.link(left, right, settings())
    (unused,) = (own for own in arealink.link(left, right, settings(values=2)).summary["unused"] if own["field"])
    assert (unused["reason"], unused["count"]) == ("too many", len(right))


def test_rows_that_repeat_an_id_are_one_record_with_all_its_values(files, by_columns):
    left, right = files
    earlier = right.dropna(subset="maiden").assign(last_name=lambda own: own.maiden, dob=None)
    config = settings(values=2) | {"right": {"history": True}}
    config["fields"] |= {"first_name": {"role": "given_name", "values": 1}, "street": {"role": "street", "values": 1}}
    result = arealink.link(left, pd.concat([earlier, right]).drop(columns="maiden"), config)
    assert result.summary["records"]["right"] == len(right)
    assert probabilities(result) == pytest.approx(probabilities(by_columns), abs=0.02)
    exported = result.export()
    assert set(exported.id[exported.side == "right"]) == set(right.id)


def test_an_update_and_a_search_find_a_record_by_its_second_value(files, by_columns, truth, tmp_path):
    left, right = files
    batch = right.dropna(subset="maiden")[:40]
    arealink.link(left, right.drop(batch.index), settings(also={"right": ["maiden"]}), out=tmp_path / "run")
    expected = {b: a for (a, b), p in probabilities(by_columns).items() if p > 0.99 and b in set(batch.id)}
    assert len(expected) > 20
    for row in batch[batch.id.isin(expected)][:3].to_dict("records"):
        record = {name: row[name] for name in ("first_name", "last_name", "maiden", "sex", "dob", "street")}
        assert arealink.open(tmp_path / "run").search(record, source="right")[0].id == expected[row["id"]]
    after = probabilities(arealink.update(tmp_path / "run", batch, source="right"))
    assert all(after[a, b] > 0.9 for b, a in expected.items())


def test_init_finds_a_column_of_further_values(files):
    left, right = files
    proposed = arealink.init(left, right.rename(columns={"maiden": "maiden_name"}))
    assert proposed["fields"]["last_name"]["also"] == {"right": ["maiden_name"]}
