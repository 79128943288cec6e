"""Both pages in Firefox, in a laptop's window. Playwright drives only its own build of it, so this uses Selenium."""

import shutil

import pytest

from arealink.report import rebuild
from report.test_report_truthful import squares
from review.conftest import linked, run, simulation  # noqa: F401
from review.test_page import serving, stored


@pytest.fixture
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("no Firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.binary_location = program
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as window:
        window.implicitly_wait(60)
        window.set_window_size(1366, 650)
        yield window


def test_a_pair_is_answered_and_an_area_opened_from_the_map(firefox, run, tmp_path):  # noqa: F811
    def find(selector):
        return firefox.find_element("css selector", selector)

    with serving(run) as server:
        firefox.get(server.url())
        first = find("#pair th").text
        find("main").send_keys("s")
        find("#undo:enabled")
    assert [(pair[0], label) for pair, label in stored(run).items()] == [(first, "match")]
    rebuild(run.records.run, None, str(squares(tmp_path / "areas.geojson", 4)))
    firefox.get((run.out / "report.html").as_uri())
    find("body[data-drawn] #chart-weights svg")
    find("#outlines path:nth-child(3)").click()
    firefox.refresh()
    assert find("body[data-drawn] #detail-name").text == "Area 003"
