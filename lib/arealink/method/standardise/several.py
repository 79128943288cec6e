"""A field with several values: a list, a cell with semicolons or bars, a nickname in brackets, or further columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.grouping import runs, spread
from arealink.method.hashing import combine, hash_text, number_hashes
from arealink.method.standardise.strings import Column, as_text, has
from arealink.method.tables import to_arrow, to_numpy
from arealink.spec.field import Field

SEPARATORS = r"[;|]"
NICKNAME = r'\s[("].*[)"]$'
_AROUND_A_NICKNAME = r'[;|()"]'


def several_values(
    field: Field, own: Sequence[Column], also: Sequence[Column], most: int
) -> tuple[list[list[Column]], int]:
    """The columns of a record's first value, of its second and so on; and how many values past the `most` are left.

    `own` are the field's columns, which hold one value if there are several of them, and `also` its further ones.
    """
    if most == 1:
        return [list(own)], 0
    rows, whole_first = len(own[0]), len(own) > 1
    pattern = _AROUND_A_NICKNAME if field.role == "given_name" and not field.has_parts else SEPARATORS
    cells = [as_text(column) for column in [*own[: not whole_first], *also]]
    if not (whole_first or also or has(cells[0], pattern).any()):
        return [cells, *[[pa.nulls(rows, pa.string())]] * (most - 1)], 0
    lists = [pc.split_pattern_regex(column, pattern) for column in cells]
    values = as_text(pa.concat_arrays([pa.nulls(0, pa.string()), *(each.flatten() for each in lists)]))
    row = np.concatenate([np.zeros(0, np.int64), *(to_numpy(pc.list_parent_indices(each)) for each in lists)])
    first = number_hashes(combine(row + 1, hash_text(values)))[0]
    kept = first[to_numpy(values.is_valid())[first]]
    kept = kept[np.argsort(row[kept], kind="stable")]
    place, columns = spread(runs(row[kept])[1])[1] + whole_first, [list(own)] * whole_first
    for k in range(whole_first, most):
        chosen = np.full(rows, -1)
        chosen[row[kept[place == k]]] = kept[place == k]
        columns.append([values.take(to_arrow(chosen.clip(0), chosen < 0))])
    return columns, int((place >= most).sum())
