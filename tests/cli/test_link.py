"""`arealink link` and the step jobs, as a user calls them."""

import json
import runpy
import subprocess
import sys
import tomllib
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import arealink
from arealink.cli import main
from arealink.review.explain import explain
from arealink.simulate import generate
from pipeline.runs import CONF, ROOT, Output, assert_same, rewrite

DATA = generate(records=300, areas=2, zip_size=60, seed=1)
LEFT, RIGHT = DATA.census["id"].to_pylist(), DATA.survey["id"].to_pylist()
PERSONAL = {
    value
    for name in ("first_name", "last_name", "dob", "street", "phone")
    for value in DATA.census[name].drop_null().to_pylist()
    if len(value) > 4
}
FILES = ("job.toml", "--left", "left.csv", "--right", "right.csv", "--out", "run")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.toml").write_text(CONF.read_text())
    pyarrow.csv.write_csv(DATA.census, "left.csv")
    pyarrow.csv.write_csv(DATA.survey, "right.csv")


@pytest.fixture
def link(capfd):
    """The exit status and all that was printed, which never holds a personal value."""

    def link(*options):
        with pytest.raises(SystemExit) as stop:
            main(["link", *FILES, *options])
        said = "".join(capfd.readouterr())
        assert not [value for value in PERSONAL if value in said]
        return stop.value.code, said

    return link


def write(name, text):
    return lambda: Path(name).write_text(text)


def left(table):
    return lambda: pyarrow.csv.write_csv(table, "left.csv")


def append(name, text):
    return lambda: Path(name).write_bytes(Path(name).read_bytes() + text)


def labels(*rows):
    return write("labels.csv", "\n".join(["id_left,id_right,label", *rows]))


def constraints(text):
    return append("job.toml", f"[model]\nconstraints = [{text}]".encode())


def nothing():
    pass


