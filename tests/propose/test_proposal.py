import numpy as np
import pandas as pd
import pytest

import arealink
from arealink.propose import passes, sample
from arealink.propose.hints import hint
from arealink.spec.source import Source

ROLES = {
    "zip": "postcode", "first_name": "given_name", "middle_initial": "initial", "last_name": "surname", "sex": "sex",
    "dob": "birth_date", "house_number": "house_number", "street": "street", "phone": "phone",
}  # fmt: skip


def fields(spec):
    """Each field's role by its columns in the two files."""
    return {(*f.columns_in(name, "left"), *f.columns_in(name, "right")): f.role for name, f in spec.fields.items()}


def errors(spec, truth):
    pairs = arealink.link(None, None, spec).pairs
    found = pairs.loc[pairs.probability >= 0.5, ["id_left", "id_right"]]
    return len(set(map(tuple, found.to_numpy())) ^ set(map(tuple, truth.to_numpy())))


def joined(frame, name, *columns):
    whole = frame[list(columns)].fillna("").agg(" ".join, axis=1)
    return frame.drop(columns=list(columns)).assign(**{name: whole})


def test_contents_alone_give_the_roles_the_id_and_the_area(people, proposed):
    left, right, truth = people
    a, b = ({name: f"c{k}" for k, name in enumerate(names)} for names in (left.columns, right.columns[::-1]))
    spec = proposed(left.rename(columns=a), right.rename(columns=b).iloc[:, ::-1])
    assert fields(spec) == {(a[name], b[name]): role for name, role in ROLES.items()}
    assert (spec.id_column("left"), spec.id_column("right")) == (a["id"], b["id"])
    assert (spec.area_column("left"), spec.area_column("right")) == (a["area"], b["area"])
    assert spec.cardinality == "one-to-one"
    assert errors(spec, truth) < 0.02 * len(truth)


def test_names_in_no_known_language_are_told_by_sex_and_position(people, proposed):
    cipher = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "EZXWIVTSORQPNMULKJHGAFDCYB")
    frame = people[0].assign(
        p=lambda f: f.last_name.str.translate(cipher), q=lambda f: f.first_name.str.translate(cipher)
    )
    spec = proposed(frame[["id", "p", "q", "sex", "dob"]])
    assert (spec.fields["p"].role, spec.fields["q"].role) == ("surname", "given_name")


@pytest.mark.parametrize(
    ("heading", "expected"),
    [("Prénom", "given_name"), ("dateOfBirth", "birth_date"), ("Geburtsjahr", "year"), ("street_no", "house_number"),
     ("birth_place", "birthplace"), ("race_ethnicity", None), ("E-Mail Address", "email"), ("rec_id", "row")],
)  # fmt: skip
def test_headings_suggest_roles(heading, expected):
    assert hint(heading) == expected


def test_a_shared_number_is_evidence_and_what_each_file_made_up_is_not(people, proposed):
    left, right, truth = people
    rng = np.random.default_rng(0)
    number = pd.Series(rng.integers(10**8, 10**9, len(left) + len(right)), [*left.id, *right.id])
    number[truth.id_right] = number[truth.id_left].to_numpy()
    row = pd.Series(np.arange(len(number)), number.index)
    row[truth.id_right] = row[truth.id_left].to_numpy()

    def more(frame):
        size = len(frame)
        return frame.assign(
            member_id=number[frame.id].to_numpy(),
            rec_id=row[frame.id].to_numpy(),
            case_id=rng.integers(10**8, 10**9, size),
            clerk=rng.choice(list("abcdef"), size),
            visit=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, size), "D"),
            batch="first",
            full=frame.first_name + " " + frame.last_name,
        )

    spec = proposed(more(left).assign(only_here=rng.random(len(left))), more(right))
    # Dates can agree nearly where they never do exactly, so the fit decides what `visit` is worth.
    kept = {"member_id": "identifier", "visit": "date", "full": "full_name"}
    assert {name: field.role for name, field in spec.fields.items()} == ROLES | kept
    assert spec.id == "id"


def test_an_id_that_repeats_gives_way_to_row_numbers(people, proposed):
    left, right, _ = people
    spec = proposed(pd.concat([left, left.tail(1)]), right)
    assert (spec.id_column("left"), spec.id_column("right")) == (None, "id")
    assert set(spec.fields) == set(ROLES)


