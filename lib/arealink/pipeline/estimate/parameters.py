"""parameters.csv: each field's marginals, by area, pass and class."""

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Floats
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.table import CLASS_NAMES, HOUSEHOLD, OTHER, Columns
from arealink.method.tables import named, table_of
from arealink.schemas import EVERY_PASS

POOLED = "(pooled)"


def parameter_table(
    columns: Columns, pool: Pool, areas: list[str], marginals: Floats, errors: Floats, effective: Floats
) -> pa.Table:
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
    return table_of(**table)
