"""Any number of sources, linked as people."""

import numpy as np
import pandas as pd
import pytest

import arealink
from arealink.method.compare.thinning import PARTNERS
from arealink.simulate import generate
from people.sources import added, link, pairs_within, three_sources
from pipeline.runs import census


def test_every_record_has_its_person_and_the_errors_lie_in_their_intervals(spine, tables):
    assert spine.records.side.astype(str).to_dict() == {own: name for name in tables for own in tables[name].id}
    true = len(pairs_within(spine.records.reset_index(), "person"))
    for name, pairs in zip(("false_links", "missed_links"), spine.errors(), strict=True):
        estimate = spine.summary["errors"][name]
        assert len(pairs) < 0.015 * true and estimate["low"] <= len(pairs) <= estimate["high"]
    assert spine.summary["people"] == spine.records.cluster.nunique()
    assert set(spine.records.cluster) <= {f"{side}:{own}" for own, side in spine.records.side.items()}


def test_nobody_is_twice_in_a_source_that_lists_people_once(spine):
    twice = spine.records[spine.records.duplicated(["side", "cluster"])]
    assert set(twice.side) == {"visits"}


def test_each_end_of_a_pair_has_its_source(spine):
    for end in ("left", "right"):
        assert list(spine.records.side[spine.pairs[f"id_{end}"]]) == list(spine.pairs[f"source_{end}"])
    links = spine.pairs.query("decision == 'link'").groupby(["source_left", "source_right"], observed=True).size()
    assert {tuple(each["sources"]): each["links"] for each in spine.summary["pairings"]} == links.to_dict()
    assert len(links) == 4


def test_two_named_sources_give_the_links_of_left_and_right(tables, tmp_path):
    plain = link({"left": tables["census"], "right": tables["survey"]}, census(), tmp_path / "plain")
    both = {name: tables[name] for name in ("census", "survey")}
    named = link(both, census(sources={name: {"once": True} for name in both}), tmp_path / "named")
    links = [set(map(tuple, own.pairs.query("decision == 'link'").iloc[:, :2].to_numpy())) for own in (plain, named)]
    assert links[0] == links[1] and len(links[0]) > 1000


def test_error_rates_are_learned_for_each_two_sources(tables, tmp_path):
    visits = tables["visits"].copy()
    visits.loc[::3, "phone"] = np.random.default_rng(0).integers(2e9, 9e9, len(visits[::3])).astype(str)
    linked = link(tables | {"visits": visits}, three_sources(), tmp_path / "run")
    learned = {tuple(each["sources"]): each["agreement"] for each in linked.summary["pairings"]}
    for name, other in (("survey", tables["survey"]), ("visits", visits)):
        true = tables["census"].merge(other, on="person").dropna(subset=["phone_x", "phone_y"])
        assert learned["census", name]["phone"] == pytest.approx((true.phone_x == true.phone_y).mean(), abs=0.04)
    assert learned["census", "survey"]["phone"] > learned["census", "visits"]["phone"] + 0.15
    assert "middle_initial" in learned["census", "survey"] and "middle_initial" not in learned["census", "visits"]


def test_a_panel_lists_a_person_once_in_each_wave(tables, tmp_path):
    panel = pd.concat([tables["census"].assign(wave="2020"), tables["survey"].assign(wave="2021")])
    first = panel.dropna().iloc[0].to_dict()
    panel = added(panel, first | {"id": "namesake", "person": "namesake"})
    linked = link({"panel": panel}, census(sources={"panel": {"once_per": "wave"}}), tmp_path / "run")
    assert not linked.records.join(panel.set_index("id").wave).duplicated(["wave", "cluster"]).any()
    assert sum(map(len, linked.errors())) < 30


