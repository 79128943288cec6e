"""Adding, correcting and removing records of a finished run."""

import os
import shutil
import threading
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import arealink
from arealink.files.storage import Folder
from arealink.pipeline.update.standing import Standing
from arealink.review.explain import explain
from arealink.runs.finished import Finished
from people.sources import link, pairs_within, three_sources
from pipeline.runs import Output, census

SAMPLES = Path(__file__).parents[1] / "samples"


def clusters(run):
    return pd.read_parquet(run / "records").set_index("id").cluster


def wrong_pairs(run, *tables):
    records = pd.concat(tables)[["id", "person"]].join(clusters(run), on="id")
    assert len(clusters(run)) == len(records) == records.cluster.count()
    return pairs_within(records, "cluster") ^ pairs_within(records, "person")


def errors(run, *tables):
    return len(wrong_pairs(run, *tables))


def everything(run):
    return {path.relative_to(run): path.read_bytes() for path in run.rglob("*") if path.is_file()}


def followed(before, run, since=1):
    """Earlier ids as a warehouse would have them, after applying changes/."""
    ids, parts = before.to_dict(), sorted(run.glob("changes/*"))
    for change in (row for part in parts for row in pd.read_parquet(part).itertuples() if row.revision > since):
        if change.id in ids:
            assert ids[change.id] == change.cluster_before
            ids[change.id] = change.cluster_after
    return {own: cluster for own, cluster in ids.items() if pd.notna(cluster)}


def test_batches_come_close_to_one_full_run_and_old_records_keep_their_ids(run, files, batch, tmp_path):
    before = clusters(run)
    for start in range(0, 300, 100):
        result = arealink.update(run, batch[start : start + 100], source="right")
    whole = link({"left": files[0], "right": files[1]}, census(), tmp_path / "whole")
    assert errors(run, *files[:2]) <= 1.1 * errors(whole.folder, *files[:2]) + 3
    assert followed(before, run) == clusters(run)[before.index].to_dict()
    assert (clusters(run)[before.index] == before).mean() > 0.999
    summary, pairs = result.summary, result.pairs
    assert summary["records"] == whole.summary["records"] and summary["revision"] == 4
    assert [each["added"] for each in summary["updates"]] == [100] * 3 and not summary["updates"][-1]["warnings"]
    assert summary["links"] == (pairs.decision == "link").sum() and not pairs.duplicated(["id_left", "id_right"]).any()
    both = pairs.merge(whole.pairs, on=["id_left", "id_right"])
    assert len(both) > 0.95 * len(whole.pairs) and ((both.probability_x - both.probability_y).abs() > 0.1).mean() < 0.01


@pytest.mark.parametrize("kind", ["three sources", "one file"])
def test_a_batch_is_linked_within_itself_too(files, kind, tmp_path):
    if kind == "one file":
        tables, config, source = {"left": pd.concat(files[:2]).sample(frac=1, random_state=0)}, census(), "left"
    else:
        tables, config, source = (
            dict(zip(("census", "survey", "visits"), files, strict=True)),
            three_sources(),
            "visits",
        )
    standing, new = tables | {source: tables[source][:-800]}, set(tables[source].id[-800:])
    part = link(standing, config, tmp_path / "run")
    wrong_before = errors(part.folder, *standing.values())
    arealink.update(part.folder, tables[source][-800:], source=source)
    whole = link(tables, config, tmp_path / "whole")
    # A full run also fits the weights again, which moves standing pairs across the cutoff. An update does not.
    ours, theirs = (wrong_pairs(each.folder, *tables.values()) for each in (part, whole))
    assert sum(map(new.isdisjoint, ours)) <= wrong_before + 5
    assert sum(not new.isdisjoint(pair) for pair in ours) <= 1.1 * sum(not new.isdisjoint(pair) for pair in theirs) + 5
    before = part.records.cluster
    assert followed(before, part.folder) == clusters(part.folder)[before.index].to_dict()


def test_in_one_file_both_records_of_a_match_count_as_having_one(files, tmp_path):
    one = pd.concat(files[:2])
    run = Finished.at(str(link({"left": one}, census(), tmp_path / "run").folder))
    assert Standing.of(run).usual(0) == pytest.approx(one.person.duplicated(keep=False).mean(), rel=0.05)


