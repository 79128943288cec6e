import pytest

from arealink.simulate import generate
from pipeline.runs import census, run, save


@pytest.fixture(scope="session")
def data():
    return generate(records=1200, areas=4, zip_size=60, seed=3)


@pytest.fixture(scope="session")
def truth(data):
    return set(zip(*data.truth.to_pydict().values(), strict=True))


@pytest.fixture(scope="session")
def paths(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    return save(data.census, folder / "census.parquet"), save(data.survey, folder / "survey.parquet")


@pytest.fixture(scope="session")
def plain(paths, tmp_path_factory):
    """The run with every default, on the local engine."""
    return run(*paths, census(), tmp_path_factory.mktemp("plain") / "run")