LABELS = ("--labels", "labels.csv")
MODEL = ("--model", "model.json")
NAME = min(PERSONAL, key=lambda value: (not value.isalpha(), value))
FAULTS = {
    "no file": (nothing, ("--left", "absent.csv"), "absent.csv"),
    "no column": (left(DATA.census.drop_columns("last_name")), (), 'no column "last_name"'),
    "no header": (lambda: write("left.csv", Path("left.csv").read_text().partition("\n")[2])(), (), "left.csv"),
    "no records": (left(DATA.census.slice(0, 0)), (), "no records"),
    "no bytes": (write("left.csv", ""), (), "left.csv"),
    "not Parquet": (write("left.parquet", NAME), ("--left", "left.parquet"), "left.parquet"),
    "a ragged row": (append("left.csv", f"x,{NAME}\n".encode()), (), "left.csv"),
    "not UTF-8": (append("left.csv", f"x,1,1,{NAME}\xe9,,,,,,,\n".encode("latin-1")), (), "encoding"),
    "a repeated id": (left(rewrite(DATA.census, id=lambda k, row: NAME if k in (3, 9) else row["id"])), (), "4 and 10"),
    "an empty id": (left(rewrite(DATA.census, id=lambda k, row: " " if k == 6 else row["id"])), (), "in record 7"),
    "an unknown key": (append("job.toml", b"[model]\nclases = 2"), (), 'Did you mean "classes"'),
    "an unknown function": (
        append("job.toml", b'x = { column = "street", role = "text", function = "no:such", levels = ["function 1"] }'),
        (),
        "no:such",
    ),
    "too many pairs": (append("job.toml", b"[work]\nmax_pairs = 10"), (), "raise max_pairs"),
    "an unknown engine": (nothing, ("--engine", "duck"), "local or spark"),
    "an unknown master": (nothing, ("--master", "lokal"), "not a Spark master"),
    "a master for the local engine": (nothing, ("--engine", "local", "--master", "local"), "no Spark master"),
    "a format for Spark": (write("left.orc", ""), ("--left", "left.orc"), "--engine spark"),
    "out is a file": (nothing, ("--out", "left.csv"), "is a file"),
    "out is under a file": (nothing, ("--out", "left.csv/run"), "left.csv/run"),
    "out holds other things": (nothing, ("--out", "."), "not an arealink run"),
    "out has another's marker": (write("arealink.json", "[]"), ("--out", "."), "not an arealink run"),
    "out is of a later format": (write("arealink.json", '{"format": 99}'), ("--out", "."), "Upgrade"),
    "out has an unknown scheme": (nothing, ("--out", "nowhere://run"), "cannot reach"),
    "no model": (nothing, MODEL, "model.json"),
    "not a model": (write("model.json", "[1]"), MODEL, "not an arealink model"),
    "a later model": (write("model.json", '{"format": 99}'), MODEL, "Upgrade"),
    "no labels": (nothing, LABELS, "labels.csv"),
    "an unknown label": (labels(f"{LEFT[0]},{RIGHT[0]},{NAME}"), LABELS, "row 2"),
    "a label of an unknown id": (labels(f"{NAME},{RIGHT[0]},match"), LABELS, "not in the input"),
    "opposite labels": (labels(f"{LEFT[0]},{RIGHT[0]},yes", f"{LEFT[0]},{RIGHT[0]},no"), LABELS, "opposite"),
    "two matches": (labels(f"{LEFT[0]},{RIGHT[0]},1", f"{LEFT[0]},{RIGHT[1]},1"), LABELS, "one-to-one"),
    "crossed bounds": (constraints("{ at_least = 0.6, at_most = 0.4 }"), (), "constraint"),
    "shares past one": (constraints('{ at_least = 0.7 }, { class = "other", at_least = 0.7 }'), (), "constraint"),
    "levels past one": (
        constraints(", ".join(f'{{ field = "dob", levels = ["{own}"], at_least = 0.7 }}' for own in ("exact", "typo"))),
        (),
        "constraint",
    ),
    "an unknown level": (constraints('{ field = "sex", levels = ["near"], at_most = 0.1 }'), (), "near"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_is_explained_with_status_2_and_nothing_is_lost(link, fault):
    prepare, options, message = FAULTS[fault]
    prepare()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, said = link(*options)
    assert status == 2 and message in said.partition("error: ")[2] and "Traceback" not in said
    assert {path: path.read_bytes() for path in Path().iterdir() if path.name != "run"} == before
    assert not Path("run/summary.json").exists()


def test_a_run_folder_inside_the_input_folder_is_no_part_of_the_input(link):
    Path("people").mkdir()
    Path("left.csv").rename("people/left.csv")
    for _ in range(2):
        assert link("--left", "people", "--out", "people/run")[0] == 0
    assert Output(Path("people/run")).summary["records"]["left"] == len(LEFT)


def shortened(value):
    """Copies of a JSON value, each with one array cut short. Of an array of arrays, the first within is cut too."""
    if isinstance(value, dict):
        yield from ({**value, key: cut} for key, item in value.items() for cut in shortened(item))
    elif isinstance(value, list) and value:
        yield value[:-1]
        yield from ([cut, *value[1:]] for cut in shortened(value[0]))
        yield from [[each[:-1] for each in value]] if all(isinstance(each, list) and each for each in value) else []


def test_a_model_with_any_array_cut_short_is_refused_by_name(link):
    assert link("--out", "first")[0] == 0
    model = json.loads(Path("first/model.json").read_text())
    cuts = [cut for cut in shortened(model) if cut["ignored"] == model["ignored"]]
    assert len(cuts) > 30
    for cut in cuts:
        Path("first/cut.json").write_text(json.dumps(cut))
        status, said = link("--model", "first/cut.json")
        assert status == 2 and "error: first/cut.json " in said


def test_a_limit_on_the_size_of_files_is_named():
    limited = ["sh", "-c", 'ulimit -f 16 && exec "$@"', "sh", sys.executable, "-m", "arealink", "link", *FILES]
    done = subprocess.run(limited, capture_output=True, text=True)
    assert done.returncode == 2 and "ulimit -f" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("allocate", [np.empty, pa.allocate_buffer], ids=["numpy", "arrow"])
def test_running_out_of_memory_in_a_task_is_named(link, monkeypatch, allocate):
    monkeypatch.setattr("arealink.pipeline.standardise.hash_text", lambda _: allocate(1 << 58))
    status, said = link()
    assert status == 2 and "error: there is not enough memory" in said


def test_what_is_not_used_is_counted_with_the_name_of_its_file(link):
    def born(k, row):
        return "unclear" if k == 1 else f"{date.today().year + 40}-03-28" if k % 4 == 0 else row["dob"]

    left(rewrite(DATA.census, dob=born))()
    header, *lines = Path("left.csv").read_text().splitlines()
    units = ",".join("yyyy-mm-dd" if name == "dob" else "text" for name in DATA.census.column_names)
    Path("left.csv").write_text("\n".join([header, units, *lines, f"Total,,,,,,,,{len(LEFT)},,"]))
    status, said = link("--left", str(Path("left.csv").resolve()))
    output, late = Output(Path("run")), len(LEFT[::4])
    assert status == 0 and output.summary["records"]["left"] == len(LEFT)
    assert {each["reason"]: (each["field"], each["count"], each["files"]) for each in output.summary["unused"]} == {
        "not a record": (None, 2, ["left.csv"]),
        "unparsed": ("dob", 1, ["left.csv"]),
        "in the future": ("dob", late, ["left.csv"]),
    }
    for note in ("2 rows of left.csv", "1 value of dob in left.csv", f"{late} values of dob in left.csv (left) lie in"):
        assert f"Note: {note}" in said
    assert {row["level_dob"] for (own, _), row in output.pairs.items() if own in LEFT[::4]} == {"missing"}
    assert str(Path.cwd()) not in Path("run/report.html").read_text()


def test_a_column_that_cannot_be_read_is_refused_with_the_name_of_its_file(link):
    left(rewrite(DATA.census, dob=lambda k, row: "unclear"))()
    assert '"dob" in the left file (left.csv)' in link()[1]


def test_a_failed_rerun_leaves_the_earlier_results_whole(link):
    status, said = link()
    before = Output(Path("run")).results()
    assert status == 0 and f"{json.loads(before['summary.json'])['links']} links" in said and "report.html" in before
    assert not [value for value in PERSONAL if value.encode() in before["summary.json"] + before["model.json"]]
    left(pa.concat_tables([DATA.census] * 2))()
    assert link()[0] == 2
    assert Output(Path("run")).results() == before


def test_each_step_job_stops_after_its_stage_and_the_next_goes_on_from_it(link, monkeypatch, capfd):
    assert link("--out", "whole")[0] == 0
    steps = {"count_patterns": "patterns", "estimate": "model.json", "score": "summary.json", "report": "report.html"}
    for number, job in enumerate(steps, 1):
        monkeypatch.setattr(sys, "argv", [job, *FILES])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(ROOT / "jobs" / f"{job}.py"), run_name="__main__")
        assert stop.value.code == 0
        assert [name for name in steps.values() if Path("run", name).exists()] == [*steps.values()][:number]
        assert ("count: already done" in capfd.readouterr().err) == (number > 1)
    assert_same(Output(Path("whole")), Output(Path("run")))


def test_a_finished_run_keeps_only_what_later_commands_need_unless_asked(link):
    def size(run):
        return sum(path.stat().st_size for path in Path(run, "work").rglob("*.arrow"))

    assert link()[0] == 0
    first, pair = Output(Path("run")), min(Output(Path("run")).links)
    assert first.links and explain("run", *pair).decision == "link"
    assert "count: already done" not in link()[1]
    assert Output(Path("run")).links == first.links
    config = tomllib.loads(Path(FILES[0]).read_text()) | {"work": {"keep_stages": True}}
    arealink.link(FILES[2], FILES[4], config, out="kept")
    assert size("run") < 0.5 * size("kept")
