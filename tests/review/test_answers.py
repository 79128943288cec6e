import csv
import json
import os
import re

import numpy as np
import pyarrow as pa
import pytest

from arealink.errors import InputError
from arealink.method.estimate.table import MATCH
from arealink.review.journal import open_journal
from arealink.review.session import ReviewSession
from arealink.runs.finished import Finished
from arealink.runs.saved_model import load_models


def links(run):
    return sorted(pair for pair, row in run.pairs().items() if row["decision"] == "link")


def changed(table, name, **values):
    return pa.Table.from_pylist([{**r, **values} if r["id"] == name else r for r in table.to_pylist()], table.schema)


def test_answers_stick_through_later_links_without_being_named(run, cli):
    pairs, rows = run.pairs(), run.rows()
    by_household = [pair for pair, row in pairs.items() if row["pass"] == "household"]
    rejected = [*links(run)[:100], *by_household]
    spare = [
        [name for (s, name), row in rows.items() if s == side and not row["partner"]] for side in ("left", "right")
    ]
    strangers = list(zip(spare[0][:20], spare[1][:20], strict=True))
    ids = pa.array([own for pair in strangers for own in pair])
    unproposed = strangers[Finished.at(str(run.out)).proposed(np.tile([0, 1], 20), ids).argmin()]
    assert by_household
    labels = {**dict.fromkeys(rejected, "different"), unproposed: "same", ("007", "R1b"): "same", ("1e5", "R5a"): "no"}
    cli("review", run.out, "--import", run.sheet(labels))
    for _ in range(2):
        assert run.link()["labels"] == {"match": 2, "nonmatch": len(set(rejected)) + 1}
        pairs = run.pairs()
        assert {(pairs[pair]["decision"], pairs[pair]["probability"]) for pair in rejected} == {("nonlink", 0)}
        assert {unproposed, ("007", "R1b"), ("1e5", "R5b")} <= set(links(run))
        assert pairs["007", "R1a"]["decision"] == "nonlink"
    cli("review", run.out, "--undo")
    run.link()
    assert len(set(rejected) & set(links(run))) >= 99


def test_answers_stick_in_the_clusters_of_one_file(deduplicated, cli, tmp_path):
    run = deduplicated.copy(tmp_path)
    rejected, rows = links(run)[:100], run.rows()
    named = {name for pair in run.pairs() for name in pair}
    a, b, c = sorted(name for _, name in rows if name not in named)[::7][:3]
    labels = {**{pair[::-1]: "nonmatch" for pair in rejected}, (a, b): "match", (c, b): "match"}
    cli("review", run.out, "--import", run.sheet(labels))
    run.link()
    cluster = {name: row["cluster"] for (_, name), row in run.rows().items()}
    assert all(cluster[left] != cluster[right] for left, right in rejected)
    assert not set(rejected) & set(links(run))
    assert cluster[a] == cluster[b] == cluster[c]
    assert "chain of matches" in cli("review", run.out, "--import", run.sheet({(a, c): "nonmatch"}), status=2)


def test_labelling_only_doubtful_pairs_leaves_the_parameters_where_they_were(run):
    def matches():
        return load_models(str(run.out / "model.json"))[0].pool.mixture.marginals()[0, MATCH]

    before, pairs = matches(), run.pairs()
    doubtful = [pair for pair, row in pairs.items() if 0.01 < row["pair_probability"] < 0.99]
    run.link(run.sheet(run.true_labels(doubtful)))

    def agreement(some):
        return np.mean([pairs[pair]["level_dob"] == "exact" for pair in some if pair in run.truth])

    assert len(doubtful) > 50 and agreement(doubtful) < agreement(pairs) - 0.15
    assert np.abs(matches() - before).max() < 0.02


def test_an_answer_follows_a_person_who_moves_but_not_an_id_that_changes_hands(run, cli):
    moved, replaced, removed = links(run)[:3]
    cli("review", run.out, "--import", run.sheet(dict.fromkeys([moved, replaced, removed], "nonmatch")))
    left = changed(run.tables["left"], moved[0], street="NEW RD", house_number="1", phone="6175550100")
    left = changed(changed(left, replaced[0], first_name="TWIN"), removed[0], id="renamed")
    for labels in (None, run.out / "labels.csv"):
        summary = run.link(labels, left=left)
        assert summary["warnings"][0].startswith("2 of 3 answers from review are not applied")
        assert [pair for pair, row in run.pairs().items() if row["flag"] == "labelled"] == [moved]
    assert run.link()["labels"]["nonmatch"] == 3


