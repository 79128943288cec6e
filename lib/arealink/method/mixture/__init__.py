"""One estimator: a mixture of log-linear classes, fitted by EM to a table of patterns with counts."""

from arealink.method.mixture.constraints import Bound, fixed_levels, level_bound, ordered_levels, share_bound
from arealink.method.mixture.em import Convergence, Expected, Fit, fit
from arealink.method.mixture.model import Mixture
from arealink.method.mixture.patterns import MISSING, Patterns
from arealink.method.mixture.prior import Prior
from arealink.method.mixture.scores import log_joint, posterior

__all__ = [
    "MISSING",
    "Bound",
    "Convergence",
    "Expected",
    "Fit",
    "Mixture",
    "Patterns",
    "Prior",
    "fit",
    "fixed_levels",
    "level_bound",
    "log_joint",
    "ordered_levels",
    "posterior",
    "share_bound",
]
