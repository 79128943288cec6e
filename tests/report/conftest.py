import json
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arealink.config import load
from arealink.files.storage import Folder
from arealink.pipeline.link import Request, begin
from arealink.report import write_report
from arealink.simulate import generate
from browser import chromium, page_of

CENSUS = Path(__file__).parents[2] / "conf" / "census.toml"


def _link(folder, left, right=None, names=("left.parquet", "right.parquet"), **settings):
    folder.mkdir(exist_ok=True)
    config = tomllib.loads(CENSUS.read_text()) | settings
    for side, table, name in zip(("left", "right"), (left, right), names, strict=True):
        config[side] = table and {"path": str(folder / name)}
        if table:
            pq.write_table(table, folder / name)
    spec = load({key: value for key, value in config.items() if value is not None})
    with begin(Request(spec, Folder.at(folder / "run"))) as stages:
        stages.finish("report", write_report)
    return folder / "run"


@pytest.fixture(scope="session")
def link():
    """Link tables under conf/census.toml with some settings replaced, and return the run folder."""
    return _link


@pytest.fixture(scope="session")
def people():
    """20 areas. Area 017's survey has half its birth dates from other people, and `trade` has some rare values."""
    data = generate(records=6000, areas=20, zip_size=100, seed=3)
    rows = data.survey.to_pylist()
    spoiled = [row for row in rows if row["area"] == "017"][::2]
    for row, other in zip(spoiled, rows[::-1], strict=False):
        row["dob"] = other["dob"]
    tables = []
    for table in (data.census, pa.Table.from_pylist(rows, data.survey.schema)):
        rare = ["falconer", "astronaut", "astronaut", *["cooper"] * 30]
        trades = rare + [("farmer", "clerk")[k % 2] for k in range(len(table) - len(rare))]
        tables.append(table.append_column("trade", pa.array(trades)))
    return *tables, data.truth


@pytest.fixture(scope="session")
def run(tmp_path_factory, people):
    """A finished run that no test changes, with truth.parquet beside it."""
    folder = tmp_path_factory.mktemp("report")
    pq.write_table(people[2], folder / "truth.parquet")
    return _link(folder, *people[:2], groups=["sex", "trade"])


@pytest.fixture(scope="session")
def summary(run):
    return json.loads((run / "summary.json").read_text())


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@contextmanager
def _opened(browser, folder):
    """A run's report with its charts drawn. It is a failure if the page asks for anything but itself."""
    address, requests = (folder / "report.html").as_uri(), []
    with page_of(browser) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.wait_for_selector("body[data-drawn]")
        yield page
    assert {request.partition("?")[0] for request in requests} == {address}


@pytest.fixture
def show(browser):
    with ExitStack() as pages:
        yield lambda folder: pages.enter_context(_opened(browser, folder))


@pytest.fixture(scope="module")
def still(browser, run):
    """The report of `run`, for the tests that only read it."""
    with _opened(browser, run) as page:
        yield page
