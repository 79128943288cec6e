"""Input with little or nothing to learn from gives finite results."""

import pyarrow as pa
import pytest

from arealink.simulate import generate
from pipeline.runs import assert_sound, census, rewrite, run


@pytest.fixture(scope="module")
def small():
    return generate(records=300, areas=2, zip_size=60, seed=1)


def first(table, **values):
    return rewrite(table.slice(0, 1), **{name: lambda k, row, value=value: value for name, value in values.items()})


def filled(table, value, *names):
    return rewrite(table, **dict.fromkeys(names, lambda k, row: value))


EVERY = [*census()["fields"], "area"]
CASES = {
    "one record each, the same": lambda a, b: (first(a), first(a, id="other")),
    "one record each, different": lambda a, b: (first(a), first(b, area="009", zip="99999")),
    "one record against many": lambda a, b: (first(a), b),
    "many against one": lambda a, b: (a, first(b)),
    "two records each": lambda a, b: (a.slice(0, 2), a.slice(0, 2)),
    "a file against itself": lambda a, b: (a, a),
    "every field empty": lambda a, b: (filled(a, None, *EVERY), filled(b, None, *EVERY)),
    "one file empty of values": lambda a, b: (a, filled(b, None, *EVERY)),
    "every area empty": lambda a, b: (filled(a, None, "area"), filled(b, None, "area")),
    "no area in common": lambda a, b: (filled(a, "east", "area"), filled(b, "west", "area")),
    "an area for each record": lambda a, b: tuple(rewrite(t, area=lambda k, row: str(k)) for t in (a, b)),
    "all records alike": lambda a, b: tuple(
        rewrite(first(a).take([0] * 30), id=lambda k, row, side=side: f"{side}{k}") for side in "ab"
    ),
    "one record to deduplicate": lambda a, b: (first(a),),
    "two alike to deduplicate": lambda a, b: (pa.concat_tables([first(a, id="x"), first(a, id="y")]),),
    "many alike to deduplicate": lambda a, b: (rewrite(first(a).take([0] * 40), id=lambda k, row: str(k)),),
    "nothing to deduplicate by": lambda a, b: (filled(a, None, *EVERY),),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("partitions", [1, 5])
def test_a_degenerate_job_finishes_soundly(small, tmp_path, case, partitions):
    tables = CASES[case](small.census, small.survey)
    output = run(*[*tables, None][:2], census(work={"partitions": partitions}), tmp_path / "run")
    assert_sound(output, *tables)


def test_a_file_against_itself_links_each_record_to_its_copy(small, tmp_path):
    output = run(small.census, small.census, census(), tmp_path / "run")
    assert all(left == right for left, right in output.links)
    assert len(output.links) > 0.98 * len(small.census)


def test_tiny_and_one_sided_areas_are_flagged(small, tmp_path):
    left = rewrite(small.census, area=lambda k, row: "1x1" if k == 0 else row["area"])
    right = rewrite(small.survey, area=lambda k, row: "1x1" if k == 0 else "0x5" if k < 6 else row["area"])
    output = run(left, right, census(), tmp_path / "run")
    assert_sound(output, left, right)
    areas = {row["area"].lower(): row for row in output.sheet("areas.csv")}
    assert areas["1x1"]["flags"] and areas["0x5"]["flags"]
    assert (areas["0x5"]["records_left"], areas["0x5"]["records_right"]) == ("0", "5")


def test_files_with_nobody_in_common_give_next_to_no_links_and_a_warning(tmp_path):
    apart = generate(records=1000, areas=2, zip_size=60, overlap=0, seed=2)
    output = run(apart.census, apart.survey, census(), tmp_path / "run")
    assert_sound(output, apart.census, apart.survey)
    assert len(output.links) <= 5
    assert any("nobody in common" in warning for warning in output.summary["warnings"])


def test_no_pairs_at_all_leaves_every_record_without_a_candidate(small, tmp_path):
    left, right = filled(small.census, "11111", "zip"), filled(small.survey, "22222", "zip")
    output = run(left, right, census(passes=["zip"]), tmp_path / "run")
    assert_sound(output, left, right)
    assert {row["status"] for row in output.records.values()} == {"no candidate"}
    assert output.summary["warnings"]


def finds_the_truth(output, simulation):
    truth = set(zip(*simulation.truth.to_pydict().values(), strict=True))
    return len(output.links ^ truth) < 0.1 * len(truth)


def test_a_constant_and_an_empty_field_are_named_and_do_no_harm(small, tmp_path):
    tables = [filled(filled(table, "F", "sex"), None, "middle_initial") for table in (small.census, small.survey)]
    output = run(*tables, census(), tmp_path / "run")
    assert_sound(output, *tables)
    said = " ".join([*output.summary["warnings"], *(row["flags"] for row in output.sheet("areas.csv"))])
    assert "sex" in said and "middle_initial" in said
    assert finds_the_truth(output, small)


def test_no_area_column_and_no_id_column(small, tmp_path):
    config = census(area=None, id=None, passes=["zip", "dob", "last_name"])
    output = run(small.census.drop_columns("area"), small.survey.drop_columns("area"), config, tmp_path / "run")
    left, right = small.census["id"].to_pylist(), small.survey["id"].to_pylist()
    links = {(left[int(a) - 1], right[int(b) - 1]) for a, b in output.links}
    assert len(links ^ set(zip(*small.truth.to_pydict().values(), strict=True))) < 0.1 * len(small.truth)


@pytest.mark.parametrize("fields", [1, 25])
def test_one_field_or_twenty_five(small, tmp_path, fields):
    person = dict(zip(*small.truth.select(["id_right", "id_left"]).to_pydict().values(), strict=True))

    def code(salt):
        return lambda k, row: f"c{pow(int(person.get(row['id'], row['id'])[1:]) + 7, salt + 2, 10007) % 5}"

    extra = {f"extra_{salt}": code(salt) for salt in range(16)}
    tables = [rewrite(table, **extra) for table in (small.census, small.survey)]
    named = census()["fields"] | dict.fromkeys(extra, "category") if fields > 1 else {"first_name": "given_name"}
    output = run(*tables, census(fields=named, passes=["zip", "dob"]), tmp_path / "run")
    assert len(named) == fields
    assert_sound(output, *tables)
    assert fields == 1 or finds_the_truth(output, small)
