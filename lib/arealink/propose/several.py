"""Columns whose cells hold several values."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from arealink.method.standardise.several import NICKNAME, SEPARATORS, several_values
from arealink.method.standardise.strings import has
from arealink.method.tables import to_numpy, whole, with_columns
from arealink.propose.hints import hint
from arealink.propose.sample import FileSample
from arealink.spec.field import Field

MOST_VALUES = 3
_KINDS = ("given_name", "surname", "full_name", "name", "other_name", "phone", "email", "identifier", "postcode")
"""In these a semicolon or a bar can only part two values. In an address or a remark it may be punctuation."""
_USUAL = 0.005
"""A share of the cells that is worth comparing more values for."""


def first_values(sample: FileSample) -> tuple[FileSample, dict[str, int]]:
    """The sample with just the first value of each cell, and how many to compare of each column that has several."""
    table, several = sample.table, {}
    for name in (name for name in table.column_names if name in sample.lists or hint(name) in _KINDS):
        cells, given = whole(table[name]), hint(name) == "given_name"
        counts = 1 + to_numpy(pc.count_substring_regex(cells, SEPARATORS)) + has(cells, NICKNAME) * given
        most = min(int(np.quantile(counts, 1 - _USUAL, method="higher")), MOST_VALUES)
        if most > 1 or name in sample.lists:
            several[name], field = max(most, 2), Field(role="given_name" if given else "text")
            table = with_columns(table, **{name: several_values(field, [cells], [], 2)[0][0][0]})
    return replace(sample, table=table), several
