import pytest

pytest.register_assert_rewrite("pipeline.runs")
from pipeline.conftest import data, paths, plain  # noqa: E402, F401
