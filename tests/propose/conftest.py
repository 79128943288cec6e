import tomllib

import pytest

from arealink.config import load
from arealink.propose.proposal import propose
from arealink.propose.wording import as_toml
from arealink.simulate import generate


@pytest.fixture(scope="session")
def people():
    """A census, a survey and their true pairs, as pandas frames."""
    data = generate(records=3_000, areas=6, seed=1)
    return data.census.to_pandas(), data.survey.to_pandas(), data.truth.to_pandas()


@pytest.fixture
def proposed(tmp_path):
    """Save frames as CSV, and give the configuration that is proposed for them."""

    def run(*frames):
        paths = [str(tmp_path / f"{k}.csv") for k in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, index=False)
        return load(tomllib.loads(as_toml(propose(paths), tmp_path)))

    return run
