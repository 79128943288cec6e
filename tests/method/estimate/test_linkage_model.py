"""The linkage model against what the simulator planted."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import arealink
from arealink.method.estimate.counts import MOST_PATTERNS, Counts, likeliest, stack, summed, thinned
from arealink.simulate import generate

CENSUS = tomllib.loads((Path(__file__).parents[3] / "conf" / "census.toml").read_text())


@pytest.fixture(scope="module")
def town():
    return generate(records=20_000, areas=55, seed=11)


def link(data, out=None, **changes):
    configuration = CENSUS | changes | {"fields": CENSUS["fields"] | changes.get("fields", {})}
    return arealink.link(data.census.to_pandas(), data.survey.to_pandas(), configuration, out=out)


def errors(result, data, column="probability"):
    """False and missed links at 0.5."""
    chosen = result.pairs[result.pairs[column] >= 0.5]
    found = len(chosen.merge(data.truth.to_pandas()))
    return len(chosen) - found, len(data.truth) - found


@pytest.fixture(scope="module")
def default(town):
    return link(town)


def test_rivals_and_households_remove_most_of_the_errors_of_pairs_alone(town, default):
    assert sum(errors(default, town)) < min(0.01 * len(town.truth), sum(errors(default, town, "pair_probability")) / 3)


def test_households_propose_movers_that_every_pass_missed(town, default):
    proposed = default.pairs[(default.pairs["pass"] == "household") & (default.pairs.decision == "link")]
    assert len(proposed.merge(town.truth.to_pandas())) >= max(0.9 * len(proposed), 5)


@pytest.mark.parametrize("overlap", [0.1, 0.5, 0.9])
def test_estimated_errors_are_near_the_actual_ones(overlap):
    data = generate(records=30_000, areas=80, overlap=overlap, seed=12)
    result = link(data)
    false, expected = errors(result, data)[0], (1 - result.pairs.probability[result.pairs.probability >= 0.5]).sum()
    assert 1 / 1.5 < false / expected < 1.5 or abs(false - expected) < 2 * np.sqrt(expected)
    missed = len(data.truth) - len(result.pairs[result.pairs.decision == "link"].merge(data.truth.to_pandas()))
    assert 0.5 < missed / result.summary["errors"]["missed_links"]["estimate"] < 2


def test_files_with_nobody_in_common_give_next_to_no_links_and_a_warning():
    whole = generate(records=20_000, areas=10, seed=13)
    census, survey = whole.census.to_pandas(), whole.survey.to_pandas()
    others = generate(records=20_000, areas=10, seed=14).survey.to_pandas()
    assert set(others.zip) & set(census.zip) and len(others) > len(survey) / 2
    result = arealink.link(census, others, CENSUS)
    assert result.summary["links"] <= 5
    assert any("next to nobody in common" in warning for warning in result.summary["warnings"])


def test_a_surname_given_twice_does_not_double_its_evidence(town, default):
    twice = link(town, fields={"again": {"role": "surname", "column": "last_name"}})
    assert sum(errors(twice, town, "pair_probability")) < 1.1 * sum(errors(default, town, "pair_probability"))


def test_a_field_that_follows_from_another_is_found_to_interact(town, tmp_path):
    frames = [table.to_pandas() for table in (town.census, town.survey)]
    frames = [frame.assign(born=frame.dob.str[:4]) for frame in frames]
    fields = CENSUS["fields"] | {"born": {"role": "category", "frequency": False}}
    model = arealink.link(*frames, CENSUS | {"fields": fields}).model
    both = {list(model["fields"]).index(name) for name in ("dob", "born")}
    matches, _, others = model["dependence"]
    assert all(any(both <= {each["column"], *each["parents"]} for each in family) for family in (matches, others))


def test_a_pass_that_holds_little_but_matches_is_not_split_in_two(town):
    result = link(town, passes=[["first_name", "last_name", "dob"]])
    pairs = result.pairs[result.pairs["pass"] != "household"]
    true = len(pairs.merge(town.truth.to_pandas()))
    assert true > 0.995 * result.summary["pairs_compared"]
    assert (pairs.decision == "link").sum() > 0.999 * true


def test_agreement_on_a_rare_surname_weighs_more_than_on_a_common_one(town, default):
    census = town.census.to_pandas()
    fields = ("first_name", "last_name", "dob", "sex", "middle_initial")
    moved = default.pairs[(default.pairs[[f"level_{name}" for name in fields]] == "exact").all(axis=1)]
    moved = moved[moved.level_street == "different"].merge(census, left_on="id_left", right_on="id")
    count = moved.last_name.map(census.last_name.value_counts())
    assert moved.weight[count <= 5].mean() > moved.weight[count >= 50].mean() + 1


def test_shrunk_areas_beat_pooled_and_separate_ones_and_their_intervals_cover(tmp_path):
    data, rmse = generate(records=50_000, areas=200, seed=15), {}
    for choice in ("pooled", "separate", "shrunk"):
        link(data, tmp_path, model={"areas": choice})
        fitted = pd.read_csv(tmp_path / "parameters.csv", dtype={"area": str})
        both = fitted[(fitted["class"] == "match") & (fitted.level == "exact")].merge(data.rates.to_pandas())
        rmse[choice] = np.sqrt(((both.probability - both.agreement) ** 2).mean())
    assert rmse["shrunk"] < min(rmse["pooled"], rmse["separate"])
    assert 0.9 <= ((both.probability - both.agreement).abs() <= 1.96 * both.standard_error).mean() <= 0.98


def test_thinned_counts_keep_their_sums_however_they_were_split():
    rng = np.random.default_rng(0)
    rows = 5 * MOST_PATTERNS
    counts = Counts(np.zeros(rows, np.int8), np.arange(rows, dtype=np.uint32)[:, None], rng.zipf(2, rows).astype(float))
    whole = thinned(summed(counts))
    parts = thinned(stack([likeliest(counts.take(np.arange(rows) % 3 == k)) for k in range(3)]))
    assert len(whole.count) == MOST_PATTERNS
    assert np.array_equal(whole.pattern, parts.pattern) and np.array_equal(whole.count, parts.count)
    assert whole.count.sum() == pytest.approx(counts.count.sum(), rel=0.01)
