"""Files that once made the fit confidently wrong, each made from simulated people."""

import numpy as np
import pandas as pd
import pytest

import arealink
from arealink.simulate import generate
from pipeline.runs import census


def frames(data):
    return data.census.to_pandas(), data.survey.to_pandas(), set(zip(*data.truth.to_pydict().values(), strict=True))


def pairs_of(result, *decisions):
    chosen = result.pairs[result.pairs.decision.isin(decisions or ["link"])]
    return set(zip(chosen.id_left, chosen.id_right, strict=True))


def covers(result, kind, actual):
    error = result.summary["errors"][f"{kind}_links"]
    return round(error["low"]) <= actual <= round(np.inf if error["high"] is None else error["high"], 0)


@pytest.fixture(scope="module")
def town():
    return frames(generate(records=8_000, areas=20, seed=21))


@pytest.fixture(scope="module")
def plain(town):
    return arealink.link(town[0], town[1], census())


@pytest.fixture(scope="module")
def duplicates(town):
    """One file of 8,000 people, with a second record for 800 of them; its true pairs; and its links."""
    left, right, truth = town
    truth = set(sorted(truth)[:800])
    one = pd.concat([left, right[right.id.isin({b for _, b in truth})]])
    return one, truth, pairs_of(arealink.link(one, None, census()))


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5])
def test_relatives_in_one_file_are_different_people(town, share):
    left, right, truth = town
    truth = set(sorted(truth)[: int(share * len(left))])
    result = arealink.link(pd.concat([left, right[right.id.isin({b for _, b in truth})]]), None, census())
    both = result.records.merge(result.records, on="cluster").query("id_x < id_y")
    found = set(zip(both.id_x, both.id_y, strict=True))
    assert len(found - truth) <= max(0.05 * len(truth), 2) and covers(result, "false", len(found - truth))
    assert len(truth - found) <= {0: 0, 0.01: 0.3, 0.1: 0.12, 0.5: 0.05}[share] * len(truth)


def copies(row, number, prefix, noisy):
    """A record many times over. With `noisy`, each value of each copy has one chance in ten of a wrong character."""
    rng, many = np.random.default_rng(number), pd.concat([row] * number, ignore_index=True)
    for column in ("first_name", "last_name", "street", "phone", "house_number") if noisy else ():
        text, letters = many[column][0], "0123456789" if many[column][0].isdigit() else "ABCDEFGHIJKLMNOP"
        for k in np.flatnonzero(rng.random(number) < 0.1):
            at = rng.integers(len(text))
            many.loc[k, column] = text[:at] + rng.choice(list(letters)) + text[at + 1 :]
    return many.assign(id=[f"{prefix}{k}" for k in range(number)])


def stranger(town):
    left, _, truth = town
    return left[~left.id.isin({a for a, _ in truth})].dropna().head(1)


@pytest.mark.parametrize(("number", "noisy"), [(100, False), (200, False), (200, True), (1500, True)])
def test_a_repeated_row_leaves_other_peoples_duplicates_as_they_were(town, duplicates, number, noisy):
    one, truth, before = duplicates
    row = stranger(town)
    result = arealink.link(pd.concat([one, copies(row, number, "Z", noisy)]), None, census())
    after = {pair for pair in pairs_of(result) if not pair[1].startswith("Z")}
    assert len(before & truth) > 700
    assert len(after ^ truth) <= len(before ^ truth) + 15
    assert result.records[result.records.id.str.startswith("Z")].cluster.value_counts().iloc[0] > 0.97 * number


@pytest.mark.parametrize("cardinality", ["one-to-one", "many-to-many"])
@pytest.mark.parametrize("noisy", [False, True])
def test_a_row_repeated_in_both_files_leaves_other_peoples_links_as_they_were(town, cardinality, noisy):
    left, right, truth = town
    row, configuration = stranger(town), census(cardinality=cardinality)
    before = pairs_of(arealink.link(left, right, configuration))
    crowded = (pd.concat([frame, copies(row, 400 + k, "YZ"[k], noisy)]) for k, frame in enumerate((left, right)))
    after = {pair for pair in pairs_of(arealink.link(*crowded, configuration)) if not pair[1].startswith("Z")}
    assert len(after ^ truth) <= 1.1 * len(before ^ truth) + 10


