"""A fitted linkage model, and the odds that it gives a pair."""

from dataclasses import dataclass, replace

import numpy as np

from arealink.method.arrays import Floats, Ints, Levels
from arealink.method.estimate.table import HOUSEHOLD, MATCH, OTHER, Classes, Columns
from arealink.method.mixture import MISSING, Mixture, log_joint

UNPROPOSED = -1
"""The pass of a pair that no pass proposes."""


@dataclass(frozen=True)
class Pool:
    """The model of all areas together."""

    classes: Classes
    mixture: Mixture
    """Fitted to every pair. It scores the pairs that are not within one area."""
    within: Mixture
    """Fitted to the pairs within one area. Each area is drawn toward it, and an area not seen before takes it."""
    u: Floats
    """[all levels]: the marginals of random pairs."""
    pairs: float
    """How many pairs the passes proposed."""
    all_pairs: float

    @property
    def matches(self) -> float:
        return float(self.mixture.shares[0, MATCH] * self.pairs)


def class_logs(
    columns: Columns, classes: Classes, mixture: Mixture, passes: Ints, levels: Levels, group: Ints | None = None
) -> Floats:
    """[rows, 3]: the log of each row's share as a match, as housemates and as another pair. `group` is sorted."""
    patterns = classes.patterns(columns, passes, levels, np.ones(len(levels)), group)
    offsets = classes.offsets(patterns)(np.arange(mixture.groups), mixture.marginals())
    return log_joint(mixture, replace(patterns, offsets=offsets))


def match_log_odds(logs: Floats) -> Floats:
    """The log odds of a match, against housemates and other pairs together."""
    return logs[:, MATCH] - np.logaddexp(logs[:, HOUSEHOLD], logs[:, OTHER])


def pooled_logs(columns: Columns, pool: Pool, passes: Ints, levels: Levels) -> Floats:
    """`class_logs` by the pooled model. Where no pass proposes a pair, the other pairs are random ones."""
    logs = class_logs(columns, pool.classes, pool.mixture, np.maximum(passes, 0), levels)
    if (rows := passes == UNPROPOSED).any():
        logs[rows, :OTHER] -= np.log(max(pool.classes.key_present[0], 1e-9))
        logs[rows, OTHER] = np.log(pool.all_pairs / max(pool.pairs, 1)) + marginal_logs(
            columns, pool.u, pool.classes.heeded(levels[rows])
        ).sum(axis=1)
    return logs


def marginal_logs(columns: Columns, marginals: Floats, levels: Levels) -> Floats:
    """[rows, columns]: the log of `marginals` [all levels] at each level; 0 where it is missing."""
    return np.where(
        levels == MISSING, 0, np.log(marginals[columns.starts[:-1] + np.where(levels == MISSING, 0, levels)])
    )


def person_weight(columns: Columns, pool: Pool, levels: Levels) -> Floats:
    """The log likelihood ratio of one person against two housemates, leaving the address out."""
    levels = levels.copy()
    levels[:, [c for c in range(len(columns.sizes)) if columns.field(c) in columns.address]] = MISSING
    logs = class_logs(columns, replace(pool.classes, households=True), pool.mixture, np.zeros(len(levels), int), levels)
    shares = np.log(pool.mixture.shares[0])
    return logs[:, MATCH] - shares[MATCH] - logs[:, HOUSEHOLD] + shares[HOUSEHOLD]  # type: ignore[no-any-return]
