"""How common each class is in the files at hand, for a model whose tables were fitted to other files."""

from dataclasses import replace

import numpy as np

from arealink.method.arrays import Floats
from arealink.method.compare.layout import EXACT
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.ranks import Capacity
from arealink.method.estimate.table import MATCH, Classes
from arealink.method.grouping import add_up
from arealink.method.mixture import Mixture, Patterns, log_joint

_ITERATIONS = 200
_TOLERANCE = 1e-3


def carry_over(setting: Setting, pool: Pool, counts: Counts, key_present: Floats, capacity: Capacity) -> Pool:
    """The `pool` with the shares of these files."""
    columns, classes = setting.columns, replace(pool.classes, key_present=key_present)
    patterns = classes.patterns(columns, counts.passes, columns.levels(counts.pattern), counts.count * capacity.weight)
    prior = np.full(pool.mixture.shares.shape, 0.01)
    within = mixture = with_own_shares(classes, pool.mixture, patterns, prior)
    if (area := columns.layout.area) is not None:
        within = with_own_shares(
            classes, pool.within, patterns.take(np.flatnonzero(patterns.levels[:, area] == EXACT)), prior
        )
    return Pool(classes, mixture, within, pool.u, patterns.counts.sum(), setting.all_pairs)


def with_own_shares(classes: Classes, mixture: Mixture, patterns: Patterns, prior: Floats) -> Mixture:
    """EM on each group's class shares alone. `prior` [groups, classes] are pseudo-counts, all above 0."""
    assert patterns.classes is not None
    offsets = classes.offsets(patterns)(np.arange(mixture.groups), mixture.marginals())
    even = replace(mixture, shares=np.full(mixture.shares.shape, 1 / mixture.classes))
    logs = log_joint(even, replace(patterns, offsets=offsets))
    likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
    group = np.zeros(len(patterns), np.int64) if patterns.group is None else patterns.group
    cell = group[:, None] * np.int64(mixture.classes) + np.maximum(patterns.classes, 0)
    totals = prior + mixture.shares * add_up(group, patterns.counts, mixture.groups)[:, None]
    for _ in range(_ITERATIONS):
        joint = likelihood * totals.ravel()[cell]
        expected = joint * (patterns.counts / joint.sum(axis=1))[:, None]
        totals, before = prior + add_up(cell.ravel(), expected.ravel(), prior.size).reshape(prior.shape), totals
        if (np.abs(totals - before) <= _TOLERANCE * (totals + 1))[:, MATCH].all():
            break
    return replace(mixture, shares=totals / totals.sum(axis=1, keepdims=True))