def test_new_people_get_next_to_no_links(files, tmp_path):
    left, right = files[:2]
    new = right[~right.person.isin(left.person)]
    part = link({"left": left, "right": right.drop(new.index[100:])}, census(), tmp_path / "run")
    result = arealink.update(part.folder, new[100:], source="right")
    assert len(new) > 400 and result.summary["links"] - part.summary["links"] <= 1
    assert "mostly new people" in result.summary["updates"][0]["warnings"][0]


def test_a_correction_moves_a_record_to_its_person(run, standing, files):
    left, right = files[0].set_index("id"), files[1].set_index("id")
    old = standing.pairs.query("decision == 'link'").nlargest(1, "weight").iloc[0]
    single = left.loc[standing.records.query("side == 'left' and status == 'scored too low'").index].dropna().iloc[0]
    result = arealink.update(run, pd.DataFrame([{**single, "id": old.id_right}]), source="right")
    assert clusters(run)[old.id_right] == f"left:{single.name}" and clusters(run)[old.id_left] == f"left:{old.id_left}"
    assert result.summary["records"] == standing.summary["records"] and result.summary["updates"][0]["corrected"] == 1
    shown = explain(str(run), old.id_right, right=True)
    assert shown.records[1]["values"]["last_name"] == single.last_name != right.last_name[old.id_right]
    assert shown.probability > 0.99 and not shown.rivals


def test_a_removed_persons_values_leave_the_folder_and_stay_out(files, batch, tmp_path):
    left, right = (table.copy() for table in files[:2])
    own = left[left.person.isin(right.person[:100])].dropna().iloc[0]
    left.loc[own.name, "last_name"] = right.loc[right.person == own.person, "last_name"] = "ZYXWVUTSKI"
    run = link({"left": left, "right": right[:-300]}, census(), tmp_path / "run").folder
    partner = right[right.person == own.person]
    arealink.update(run, pd.concat([batch, partner.assign(phone="6175550134")]), source="right")

    def holders():
        return [path for path, data in everything(run).items() if b"ZYXWVUTSKI" in data]

    assert holders()
    arealink.update(run, remove=[own.id], source="left")
    assert clusters(run)[partner.id.item()] == f"left:{own.id}"
    arealink.update(run, remove=partner, source="right")
    assert not holders() and not {own.id, partner.id.item()} & {*clusters(run).index}
    changes = pd.read_parquet(run / "changes").query("change == 'removal'")
    assert changes[["side", "id"]].to_numpy().tolist() == [["left", own.id], ["right", partner.id.item()]]
    before = clusters(run)
    arealink.link(None, None, Finished.at(str(run)).spec, out=run)
    assert not holders() and {*clusters(run).index} == {*before.index}
    arealink.update(run, left.loc[[own.name]], source="left")
    assert clusters(run)[own.id] not in {*before, f"left:{own.id}"}


def test_an_input_that_has_changed_takes_the_place_of_its_updates(run, files, batch):
    arealink.update(run, batch[:100], source="right")
    before = clusters(run)
    result = arealink.link(files[0], files[1][:-250], census(), out=run)
    assert result.summary["records"]["right"] == len(files[1]) - 250
    assert any("no longer has its updates of right" in each for each in result.summary["warnings"])
    assert followed(before, run, since=2) == clusters(run).to_dict()


def test_review_answers_are_applied_and_withdrawn(run, standing, batch, cli, tmp_path):
    pair = standing.pairs.query("decision == 'link'").iloc[0]
    (tmp_path / "no.csv").write_text(f"id_left,id_right,label\n{pair.id_left},{pair.id_right},different\n")
    cli("review", run, "--import", tmp_path / "no.csv")
    assert "1 by a split" in cli("update", run)
    arealink.update(run, batch, source="right")
    assert clusters(run)[pair.id_right] == f"right:{pair.id_right}~2"
    cli("review", run, "--undo")
    assert "1 by a merge" in cli("update", run)
    assert clusters(run)[pair.id_right] == clusters(run)[pair.id_left] == f"left:{pair.id_left}"


def test_an_export_has_the_records_as_they_stand(run, files, batch):
    fixed = files[1][:1].assign(street="ELSEWHERE RD")
    arealink.update(run, pd.concat([batch, fixed]).assign(note="new"), source="right", remove=[files[1].id[1]])
    table = arealink.export(run).set_index("id")
    assert table.cluster.to_dict() == clusters(run).to_dict() and files[1].id[1] not in table.index
    assert table.street[fixed.id.item()] == "ELSEWHERE RD" and table.note.count() == 301
    assert len(arealink.export(run, rows="people")) == table.cluster.nunique()


