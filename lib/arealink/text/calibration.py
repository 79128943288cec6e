"""From members' raw weights to probabilities: Platt's logistic regression on held-out documents.

With several members this is stacking. Labels share their slopes and intercept, and depart from them only as far as
their own documents justify, so that a label with one example is calibrated too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax

from arealink.method.arrays import Flags, Floats
from arealink.text.members import log_odds

# Standard deviations of the prior, for the log slopes and then the intercept: what labels share, and a label's own.
_SLOPE_SPREAD, _INTERCEPT_SPREAD = (1.0, 0.4), (3.0, 1.0)


@dataclass(frozen=True, eq=False)
class Calibration:
    slopes: Floats
    """[members, labels]"""
    intercepts: Floats
    exclusive: bool
    """Whether each document has exactly one of the labels."""

    def logits(self, weights: Floats) -> Floats:
        """From weights [members, documents, labels]."""
        return np.asarray(np.einsum("mdl,ml->dl", weights, self.slopes) + self.intercepts)

    def log_odds(self, weights: Floats) -> Floats:
        return log_odds(self.logits(weights)) if self.exclusive else self.logits(weights)

    def losses(self, weights: Floats, labels: Flags) -> Floats:
        """Each document's log loss."""
        return _loss(self.logits(weights), labels, self.exclusive)[0]


def calibrate(weights: Floats, labels: Flags, shares: Floats, slopes: Sequence[float], exclusive: bool) -> Calibration:
    """Fit to held-out weights [members, documents, labels], starting from a typical slope for each member."""
    from scipy.optimize import minimize

    prior = np.log(shares if exclusive else shares / (1 - shares))
    centre = np.vstack([np.log(np.outer(slopes, np.ones(len(shares))) / len(slopes)), prior])
    spread = np.array([_SLOPE_SPREAD] * len(slopes) + [_INTERCEPT_SPREAD])
    spread = np.repeat(spread, [1, len(shares)], axis=1)
    # Steps in proportion to each parameter's likely error let the search end in a few dozen iterations.
    sizes = labels.sum(axis=0)
    scale = 1 / np.sqrt(np.append(sizes.sum(), sizes) / 4 + spread**-2.0)

    def calibration(flat: Floats) -> Calibration:
        moves = flat.reshape(scale.shape) * scale
        values = centre + moves[:, :1] + moves[:, 1:]
        return Calibration(np.exp(np.minimum(values[:-1], 30)), values[-1], exclusive)

    def objective(flat: Floats) -> tuple[float, Floats]:
        current, surprise = calibration(flat), flat.reshape(scale.shape) * scale / spread
        losses, errors = _loss(current.logits(weights), labels, exclusive)
        own = np.vstack([np.einsum("mdl,dl->ml", weights, errors) * current.slopes, errors.sum(axis=0)])
        gradient = np.hstack([own.sum(axis=1, keepdims=True), own]) + surprise / spread
        return losses.sum() + (surprise**2).sum() / 2, (gradient * scale).ravel()

    options = {"maxiter": 60, "ftol": 1e-5}
    return calibration(minimize(objective, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=options).x)


def _loss(logits: Floats, labels: Flags, exclusive: bool) -> tuple[Floats, Floats]:
    """Each document's loss, and its derivative in each logit."""
    if exclusive:
        logs = log_softmax(logits, axis=1)
        return -logs[labels], np.exp(logs) - labels
    return (np.logaddexp(0, logits) - labels * logits).sum(axis=1), expit(logits) - labels