def test_whole_values_meet_their_parts(people, proposed):
    left, right, truth = people
    born = pd.to_datetime(right.dob, errors="coerce").dt
    right = joined(right, "line", "house_number", "street").drop(columns="dob")
    spec = proposed(joined(left, "who", "last_name", "first_name"), right.assign(t=born.day, u=born.month, v=born.year))
    parts = {field.role: (field.part_of("left"), field.part_of("right")) for field in spec.fields.values()}
    assert (parts["given_name"], parts["surname"]) == (("surname", None), ("given", None))  # the surname comes first
    assert (parts["house_number"], parts["street"]) == ((None, "house_number"), (None, "street"))
    assert fields(spec)["dob", "v", "u", "t"] == "birth_date"
    assert errors(spec, truth) < 0.04 * len(truth)


def test_a_column_of_months_may_mix_numbers_and_names(people, proposed):
    left, right, _ = people
    born = pd.to_datetime(right.dob, errors="coerce").dt
    month = born.strftime("%m").where(np.arange(len(right)) % 2 == 0, born.strftime("%b"))
    right = right.drop(columns="dob").assign(birth_year=born.year, birth_month=month, birth_day=born.day)
    assert fields(proposed(left, right))["dob", "birth_year", "birth_month", "birth_day"] == "birth_date"


def test_an_age_gets_its_gap_unless_it_only_repeats_the_birth_date(people, proposed):
    left, right = (
        frame.assign(age=year - pd.to_datetime(frame.dob, errors="coerce").dt.year)
        for frame, year in zip(people, (2030, 2037), strict=False)
    )
    assert "age" not in proposed(left, right).fields
    assert proposed(left.drop(columns="dob"), right).fields["age"].gap == 7


def test_several_rows_a_person_set_the_cardinality(people, proposed):
    left, right, _ = people
    forms = pd.concat([right, right.head(600).assign(id=lambda frame: frame.id + "b")])
    assert proposed(left, forms).cardinality == "one-to-many"
    assert proposed(forms, left).cardinality == "many-to-one"


def test_a_filler_postcode_is_missing(people, proposed):
    frame = people[0].assign(zip=[f"{10_000 + k // 9}" if k % 3 else "00000" for k in range(len(people[0]))])
    assert proposed(frame).fields["zip"].missing == ("00000",)


def test_small_files_compare_every_pair(people, proposed):
    assert proposed(people[0].head(300), people[1].head(300)).passes == ((),)


def test_passes_keep_to_the_budget_and_still_find_the_matches(people, proposed, monkeypatch):
    left, right, truth = people
    records = len(left) + len(right)
    monkeypatch.setattr(passes, "LEAST_BUDGET", 0)
    monkeypatch.setattr(passes, "BUDGET_PER_RECORD", 320)
    spec = proposed(left, right)
    found, cost = set(), 0
    for keys in map(list, spec.passes):
        if all(key in left for key in keys):
            pairs = left.dropna(subset=keys).merge(right, on=keys, suffixes=("_left", "_right"))
            found |= set(zip(pairs.id_left, pairs.id_right, strict=True))
            cost += len(pairs)
        cost += passes.RECORD_COST * records
    assert cost <= 320 * records
    assert len(found & set(map(tuple, truth.to_numpy()))) > 0.98 * len(truth)


def test_a_sorted_file_is_sampled_from_end_to_end(people, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 300)
    people[0].sort_values("area").to_csv(tmp_path / "sorted.csv", index=False)
    drawn = sample.draw(Source(path=str(tmp_path / "sorted.csv")), 0)
    assert set(drawn.table["area"].to_pylist()) == set(people[0].area)
    assert (drawn.records, drawn.whole) == (len(people[0]), True)
    assert len(drawn.table) < 400


def test_the_size_of_a_file_too_large_to_read_is_estimated(people, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "READ_CELLS", 10_000)
    pd.concat([people[0]] * 30).to_csv(tmp_path / "large.csv", index=False)
    drawn = sample.draw(Source(path=str(tmp_path / "large.csv")), 0)
    assert not drawn.whole
    assert drawn.records == pytest.approx(30 * len(people[0]), rel=0.1)
