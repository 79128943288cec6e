"""Each area's own parameters, drawn toward the pool by as much as the areas turn out to be alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from arealink.method.arrays import Flags, Floats, Hashes, Ints
from arealink.method.estimate import guesses
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.labelled import Labelled, with_labels
from arealink.method.estimate.shares import with_own_shares
from arealink.method.estimate.table import OTHER
from arealink.method.grouping import find
from arealink.method.mixture import Fit, Mixture, Prior, fit

STEPS = 2
"""Of EM, from the pool: enough to move an area's margins, and too few for its match class to drift."""
TOLERANCE = 0.03
"""Of a class's size in the area: well within the noise of its counts."""
BATCH_ROWS = 100_000
BATCH_CELLS = 200_000
SHARE_MATCHES = 10.0
"""An area's class shares are drawn toward what its size predicts by this many matches' worth."""
ALONE = 1.0
"""The strength that leaves an area on its own, yet keeps every probability above 0."""


@dataclass(frozen=True)
class AreaData:
    """What is known of every area before it is fitted."""

    records: Ints
    """[2, areas]: of the left and the right source, which may be one."""
    pairs: Floats
    """[areas, passes]"""
    crowded: Hashes
    weight: Floats
    """The hashes, in order, of the patterns whose pairs count for less than 1, and what they count for."""


@dataclass(frozen=True)
class AreaFits:
    """Some areas' fits. Every array is by area."""

    area: Ints
    shares: Floats
    tables: Floats
    totals: Floats
    """[areas, classes]: expected pairs."""
    seen: Floats
    """[areas, classes, all levels]: expected pairs at each level."""
    marginals: Floats
    iterations: Ints
    converged: Flags
    """False only where `max_iterations` cut the area's STEPS short."""


def fit_areas(
    setting: Setting,
    pool: Pool,
    data: AreaData,
    area: Ints,
    counts: Counts,
    labelled: Labelled,
    strength: Floats | None,
    saved: Mixture | None = None,
    relearn: bool = False,
) -> Iterator[AreaFits]:
    """Fit the areas of `counts`, whose rows are sorted by `area`, a batch at a time.

    An area keeps the pool's odds ratios and moves its margins. `strength` [classes, columns] is in pairs. With None
    nothing is fitted: the expected counts at the pool's parameters are what the strength is learned from. `saved`
    has a group for every area, to take the place of the pool's parameters; with `relearn`, of its tables alone.
    """
    options = setting.spec.model
    if len(data.crowded):
        counts = replace(counts, count=counts.count * np.append(data.weight, 1)[find(data.crowded, counts.hashes)])
    areas, first = np.unique(area, return_index=True)
    cost = first / BATCH_ROWS + np.arange(len(areas)) * pool.within.tables.size / BATCH_CELLS
    for batch in np.split(np.arange(len(areas)), np.flatnonzero(np.diff(cost.astype(int))) + 1):
        if not len(batch):
            continue
        own = areas[batch]
        rows, marked = slice(first[batch[0]], np.searchsorted(area, own[-1], "right")), np.isin(labelled.area, own)
        labels = Labelled(labelled.counts.take(marked), labelled.area[marked], labelled.match[marked])
        groups = np.searchsorted(own, area[rows]), np.searchsorted(own, labels.area)
        patterns = with_labels(setting.columns, pool.classes, counts.take(rows), labels, *groups)
        assert patterns.group is not None
        expected, pairs = predicted(pool, data)[own], np.maximum(np.bincount(patterns.group, patterns.counts), 1)
        shares = expected / expected.sum(axis=1, keepdims=True)
        if options.areas == "pooled":
            shares = pool.within.shares.repeat(len(own), axis=0)
        begin = Mixture(
            pool.within.sizes, pool.within.interactions, shares, pool.within.tables.repeat(len(own), axis=0)
        )
        worth = (ALONE if options.areas == "separate" else SHARE_MATCHES) / np.maximum(expected[:, :1], 1)
        offsets = pool.classes.offsets(patterns)
        if saved is not None:
            begin = saved.take(own)
            if relearn:
                begin = with_own_shares(pool.classes, replace(begin, shares=shares), patterns, expected * worth)
        if strength is None or options.areas == "pooled":
            yield _summary(own, fit(patterns, begin, max_iterations=0, offsets=offsets), fitted=False)
            continue
        exclusive = np.array(setting.pairing.exclusive)
        most = data.records[exclusive][:, own].min(axis=0) if exclusive.any() else pairs
        result = fit(
            patterns,
            begin,
            prior=Prior.toward(pool.within, strength, expected * worth),
            # A lone pair in an area of one record each must still be able to fail as a match.
            constraints=guesses.bounds(setting, pool.classes.households, pairs, np.minimum(most, 0.99 * pairs)),
            label_weight=options.label_weight,
            margins_only=True,
            max_iterations=min(options.max_iterations, STEPS),
            tolerance=TOLERANCE,
            accelerate=False,
            offsets=offsets,
            tie=partial(pool.classes.tie, setting.columns),
        )
        yield _summary(own, result, fitted=True)


def every_area(pool: Pool, areas: int, parts: Sequence[AreaFits]) -> AreaFits:
    """Every area's fit, in order, from those of some areas. One with no pairs has the pool's parameters."""
    within, marginals, zero = pool.within, pool.within.marginals(), np.zeros(1, int)
    blank = zero, within.shares, within.tables, 0 * within.shares, 0 * marginals, marginals, zero, np.ones(1, bool)
    fits = AreaFits(*map(partial(np.repeat, repeats=areas, axis=0), blank))
    for some in parts:
        for name, values in vars(some).items():
            getattr(fits, name)[some.area] = values
    return fits


def predicted(pool: Pool, data: AreaData) -> Floats:
    """[areas, classes]: the pairs that each class would have if only the sizes of the areas differed."""
    size, pairs = np.sqrt(data.records[0] * data.records[1].astype(float)), data.pairs
    overall = pool.within.shares[0] * pairs.sum()
    same = np.outer(size / max(size.sum(), 1), overall[:OTHER])
    other = pairs * np.minimum(overall[OTHER:] / np.maximum(pairs.sum(axis=0), 1), 1)
    return np.asarray(np.hstack([same, np.maximum(other, 1e-3)]) + 1e-9)


def _summary(area: Ints, result: Fit, fitted: bool) -> AreaFits:
    mixture, record = result.mixture, result.convergence
    return AreaFits(
        area, mixture.shares, mixture.tables, result.expected.totals, result.expected.marginals, mixture.marginals(),
        record.iterations, record.converged | (record.iterations >= STEPS) | (not fitted),
    )  # fmt: skip
