"""Documents, some of them labelled, put to the estimator that linkage uses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.mixture import Mixture, Patterns, Prior, fit, labelled_start

UNLABELLED = -1
MAX_ITERATIONS = 12
_SHARE_ALPHA = 2


def estimate(
    levels: Any,
    klass: Ints,
    counts: Floats,
    *,
    sizes: Sequence[int],
    classes: int,
    alpha: float,
    label_weight: float = 1.0,
    groups: Sequence[Sequence[int]] = (),
    bag: bool = False,
    max_iterations: int = MAX_ITERATIONS,
) -> Mixture:
    """Equations 9 to 12 of Winkler (2000): fit the labelled rows, then run EM on all rows from there.

    `groups` interact in every class. A labelled row counts once at any `label_weight` (lambda), so that `alpha`
    means the same; an unlabelled row counts (1 - lambda) / lambda.
    """
    labelled = klass != UNLABELLED
    prior, own = Prior.dirichlet(alpha, _SHARE_ALPHA), np.flatnonzero(labelled)
    known = levels if labelled.all() else levels[own]
    patterns = Patterns(known, counts[own], tuple(sizes), klass[own, None], labelled=labelled[own], bag=bag)
    start = labelled_start(patterns, classes, interactions=[groups] * classes, prior=prior)
    if labelled.all() or label_weight == 1:
        return start
    slots = np.where(labelled[:, None], -1, np.arange(classes, dtype=np.int16))
    slots[own, 0] = klass[own]
    patterns = replace(patterns, levels=levels, counts=counts / (2 * label_weight), classes=slots, labelled=labelled)
    options: dict[str, Any] = {"max_iterations": max_iterations, "tolerance": 1e-3, "accelerate": False}
    return fit(patterns, start, prior=prior, label_weight=label_weight, **options).mixture
