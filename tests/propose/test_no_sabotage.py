"""Columns that `init` once misread, in ways that ruined the fit."""

import numpy as np
import pandas as pd
import pytest


def roles(spec):
    return {field.columns_in(name, "left")[0]: field.role for name, field in spec.fields.items()}


def test_a_marital_status_is_no_area_and_an_events_date_no_birth(people, proposed):
    rng, frame = np.random.default_rng(0), people[0].drop(columns=["area", "zip", "dob"])
    days = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 20_000, len(frame)), "D")
    spec = proposed(frame.assign(estado_civil=rng.choice(list("SMWD"), len(frame)), election_date=days))
    assert not spec.has_area and "birth_date" not in roles(spec).values()


def test_places_named_for_people_are_not_the_persons_name(people, proposed):
    frame = people[0]
    spec = proposed(frame.assign(Neighborhood=frame.first_name.sample(frac=1, random_state=0).to_numpy()))
    assert [column for column, role in roles(spec).items() if role == "given_name"] == ["first_name"]


def test_a_full_name_stays_where_some_rows_have_nothing_else(people, proposed):
    frame = people[0].assign(name=people[0].first_name + " " + people[0].last_name)
    frame.loc[::8, ["first_name", "last_name"]] = None
    assert roles(proposed(frame))["name"] == "full_name"


@pytest.mark.parametrize("order", [1, -1])
def test_of_a_column_given_twice_the_fuller_stays(people, proposed, order):
    frame = people[0].assign(again=people[0].last_name.where(np.arange(len(people[0])) % 10 > 0))
    found = roles(proposed(frame.iloc[:, ::order]))
    assert "again" not in found and found["last_name"] == "surname"


def test_a_number_that_happens_to_stand_before_some_text_is_no_address(people, proposed):
    rng, size = np.random.default_rng(0), len(people[0])
    frame = pd.DataFrame(
        {"name": people[0].first_name + " " + people[0].last_name, "votes": rng.integers(1, 900, size)}
    )
    party = rng.choice(["".join(rng.choice(list("BCDFGK"), 5)) for _ in range(600)], size)
    assert not {"house_number", "street"} & set(roles(proposed(frame.assign(party=party))).values())
