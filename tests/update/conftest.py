import shutil

import pytest

from arealink.simulate import generate
from people.sources import link
from pipeline.runs import census
from review.conftest import cli  # noqa: F401


@pytest.fixture(scope="session")
def files():
    """A census and a survey, with each record's true `person`."""
    made = generate(records=3000, areas=4, zip_size=60, seed=8, visits=True)
    people = made.people.to_pandas()[["id", "person"]].astype(str)
    return [table.to_pandas().merge(people) for table in (made.census, made.survey, made.further["visits"])]


@pytest.fixture(scope="session")
def batch(files):
    """The part of the survey that the run lacks."""
    return files[1][-300:]


@pytest.fixture(scope="session")
def standing(files, tmp_path_factory):
    return link({"left": files[0], "right": files[1][:-300]}, census(), tmp_path_factory.mktemp("standing") / "run")


@pytest.fixture
def run(standing, tmp_path):
    return shutil.copytree(standing.folder, tmp_path / "run")
