"""The page in Chromium, against the run's own files read with the standard library."""

import csv
import json
import math
import re
import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from arealink.cli import main
from arealink.report import spread


def sheet(run, name):
    with open(run / name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cells(page, rows):
    return page.eval_on_selector_all(rows, "rows => rows.map(row => [...row.cells].map(c => c.textContent.trim()))")


def number(text):
    return float(text.replace(",", "").replace("\N{MINUS SIGN}", "-").rstrip("%"))


def command(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def links(run):
    pairs = pq.read_table(run / "pairs").to_pylist()
    return {(row["id_left"], row["id_right"]): row["area"] for row in pairs if row["decision"] == "link"}


def test_the_first_screen_has_the_counts_the_estimates_and_the_warnings(still, run, summary):
    assert number(still.inner_text("#links .big")) == len(links(run))
    assert number(still.inner_text("#records .big")) == pq.read_table(run / "records").num_rows
    assert number(still.inner_text("#review .big")) == summary["review"]
    for kind in ("false", "missed"):
        shown = map(number, re.findall(r"[\d.,]*\d", still.inner_text(f"#{kind}"))[:3])
        expected = [summary["errors"][f"{kind}_links"][key] for key in ("estimate", "low", "high")]
        assert list(shown) == pytest.approx(expected, abs=0.5)
    assert all(warning in still.inner_text("#attention") for warning in summary["warnings"])
    assert still.locator("#attention").bounding_box()["y"] < 700
    assert still.locator("#truth").count() == 0


def test_the_picture_of_weights_has_each_class_and_both_cutoffs(still, run):
    chart = still.locator("#chart-weights")
    assert chart.locator(".mark-line path").count() == 3
    for name in ("review", "link"):
        weights = sorted(float(row[f"{name}_weight"]) for row in sheet(run, "areas.csv") if row["area"] != "(none)")
        assert f"{name.capitalize()} from {(weights[9] + weights[10]) / 2:.1f}" in chart.text_content()


def test_a_weight_is_log2_of_m_over_chance_and_a_band_adds_to_exact(still, run):
    chance = json.loads((run / "aggregates.json").read_text())["chance"]
    pooled = [row for row in sheet(run, "parameters.csv") if (row["area"], row["class"]) == ("(pooled)", "match")]
    m = {(row["field"], row["level"]): float(row["probability"]) for row in pooled}
    shown = {row[0]: row for row in cells(still, "#field-weights tbody:first-of-type tr")}
    exact, rare = (
        math.log2(m[field, level] / chance[field][level])
        for field, level in (("first_name", "exact"), ("first_name frequency", "rare"))
    )
    assert number(shown["exact"][3]) == pytest.approx(exact, abs=0.051)
    assert number(shown["rare"][3]) == pytest.approx(exact + rare, abs=0.051)


def test_the_areas_can_be_sorted_searched_and_paged(show, run):
    page, areas, rows = show(run), sheet(run, "areas.csv"), "#area-table tbody tr"
    page.click("#area-table th >> text=/^Links$/")
    first = cells(page, rows)
    page.click("#next")
    counts = [number(row[4]) for row in (first + cells(page, rows))[:20]]
    assert counts == sorted((int(row["links"]) for row in areas), reverse=True)[:20]
    page.fill("#search", "01")
    assert {row[0] for row in cells(page, rows)} == {row["area"] for row in areas if "01" in row["area"]}
    page.fill("#search", "")
    page.click("#all")
    assert len(cells(page, rows)) == len(areas)


@pytest.mark.parametrize(
    ("label", "klass", "own_pass"), [("matches", "match", "(all)"), ("other pairs: zip", "other", "zip")]
)
def test_choosing_an_area_shows_its_own_parameters_against_the_pool(show, run, label, klass, own_pass):
    page = show(run)
    page.click("#area-table td >> text=012")
    page.select_option("#detail-class", label=label)
    wanted = (klass, own_pass, "last_name")
    rows = [row for row in sheet(run, "parameters.csv") if (row["class"], row["pass"], row["field"]) == wanted]
    values = {(row["area"], row["level"]): (float(row["probability"]), float(row["standard_error"])) for row in rows}
    shown = cells(page, "#detail-table tbody:nth-of-type(3) tr")[1:]
    assert len(shown) == len({level for _, level in values})
    for level, own, interval, pooled, *_ in shown:
        level = level.removesuffix(" (outlier)")
        p, error = values["012", level]
        expected = [p, max(p - 1.96 * error, 0), min(p + 1.96 * error, 1), values["(pooled)", level][0]]
        assert list(map(number, [own, *interval.split(" to "), pooled])) == pytest.approx(expected, abs=7e-4)
    area = next(row for row in sheet(run, "areas.csv") if row["area"] == "012")
    assert f"converged after {area['iterations']} iterations" in page.inner_text("#facts")
    shown = re.findall(r"Link cutoff\nweight ([\d.]+)", page.inner_text("#facts"))
    assert list(map(float, shown)) == pytest.approx([float(area["link_weight"])], abs=0.051)


def test_a_spoiled_area_is_marked_and_leads_to_its_detail(show, run):
    page = show(run)
    page.click("#agreement >> text=dob")
    lowest = page.locator("#chart-variation .mark-symbol.role-mark path[fill='#c0362c']").first
    lowest.hover()
    assert "area: 017" in page.inner_text("#tip")
    lowest.click()
    assert page.inner_text("#detail-name") == "Area 017"
    assert "dob outlier" in page.inner_text("#facts")
    page.click("#area-table td >> text=018")
    page.click("#attention li:has-text('unusually seldom') >> text=017")
    assert page.inner_text("#detail-name") == "Area 017"


def test_passes_groups_missingness_and_stages_add_up(still, run, summary, people):
    assert sum(number(row[3]) for row in cells(still, "#pass-table tbody tr")) == summary["links"]
    for column in ("sex", "trade"):
        rows = cells(still, f".group:has-text('By {column}') .rates tbody tr")
        assert [sum(number(row[k]) for row in rows) for k in (1, 3)] == [len(table) for table in people[:2]]
    lacking = sum(table["phone"].null_count for table in people[:2]) / sum(map(len, people[:2]))
    shown = {row[0]: row[1] for row in cells(still, "#missing tbody tr")}
    assert number(shown["phone"]) == pytest.approx(100 * lacking, abs=0.1)
    assert {row[0]: number(row[1]) for row in cells(still, "#seconds tr")} == summary["seconds"]
    assert "house_number × street" in still.inner_text("#classes")


def test_evaluating_adds_the_accuracy_to_the_report_and_it_prints(show, run, people, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    assert command("evaluate", copy, run.parent / "truth.parquet") == 0
    page, truth = show(copy), {(row["id_left"], row["id_right"]) for row in people[2].to_pylist()}
    made = set(links(run))
    _, true, false, _, missed, *_ = cells(page, "#scores tbody tr")[0]
    assert list(map(number, (true, false, missed))) == [len(made & truth), len(made - truth), len(truth - made)]
    evaluation = json.loads((copy / "evaluation.json").read_text())
    assert number(page.inner_text("#break-even")) == pytest.approx(100 * evaluation["break_even"], abs=0.051)
    assert page.locator("#chart-calibration .mark-symbol path").count() == len(evaluation["calibration"])
    assert "Break-even point" in page.text_content("#chart-curve")

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    assert not page.is_visible("nav")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_against_counts_the_links_that_only_one_run_has(show, link, run, people, tmp_path):
    other = link(tmp_path, people[0], people[1].slice(300), decision={"link": 0.3})
    assert command("report", other, "--against", run, "--truth", run.parent / "truth.parquet") == 0
    page, now, then = show(other), links(other), links(run)
    gained, lost = now.keys() - then.keys(), then.keys() - now.keys()
    assert gained and lost
    shown = [number(page.inner_text(f"#{name} .big")) for name in ("common", "gained", "lost")]
    assert shown == [len(now.keys() & then.keys()), len(gained), len(lost)]
    area, *_, won, gone = cells(page, "#changed-areas tbody tr")[0]
    assert [number(won), number(gone)] == [sum(now[p] == area for p in gained), sum(then[p] == area for p in lost)]
    assert ["decision.link", "(default)", "0.3"] in cells(page, "#changed-settings tr")
    assert cells(page, "#changed-parameters tbody tr")
    assert page.is_visible("#truth")


def test_names_stay_text(show, link, people, tmp_path):
    names = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "=1+1", "'=a", "__proto__"]
    names += ["constructor", '"]+alert(1)+["', "<!--<script>", "two\nlines", "{{ 7 * 7 }}", "Île 北", "(pooled)"]
    field, group, file = "<b id=x>=f", "<i id=x>g", "<u id=x>.parquet"
    tables = []
    for table in people[:2]:
        named = pa.array([area and names[int(area) % len(names)] for area in table["area"].to_pylist()])
        table = table.drop_columns("area").append_column("area", named).append_column(group, named)
        tables.append(table.rename_columns({"first_name": field}))
    fields = {field: "given_name", "last_name": "surname", "dob": "birth_date", "street": "street"}
    run = link(tmp_path, *tables, (file, "b.parquet"), fields=fields, passes=["dob", field], groups=[group])
    page = show(run)
    areas = {row["area"] for row in pq.read_table(run / "records").to_pylist()} - {None}  # as standardised
    assert len(areas) == len(names)
    assert areas <= set(page.locator("#area-table td button").all_text_contents())
    assert set(names) <= {row[0] for row in cells(page, ".rates tbody tr")}
    assert all(text in page.inner_text("main") for text in (field, group, file))
    tips = []
    for point in page.locator("#chart-variation .mark-symbol.role-mark path").all():
        point.hover()
        tips.append(page.text_content("#tip"))
        assert page.locator("#tip *").count() == 0
    assert all(f"area: {name}\n" in "".join(tips) for name in areas)
    assert page.locator("#x, img").count() == 0
    assert page.locator("script").count() == 3


def test_the_policy_stops_a_script_that_is_not_ours(browser, run, tmp_path):
    html = (run / "report.html").read_text("utf-8").replace("<main>", "<main><script>window.ran = 1</script>")
    (tmp_path / "page.html").write_text(html, "utf-8")
    with browser.new_page() as page:
        page.goto((tmp_path / "page.html").as_uri())
        assert page.evaluate("[window.ran, typeof vegaEmbed]") == [None, "function"]


def test_with_more_areas_than_fit_the_largest_are_listed(show, run, tmp_path, monkeypatch):
    monkeypatch.setattr(spread, "MAX_AREAS", 6)
    monkeypatch.setattr(spread, "MAX_ESTIMATES", 1000)
    copy = shutil.copytree(run, tmp_path / "run")
    assert command("report", copy) == 0
    page = show(copy)
    areas = sorted(sheet(run, "areas.csv"), key=lambda row: -int(row["records_left"]) - int(row["records_right"]))
    assert {row[0] for row in cells(page, "#area-table tbody tr")} == {row["area"] for row in areas[:6]}
    assert f"6 largest of the {len(areas)} areas" in page.inner_text("#unlisted")
    last = max(row["area"] for row in areas[:6])
    page.click(f"#area-table td >> text={last}")
    wanted = (last, "match", "first_name", "exact")
    row = next(r for r in sheet(run, "parameters.csv") if (r["area"], r["class"], r["field"], r["level"]) == wanted)
    assert number(cells(page, "#detail-table tbody tr")[1][1]) == pytest.approx(float(row["probability"]), abs=7e-4)


@pytest.mark.parametrize("case", ["deduplication", "no area", "no pairs", "one record each"])
def test_unusual_runs_have_a_sound_report(show, link, people, tmp_path, case):
    left, right = (table.filter(pc.less(table["area"], "004")) for table in people[:2])
    tables, settings = {
        "deduplication": ([pa.concat_tables([left, right])], {"groups": ["trade"]}),
        "no area": ([left, right], {"area": None, "passes": ["zip"]}),
        "no pairs": ([left, people[1].filter(pc.equal(people[1]["area"], "019"))], {"passes": [["area", "dob"]]}),
        "one record each": ([left.slice(0, 1)] * 2, {"groups": ["trade"]}),
    }[case]
    run = link(tmp_path, *tables, **settings)
    assert command("report", run, "--against", run) == 0
    page = show(run)
    assert number(page.inner_text("#links .big")) == number(page.inner_text("#common .big")) == len(links(run))
    assert not re.search(r"\b(nan|NaN|inf|None|null|undefined|Infinity)\b", page.inner_text("main"))
    assert page.is_visible("#chart-weights svg") == (case != "no pairs")
    assert page.is_visible("#area-table") == (case != "no area")
