"""A saved model, for a configuration that has further passes after the model's own."""

from dataclasses import replace

import numpy as np

from arealink.method.arrays import Floats
from arealink.method.estimate import guesses
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.dependence import Conditional
from arealink.method.estimate.fitted import pooled_logs
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.table import OTHER
from arealink.method.linkage_model import LinkageModel
from arealink.method.mixture import Mixture, Patterns, Prior, fit

_ITERATIONS = 4


def with_added_passes(setting: Setting, model: LinkageModel, counts: Counts, key_present: Floats) -> LinkageModel:
    """The matches and the housemates stay as they were saved. Each added pass's other pairs are fitted by EM."""
    columns, typical, pool = setting.columns, guesses.typical(setting), model.pool
    for p in range(len(model.passes), len(columns.layout.passes)):
        own, guess = (
            counts.take(counts.passes == p),
            Mixture.from_marginals([1], [typical[OTHER + p]], [guesses.interactions(setting)]),
        )
        *first, others = pool.classes.dependence
        classes = replace(
            pool.classes, key_present=key_present[: p + 1], dependence=(*first, tuple(map(_with_a_class, others)))
        )
        levels, added, share = columns.levels(own.pattern), guess, max(own.count.sum(), 1) / max(pool.pairs, 1)
        for _ in range(_ITERATIONS if len(levels) else 0):
            trial = replace(pool, classes=classes, mixture=_joined(pool.mixture, added, share))
            logs = pooled_logs(columns, trial, own.passes, levels)
            weights = own.count * np.exp(logs[:, OTHER] - np.logaddexp.reduce(logs, axis=1))
            prior = Prior.toward(guess, guesses.PRIOR_PAIRS)
            added = fit(Patterns(levels, weights, columns.sizes), added, prior=prior, max_iterations=5).mixture
        mixture, within = (_joined(each, added, share) for each in (pool.mixture, pool.within))
        pool = replace(pool, classes=classes, mixture=mixture, within=within, pairs=pool.pairs * (1 + share))
        model = replace(model, areas=model.areas and _joined(model.areas, added, share))
    return replace(model, pool=pool, passes=columns.layout.pass_names)


def _joined(mixture: Mixture, added: Mixture, share: float) -> Mixture:
    """With a last class that has `share` times as many pairs as all the others."""
    shares = np.column_stack([mixture.shares, np.full(mixture.groups, share)]) / (1 + share)
    tables = np.hstack([mixture.tables, added.tables.repeat(mixture.groups, axis=0)])
    return Mixture(mixture.sizes, (*mixture.interactions, *added.interactions), shares, tables)


def _with_a_class(own: Conditional) -> Conditional:
    """The new class shares the passes' dependence. Its base is to its margin as theirs typically is."""
    margin = own.margin.mean(axis=0)
    base = margin * np.median(own.base / own.margin, axis=0)
    return replace(own, base=np.vstack([own.base, base]), margin=np.vstack([own.margin, margin]))