def test_labels_join_the_answers_and_contradictions_are_named(run, cli):
    cli("review", run.out, "--import", run.sheet({("007", "R1a"): "match"}))
    assert run.link(run.sheet({("007", "R1a"): "match", ("1e5", "R5a"): "match"}))["labels"]["match"] == 2
    with pytest.raises(InputError, match="opposite of an answer from review, such as row 3"):
        run.link(run.sheet({("1e5", "R5a"): "match", ("007", "R1a"): "nonmatch"}))
    with pytest.raises(
        InputError, match="row 2 and the answer from review for 007 and R1a give one record two matches"
    ):
        run.link(run.sheet({("007", "R1b"): "match"}))
    cli("review", run.out, "--import", run.sheet({("007", "R1b"): "match"}), status=2)
    assert "1 replace" in cli("review", run.out, "--import", run.sheet({("007", "R1b"): "y", ("007", "R1a"): "n"}))


def test_a_sheet_goes_through_a_spreadsheet_and_back(run, cli, awkward_ids, tmp_path):
    sheet = tmp_path / "queue.csv"
    cli("review", run.out, "--export", sheet)
    assert sheet.stat().st_mode & 0o077 == 0
    assert "exists" in cli("review", run.out, "--export", sheet, status=2)
    with open(sheet, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]
    assert "'=1+1" in {row["left_first_name"] for row in rows}
    for row in rows:
        row["label"] = "Same" if re.fullmatch(r"R\da", row["id_right"]) else ""
    ids = {row["id_left"] for row in rows if row["label"]}
    assert ids == {"'=1+1", "'007", "''007", "'MAR1", "<b>id</b>", "'1e5", 'a,"b"'}
    with open(sheet, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(reversed(rows))
    assert "Stored 7 same" in cli("review", run.out, "--import", sheet)
    assert "Known already: 7" in cli("review", run.out, "--import", sheet)
    assert {left for left, _ in run.labels()} == ids

    (run.out / "labels.csv").rename(tmp_path / "labels.csv")
    (run.out / "answers.jsonl").unlink()
    run.link(tmp_path / "labels.csv")
    assert {(name, f"R{k}a") for k, name in enumerate(awkward_ids)} <= set(links(run))


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({("1e5", "R5a"): "perhaps"}, "row 3"),
        ({("1e5", "R5a"): "same?", ("MAR1", "R3a"): "!same"}, "unsure\n  row 4"),
        ({("1e5", "R5a"): "?"}, "row 3"),
        ({("1e5", "R5a"): "-1"}, "row 3"),
        ({("7", "R1b"): "same"}, "row 3: its id_left is not in the input"),
        ({("007", "R1b"): "same"}, "rows 2 and 3"),
    ],
)
def test_a_sheet_with_a_fault_stores_nothing(run, cli, fault, told):
    assert told in cli("review", run.out, "--import", run.sheet({("007", "R1a"): "same", **fault}), status=2)
    assert run.labels() == {}


def test_an_answer_is_synced_before_the_next_view_and_survives_a_torn_line(run, monkeypatch):
    path, synced, fsync = run.out / "answers.jsonl", [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda handle: (fsync(handle), synced.append(path.read_bytes())))
    with open_journal(run.records.run) as journal:
        ReviewSession(run.records, journal).answer(("1e5", "R5a"), "nonmatch")
    assert b"R5a" in synced[-1]
    path.write_bytes(path.read_bytes() + b'{"time":"20')
    assert run.link()["labels"]["nonmatch"] == 1
    with open_journal(run.records.run) as journal:
        assert ReviewSession(run.records, journal).answer(("007", "R1a"), "match")["answered"] == 2
    assert len([json.loads(line) for line in path.read_text().splitlines()]) == 3


def test_damaged_or_newer_answers_stop_the_link_and_stay_as_they_are(run, cli):
    for text, told in (('{"format":1}\n{"time\n', "damaged at line 2"), ('{"format":2}\n', "format 2")):
        (run.out / "answers.jsonl").write_text(text)
        with pytest.raises(InputError, match=told):
            run.link()
        assert told in cli("review", run.out, "--undo", status=2)
        assert (run.out / "answers.jsonl").read_text() == text


def test_someones_own_labels_file_is_not_overwritten(run, cli):
    own = run.sheet({("1e5", "R5a"): "match"}).rename(run.out / "labels.csv").read_bytes()
    assert "labels of its own" in cli("review", run.out, "--import", run.sheet({("007", "R1a"): "match"}))
    cli("review", run.out, "--undo")
    assert [path.read_bytes() for path in run.out.glob("labels-*.csv")] == [own]


def test_one_sitting_at_a_time(run, cli):
    with open_journal(run.records.run):
        assert "another review" in cli("review", run.out, "--undo", status=2)


def test_a_sitting_takes_up_a_new_link(run):
    with open_journal(run.records.run) as journal:
        session = ReviewSession(run.records, journal)
        session.answer(("007", "R1a"), "match")
        with pytest.raises(InputError, match="rule that out"):
            session.answer(("007", "R1b"), "match")
        run.link()
        assert session.view(("007", "R1a"))["case"]["probability"] == 1
