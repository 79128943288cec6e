"""Searching a finished run for one record."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import arealink
from update.test_update import SAMPLES, everything


def values(row):
    return {name: value for name, value in row.items() if name not in ("id", "person")}


def test_a_search_gives_the_probability_that_an_update_with_that_record_would(run, standing, batch, tmp_path):
    opened, before = arealink.open(run), everything(run)
    found = {row.id: opened.search(values(row), source="right") for _, row in batch.iterrows()}
    assert everything(run) == before
    doubtful = sorted(found, key=lambda own: min((abs(each.probability - 0.5) for each in found[own]), default=1))
    assert 0.05 < found[doubtful[0]][0].probability < 0.98
    for own in doubtful[:4]:
        copy = shutil.copytree(run, tmp_path / own)
        pairs = arealink.update(copy, batch[batch.id == own], source="right").pairs.query("id_right == @own")
        expected = pairs.query("probability >= 0.01").set_index("id_left")
        assert {each.id: each.probability for each in found[own]} == pytest.approx(dict(expected.probability), abs=0.02)
        for match in found[own]:
            assert match.cluster == standing.records.cluster[match.id]
            assert sum(step.weight for step in match.explanation) == pytest.approx(expected.weight[match.id])
    person = standing.records.person
    right = sum(bool(found[row.id]) and person[found[row.id][0].id] == row.person for row in batch.itertuples())
    assert right >= 0.98 * batch.person.isin(person).sum()


def test_a_few_fields_find_someone_whom_the_run_already_has_in_every_source(run, standing, files):
    opened = arealink.open(run)
    rows = pd.concat([files[0][:20], files[1][:20]]).dropna()
    for row in rows.itertuples():
        found = opened.search({"First Name": row.first_name.lower(), "last_name": row.last_name, "dob": row.dob})
        assert found[0].cluster == standing.records.cluster[row.id] and found[0].probability > 0.5
    assert (
        opened.search({"first_name": "Zebedee", "last_name": "Quartermaine", "dob": pd.Timestamp("1901-02-03")}) == []
    )


def test_searches_go_on_through_an_update_and_then_see_it(run, batch, standing, tmp_path):
    row = batch[~batch.person.isin(standing.records.person)].dropna().iloc[0]
    batch.to_csv(tmp_path / "batch.csv", index=False)
    command = [sys.executable, "-m", "arealink", "update", run, tmp_path / "batch.csv", "--source", "right"]
    updating = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def searching(fresh):
        opened, seen = arealink.open(run), []
        while True:
            ended = updating.poll() is not None
            seen.append(row.id in [each.id for each in (arealink.open(run) if fresh else opened).search(values(row))])
            if ended:
                return seen

    with ThreadPoolExecutor() as threads:
        for seen in threads.map(searching, (False, True)):
            assert seen == sorted(seen) and not seen[0] and seen[-1]
    assert updating.returncode == 0


def test_the_command_shows_the_people_and_names_what_it_cannot_use(run, files, cli):
    row = files[0].dropna().iloc[0]
    given = [f"{name}={row[name]}" for name in ("first_name", "last_name", "dob", "zip")]
    assert json.loads(cli("search", run, *given, "--json"))[0]["cluster"] == f"left:{row.id}"
    assert row.street in cli("search", run, *given)
    assert 'Did you mean "last_name"' in cli("search", run, "last_nme=SMITH", status=2)
    assert "first_name, " in cli("search", run, "colour=red", status=2)
    assert '"dob" cannot be read' in cli("search", run, "dob=soon", status=2)
    assert "arealink update" in cli("search", SAMPLES / "format1", *given, status=2)
