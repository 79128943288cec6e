"""A source's filter: which of its rows are records."""

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Flags
from arealink.method.standardise.strings import distinct, fold, present
from arealink.method.tables import among, texts
from arealink.spec.source import Source


def passes_filter(source: Source, table: pa.Table) -> Flags:
    """Letter case, accents and spacing do not count, and the value "" stands for an empty cell."""
    passing = np.ones(len(table), bool)
    for columns, wanted in ((source.keep, True), (source.drop, False)):
        for column, values in columns.items():
            (codes, cells), listed = distinct(table[column]), fold(texts([str(value) for value in values]))
            found = np.where(present(cells), among(fold(cells), listed), "" in listed.to_pylist())
            passing &= found[codes] == wanted
    return passing
