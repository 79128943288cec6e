"""Drawing each pairing's error rates toward those of all the pairings, by as much as they turn out to be alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arealink.method.arrays import Floats
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.guesses import PRIOR_PAIRS, Setting
from arealink.method.estimate.table import MATCH, Columns
from arealink.method.estimate.variation import effective_pairs, measure
from arealink.method.mixture import Mixture

_RAKINGS = 10


def shrunk(settings: Sequence[Setting], pools: Sequence[Pool], correlations: Sequence[Floats]) -> list[Pool]:
    """The pools, with the margins of their match classes shrunk as areas' are. A pairing with few matches, or with few
    that have some field, so takes the others' rates. Each keeps its own odds ratios."""
    columns = settings[0].columns
    own = np.array([pool.mixture.marginals()[0, MATCH] for pool in pools])
    pairs = np.array([effective_pairs(*each)[MATCH] for each in zip(settings, pools, correlations, strict=True)])
    strength = measure(columns, (own * pairs)[:, None], np.ones((1, 1, 1))).strength[0].repeat(columns.sizes)
    centre = np.average(own, axis=0, weights=pairs + 1e-9)
    # The others can lend no more than they have seen.
    strength = np.minimum(strength, pairs.sum(axis=0) - pairs)
    ratios = (
        ((pairs + PRIOR_PAIRS) * own + strength * centre) / (pairs + PRIOR_PAIRS + strength) / np.maximum(own, 1e-300)
    )
    return [
        replace(
            pool, mixture=_raked(columns, pool, pool.mixture, ratio), within=_raked(columns, pool, pool.within, ratio)
        )
        for pool, ratio in zip(pools, ratios, strict=True)
    ]


def _raked(columns: Columns, pool: Pool, mixture: Mixture, ratio: Floats) -> Mixture:
    """The mixture with its match class's margins multiplied by `ratio` [all levels], by proportional fitting."""
    layout, cells, wanted = mixture.layout, mixture.cells(), mixture.marginals()[0, MATCH] * ratio
    for component in np.unique(layout.component[MATCH]):
        fields = list(layout.fields(component))
        table = cells[0, layout.cells(component)].reshape([mixture.sizes[f] for f in fields])
        for axis, f in [*enumerate(fields)] * (_RAKINGS if fields[1:] else 1):
            margin = table.sum(axis=tuple(k for k in range(table.ndim) if k != axis), keepdims=True)
            table = table * wanted[columns.span(f)].reshape(margin.shape) / np.maximum(margin, 1e-300)
        cells[0, layout.cells(component)] = table.ravel() / table.sum()
    return pool.classes.tie(columns, Mixture.from_cells(layout, cells))
