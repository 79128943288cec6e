import numpy as np
import pytest

from arealink.method.grouping import order_of

RNG = np.random.default_rng(0)
HASHES = RNG.integers(0, 1 << 64, 5000, np.uint64)


@pytest.mark.parametrize(
    "keys",
    [
        HASHES,
        HASHES[RNG.integers(0, 50, 5000)] ^ RNG.integers(0, 4, 5000, np.uint64),
        HASHES.view(np.int64),
        RNG.integers(-128, 128, 5000, np.int8),
        np.zeros(5000, np.int32),
    ],
    ids=["hashes", "alike but for their last bits", "signed", "small", "equal"],
)
def test_order_of_is_numpys_stable_argsort(keys):
    assert (order_of(keys) == np.argsort(keys, kind="stable")).all()
