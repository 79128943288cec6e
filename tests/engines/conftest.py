from pipeline.conftest import data, paths, plain  # noqa: F401
