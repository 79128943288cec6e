import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("pipeline.runs")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data with truth."""
    if "AREALINK_DATA" not in os.environ:
        pytest.skip("AREALINK_DATA does not name the folder of public data")
    return Path(os.environ["AREALINK_DATA"]).resolve()
