"""No command removes or overwrites a file that it did not write."""

import os
import shutil
from pathlib import Path

import pytest

from arealink.cli import demo, main
from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.runs.writer import Run
from arealink.text.interface import new_folder
from pipeline.runs import ROOT, Output, census, run

SAMPLES = ROOT / "tests" / "samples"
MINE = b"my own work"


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def plant(path, contents=MINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def link(folder):
    return run(None, None, SAMPLES / "sample.toml", folder)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return link(tmp_path_factory.mktemp("fresh") / "run").folder


@pytest.fixture(params=["with a manifest", "of the first release"])
def earlier(request, fresh, tmp_path):
    return shutil.copytree(fresh if request.param == "with a manifest" else SAMPLES / "format1", tmp_path / "run")


IN_THE_WAY = [
    *("pairs/notes.txt", "pairs/mine.parquet", "pairs/part-00007.parquet", "records/old/part-00000.parquet"),
    *("patterns/a.csv", "rescored/pairs.parquet", "groups.csv", "evaluation.json", "report.html", "areas.csv"),
    *("model.json", "summary.json", "rescored"),
]


@pytest.mark.parametrize("path", IN_THE_WAY)
def test_a_file_in_the_way_of_the_results_stops_a_rerun_before_any_work(earlier, path):
    plant(earlier / path)
    before = everything(earlier)
    with pytest.raises(InputError, match=f"run/{path} .* Move it"):
        link(earlier)
    assert everything(earlier) == before


def test_groups_copied_from_another_run_are_not_taken_for_this_runs(earlier, paths, tmp_path):
    shutil.copy(run(*paths, census(groups=["sex"]), tmp_path / "other").folder / "groups.csv", earlier)
    with pytest.raises(InputError, match=r"groups\.csv is not a file that arealink wrote"):
        link(earlier)


def test_files_that_are_not_in_the_way_are_kept_and_all_that_is_stale_of_ours_goes(earlier, paths):
    stage = next(earlier.glob("work/count-*")).name
    names = ["notes.txt", "pairs/.DS_Store", "records/_README", "work/notes.txt", "work/mine/part-00000.parquet"]
    names += [f"work/{stage}/notes.txt", f"work/{stage}/patterns/2020-01.parquet", "work/draft/letter.txt"]
    names += ["work/draft/pairs/mine.parquet", "work/input-left/people.csv"]
    planted = [plant(earlier / name) for name in names]
    output = run(*paths, census(), earlier)
    assert output.links and [path.read_bytes() for path in planted] == [MINE] * len(names)
    current = {earlier / "work" / name for name in output.summary["stages"].values()}
    left = [path for path in everything(earlier / "work") if not current & set(path.parents)]
    assert sorted(left) == sorted(path for path in planted if "work" in path.parts[len(earlier.parts) :])


def test_a_file_put_in_the_way_during_a_run_is_kept_with_the_earlier_results(earlier, monkeypatch):
    before, draft = Output(earlier).results(), Run.draft
    monkeypatch.setattr(Run, "draft", lambda self: (plant(earlier / "groups.csv"), draft(self))[1])
    with pytest.raises(InputError, match=r"groups\.csv"):
        link(earlier)
    assert Output(earlier).results() == before | {"groups.csv": MINE}


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        ("report.html", ["report"]),
        ("evaluation.json", ["evaluate", SAMPLES / "answers.csv"]),
        ("audit.json", ["audit", "--result"]),
        ("rescored/notes.txt", ["rescore", "--labels", SAMPLES / "answers.csv"]),
        ("answers.jsonl", ["review", "--import", SAMPLES / "answers.csv"]),
    ],
)
def test_the_commands_on_a_finished_run_refuse_to_overwrite_a_file(earlier, capsys, path, arguments):
    plant(earlier / path)
    before = everything(earlier)
    assert command(arguments[0], earlier, *arguments[1:]) == 2
    assert f"{path} " in capsys.readouterr().err and everything(earlier) == before


def test_what_those_commands_wrote_is_ours_to_replace(earlier, tmp_path):
    sheet = tmp_path / "sample.csv"
    assert command("audit", earlier, "--export", sheet) == 0
    sheet.write_text(sheet.read_text().replace('",,', '",same,', 1))
    assert command("audit", earlier, "--import", sheet) == 0 and (earlier / "audit.json").exists()
    for _ in range(2):
        assert command("report", earlier, "--truth", SAMPLES / "answers.csv") == 0
        assert command("audit", earlier, "--result") == 0
    assert link(earlier).links and not (earlier / "evaluation.json").exists()
    assert command("audit", earlier, "--result") == 0


def test_a_file_in_pairs_is_not_read_as_pairs(earlier, capsys):
    assert command("evaluate", earlier, SAMPLES / "answers.csv") == 0
    alone = capsys.readouterr().out
    shutil.copy(earlier / "pairs/part-00000.parquet", earlier / "pairs/copy.parquet")
    plant(earlier / "groups.csv")
    assert command("evaluate", earlier, SAMPLES / "answers.csv") == 0 == command("report", earlier)
    assert capsys.readouterr().out.startswith(alone)


def test_a_sheet_of_labels_with_no_label_yet_is_moved_aside(earlier):
    sheet = b"id_left,id_right,label,note\nA1,B1,,ask the registrar\n"
    plant(earlier / "labels.csv", sheet)
    assert command("review", earlier, "--import", SAMPLES / "answers.csv") == 0
    assert [path.read_bytes() for path in earlier.glob("labels-*.csv")] == [sheet]


@pytest.mark.parametrize("listed", [True, False], ids=["with a manifest", "of the first release"])
def test_a_second_demo_replaces_its_own_files_and_no_others(tmp_path, monkeypatch, listed):
    monkeypatch.setattr(demo, "RECORDS", 500)
    monkeypatch.setattr(demo, "AREAS", 2)
    out = tmp_path / "demo"
    assert command("demo", "--out", out) == 0
    if not listed:
        for name in ("arealink.json", "summary.json", "model.json", "aggregates.json"):
            shutil.copy(SAMPLES / "format1" / name, out)
    configuration = (out / "simulated/census.toml").read_bytes()
    for name, contents in (("census.toml", configuration + b"[decision]\nlink = 0.5\n"), ("mine.csv", MINE)):
        plant(out / "simulated" / name, contents)
        before = everything(out)
        assert command("demo", "--out", out) == 2 and everything(out) == before
        os.remove(out / "simulated" / name)
        plant(out / "simulated/census.toml", configuration)
    assert command("demo", "--out", out) == 0


def test_a_failed_text_command_removes_only_its_own_output(tmp_path):
    with pytest.raises(ZeroDivisionError), new_folder(tmp_path / "out") as folder:
        for name in ("model.json", "arrays.npz", "part-00000-00000.parquet", "notes.txt"):
            plant(Path(folder.uri, name))
        raise ZeroDivisionError
    assert Folder.at(tmp_path / "out").names() == ["notes.txt"]
