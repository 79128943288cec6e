import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arealink.method.grouping import order_of
from arealink.method.hashing import number_hashes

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


@given(st.lists(st.sampled_from([0, 16, 1 << 8, 3 << 8, 1 << 40, 1 << 63]) | st.integers(0, 2**64 - 1)))
def test_hashes_are_numbered_in_the_order_in_which_they_first_occur(hashes):
    first, numbers = number_hashes(np.array(hashes, np.uint64))
    distinct = list(dict.fromkeys(hashes))
    assert first.tolist() == list(map(hashes.index, distinct)) and numbers.tolist() == list(map(distinct.index, hashes))
