"""parameters.csv: each field's marginals, by area, pass and class."""

from dataclasses import dataclass, field

import numpy as np

from arealink.files.sheets import write_sheet
from arealink.files.storage import Folder
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.estimate.check import Check
from arealink.method.estimate.model import Pool
from arealink.method.estimate.table import CLASS_NAMES, HOUSEHOLD, OTHER, Columns
from arealink.method.tables import named, table_of

POOLED, EVERY_PASS = "(pooled)", "(all)"


@dataclass(frozen=True)
class Fitted:
    """What the outputs say of a fit. The last row of an array by area is for the pairs not within one area."""

    shares: Floats
    """[areas + 1, classes]"""
    matches: Floats
    iterations: Ints
    converged: Flags
    flags: list[str]
    """[areas]"""
    strength: Floats
    differ: Floats
    """[classes, columns]: the pairs' worth of shrinkage, and the p-value of "all areas are the same"."""
    unproposed_share: float
    check: Check = field(default_factory=Check)
    crossing: Floats | None = None
    """[2, areas + 1]: how the matches that are not within one area are shared among each side's areas."""


def write_parameters(
    folder: Folder, columns: Columns, pool: Pool, areas: list[str], marginals: Floats, errors: Floats, effective: Floats
) -> None:
    """`marginals` and `errors` are [areas, classes, all levels]; `effective` is the pool's count of independent pairs.

    The pool comes first. Matches and housemates serve every pass.
    """
    pooled = pool.mixture.marginals()
    marginals = np.concatenate([pooled, marginals])
    errors = np.concatenate([np.sqrt(pooled * np.abs(1 - pooled) / np.maximum(effective, 1)), errors])
    area, klass, level = (index.ravel() for index in np.indices(marginals.shape, np.int32))
    column = np.repeat(np.arange(len(columns.sizes)), columns.sizes)[level]
    kept = (klass != HOUSEHOLD) | pool.classes.households
    table = {
        "area": named(area[kept], [POOLED, *areas]),
        "pass": named(klass[kept], [EVERY_PASS] * OTHER + list(columns.layout.pass_names)),
        "class": named(np.minimum(klass[kept], OTHER), CLASS_NAMES),
        "field": named(column[kept], columns.names),
        "level": named(level[kept], [name for names in columns.level_names for name in names]),
        "probability": marginals.ravel()[kept].astype(np.float32),
        "standard_error": errors.ravel()[kept].astype(np.float32),
    }
    write_sheet(folder, "parameters.csv", table_of(**table))
