"""The page's address, its map, and what it says of each kind of run."""

import json
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from arealink.report import boundaries
from report.test_report_page import cells, command, number, sheet


def listed(page):
    return [row[0] for row in cells(page, "#area-table tbody tr")]


def test_a_reload_and_back_keep_the_search_the_sort_and_the_area(show, run):
    page = show(run)
    page.fill("#search", "01")
    page.click("#area-table th:nth-child(2) button")
    order = listed(page)
    page.click("#area-table tbody tr:nth-child(2)")
    page.click("#area-table tbody tr:nth-child(3)")
    page.reload()
    page.wait_for_selector("body[data-drawn]")
    assert listed(page) == order and page.inner_text("#detail-name") == f"Area {order[2]}"
    assert 0 < page.locator("#detail-name").bounding_box()["y"] < 400
    page.go_back()
    assert page.inner_text("#detail-name") == f"Area {order[1]}"
    page.emulate_media(media="print")
    assert "Only the areas that match “01”" in page.inner_text("#shown")


def test_an_area_with_no_link_is_flagged_found_with_accents_and_listed_from_its_note(show, link, people, tmp_path):
    census, survey = (
        table.set_column(1, "area", pc.replace_substring(table["area"], "020", "Zürich")) for table in people[:2]
    )
    strangers = pc.invert(pc.is_in(census["id"], people[2]["id_left"].combine_chunks()))
    partners = people[2].filter(
        pc.is_in(people[2]["id_right"], survey.filter(pc.field("area") == "Zürich")["id"].combine_chunks())
    )
    census = census.filter(pc.or_(strangers, pc.invert(pc.is_in(census["id"], partners["id_left"].combine_chunks()))))
    page = show(link(tmp_path, census, survey))
    page.locator("#attention li", has_text="no link at all").get_by_text("List them").click()
    assert listed(page) == ["ZURICH"]
    page.click("#unfilter")
    page.fill("#search", "Zürich")
    assert listed(page) == ["ZURICH"]


def test_the_row_of_pairs_across_areas_claims_no_links_and_no_area_is_an_outlier_on_itself(show, run):
    page = show(run)
    page.click("#all")
    rows = {row[0]: row for row in cells(page, "#area-table tbody tr")}
    assert not any("area outlier" in row[-1] for row in rows.values())
    assert number(rows["(none)"][3]) > 0 and rows["(none)"][4] == "–"
    assert "passed" in page.inner_text("#check")


def test_an_areas_histogram_counts_its_listed_pairs(run):
    pairs = pq.read_table(run / "pairs").to_pandas().query("area == '017'")
    own = json.loads((run / "aggregates.json").read_text())["area_weights"]
    k = own["from"].index(12)
    assert own["areas"]["017"][0][k] == round(pairs.query("12 <= weight < 16").probability.sum()) > 0


def test_a_deduplication_opens_with_its_people(show, link, people, tmp_path):
    run = link(tmp_path, pa.concat_tables(people[:2]))
    page, sizes = show(run), Counter(Counter(pq.read_table(run / "records")["cluster"].to_pylist()).values())
    assert f"{sizes.total():,} people" in page.inner_text(".lead")
    assert {int(row[0]): number(row[1]) for row in cells(page, "#people div:first-child tbody tr")} == sizes
    assert not any(word in page.inner_text("main").lower() for word in ("rival", "left record"))


def test_row_numbers_an_empty_truth_and_pooled_areas_are_not_misreported(show, link, people, tmp_path, capsys):
    run = link(tmp_path, *people[:2], id=None, model={"areas": "pooled"})
    (tmp_path / "truth.csv").write_text("id_left,id_right\n")
    assert command("report", run, "--truth", tmp_path / "truth.csv") == 2 and "no rows" in capsys.readouterr().err
    assert command("report", run, "--against", run) == 0
    page = show(run)
    assert "row numbers" in page.inner_text("#caution")
    assert {row[-1] for row in cells(page, "#agreement tbody tr")} == {"all pooled"}


def squares(path, count, side=1):
    def ring(k):
        x, y = k % 5, 45 + k // 5
        return [[x + step / side, y] for step in range(side)] + [[x + 1, y], [x + 1, y + 1], [x, y + 1], [x, y]]

    shapes = [{"type": "Polygon", "coordinates": [ring(k)]} for k in range(count)]
    features = [{"geometry": own, "properties": {"name": "<b>", "code": k + 1}} for k, own in enumerate(shapes)]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_the_map_shades_each_area_by_its_figure_and_opens_it(show, run, tmp_path):
    run = shutil.copytree(run, tmp_path / "run")
    assert command("report", run, "--map", squares(tmp_path / "areas.geojson", 21)) == 0
    page, areas = show(run), {row["area"]: row for row in sheet(run, "areas.csv")}
    titles = page.locator("#outlines title").all_text_contents()
    rate = int(areas["017"]["linked_right"]) / int(areas["017"]["records_right"])
    assert (titles[16], titles[20]) == (f"017: {rate:.1%}", "Not an area of this run")
    page.select_option("#shade", label="Among matches, dob: exact")
    assert page.locator("#outlines path").nth(16).get_attribute("fill") == "#e3eef9"
    page.locator("#outlines path").nth(16).click()
    assert page.inner_text("#detail-name") == "Area 017"


def test_outlines_shrink_to_fit_and_a_file_that_names_no_area_is_refused(tmp_path, monkeypatch):
    path = str(squares(tmp_path / "areas.geojson", 20, side=500))
    monkeypatch.setattr(boundaries, "MOST_CHARACTERS", 3000)
    shapes = boundaries.outlines(path, ["002"])["shapes"]
    assert sum(len(own) for own, _ in shapes) <= 3000 and [row for _, row in shapes] == [None, 0, *[None] * 18]
    with pytest.raises(boundaries.InputError, match="It has: id, name, code"):
        boundaries.outlines(path, ["KENT"])
