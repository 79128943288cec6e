import numpy as np
import pytest

from arealink.method.mixture import MISSING, Mixture, Patterns, random_starts


@pytest.fixture(scope="session")
def plant():
    def plant(rng, sizes, interactions):
        """A random mixture with real association in each interaction, and none beyond."""
        blank = random_starts(sizes, len(interactions), 1, rng, interactions)
        cells = rng.gamma(1, size=blank.cells().shape) + 0.05
        cells[0, : blank.classes] += 2
        for component in range(len(blank.layout.klass)):
            cells[0, blank.layout.cells(component)] /= cells[0, blank.layout.cells(component)].sum()
        saturated = [[blank.layout.fields(c) for c in row] for row in blank.layout.component]
        shares, tables = np.hsplit(cells, [blank.classes])
        return Mixture(sizes, saturated, shares, tables).with_interactions(interactions)

    return plant


@pytest.fixture(scope="session")
def draw():
    def draw(rng, mixture, n, missing=0.0):
        """The distinct patterns among n rows drawn from a mixture."""
        levels = np.vstack([mixture.sample(k, m, rng) for k, m in enumerate(rng.multinomial(n, mixture.shares[0]))])
        levels[rng.random(levels.shape) < missing] = MISSING
        codes = np.ravel_multi_index(levels.T, np.add(mixture.sizes, 1), mode="clip")
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        return Patterns(levels[first], counts, mixture.sizes)

    return draw
