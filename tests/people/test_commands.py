"""The commands on a run of three sources, from `init` to `export`."""

import json
import re
import shutil

import pandas as pd
import pytest

from people.sources import pairs_within
from review.conftest import cli  # noqa: F401


def test_init_then_link_finds_the_people_of_three_files(tables, tmp_path, cli):  # noqa: F811
    for name, table in tables.items():
        table.drop(columns="person").to_csv(tmp_path / f"{name}.csv", index=False)
    cli("init", *(tmp_path / f"{name}.csv" for name in tables), "--out", tmp_path / "link.toml")
    shutil.move(tmp_path / "visits.csv", tmp_path / "moved.csv")
    cli("link", tmp_path / "link.toml", "--input", f"visits={tmp_path / 'moved.csv'}", "--out", tmp_path / "run")
    records = pd.read_parquet(tmp_path / "run/records").merge(pd.concat(tables.values())[["id", "person"]])
    found, true = (pairs_within(records.astype({name: str}), name) for name in ("cluster", "person"))
    assert len(found ^ true) < 0.025 * len(true)
    assert set(records.side[records.duplicated(["side", "cluster"])]) == {"visits"}


def test_evaluate_scores_clusters_against_each_records_person(spine, made, tmp_path, cli):  # noqa: F811
    run = shutil.copytree(spine.folder, tmp_path / "run")
    made.people.to_pandas().to_csv(tmp_path / "people.csv", index=False)
    scored = json.loads(cli("evaluate", run, tmp_path / "people.csv", "--json"))["clusters"]
    assert [scored["false"], scored["missed"]] == [*map(len, spine.errors())]
    people, clusters = ({*map(frozenset, spine.records.groupby(own).groups.values())} for own in ("person", "cluster"))
    assert (scored["people"], scored["clusters"], scored["exact"]) == tuple(
        map(len, (people, clusters, people & clusters))
    )


def test_explain_gives_the_runs_own_figures_for_every_two_sources(spine, cli):  # noqa: F811
    for _, pair in spine.pairs.query("decision == 'link'").drop_duplicates(["source_left", "source_right"]).iterrows():
        names = f"{pair.source_right}:{pair.id_right}", f"{pair.source_left}:{pair.id_left}"
        found = json.loads(cli("explain", spine.folder, *names, "--json"))
        assert (found["weight"], found["probability"]) == pytest.approx((pair.weight, pair.probability), abs=1e-3)
    assert "census:" in cli("explain", spine.folder, pair.id_left, status=2)


def test_answers_from_a_sheet_join_and_part_people(spine, tmp_path, cli):  # noqa: F811
    run = shutil.copytree(spine.folder, tmp_path / "run")
    cli("review", run, "--export", tmp_path / "sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv", dtype=str)
    ids = [sheet[name].str.split(":").str[1] for name in ("id_left", "id_right")]
    same = spine.records.person[ids[0]].to_numpy() == spine.records.person[ids[1]].to_numpy()
    assert same.any() and not same.all()
    sheet.assign(label=["match" if own else "nonmatch" for own in same]).to_csv(tmp_path / "sheet.csv", index=False)
    cli("review", run, "--import", tmp_path / "sheet.csv")
    from arealink import link
    from arealink.runs.finished import Finished

    cluster = link(None, None, Finished.at(str(run)).spec, out=run).records.set_index("id").cluster
    assert [cluster[left] == cluster[right] for left, right in zip(*ids, strict=True)] == same.tolist()


@pytest.mark.parametrize("rows", ["records", "links", "people"])
def test_export_has_every_source(spine, tables, rows, tmp_path, cli):  # noqa: F811
    cli("export", spine.folder, "--rows", rows, "--out", tmp_path / "out.parquet")
    table = pd.read_parquet(tmp_path / "out.parquet")
    if rows == "records":
        assert table.set_index("id").cluster.to_dict() == spine.records.cluster.to_dict()
        assert table.dropna(subset="visit_date").set_index("id").visit_date.to_dict() == dict(
            zip(tables["visits"].id, tables["visits"].visit_date, strict=True)
        )
    elif rows == "links":
        assert len(table) == spine.summary["links"]
    else:
        assert sorted(table.cluster) == sorted(set(spine.records.cluster))


def test_the_report_shows_each_pairing(spine):
    page = (spine.folder / "report.html").read_text()
    (table,) = re.findall(r'(?s)<table id="pairings">.*?</table>', page)
    assert re.findall(r"<th>(.*?)</th>", table) == [
        "census and survey",
        "census and visits",
        "survey and visits",
        "visits",
    ]
    assert all(f"<td>{each['links']:,}</td>" in table for each in spine.summary["pairings"])
    assert f"of {spine.summary['people']:,} people" in page
