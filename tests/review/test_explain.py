import json
import math
from dataclasses import replace

import pytest

from arealink.review.explain import explain


def chance(bits):
    return 1 / (1 + 2**-bits)


def varied(pairs):
    """A pair of each pass and decision, and some at every size of probability."""
    kinds = {(row["pass"], row["decision"]): pair for pair, row in sorted(pairs.items())}
    ranked = sorted(pairs, key=lambda pair: pairs[pair]["probability"])
    return [*kinds.values(), *ranked[:: len(ranked) // 5]]


@pytest.mark.parametrize("kind", ["linked", "deduplicated"])
def test_the_steps_add_up_to_what_the_run_wrote(kind, request):
    run = request.getfixturevalue(kind)
    pairs = run.pairs()
    for pair in varied(pairs):
        found, row = explain(str(run.out), *pair), pairs[pair]
        own = sum(step.weight for step in found.steps if step.kind in ("pass", "field"))
        assert own == pytest.approx(row["weight"], abs=1e-6)
        assert chance(own + found.steps[0].weight) == pytest.approx(row["pair_probability"], abs=1e-9)
        assert chance(sum(step.weight for step in found.steps)) == pytest.approx(row["probability"], abs=1e-9)
        assert (found.decision, found.proposed_by) == (row["decision"], row["pass"])
        for step in (step for step in found.steps if step.kind == "field"):
            assert step.note.split(",")[0] == row[f"level_{step.name}"]
            assert not step.note.startswith("missing") or step.weight == pytest.approx(0, abs=1e-9)


def test_without_rivals_the_earlier_steps_leave_nothing_over(linked):
    doubtful = [pair for pair, row in linked.pairs().items() if 0.01 < row["probability"] < 0.9999]
    lone = [pair for pair in doubtful[:60] if len(linked.records.candidates(linked.records.keys(pair))) == 1][:8]
    assert len(lone) >= 3
    for pair in lone:
        last = explain(str(linked.out), *pair).steps[-1]
        assert (last.kind, last.weight) == ("rivals", pytest.approx(0, abs=0.01))


def test_an_equal_rival_halves_the_probability_and_is_listed(linked):
    found = explain(str(linked.out), "007", "R1a")
    assert found.steps[-2].probability > 0.99
    assert found.probability == pytest.approx(0.5, abs=0.01)
    assert (found.rivals[0].id_right, found.rivals[0].probability) == ("R1b", pytest.approx(0.5, abs=0.01))


def test_one_id_of_either_file_leads_to_its_link(linked):
    pair = next(pair for pair, row in linked.pairs().items() if row["decision"] == "link")
    for found in (explain(str(linked.out), pair[0]), explain(str(linked.out), pair[1], right=True)):
        assert tuple(record["id"] for record in found.records) == pair


@pytest.mark.parametrize("kind", ["linked", "deduplicated"])
def test_a_pair_never_proposed_says_why_and_scores_as_it_does_once_labelled(kind, request, simulation, tmp_path):
    run = request.getfixturevalue(kind).copy(tmp_path)
    keys = ("area", "zip", "dob", "phone", "first_name", "last_name")
    left = next(row for row in simulation.census.to_pylist() if all(row[key] for key in keys))
    right = next(r for r in simulation.survey.to_pylist() if not r["phone"] and all(r[k] != left[k] for k in keys))
    pair = left["id"], right["id"]
    found = explain(str(run.out), *pair)
    assert (found.proposed_by, found.probability, found.decision) == (None, None, "nonlink")
    assert found.passes["phone"] == f"phone is missing on the {'right' if kind == 'linked' else 'second'}"
    assert found.passes["area + last_name"] == "area differs; last_name differs"

    run.link(run.sheet({pair: "nonmatch"}))
    assert run.pairs()[pair]["weight"] == pytest.approx(found.weight, abs=0.01)
    labelled = explain(str(run.out), *pair)
    assert (labelled.steps[-1].kind, labelled.steps[-1].probability, labelled.proposed_by) == ("label", 0, "label")


@pytest.mark.parametrize("cardinality", ["many-to-one", "many-to-many"])
def test_other_cardinalities_add_up_too(run, cardinality):
    run = replace(run, spec=run.spec.model_copy(update={"cardinality": cardinality}))
    run.link()
    pairs = run.pairs()
    for pair in [pair for pair, row in pairs.items() if 0.01 < row["probability"] < 0.99][:5]:
        total = math.fsum(step.weight for step in explain(str(run.out), *pair).steps)
        assert chance(total) == pytest.approx(pairs[pair]["probability"], abs=1e-9)


def test_a_record_with_no_pair_shows_its_keys(linked, cli):
    unpaired = (name for (side, name), row in linked.rows().items() if side == "left" and row["partner"] is None)
    name = next(name for name in unpaired if not linked.records.candidates([(False, name)]))
    assert "has the key" in cli("explain", linked.out, name)


def test_a_name_cannot_steer_the_terminal(linked, cli):
    printed = cli("explain", linked.out, "'007")
    assert "\\x1b[2JZOË\\u202e" in printed
    assert all(line.isprintable() for line in printed.split("\n"))
    assert json.loads(cli("explain", linked.out, "'007", "--json"))["records"][0]["values"]["first_name"][0] == "\x1b"


def test_a_wrong_id_is_told_with_the_remedy(linked, cli):
    assert "leading zeros" in cli("explain", linked.out, "7", status=2)
    assert "add --right" in cli("explain", linked.out, "R1a", status=2)
    assert "left id first" in cli("explain", linked.out, "R1a", "007", status=2)
    assert "not a finished run" in cli("explain", linked.out / "pairs", "007", status=2)
