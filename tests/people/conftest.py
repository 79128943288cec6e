import pytest

from arealink.simulate import generate
from people.sources import link, three_sources


@pytest.fixture(scope="session")
def made():
    return generate(records=1500, areas=4, zip_size=60, seed=5, visits=True)


@pytest.fixture(scope="session")
def tables(made):
    """Each with its true `person`, which no configuration names."""
    people = made.people.to_pandas()[["id", "person"]].astype(str)
    tables = {"census": made.census, "survey": made.survey, **made.further}
    return {name: table.to_pandas().merge(people) for name, table in tables.items()}


@pytest.fixture(scope="session")
def spine(tables, tmp_path_factory):
    """A census, a survey and visits, linked with every default."""
    return link(tables, three_sources(), tmp_path_factory.mktemp("spine") / "run")
