"""What `[rules]` and a source's filter settle, in pairs and through clusters."""

import pytest

from arealink.review.explain import explain
from people.sources import added, link, three_sources
from pipeline.runs import census

PLACE = {"area": "001", "zip": "00502", "house_number": "7171", "street": "QUARRY RD", "sex": "F"}
FIELDS = {
    "number": "identifier",
    "died": {"role": "date", "sources": ["census"]},
    "visit_date": {"role": "date", "sources": ["visits"]},
}
RULES = {
    "trusted": ["number"],
    "must_agree": ["number"],
    "at_most_apart": {"dob": 15},
    "never_after": {"visit_date": "died"},
}


def record(id, given, surname, dob, **more):
    names = {"first_name": given, "forename": given, "last_name": surname, "surname": surname}
    house = {"house_number": str(sum(map(ord, surname))), "phone": f"617{sum(map(ord, surname)):07}"}
    return {**PLACE, **house, **names, "id": id, "person": id, "dob": dob, **more}


@pytest.fixture(scope="module")
def given(tables):
    planted = {
        "census": [
            record("married", "ODILE", "BRANNOCK", "1961-04-09", number="4471902"),
            record("numbered", "PERPETUA", "ZWICKY", "1950-02-03", number="1180034"),
            record("dead", "ISOLDE", "MARCHBANKS", "1931-07-21", died="2019-05-01"),
            record("alive", "CLOTHILDE", "VANTERPOOL", "1933-08-22", died="2023-05-01"),
            record("elder", "MARISOL", "OKONEDO", "1940-11-12"),
            record("torn", "WILHELMINA", "FAIRCLOUGH", "1944-01-15", number="9023311"),
        ],
        "survey": [
            record("renamed", "DILLY", "TREMLETT", "1961-09-30", number="4471902", area="003", zip="00517"),
            record("renumbered", "PERPETUA", "ZWICKY", "1950-02-03", number="7765120"),
            record("younger", "MARISOL", "OKONEDO", "1970-11-12"),
            record("reused", "TOBY", "LINDQVIST", "2001-06-17", number="9023311"),
        ],
        "visits": [
            record("unnumbered", "PERPETUA", "ZWICKY", "1950-02-03"),
            record("late", "ISOLDE", "MARCHBANKS", "1931-07-21", visit_date="2021-03-04"),
            record("timely", "CLOTHILDE", "VANTERPOOL", "1933-08-22", visit_date="2021-03-04"),
        ],
    }
    return {name: added(tables[name].assign(number=None), *planted[name]) for name in tables}


@pytest.fixture(scope="module")
def ruled(given, tmp_path_factory):
    return link(given, three_sources(FIELDS, rules=RULES), tmp_path_factory.mktemp("ruled") / "run")


def test_without_the_rules_the_model_decides_otherwise(given, tmp_path):
    free = link(given, three_sources(), tmp_path / "run")
    assert free.together("numbered", "renumbered") and free.together("dead", "late")
    assert not free.together("married", "renamed")


def test_a_trusted_identifier_settles_a_pair_that_no_pass_proposes(ruled):
    pair = ruled.pair("married", "renamed")
    assert (pair.decision, pair.probability, pair.flag, pair.rule) == ("link", 1, "rule", "number is the same")
    assert ruled.together("married", "renamed")


def test_different_identifiers_stay_apart_though_a_third_record_matches_both(ruled):
    assert not ruled.together("numbered", "renumbered")
    assert ruled.pair("numbered", "renumbered").rule == "number differs"
    shares = ruled.pair("numbered", "unnumbered").probability, ruled.pair("renumbered", "unnumbered").probability
    assert sum(shares) == pytest.approx(1, abs=0.02)


def test_a_visit_after_a_death_is_someone_elses(ruled):
    assert not ruled.together("dead", "late") and ruled.together("alive", "timely")
    assert ruled.pair("dead", "late").rule == "visit_date is after died"


def test_no_cluster_holds_birth_years_too_far_apart(ruled, given):
    years = {row.id: int(row.dob[:4]) for table in given.values() for row in table.dropna(subset="dob").itertuples()}
    spans = ruled.records.assign(year=ruled.records.index.map(years)).query("year < 2027").groupby("cluster").year
    assert (spans.max() - spans.min()).max() <= 15 and not ruled.together("elder", "younger")


def test_rules_that_disagree_send_the_pair_to_review_and_are_counted(ruled):
    pair = ruled.pair("torn", "reused")
    assert (pair.decision, pair.flag) == ("review", "conflict") and not ruled.together("torn", "reused")
    assert ruled.summary["conflicts"] == (ruled.pairs.flag == "conflict").sum() == 1
    counted = {each["rule"]: each["pairs"] for each in ruled.summary["rules"]}
    assert counted == ruled.pairs.rule.astype(object).value_counts().to_dict() and len(counted) == 4


def test_explain_names_the_rule(ruled):
    last = explain(str(ruled.folder), "census:dead", "visits:late").steps[-1]
    assert last.kind == "rule" and "visit_date is after died" in last.name + last.note and last.probability == 0


def test_a_label_overrules_a_rule(given, tmp_path):
    (tmp_path / "labels.csv").write_text("id_left,id_right,label\ncensus:dead,visits:late,match\n")
    linked = link(given, three_sources(FIELDS, rules=RULES), tmp_path / "run", labels=tmp_path / "labels.csv")
    assert linked.together("dead", "late")


def test_rules_hold_between_left_and_right(given, tmp_path):
    config = census(rules={"trusted": ["number"], "must_agree": ["number"]})
    config["fields"]["number"] = "identifier"
    linked = link({"left": given["census"], "right": given["survey"]}, config, tmp_path / "run")
    assert linked.together("married", "renamed") and not linked.together("numbered", "renumbered")


def test_a_filter_leaves_rows_out_and_says_how_many(tables, tmp_path):
    visits = tables["visits"].assign(ward=[("A", " b", "Test")[k % 3] for k in range(len(tables["visits"]))])
    config = three_sources()
    config["sources"]["visits"] = {"keep": {"ward": ["a", "B"]}, "drop": {"sex": ["M"]}}
    linked = link(tables | {"visits": visits}, config, tmp_path / "run")
    wanted = visits[(visits.ward != "Test") & (visits.sex != "M")]
    assert set(linked.records.query("side == 'visits'").index) == set(wanted.id)
    assert any(f"{len(visits) - len(wanted):,}" in each for each in linked.summary["warnings"])
