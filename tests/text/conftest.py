from itertools import product

import numpy as np
import pandas as pd
import pytest

WORDS = np.array(["".join(letters) + "k" for letters in product("bdfglmnprt", "aiou", "bdgmnprt")])


@pytest.fixture(scope="session")
def stories():
    """Makes documents in which `clarity` of the words are among their class's own 20, and the rest are shared."""

    def make(count, labels=("a", "b", "c"), *, clarity=0.3, length=15, shared=200, seed=0):
        rng = np.random.default_rng(seed)
        klass = rng.permutation(np.arange(count) % len(labels))
        own = 200 + 20 * klass[:, None] + rng.integers(20, size=(count, length))
        words = WORDS[np.where(rng.random((count, length)) < clarity, own, rng.integers(shared, size=(count, length)))]
        ids = [f"{seed}-{row:05}" for row in range(count)]
        return pd.DataFrame({"id": ids, "text": list(map(" ".join, words)), "label": np.array(labels, object)[klass]})

    return make