def test_the_same_batch_twice_changes_nothing(run, batch, files, cli, tmp_path):
    batch.to_csv(tmp_path / "batch.csv", index=False)
    files[1][:3].to_csv(tmp_path / "gone.csv", index=False)
    command = "update", run, tmp_path / "batch.csv", "--source", "right", "--remove", tmp_path / "gone.csv"
    assert "300 added, 3 removed" in cli(*command)
    before = everything(run)
    assert "Nothing changes" in cli(*command) and everything(run) == before


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda batch: batch.drop(columns="dob"), {}, 'no column "dob"'),
        (lambda batch: pd.concat([batch, batch[:1]]), {}, "repeats an id"),
        (lambda batch: batch.assign(id=None), {}, "has no id"),
        (lambda batch: batch.assign(dob="soon"), {}, '"dob"'),
        (lambda batch: batch[:0], {}, "no records"),
        (lambda batch: batch.assign(id="x")[:1], {"remove": ["x"]}, "both in the batch"),
        (lambda batch: batch, {"source": "survey"}, "one of: left, right"),
        (lambda batch: batch, {"source": None}, "which source"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(run, batch, spoil, options, cause):
    before = everything(run)
    with pytest.raises(arealink.InputError, match=cause):
        arealink.update(run, spoil(batch), **{"source": "right"} | options)
    assert everything(run) == before


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda batch: batch.assign(phone=None), "records have phone"),
        (lambda batch: batch.assign(street=batch.street.sample(frac=1, random_state=0).to_numpy()), "agree on street"),
    ],
)
def test_a_batch_that_does_not_fit_the_model_is_reported(run, batch, spoil, said):
    (warning,) = arealink.update(run, spoil(batch), source="right").summary["updates"][0]["warnings"]
    assert said in warning and "link afresh" in warning


def test_killed_at_any_moment_the_run_is_as_before_or_as_after(run, batch, files, monkeypatch, tmp_path):
    def state(folder):
        finished = Finished.at(str(folder))
        assert explain(str(folder), files[0].id[0]).records
        return finished.summary["revision"], finished.table("records").sort_by("id")

    def update(folder):
        arealink.update(folder, batch[:20], source="right", remove=[files[1].id[0]])

    def copying(change):
        def after_a_copy(*arguments, **options):
            """The copy is what a kill would leave, just before a change to the folder."""
            with lock:
                ignore = shutil.ignore_patterns("lease-*", ".*")
                shutil.copytree(run, copies / str(len(calls)), ignore=ignore, copy_function=os.link)
                calls.append(1)
                return change(*arguments, **options)

        return after_a_copy

    before, calls, seen, copies, lock = state(run), [], set(), tmp_path / "copies", threading.RLock()
    (run / "report.html").unlink()
    for name in ("move", "remove", "write", "write_bytes", "remove_parts"):
        monkeypatch.setattr(Folder, name, copying(getattr(Folder, name)))
    update(run)
    monkeypatch.undo()
    after = state(run)
    for k in range(len(calls)):
        seen.add((found := state(copies / str(k)))[0])
        assert found in (before, after)
        if k % 12 == 0:
            update(copies / str(k))
            assert state(copies / str(k)) == after
    assert seen == {1, 2} and len(calls) > 30


@pytest.mark.parametrize("sample", ["format1", "format2", "format3", "format4"])
def test_a_run_of_an_earlier_release_is_updated_without_its_inputs(sample, tmp_path):
    run, before = shutil.copytree(SAMPLES / sample, tmp_path / "run"), Output(SAMPLES / sample)
    left = pd.read_csv(SAMPLES / "census.csv", dtype=str).set_index("id").dropna()
    single = next(own for own in left.index if before.records["left", own]["status"] == "scored too low")
    arealink.update(run, pa.Table.from_pylist([{**left.loc[single], "id": "new"}]), source="right")
    after = Output(run)
    assert after.links == before.links | {(single, "new")} and len(after.records) == len(before.records) + 1
    assert after.pairs["A00000046", "B00000082"]["flag"] == "labelled"
