"""The run folder: what is reused, and what a kill, a full disk or a second run leaves."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count
from types import SimpleNamespace

import pyarrow.csv
import pytest

from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.runs import lease
from arealink.runs.finished import Finished
from arealink.runs.writer import Run, open_run
from arealink.schemas.stages import Counted, Estimated, Scored
from pipeline.runs import CONF, Output, assert_same, census, rewrite, run, save

STAGES = ["read", "standardise", "count", "labels", "estimate", "score", "resolve"]


@dataclass
class Note:
    text: str


class Killed(BaseException):
    pass


@pytest.fixture
def made(monkeypatch):
    """The stages that were worked out rather than found."""
    names, stage = [], Run.stage

    def noting(self, name, after, depends_on, kind, work, *contents):
        return stage(self, name, after, depends_on, kind, lambda own: (names.append(name), work(own))[1], *contents)

    monkeypatch.setattr(Run, "stage", noting)
    return names


@pytest.fixture
def earlier(plain, tmp_path):
    return shutil.copytree(plain.folder, tmp_path / "run")


@pytest.mark.parametrize(
    ("changes", "first"),
    [
        ({}, None),
        ({"decision": {"link": 0.5}}, None),
        ({"model": {"areas": "pooled"}}, "estimate"),
        ({"cardinality": "many-to-many"}, "estimate"),
        ({"passes": ["zip"]}, "standardise"),
        ({"fields": {"last_name": "surname", "dob": "birth_date"}, "passes": ["zip"]}, "read"),
    ],
)
def test_only_the_stages_that_a_change_reaches_are_made_again(paths, earlier, made, tmp_path, changes, first):
    (earlier / "notes.txt").write_text("mine")
    updated = run(*paths, census(**changes), earlier)
    assert made == (STAGES[STAGES.index(first) :] if first else [])
    assert_same(updated, run(*paths, census(**changes), tmp_path / "fresh"))
    assert sorted(os.listdir(earlier / "work")) == sorted(updated.summary["stages"].values())
    assert (earlier / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 0)], ids=["lost", "emptied"])
def test_a_stage_that_has_lost_a_part_is_made_again_with_those_after_it(plain, paths, earlier, made, damage):
    damage(next(earlier.glob("work/count-*/partitions/*.arrow")))
    with pytest.raises(InputError, match="has lost some of work/"):
        Finished.at(str(earlier)).stage("count", Counted)
    assert_same(plain, run(*paths, census(work={"partitions": 3}), earlier))
    assert made == STAGES[2:]


def test_results_are_on_the_disk_before_they_have_their_names(paths, earlier, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file.fileno()).st_ino))
    published = set(run(*paths, census(decision={"link": 0.5}), earlier).results()) - {"arealink.json"}
    assert len(published) > 8 and [name for name in published if (earlier / name).stat().st_ino not in synced] == []


def test_an_input_changed_to_the_same_size_and_time_is_read_again(data, paths, tmp_path):
    path = tmp_path / "left.csv"
    pyarrow.csv.write_csv(data.census, path)
    run(str(path), paths[1], census(), tmp_path / "run")
    before = path.stat()
    path.write_text(path.read_text().replace('"A000', '"Z000'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert {left[0] for left, _ in run(str(path), paths[1], census(), tmp_path / "run").links} == {"Z"}


def test_a_table_is_known_by_its_contents_and_by_their_order_only_where_rows_are_ids(data, paths, made, tmp_path):
    changed = rewrite(data.census, sex=lambda k, row: row["sex"] if k else None)
    backward = changed.take(list(range(len(changed)))[::-1])
    for table, config, again in (
        (data.census, census(), True),
        (data.census, census(), False),
        (changed, census(), True),
        (backward, census(), False),
        (changed, census(id=None), True),
        (changed, census(id=None), False),
        (backward, census(id=None), True),
    ):
        made.clear()
        run(None, paths[1], config, tmp_path / "run", "patterns", tables={"left": table})
        assert ("count" in made) == again


@pytest.mark.parametrize("stage", [*STAGES, "draft"])
def test_a_run_stopped_in_any_stage_goes_on_from_there(plain, paths, made, tmp_path, monkeypatch, stage):
    write_bytes = Folder.write_bytes

    def dying(self, name, data):
        if name in ("done.json", "summary.json") and self.uri.rpartition("/")[2].startswith(stage):
            raise Killed
        write_bytes(self, name, data)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Folder, "write_bytes", dying)
        run(*paths, census(), tmp_path / "run")
    assert not (tmp_path / "run" / "summary.json").exists()
    made.clear()
    assert_same(plain, run(*paths, census(), tmp_path / "run"))
    assert made == STAGES[[*STAGES, "draft"].index(stage) :]


def test_a_killed_process_leaves_nothing_to_wait_for_and_no_half_written_stage(
    plain, paths, made, tmp_path, monkeypatch
):
    command = [sys.executable, "-m", "arealink", "link", CONF, "--left", paths[0], "--right", paths[1]]
    with subprocess.Popen([*command, "--out", tmp_path / "run"]) as process:
        while process.poll() is None and not list((tmp_path / "run").glob("work/count-*")):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL and list((tmp_path / "run").glob("lease-*"))
    monkeypatch.setattr(lease, "time", SimpleNamespace(monotonic=time.monotonic))  # it cannot sleep, so does not wait
    assert_same(plain, run(*paths, census(), tmp_path / "run"))
    assert "read" not in made


def test_publishing_stopped_at_any_point_gives_the_old_results_or_the_new_and_never_a_mix(tmp_path, monkeypatch):
    def publish(out, text, names):
        with open_run(Folder.at(out)) as held:
            held.stage("read", None, text, Note, lambda folder: Note(text))
            draft = held.draft()
            for name in names:
                (draft / "pairs").create().write_bytes(f"part-0000{name}.parquet", text.encode())
            for name in ("areas.csv", "summary.json"):
                draft.write_bytes(name, text.encode())
            held.publish(draft, {"pairs": [f"pairs/part-0000{name}.parquet" for name in names]})
        return Output(out).results()

    def dying(method, calls, limit):
        def call(*arguments):
            if next(calls) == limit:
                raise Killed
            return method(*arguments)

        return call

    monkeypatch.setattr("arealink.runs.writer.leased", nullcontext)  # the "killed" process lives on
    new, unfinished = publish(tmp_path / "new", "new", "01"), 0
    for limit in count():
        out, calls = tmp_path / str(limit), count()
        old = publish(out, "old", "012")
        with monkeypatch.context() as patch:
            for name in ("remove", "move", "write_bytes"):
                patch.setattr(Folder, name, dying(getattr(Folder, name), calls, limit))
            try:
                publish(out, "new", "01")
                break
            except Killed:
                left = Output(out).results()
        unfinished += "summary.json" not in left
        assert left in (old, new) or "summary.json" not in left
        with open_run(Folder.at(out)):
            assert Output(out).results() in (old, new)
    assert unfinished >= 3


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "name", ["part-00000-1-000000000000.arrow", "part-00000-0-000000000000.parquet", "parameters.csv", "summary.json"]
)
def test_a_full_disk_is_named_and_the_earlier_results_stay_whole(data, paths, earlier, tmp_path, monkeypatch, name):
    writing, before = Folder.writing, Output(earlier).results()

    def filling(self, own):
        if own == name and not os.path.lexists(draft := f"{self.uri}/.{own}.{'0' * 32}"):
            os.symlink("/dev/full", draft)
        return writing(self, own)

    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=0))
    monkeypatch.setattr(Folder, "writing", filling)
    with pytest.raises(InputError, match="is full"):
        run(save(data.census.slice(1), tmp_path / "left.parquet"), paths[1], census(work={"partitions": 1}), earlier)
    assert Output(earlier).results() == before


def test_a_second_run_on_one_folder_is_refused_until_the_first_ends(paths, earlier, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 3.0)
    before = Output(earlier).results()
    with open_run(Folder.at(earlier)), pytest.raises(InputError, match="another run"), ThreadPoolExecutor() as pool:
        pool.submit(run, *paths, census(), earlier).result()
    assert Output(earlier).results() == before
    assert run(*paths, census(), earlier).links


def test_the_lease_of_a_run_killed_on_another_machine_lapses_and_a_file_of_a_like_name_stays(earlier, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    for name in (f"lease-{'0' * 32}", "lease-agreement.pdf"):
        (earlier / name).touch()
    with open_run(Folder.at(earlier)):
        assert not (earlier / f"lease-{'0' * 32}").exists()
    assert (earlier / "lease-agreement.pdf").exists()


@pytest.mark.parametrize(
    ("path", "contents", "first"),
    [
        ("score-*/done.json", "", "score"),
        ("score-*/done.json", "[]", "score"),
        ("score-*/done.json", '{"result": {}}', "score"),
        ("estimate-*/model.json", "", "estimate"),
        ("estimate-*/parameters.csv", "", "estimate"),
    ],
)
def test_a_stage_with_a_damaged_file_is_made_again(plain, paths, earlier, made, path, contents, first):
    next(earlier.glob(f"work/{path}")).write_text(contents)
    with pytest.raises(InputError, match="has lost some of work/"):
        Finished.at(str(earlier)).stage(first, {"score": Scored, "estimate": Estimated}[first])
    assert_same(plain, run(*paths, census(), earlier))
    assert made == STAGES[STAGES.index(first) :]


def test_a_stage_whose_result_has_lost_a_field_is_made_again(plain, paths, earlier, made):
    done = next(earlier.glob("work/score-*/done.json"))
    done.write_text(done.read_text().replace('"values"', '"valves"', 1))
    assert_same(plain, run(*paths, census(), earlier))
    assert made == ["score", "resolve"]


def test_an_emptied_summary_is_named_and_a_rerun_replaces_it(plain, paths, earlier):
    (earlier / "summary.json").write_text("")
    with pytest.raises(InputError, match=r"summary\.json is damaged"):
        Finished.at(str(earlier))
    assert_same(plain, run(*paths, census(), earlier))
