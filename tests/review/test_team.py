"""Answers that used to be lost or misplaced, and several reviewers at once."""

import csv
import json
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import python_calamine

from arealink.labels.answers import withdrawn
from arealink.review.journal import open_journal
from arealink.review.queue import Queue
from arealink.review.session import ReviewSession
from browser import page_of
from review.conftest import CENSUS
from review.test_audit import exported
from review.test_page import browser, post, press, serving, shown, stored  # noqa: F401

TWIN = ("007", "R1a")


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def filled(path, label, encoding="utf-8"):
    rows = [row | {"label": label(row)} for row in rows_of(path)]
    with open(path, "w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_a_double_click_gives_one_answer(browser, run):  # noqa: F811
    with serving(run) as server, page_of(browser) as page:
        page.goto(server.url())
        first = shown(page)
        with page.expect_response("**/answer"):
            page.hover("#match")
            page.mouse.down(), page.mouse.up()
        second = shown(page)
        page.mouse.down(click_count=2), page.mouse.up(click_count=2)
        assert shown(page) == second and stored(run) == {first: "match"}


def test_two_tabs_see_their_conflict_and_each_undoes_only_its_own(browser, run):  # noqa: F811
    with serving(run) as server, page_of(browser) as one, page_of(browser) as other:
        one.goto(server.url()), other.goto(server.url())
        pair = shown(one)
        assert shown(other) == pair
        press(one, "s")
        assert press(other, "d") == pair and "another tab" in other.inner_text("#error")
        assert other.is_disabled("#undo") and stored(run) == {pair: "match"}
        assert press(one, "z") == pair and stored(run) == {}


def test_rivals_keep_their_keys_and_their_chances_follow_the_answers(browser, run):  # noqa: F811
    with serving(run) as server, page_of(browser) as page:
        page.goto(server.url())
        while (first := shown(page)) and (rivals := page.locator("tr.rival").count()) < 3:
            press(page, "u")
        by_key = [press(page, str(key + 1)) for key in range(min(rivals, 9))]
        assert len({first, *by_key}) == len(by_key) + 1
        assert press(page, "Escape") == first
        assert [press(page, "n") for _ in by_key] == by_key
        post(server.url(), "answer", {"pair": TWIN, "label": "nonmatch"})
        assert json.loads(post(server.url(), "view", {"pair": ["007", "R1b"]})[1])["case"]["probability"] > 0.99


def test_reviewers_get_their_own_groups_and_a_dispute_goes_to_the_second_queue(run):
    with serving(run, reviewers=["Ann", "Bo"]) as server:

        def ask(who, action, **body):
            return json.loads(post(server.url(who), action, body)[1])

        seen = {"Ann": set(), "Bo": set()}
        for who in ["Ann", "Bo"] * 6:
            seen[who] |= {*(pair := ask(who, "view")["case"]["pair"])}
            ask(who, "answer", pair=pair, label="nonmatch")
        assert not seen["Ann"] & seen["Bo"]
        assert "second look" in ask("Ann", "answer", pair=pair, label="match")["notice"]
        assert stored(run)[tuple(pair)] == "unsure"
        view = ask("Ann", "view", second=True)
        assert view["case"]["pair"] == pair and [who for _, who, _ in view["said"]] == ["Bo", "Ann"]
        assert ask("Ann", "answer", pair=pair, label="match", second=True)["second"] == 0
        assert stored(run)[tuple(pair)] == "match"


def test_split_sheets_share_no_record_and_the_unsure_come_back(run, cli, tmp_path):
    cli("review", run.out, "--export", tmp_path / "q.csv", "--reviewer", "Ann", "--reviewer", "Bo")
    sheets = [rows_of(tmp_path / f"q-{name}.csv") for name in ("Ann", "Bo")]
    ids = [{row[column] for row in rows for column in ("id_left", "id_right")} for rows in sheets]
    assert not ids[0] & ids[1] and min(map(len, sheets)) > 0.4 * sum(map(len, sheets))
    cli("review", run.out, "--import", filled(tmp_path / "q-Ann.csv", lambda _: "unsure"))
    assert json.loads((run.out / "answers.jsonl").read_text().splitlines()[-1])["reviewer"] == "Ann"
    cli("review", run.out, "--export", tmp_path / "again.csv", "--second")
    assert [row["id_right"] for row in rows_of(tmp_path / "again.csv")] == [row["id_right"] for row in sheets[0]]


def test_ticks_crosses_and_a_code_page_are_understood_and_faults_have_their_rows(run, cli, tmp_path):
    cli("review", run.out, "--import", run.sheet({TWIN: "✓", ("1e5", "R5a"): "✗"}))
    assert list(run.labels().values()) == ["match", "nonmatch"]
    cli("review", run.out, "--export", sheet := tmp_path / "q.csv")
    filled(sheet, lambda row: "different" * (row["id_right"] == "R2a"), "windows-1252")
    assert b"\xcb" in sheet.read_bytes() and "1 different" in cli("review", run.out, "--import", sheet)
    sheet.write_text('Week 3\nid_left,id_right,label,note\n007,R1a,eh,"two\nlines"\n\n,,,\n007,,same,\n')
    told = cli("review", run.out, "--import", sheet, status=2)
    assert "row 3: write the label" in told and "row 6: give the ids" in told


def test_a_workbook_goes_through_libreoffice_and_back(run, cli, awkward_ids, tmp_path):
    if shutil.which("soffice") is None:
        pytest.skip("no LibreOffice on PATH")

    def convert(path, form):
        options = f"-env:UserInstallation=file://{tmp_path}/office", "--headless", "--convert-to", form
        subprocess.run(["soffice", *options, "--outdir", tmp_path / form[:3], path], check=True, capture_output=True)
        return next((tmp_path / form[:3]).iterdir())

    cli("review", run.out, "--export", tmp_path / "q.xlsx")
    document = convert(tmp_path / "q.xlsx", "fods")
    rows = document.read_text().split("<table:table-row")
    same = '<table:table-cell office:value-type="string"><text:p>same</text:p></table:table-cell>'
    for k, row in enumerate(rows):  # the label is the empty cell after the second id
        if (at := row.find("a</text:p>")) > 0 and row[at - 2] == "R":
            start = row.index("<table:table-cell", at)
            rows[k] = row[:start] + same + row[row.index("/>", start) + 2 :]
    document.write_text("<table:table-row".join(rows))
    saved = convert(document, "xlsx")
    cells = python_calamine.CalamineWorkbook.from_path(str(saved)).get_sheet_by_index(0).to_python()
    assert any("=1+1" in row for row in cells)
    assert "Stored 7 same" in cli("review", run.out, "--import", saved)
    assert stored(run) == {(name, f"R{k}a"): "match" for k, name in enumerate(awkward_ids)}


def test_a_sheet_is_set_aside_once_its_ids_have_shifted(run, cli, tmp_path):
    cli("review", run.out, "--export", tmp_path / "q.csv", "--limit", 1)
    ids = run.tables["left"]["id"].to_pylist()
    run.link(left=run.tables["left"].set_column(0, "id", pa.array(ids[1:] + ids[:1])))
    assert "Set aside: 1" in cli("review", run.out, "--import", filled(tmp_path / "q.csv", lambda _: "same"))
    assert stored(run) == {}


def test_a_failed_audit_command_changes_nothing(run, cli, tmp_path):
    assert "no audit yet" in cli("audit", run.out, "--result", status=2)
    cli("audit", run.out, "--import", run.sheet(run.true_labels(exported(run, cli, "--size", 20))))
    before, taken = (run.out / "audit.json").read_bytes(), run.sheet({})
    cli("audit", run.out, "--new", "--export", taken, status=2)
    with open_journal(run.records.run):
        cli("audit", run.out, "--new", status=2)
        cli("audit", run.out, "--new", "--export", tmp_path / "new.csv", status=2)
    assert [path.name for path in (run.out / "audits").iterdir()] == ["1.json"]
    cli("audit", run.out, "--result")
    assert (run.out / "audit.json").read_bytes() == before


def test_an_audit_that_contradicts_the_review_overturns_nothing(run, cli):
    cli("review", run.out, "--import", run.sheet({TWIN: "same"}))
    exported(run, cli, "--size", 5000)
    assert "row 2: 007 and R1a" in cli("audit", run.out, "--import", run.sheet({TWIN: "different"}))
    assert stored(run) == {TWIN: "unsure"}


def test_an_answer_that_is_undone_after_a_link_is_asked_again(run):
    with open_journal(run.records.run) as journal:
        session = ReviewSession(run.records, journal)
        session.answer(TWIN, "match")
        run.link()
        session.undo()
        again = Queue(run.records.run, withdrawn=withdrawn(journal.entries)).ask({}, 10_000)[0]
        assert TWIN in [question.pair for question in again]
        assert session.view()["remaining"] == len(again) == len(Queue(run.records.run).ask({}, 10_000)[0]) + 1


def test_two_clusters_are_one_question(deduplicated):
    cluster = {name: row["cluster"] for (_, name), row in deduplicated.rows().items()}
    doubtful = [pair for pair, row in deduplicated.pairs().items() if 0.01 <= row["probability"] <= 0.99]
    asked = [own.pair for own in Queue(deduplicated.records.run).ask({}, 10_000)[0]]
    questions = [[tuple(sorted(map(cluster.get, pair))) for pair in pairs] for pairs in (asked, doubtful)]
    assert sorted(questions[0]) == sorted(set(questions[1]))


def test_any_input_column_can_be_shown_and_link_names_a_label_that_the_data_contradict(run, cli, tmp_path):
    for side, table in run.tables.items():
        table = table.append_column("Ward Name", pa.array([f"ward of {own}" for own in table["id"].to_pylist()]))
        pq.write_table(table, tmp_path / f"{side}.parquet")
    paths = {side: str(tmp_path / f"{side}.parquet") for side in run.tables}
    surest = max(run.pairs().items(), key=lambda item: item[1]["weight"] * (item[0] in run.truth))[0]
    cli("review", run.out, "--import", run.sheet({surest: "different", TWIN: "same"}))
    told = cli("link", CENSUS, "--left", paths["left"], "--right", paths["right"], "--out", run.out, "--until", "pairs")
    assert "1 same and 1 different" in told and "contradict 1 of them" in told and " and ".join(surest) in told
    cli("review", run.out, "--export", tmp_path / "q.csv", "--show", "ward_name")
    assert all(row["right_Ward Name"] == f"ward of {row['id_right']}" for row in rows_of(tmp_path / "q.csv"))
    assert "wards" in cli("review", run.out, "--export", tmp_path / "r.csv", "--show", "wards", status=2)
