import http.client
import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from arealink.labels.answers import latest, read_entries
from arealink.review.audit import open_sample
from arealink.review.journal import open_journal
from arealink.review.server import Server
from arealink.review.session import ReviewSession
from browser import chromium, page_of


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@contextmanager
def serving(run, sample=None, reviewers=()):
    with (
        open_journal(run.records.run) as journal,
        Server(ReviewSession(run.records, journal, sample), 0, reviewers) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def post(url, action, body=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request(
        "POST", parts.path + action, json.dumps(body or {}), {"Content-Type": "application/json", **headers}
    )
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def press(page, key):
    with page.expect_response("**/*"):
        page.keyboard.press(key)
    return shown(page)


def shown(page):
    page.wait_for_selector("body[aria-busy=false]")
    return tuple(page.locator("#pair th[scope=row]").all_text_contents())


def stored(run):
    return {pair: answer.label for pair, answer in latest(read_entries(run.records.run.folder)).items()}


def test_the_keyboard_answers_undoes_and_turns_to_rivals(browser, run):
    with serving(run) as server, page_of(browser) as page:
        page.goto(server.url())
        first = shown(page)
        rival = press(page, "1")
        assert len({*first, *rival}) == 3
        assert press(page, "Escape") == first
        second = press(page, "s")
        assert stored(run) == {first: "match"} and not {*first} & {*second}
        third = press(page, "d")
        press(page, "u")
        assert stored(run) == {first: "match", second: "nonmatch", third: "unsure"}
        assert [press(page, "z"), press(page, "z")] == [third, second]
        assert stored(run) == {first: "match"}
        page.reload()
        assert shown(page) == second and page.inner_text("#count").startswith("1 answered")


def test_names_and_ids_stay_text_and_differences_are_marked(browser, run):
    typo = next(pair for pair, row in run.pairs().items() if row["level_first_name"] == "typo")
    with serving(run) as server, page_of(browser) as page:
        page.goto(server.url())
        shown(page)
        for pair, text in ((("=1+1", "R0a"), "<script>alert(1)</script>"), (("<b>id</b>", "R4a"), "<b>id</b>")):
            page.evaluate("pair => ask('view', {pair})", list(pair))
            assert shown(page) == pair and text in page.inner_text("#case")
            assert page.locator("#case script, #case b").count() == 0
            assert "".join(page.locator("#pair mark").all_inner_texts()).strip() == "JR"
        page.evaluate("pair => ask('view', {pair})", list(typo))
        assert page.locator("#pair td:nth-child(2) mark").count() > 0


def test_an_audit_hides_the_runs_opinion(browser, run):
    sample = open_sample(run.records, 12)
    with serving(run, sample) as server, page_of(browser) as page:
        page.goto(server.url())
        for drawn in sample.drawn:
            assert shown(page) == drawn.pair
            assert "%" not in page.inner_text("main") and "likely" not in page.inner_text("main")
            press(page, "s")
        assert page.inner_text("h1") == "All done"


def test_a_case_has_both_households_and_the_rivals_of_both_records(run):
    pairs, people = run.pairs(), {row["id"]: row for table in run.tables.values() for row in table.to_pylist()}
    with open_journal(run.records.run) as journal:
        session, mates = ReviewSession(run.records, journal), 0
        for pair in [pair for pair, row in pairs.items() if row["decision"] == "review"][:10]:
            for side, drawn in enumerate(session.view(pair)["case"]["sides"]):
                assert {p for p in pairs if p[side] == pair[side]} <= {pair, *(r["pair"] for r in drawn["rivals"])}
                assert ["".join(c["pieces"]) for c in drawn["record"]["cells"]][2] == people[pair[side]]["last_name"]
                own = people[pair[side]]
                there = {
                    i for i, p in people.items() if i[0] == own["id"][0] and own["phone"] and p["phone"] == own["phone"]
                }
                assert there - {own["id"]} <= {mate["id"] for mate in drawn["housemates"]}
                mates += len(there) > 1
        assert mates


def test_only_the_page_itself_is_served(run):
    answer = {"pair": ["007", "R1a"], "label": "match"}
    with serving(run) as server:
        assert server.server_address[0] == "127.0.0.1"
        assert post(server.url().replace(server.tokens[""], "wrong"), "answer", answer)[0] == 403
        assert post(server.url(), "answer", answer, Host="other.invalid")[0] == 403
        assert post(server.url(), "answer", answer, Origin="http://other.invalid")[0] == 403
        assert post(server.url(), "answer", answer, **{"Content-Type": "text/plain"})[0] == 400
        assert post(server.url(), "answer", {**answer, "label": "perhaps"})[0] == 400
        assert post(server.url(), "answer", {**answer, "pair": ["007", "nobody"]})[0] == 409
        assert stored(run) == {}
        assert post(server.url(), "answer", answer)[0] == 200


def test_killing_the_server_loses_no_answer_and_it_has_logged_no_one(run):
    command = [sys.executable, "-m", "arealink", "review", str(run.out)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            url, given = process.stdout.readline().split()[1], {}
            view = json.loads(post(url, "view")[1])
            for label in ("match", "nonmatch", "unsure"):
                given[tuple(view["case"]["pair"])] = label
                view = json.loads(post(url, "answer", {"pair": view["case"]["pair"], "label": label})[1])
        finally:
            process.send_signal(signal.SIGKILL)
        assert process.stdout.read() == "Each answer is saved as it is given. Stop with Ctrl-C.\n"
    assert stored(run) == given and list(run.labels().values()) == list(given.values())
    with open_journal(run.records.run) as journal:
        assert list(ReviewSession(run.records, journal).view()["case"]["pair"]) == view["case"]["pair"]
