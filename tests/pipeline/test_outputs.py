"""The outputs of the contract, against plain counts."""

import json
import stat
from collections import Counter, defaultdict
from itertools import combinations, product

import jellyfish
import pyarrow as pa
import pytest

from pipeline.runs import assert_sound, census, rewrite, run, save

FIELDS = census()["fields"]


def test_a_run_has_every_output_and_finds_the_true_pairs(plain, data, truth):
    assert_sound(plain, data.census, data.survey)
    pair = {"id_left", "id_right", "area", "weight", "pair_probability", "probability", "decision", "pass"}
    assert set(plain.table("pairs")[0]) >= pair | {f"level_{name}" for name in FIELDS}
    assert set(plain.table("records")[0]) >= {"side", "id", "area", "status", "partner"}
    header = ["area", "pass", "class", "field", "level", "probability", "standard_error"]
    assert list(plain.sheet("parameters.csv")[0]) == header
    assert set(plain.sheet("areas.csv")[0]) >= {"area", "pairs", "share_match", "link_weight", "converged", "flags"}
    assert not any("not converged" in area["flags"] for area in plain.sheet("areas.csv"))
    assert json.loads((plain.folder / "model.json").read_text())["format"] == 3
    assert set(plain.summary) >= {"errors", "seconds", "inputs", "configuration"}
    assert stat.S_IMODE(plain.folder.stat().st_mode) == 0o700
    assert len(plain.links - truth) <= 0.005 * len(truth) and len(truth - plain.links) <= 0.04 * len(truth)


def test_decisions_follow_the_default_cutoffs(plain):
    for row in plain.pairs.values():
        p = row["probability"]
        assert row["decision"] == ("link" if p >= 0.9 else "review" if p >= 0.1 else "nonlink") or row["flag"]
    for left, right in plain.links:
        assert (plain.records["left", left]["partner"], plain.records["right", right]["partner"]) == (right, left)


def test_each_fields_parameters_sum_to_one(plain):
    sums = defaultdict(float)
    for row in plain.sheet("parameters.csv"):
        sums[row["area"], row["pass"], row["class"], row["field"]] += float(row["probability"])
    assert {key[0] for key in sums} >= {"001", "002", "003", "004"}
    assert list(sums.values()) == pytest.approx([1] * len(sums), abs=1e-4)


KEYS = {
    "zip": lambda row: (row["zip"],),
    "area + year(dob)": lambda row: (row["area"], row["dob"] and row["dob"][:4]),
    "prefix(phone, 4) + sex": lambda row: (row["phone"] and row["phone"][:4], row["sex"]),
    "soundex(last_name)": lambda row: (row["last_name"] and jellyfish.soundex(row["last_name"]),),
}


@pytest.mark.parametrize(("files", "partitions"), [(2, 1), (2, 40), (1, 40)])
def test_patterns_count_each_proposed_pair_once_by_area_and_first_pass(data, tmp_path, files, partitions):
    tables = [
        rewrite(
            table.slice(0, 300),
            area=lambda k, row: row["area"] if k % 7 else None,
            zip=lambda k, row: row["zip"] and row["zip"][:4] + "1" if k % 5 else None,
            dob=lambda k, row: f"{1950 + k % 20}-03-{1 + k % 23:02}" if k % 4 else None,
            last_name=lambda k, row: "".join(filter(str.isalpha, row["last_name"] or "")) or None,
        )
        for table in (data.census, data.survey)[:files]
    ]
    config = census(passes=[name.split(" + ") for name in KEYS], work={"partitions": partitions})
    output = run(*[*tables, None][:2], config, tmp_path / "run", "patterns")
    rows = [[(row, [key(row) for key in KEYS.values()]) for row in table.to_pylist()] for table in tables]
    expected, found = Counter(), Counter()
    for (a, ours), (b, theirs) in product(*rows) if files == 2 else combinations(rows[0], 2):
        shared = [name for name, x, y in zip(KEYS, ours, theirs, strict=True) if x == y and None not in x]
        if shared:
            sex = "missing" if None in (a["sex"], b["sex"]) else "exact" if a["sex"] == b["sex"] else "different"
            expected[a["area"] if a["area"] == b["area"] else None, shared[0], sex] += 1
    for row in output.table("patterns"):
        found[row["area"], row["pass"], row["level_sex"]] += row["count"]
    assert {key[1] for key in expected} == set(KEYS)
    assert found == expected