def test_areas_renumbered_in_one_file_cost_the_others_nothing():
    left, right, truth = frames(generate(records=40_000, areas=50, seed=22))
    changed = right.area.astype(int) % 5 == 0
    others = set(right.id[~changed])

    def false(result):
        return len({pair for pair in pairs_of(result) - truth if pair[1] in others})

    renumbered = arealink.link(left, right.assign(area=right.area.where(~changed, "9" + right.area)), census())
    assert false(renumbered) <= 1.3 * false(arealink.link(left, right, census())) + 5
    assert covers(renumbered, "false", len(pairs_of(renumbered) - truth))


@pytest.mark.parametrize("overlap", [0.01, 0])
def test_a_saved_model_learns_how_common_matches_are_from_the_files_at_hand(town, tmp_path, overlap):
    arealink.link(town[0], town[1], census(), out=tmp_path)
    left, right, truth = frames(generate(records=20_000, areas=20, overlap=overlap, seed=23))
    result = arealink.link(left, right, census(), model=tmp_path / "model.json")
    links = pairs_of(result)
    assert len(links - truth) <= 0.1 * len(links) + 1 and len(links & truth) >= 0.75 * len(truth)
    assert covers(result, "false", len(links - truth))


@pytest.mark.parametrize("passes", [[["zip"]], [["zip"], ["street"]], [["area", "dob"], ["area", "last_name"]]])
def test_matches_that_no_pass_could_propose_have_no_upper_bound(town, passes):
    summary = arealink.link(town[0], town[1], census(passes=passes)).summary
    assert summary["errors"]["missed_links"]["high"] is None and summary["errors"]["never_proposed"]["high"] is None
    assert any("no upper bound: every pass requires" in warning for warning in summary["warnings"])


def test_ordinary_files_have_true_intervals_that_say_something(town, plain):
    links, truth = pairs_of(plain), town[2]
    assert covers(plain, "false", len(links - truth)) and covers(plain, "missed", len(truth - links))
    assert plain.summary["errors"]["missed_links"]["high"] < 3 * len(truth - links)
    assert plain.summary["check"]["passed"]


def numbered(town):
    """The files with a health number, on which every true pair agrees."""
    left, right, truth = town
    numbers = np.random.default_rng(0).integers(10**9, 10**10, len(left) + len(right)).astype(str)
    number = pd.Series(numbers, [*left.id, *right.id])
    number[[b for _, b in truth]] = number[[a for a, _ in truth]].to_numpy()
    configuration = census()
    configuration["fields"]["health"] = "identifier"
    return (
        left.assign(health=number[left.id].to_numpy()),
        right.assign(health=number[right.id].to_numpy()),
        configuration,
    )


@pytest.mark.parametrize("number", [2, 40])
def test_twins_with_like_names_and_their_own_numbers_are_not_linked(town, number):
    left, right, configuration = numbered(town)
    first = left[~left.id.isin({a for a, _ in town[2]})].dropna().head(number)
    twins = first.assign(id="T" + first.id, first_name=first.first_name + "A", health=first.health.str[::-1])
    result = arealink.link(left, pd.concat([right, twins]), configuration)
    links = pairs_of(result)
    assert not links & set(zip(first.id, twins.id, strict=True))
    assert len(links & town[2]) > 0.99 * len(town[2])


