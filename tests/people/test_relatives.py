"""Relatives and stand-in names are different people, and a source's few duplicates are found."""

import pandas as pd
import pytest

from people.sources import added, link
from pipeline.runs import census

HOME = {"area": "001", "zip": "00502", "street": "QUARRY RD", "sex": "M"}


def person(id, given, surname, dob=None, **more):
    house = {"house_number": str(sum(map(ord, surname[:5]))), "phone": f"617{sum(map(ord, surname[:5])):07}"}
    return {**HOME, **house, "id": id, "person": id, "first_name": given, "last_name": surname, "dob": dob, **more}


@pytest.fixture(scope="module")
def one_file(tables, tmp_path_factory):
    """A census in which a tenth are listed again."""
    again = tables["survey"][tables["survey"].person.isin(tables["census"].person)][:150]
    planted = [
        person("senior", "THADDEUS", "WYNKOOP, Sr."),
        person("junior", "THADDEUS", "WYNKOOP JR"),
        person("junior again", "THADDEUS", "Wynkoop II"),
        person("father", "LEOPOLD", "ABERNETHY", suffix="Senior"),
        person("son", "LEOPOLD", "ABERNETHY", suffix="jr."),
        person("twin a", "BABY GIRL A", "KOWALCZYK", "2020-03-04", sex="F"),
        person("twin b", "Baby Girl B", "KOWALCZYK", "2020-03-04", sex="F"),
        person("twin b again", "BABY GIRL B", "KOWALCZYK", "2020-03-04", sex="F"),
        *({**HOME, "id": f"doe{k}", "person": f"doe{k}", "first_name": "John", "last_name": "DOE", "street": None}
          for k in range(100)),
    ]  # fmt: skip
    config = census()
    config["fields"]["suffix"] = "suffix"
    table = added(pd.concat([tables["census"], again]), *planted)
    return link({"left": table}, config, tmp_path_factory.mktemp("relatives") / "run")


def test_a_generation_in_the_name_or_in_a_column_parts_a_father_from_his_son(one_file):
    assert not one_file.together("senior", "junior") and not one_file.together("father", "son")
    assert one_file.together("junior", "junior again")


def test_unnamed_twins_are_two_people(one_file):
    assert not one_file.together("twin a", "twin b") and one_file.together("twin b", "twin b again")


def test_a_hundred_john_does_are_not_one(one_file):
    assert one_file.records.cluster[[f"doe{k}" for k in range(100)]].nunique() == 100


def test_simulated_families_are_not_merged(one_file):
    false, missed = ({pair for pair in pairs if pair[0][0] in "AB"} for pairs in one_file.errors())
    assert len(false) <= 0.05 * 150 and len(missed) <= 0.2 * 150


def test_a_few_duplicates_in_a_source_that_should_list_people_once_are_reported(tables, tmp_path):
    left, right = tables["census"], tables["survey"]
    copies = left[left.person.isin(right.person)].dropna()[:50]
    others = left[~left.person.isin(right.person)].dropna()[:15]
    copies = pd.concat([copies, others]).assign(id=lambda own: own.id + "x", phone=None)
    clean = link({"left": left, "right": right}, census(), tmp_path / "clean")
    linked = link({"left": pd.concat([left, copies]), "right": right}, census(), tmp_path / "run")
    assert clean.summary["duplicates"] == {"left": 0, "right": 0}
    assert linked.summary["duplicates"]["left"] == pytest.approx(50, abs=3)
    assert sum(linked.together(own, own[:-1]) for own in copies.id) >= 47
    assert linked.summary["links"] >= clean.summary["links"] - 7
    assert linked.summary["review"] <= clean.summary["review"] + 10
    population = [own.summary["errors"]["population"]["estimate"] for own in (clean, linked)]
    assert population[1] == pytest.approx(population[0], rel=0.01)