def test_pairs_across_areas_and_records_with_no_area_are_linked(data, truth, tmp_path):
    left = rewrite(data.census, area=lambda k, row: row["area"] if k % 6 else None)
    right = rewrite(data.survey, area=lambda k, row: [None, "001"][k % 5] if k % 5 < 2 else row["area"])
    output = run(left, right, census(), tmp_path / "run")
    assert_sound(output, left, right)
    area = {row["id"]: row["area"] for table in (left, right) for row in table.to_pylist()}
    kinds = defaultdict(list)
    for a, b in truth:
        kinds[area[a] is None, area[b] is None, area[a] == area[b]].append((a, b) in output.links)
    assert len(kinds) == 5 and all(sum(found) > 0.9 * len(found) for found in kinds.values())
    assert all(row["area"] == (area[a] or area[b]) for (a, b), row in output.pairs.items())
    assert all(row["area"] == area[own] for (_, own), row in output.records.items())


def test_a_record_with_no_key_has_no_candidate(data, tmp_path):
    left, right = (
        rewrite(table, zip=lambda k, row: row["zip"] if k % 10 else " ") for table in (data.census, data.survey)
    )
    output = run(left, right, census(passes=["zip"], model={"households": False}), tmp_path / "run")
    statuses = {output.records["left", own]["status"] for own in left["id"].to_pylist()[::10]}
    assert statuses == {"no candidate"}


def with_twin(plain, data, names):
    """The surest link, and the survey with its right record twice, under the surnames that `names` makes."""
    left, right = max(plain.links, key=lambda pair: plain.pairs[pair]["weight"])
    rows = data.survey.to_pylist()
    own = rows.pop([row["id"] for row in rows].index(right))
    twins = [
        own | {"id": k, "last_name": own["last_name"] + end} for k, end in zip((right, "twin"), names, strict=True)
    ]
    return left, right, pa.Table.from_pylist(rows + twins, data.survey.schema)


def test_equal_rivals_who_are_two_people_get_a_half_each_and_go_to_review(plain, data, tmp_path):
    left, right, survey = with_twin(plain, data, (" JR", " SR"))
    output = run(data.census, survey, census(), tmp_path / "run")
    for rival in (right, "twin"):
        pair, record = output.pairs[left, rival], output.records["right", rival]
        assert pair["probability"] == pytest.approx(0.5, abs=0.01)
        assert (pair["decision"], pair["flag"]) == ("review", "likely duplicate")
        assert (record["status"], record["flag"], record["partner"]) == ("in review", "likely duplicate", left)


def test_of_a_record_listed_twice_one_is_linked_and_the_other_is_flagged_as_the_same_person(plain, data, tmp_path):
    left, right, survey = with_twin(plain, data, ("", ""))
    output = run(data.census, survey, census(), tmp_path / "run")
    twins = [output.records["right", own] for own in (right, "twin")]
    assert {(own["status"], own["flag"]) for own in twins} == {
        ("linked", None),
        ("lost to a rival", "likely duplicate"),
    }
    assert {own["cluster"] for own in twins} == {f"left:{left}"}
    assert output.summary["duplicates"] == {"left": 0, "right": 1}


def test_stacked_files_that_reuse_ids_are_deduplicated(data, truth, tmp_path):
    files = [
        save(rewrite(table, id=lambda k, row: row["id"][1:]), tmp_path / f"{name}.parquet")
        for name, table in (("A", data.census), ("B", data.survey))
    ]
    output = run(None, None, census(left={"path": files, "prefix_ids": True}), tmp_path / "run")
    cluster = {own.replace(".parquet:", ""): row["cluster"] for (_, own), row in output.records.items()}
    assert len(cluster) == len(data.census) + len(data.survey)
    assert all(left < right for left, right in output.pairs)
    assert all(output.records["left", a]["cluster"] == output.records["left", b]["cluster"] for a, b in output.links)
    assert sum(cluster[a] == cluster[b] for a, b in truth) > 0.9 * len(truth)
    assert len(set(cluster.values())) > len(cluster) - 1.02 * len(truth)