def test_a_source_with_codes_of_its_own_is_recoded(tables, spine, tmp_path):
    visits = tables["visits"].assign(sex=tables["visits"].sex.map({"M": "x", "F": "y"}))
    config = three_sources({"sex": {"role": "sex", "recode": {"visits": {"X": "M", "Y": "F"}}}})
    linked = link(tables | {"visits": visits}, config, tmp_path / "run")
    assert linked.records.cluster.to_dict() == spine.records.cluster.to_dict()
    assert linked.summary["pairings"] == spine.summary["pairings"]


def test_a_saved_model_links_the_same_sources_again(tables, spine, tmp_path):
    again = link(tables, three_sources(), tmp_path / "run", model=spine.folder / "model.json")
    assert (again.records.cluster.sort_index() != spine.records.cluster.sort_index()).sum() <= 3


def test_the_people_do_not_depend_on_the_partitions(tables, spine, tmp_path):
    linked = link(tables, three_sources(work={"partitions": 4}), tmp_path / "run")
    assert linked.records.cluster.to_dict() == spine.records.cluster.to_dict()


def test_the_population_is_estimated_from_every_source_that_lists_people_once(tmp_path):
    everyone = generate(records=2000, areas=3, zip_size=60, seed=1).census.to_pandas()
    everyone["person"] = everyone.id
    drawn = {name: everyone.sample(frac=0.4, random_state=k) for k, name in enumerate("abc")}
    drawn = {name: table.assign(id=name + table.id) for name, table in drawn.items()}
    widths = []
    for names in ("ab", "abc"):
        config = census(sources={name: {"once": True} for name in names})
        found = link({name: drawn[name] for name in names}, config, tmp_path / names).summary["errors"]["population"]
        assert found["low"] < len(everyone) < found["high"]
        widths.append(found["high"] - found["low"])
    assert widths[1] < 0.75 * widths[0]


def test_a_person_with_very_many_records_is_one_cluster_of_few_pairs(tables, spine, tmp_path):
    visits, size = tables["visits"], 1000
    own = visits[visits.person == visits.dropna().person.value_counts().index[0]]
    often = own.sample(size, replace=True, random_state=0).assign(id=[f"often{k}" for k in range(size)])
    linked = link(tables | {"visits": pd.concat([visits, often])}, three_sources(), tmp_path / "run")
    assert linked.together(*own.id, *often.id)
    assert len(linked.pairs) - len(spine.pairs) < 2 * PARTNERS * size
    assert sum(map(len, linked.errors())) <= 1.5 * sum(map(len, spine.errors()))
    assert linked.summary["errors"]["missed_links"]["estimate"] < size


def test_a_source_that_shares_nobody_leaves_the_others_alone_and_is_named(tables, spine, tmp_path):
    strangers = generate(records=500, areas=4, zip_size=60, seed=77).census.to_pandas()
    strangers = strangers.assign(id="S" + strangers.id, person="S" + strangers.id)
    config = census(sources={name: {"once": True} for name in ("census", "survey", "other")})
    linked = link({"census": tables["census"], "survey": tables["survey"], "other": strangers}, config, tmp_path / "r")
    assert set(linked.records.query("side == 'other'").status) <= {"scored too low", "no candidate", "in review"}
    assert sum(map(len, linked.errors())) < 30
    assert any("other" in each and "nobody in common" in each for each in linked.summary["warnings"])
    assert linked.summary["errors"]["missed_links"]["high"] is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cardinality": "one-to-one"}, "takes the place of"),
        ({"fields": {"sex": {"role": "sex", "columns": {"visit": "sex"}}}}, 'names the source "visit"'),
        ({"rules": {"must_agree": ["ssn"]}}, 'names the field "ssn"'),
        ({"rules": {"at_most_apart": {"street": 3}}}, "dates alone, or numbers alone"),
        ({"sources": {"census": {"once": True}, "survey": {}, "visits": {"keep": {"ward": ["A"]}}}}, '"ward"'),
    ],
)
def test_a_fault_in_the_sources_is_named(tables, changes, cause):
    with pytest.raises(arealink.InputError, match=cause):
        arealink.link(None, None, three_sources(**changes), sources=tables)