@pytest.mark.parametrize("shared", [[], ["area", "zip", "street", "house_number", "phone"]], ids=["apart", "together"])
def test_one_number_on_two_people_whose_names_both_differ_is_not_a_link(town, shared):
    left, right, configuration = numbered(town)
    owners = left[~left.id.isin({a for a, _ in town[2]})].dropna().head(200)
    borrowers = right[~right.id.isin({b for _, b in town[2]})].dropna().index[:200]
    right.loc[borrowers, ["health", *shared]] = owners[["health", *shared]].to_numpy()
    del configuration["fields"]["dob"]  # as on a tax form
    configuration["passes"] = [["health"], ["zip"], ["area", "last_name"], ["first_name", "last_name"]]
    result = arealink.link(left, right, configuration)
    links, strangers = (
        pairs_of(result),
        (result.pairs[["level_first_name", "level_last_name"]] == "different").all(axis=1),
    )
    assert not (result.pairs[strangers & (result.pairs.level_health == "exact")].decision == "link").any()
    assert (
        len(links & set(zip(owners.id, right.id[borrowers], strict=True))) <= 10
    )  # their names may be alike by chance
    assert len(links & town[2]) > 0.99 * len(town[2])


def test_two_exact_duplicates_are_found_in_seven_rows_of_one_family():
    people = [("ANNA", "F", "1961-03"), ("PAUL", "M", "1958-11"), ("MIRA", "F", "1990-06"), ("JONAS", "M", "1993-01")]
    people += [("LENA", "F", "1996-09"), people[0], people[3]]
    family = pd.DataFrame(people, columns=["first", "sex", "dob"]).assign(last="KELLER", address="4 MILL LANE")
    fields = {"first": "given_name", "last": "surname", "sex": "sex", "dob": "birth_date", "address": "address"}
    assert pairs_of(arealink.link(family, None, {"passes": [[]], "fields": fields})) == {("1", "6"), ("4", "7")}


def test_false_links_lie_in_their_interval_at_one_per_cent_overlap():
    left, right, truth = frames(generate(records=60_000, areas=100, overlap=0.01, seed=24))
    result = arealink.link(left, right, census())
    assert covers(result, "false", len(pairs_of(result) - truth))
    assert len(pairs_of(result) & truth) > 0.75 * len(truth)


@pytest.fixture(scope="module")
def strangers_lack_fields():
    """The result, and its number of false links."""
    left, right, truth = frames(generate(records=40_000, areas=80, overlap=0.5, seed=25))
    rng = np.random.default_rng(0)
    for side, frame in enumerate((left, right)):
        alone = ~frame.id.isin({pair[side] for pair in truth})
        for column in ("dob", "first_name", "middle_initial"):
            frame.loc[alone & (rng.random(len(frame)) < 0.3), column] = None
    result = arealink.link(left, right, census())
    return result, len(pairs_of(result) - truth)


def test_false_links_are_not_understated_where_only_strangers_lack_fields(strangers_lack_fields):
    result, false = strangers_lack_fields
    assert false <= 1.3 * result.summary["errors"]["false_links"]["estimate"]


@pytest.mark.xfail(strict=True, reason="the estimate is about three times too high")
def test_false_links_lie_in_their_interval_where_only_strangers_lack_fields(strangers_lack_fields):
    result, false = strangers_lack_fields
    assert covers(result, "false", false)


def test_where_the_fields_cannot_part_the_classes_any_link_may_be_false(town):
    left, right = (frame.assign(born=frame.dob.str[:4]) for frame in town[:2])
    fields = {"first_name": "given_name", "born": "category", "middle_initial": "initial"}
    passes = [["first_name"], ["born"]]
    summary = arealink.link(left, right, {"id": "id", "passes": passes, "fields": fields}).summary
    assert summary["errors"]["false_links"]["high"] == summary["links"] > 0
    assert summary["errors"]["missed_links"]["high"] is None


def test_a_rare_name_tells_a_match_from_a_stranger_but_not_from_a_relative(town, tmp_path):
    arealink.link(*town[:2], census(), out=tmp_path)
    rows = pd.read_csv(tmp_path / "parameters.csv", dtype={"area": str}).query("field == 'first_name frequency'")
    bands = rows.pivot_table("probability", ["area", "level"], "class")
    assert np.allclose(bands.household, bands.match) and (bands.match > 3 * bands.other)[:, "very rare"].any()
