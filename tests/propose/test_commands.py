"""init, blocks and demo, as a user runs them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import arealink
from arealink.cli import demo, main
from arealink.config import load


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def test_init_quotes_any_heading_shows_no_person_and_never_overwrites(people, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    odd = 'last "name" \\ #\n[left]\x1b'
    frame = people[0].head(400).rename(columns={"last_name": odd}).assign(**{"x\nid = 1": "same"})
    frame.to_parquet("my people.parquet")
    assert run("init", "my people.parquet", "--out", "conf/link.toml") == 0
    text, shown = Path("conf/link.toml").read_text(), capsys.readouterr().out
    assert "\x1b" not in text + shown
    assert not [name for name in frame[odd].dropna() if len(name) > 4 and name in text + shown]
    assert run("init", "my people.parquet", "--out", "conf/link.toml") == 2
    assert Path("conf/link.toml").read_text() == text
    monkeypatch.chdir("/")
    spec = load(tmp_path / "conf/link.toml")
    assert [field.column for field in spec.fields.values() if field.role == "surname"] == [odd]
    assert len(arealink.link(None, None, spec).records) == 400


def test_init_asks_about_ambiguous_dates_and_refuses_files_with_nothing_in_common(people, tmp_path, capsys):
    frame = people[0].head(400).assign(dob=[f"{k % 12 + 1}/{k % 11 + 1}/{1930 + k % 70}" for k in range(400)])
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert run("init", tmp_path / "a.csv", "--out", tmp_path / "a.toml") == 0
    assert "date_order" in capsys.readouterr().out
    assert load(tmp_path / "a.toml").left.date_order is None
    pd.DataFrame({"colour": ["red", "blue"] * 20}).to_csv(tmp_path / "b.csv", index=False)
    assert run("init", tmp_path / "a.csv", tmp_path / "b.csv", "--out", tmp_path / "b.toml") == 2
    assert not (tmp_path / "b.toml").exists()


def test_init_refuses_a_file_with_no_header_until_told_and_then_keeps_its_first_person(people, tmp_path, capsys):
    columns = ["first_name", "last_name", "street"]
    frame = people[0][columns].dropna().head(400)
    frame.iloc[0] = first = ["ZEBULON", "QUIXOTE", "OLD RECTORY"]
    frame.to_csv(tmp_path / "a.csv", index=False, header=False)
    frame[1:].to_csv(tmp_path / "b.csv", index=False)
    arguments = ("init", tmp_path / "a.csv", tmp_path / "b.csv", "--out", tmp_path / "a.toml")
    assert run(*arguments) == 2
    said = capsys.readouterr().err
    assert "--header no" in said and "[left]" not in said
    assert run(*arguments, "--header", "no", "--header", "yes") == 0
    assert run("link", tmp_path / "a.toml", "--out", tmp_path / "run") == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["records"] == {"left": 400, "right": 399}
    shown = [tmp_path / name for name in ("a.toml", "run/summary.json", "run/model.json", "run/report.html")]
    said += "".join([*capsys.readouterr(), *(path.read_text() for path in shown)])
    assert [value for value in first if value in said] == []


def test_init_names_its_own_option_for_an_encoding(tmp_path, capsys):
    (tmp_path / "a.csv").write_bytes("name,town\nMüller,Köln\n".encode("windows-1252"))
    assert run("init", tmp_path / "a.csv", "--out", tmp_path / "a.toml") == 2
    said = capsys.readouterr().err
    assert "--encoding windows-1252" in said and "[left]" not in said


def test_blocks_counts_what_a_join_does(people):
    left, right, _ = people
    keys = [["phone"], ["zip", "dob"]]
    config = {"id": "id", "passes": keys, "fields": {"phone": "phone", "zip": "postcode", "dob": "category"}}
    with arealink.stages(left, right, config) as stages:
        preview = stages.blocks()
    joins = [left.dropna(subset=key).merge(right, on=key) for key in keys]
    assert [each.pairs for each in preview.passes] == [len(join) for join in joins]
    both = pd.concat(joins)
    assert preview.unreached == {"left": len(left) - both.id_x.nunique(), "right": len(right) - both.id_y.nunique()}
    assert preview.keyless["left"] == (left.phone.isna() & (left.zip.isna() | left.dob.isna())).sum()
    assert preview.refusal is None


def test_blocks_names_the_block_for_which_a_job_would_be_refused(tmp_path, capsys):
    pd.DataFrame({"zip": ["00000"] * 100 + ["12345", "12345", "54321", None], "n": 1}).to_csv(tmp_path / "a.csv")
    (tmp_path / "a.toml").write_text('passes = ["zip"]\nfields.zip = "postcode"\nwork.max_pairs = 1000\n')
    assert run("blocks", tmp_path / "a.toml", "--left", tmp_path / "a.csv") == 0
    shown = capsys.readouterr().out
    assert "zip: 4,951 pairs in 2 blocks\n    zip 00000: 100 records" in shown
    assert "No pass reaches 2 of the 104 left records; 1 of them" in shown
    assert "would be refused" in shown


def test_demo_runs_twice_and_leaves_a_users_own_run_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "RECORDS", 1_000)
    monkeypatch.setattr(demo, "AREAS", 4)
    out = tmp_path / "demo"
    assert run("demo", "--out", out) == run("demo", "--out", out) == 0
    assert json.loads((out / "evaluation.json").read_text())["probability"]["f1"] > 0.97
    assert (out / "report.html").exists()
    (out / "simulated").rename(tmp_path / "elsewhere")
    summary = (out / "summary.json").read_text()
    assert run("demo", "--out", out) == 2
    assert (out / "summary.json").read_text() == summary
