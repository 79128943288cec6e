"""How much the areas really differ: the strength of shrinkage, standard errors, and a test."""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Floats
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.table import HOUSEHOLD, MATCH, OTHER, Columns

STRONGEST = 1e6


@dataclass(frozen=True)
class Variation:
    """By class and level [classes, all levels], or by class and column [classes, columns]."""

    between: Floats
    """The variance of the true probability from area to area."""
    strength: Floats
    statistic: Floats
    degrees: Floats
    """Pearson's chi-squared for "every area is the same", on effective counts, with its degrees of freedom."""


def design_effects(totals: Floats, records: Floats, correlation: Floats, one_each: bool) -> Floats:
    """[areas, classes, all levels]: by how much pairs that share records inflate a proportion's variance (Kish).

    totals: [areas, classes]. records: [2, areas]. correlation: [passes, all levels], measured on each pass's pairs.
    Matches and housemates that share a record are taken to be wholly alike.
    """
    rho = np.vstack([np.ones((OTHER, correlation.shape[1])), correlation])
    mates = np.maximum(totals[None] / np.maximum(records, 1)[:, :, None] - 1, 0).sum(axis=0)
    mates[:, HOUSEHOLD] = totals[:, HOUSEHOLD] / np.maximum(totals[:, MATCH], 1)
    mates[:, MATCH] *= not one_each
    return np.asarray(1 + mates[:, :, None] * rho)


def effective_pairs(setting: Setting, pool: Pool, correlation: Floats) -> Floats:
    """[classes, all levels]: how many independent pairs the pool's estimate of each level is worth."""
    totals, records = pool.mixture.shares * pool.pairs, np.array(setting.sizes, float)[:, None]
    seen = totals.T * setting.columns.observed(pool.mixture.marginals()[0], setting.present)
    return np.asarray(seen / design_effects(totals, records, correlation, any(setting.pairing.exclusive))[0])


def measure(columns: Columns, seen: Floats, effects: Floats) -> Variation:
    """Moment estimates from each area's expected counts `seen` [areas, classes, all levels]."""
    present = _by_column(columns, seen)
    n, p = present / effects, seen / np.maximum(present, 1e-12)
    total = np.maximum(n.sum(axis=0), 1e-12)
    mean = (n * p).sum(axis=0) / total
    spread, squares = mean * (1 - mean), (n * (p - mean) ** 2).sum(axis=0)
    areas = np.maximum((n > 0.5).sum(axis=0) - 1, 0)
    room = np.maximum(total - (n * n).sum(axis=0) / total - areas, 1e-9)
    # With few areas a variance of 0 may be luck, so the estimate is kept above its own standard error.
    noise = np.sqrt(2 * areas) * spread
    between = np.clip(np.maximum(squares - areas * spread, noise) / room, 0, spread) * (areas > 0)

    def add(values: Floats) -> Floats:
        return np.add.reduceat(values, columns.starts[:-1], axis=-1)

    # A pair counts in the fit of its own area, and where areas have few matches it would vouch for itself. So areas are
    # let differ only as far as the counts show it beyond their noise.
    shown = np.minimum((squares - areas * spread - noise) / room, spread) * (areas > 0) * (room > 1e-6)
    strength = np.clip(add(spread) / np.maximum(add(shown), 1e-15) - 1, 2, STRONGEST)
    strength = np.where(add(spread) > 1e-9, strength, STRONGEST)
    # Strengths are counted in pairs, and a pair is worth less than one independent observation.
    inflation = add(spread * present.sum(axis=0) / total) / np.maximum(add(spread), 1e-15)
    usable = (mean * total > 5) & (spread > 0)
    degrees = np.maximum(add(usable.astype(float)) - 1, 0) * areas[:, columns.starts[:-1]]
    statistic = add(np.where(usable, squares / np.maximum(mean, 1e-15), 0))
    return Variation(between, np.minimum(strength * np.maximum(inflation, 1), STRONGEST), statistic, degrees)


def standard_errors(
    columns: Columns, marginals: Floats, seen: Floats, effects: Floats, between: Floats, strength: Floats
) -> Floats:
    """[areas, classes, all levels]: the root mean squared error of each estimate as a value of its own area.

    It has the noise of the area's counts, and the error that comes of being drawn toward the pool.
    """
    present, strength = _by_column(columns, seen), np.repeat(strength, columns.sizes, axis=-1)
    own, spread = present / (present + strength), marginals * (1 - marginals)
    pooled = spread / np.maximum((present / effects).sum(axis=0), 1)
    variance = own**2 * spread * effects / np.maximum(present, 1e-9) + (1 - own) ** 2 * (between + pooled)
    return np.asarray(np.sqrt(np.clip(variance, 0, 0.25)))


def p_values(statistic: Floats, degrees: Floats) -> Floats:
    """The chi-squared tail, or 1 where there is nothing to test."""
    from scipy.special import chdtrc

    return np.where(degrees > 0, chdtrc(np.maximum(degrees, 1), statistic), 1.0)


def _by_column(columns: Columns, seen: Floats) -> Floats:
    """The pairs in which each level's column is present."""
    return np.repeat(np.add.reduceat(seen, columns.starts[:-1], axis=-1), columns.sizes, axis=-1)
