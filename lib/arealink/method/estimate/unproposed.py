"""How many matches no pass proposes.

This assumes that the match class describes them too, and that a match's values go missing as any two records' do.
"""

import numpy as np

from arealink.method.arrays import Floats, Levels
from arealink.method.compare.layout import EXACT
from arealink.method.estimate.table import MATCH, Columns
from arealink.method.mixture import MISSING, Mixture

DRAWS = 100_000


def unproposed_share(columns: Columns, mixture: Mixture, chance_levels: Levels, chance_counts: Floats) -> float:
    """The share of all matches that agree on no pass's key, from patterns drawn from the match class."""
    if not len(chance_counts):
        return 0.0
    rng = np.random.default_rng(0)
    agrees = mixture.sample(MATCH, DRAWS, rng) == EXACT
    agrees &= (chance_levels != MISSING)[rng.choice(len(chance_counts), DRAWS, p=chance_counts / chance_counts.sum())]
    proposed = np.any([agrees[:, list(key)].all(axis=1) for key in columns.layout.passes], axis=0)
    return float(min(1 - proposed.mean(), 0.9))
