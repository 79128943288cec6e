"""Groups: the records of a finished run that bear on each other, through a household or an edge that the run kept.

An update links whole groups again, and leaves all others as they are. A group may reach into several parts of the run.
The tables have the columns of `COMPONENT_RECORDS`, `RESOLVED` and `MEMBERS`.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Flags, Ints
from arealink.method.graph import components
from arealink.method.grouping import distinct_sorted, find
from arealink.method.tables import table_of, take, to_arrow, to_numpy, with_columns


def members_of(records: pa.Table, edges: pa.Table, cluster: pa.Array) -> pa.Table:
    """A part's groups: its own records, each with its `cluster`, and the records elsewhere that those are tied to."""
    own, rows = to_numpy(records["number"]), to_numpy(edges["rows"])
    far = np.append(to_numpy(records["household"]), to_numpy(edges["ends"])[rows[:, 1] < 0, 1])
    node = find(own, far)
    others, place = np.unique(far[node < 0], return_inverse=True)
    node[node < 0] = len(own) + place
    near = rows[rows[:, 1] >= 0]
    first = np.concatenate([np.arange(len(own)), rows[rows[:, 1] < 0, 0], near[:, 0]])
    group = components(len(own) + len(others), first, np.append(node, near[:, 1]))
    order = np.argsort(numbers := np.append(own, others), kind="stable")
    here = order < len(own)
    return table_of(
        number=numbers[order],
        group=group[order].astype(np.int32),
        row=np.where(here, order, -1).astype(np.int32),
        cluster=cluster.take(to_arrow(order * here, ~here)),
    )


def live_rows(records: pa.Table, members: pa.Table | None) -> Ints:
    """The rows of a part that no update has since linked again."""
    rows = np.arange(len(records)) if members is None else to_numpy(members["row"])
    return rows[rows >= 0]


def in_groups_of(members: pa.Table, numbers: Ints) -> Flags:
    """The members of a part that share a group there with one of some records."""
    found, group = find(to_numpy(members["number"]), numbers), to_numpy(members["group"])
    if not (found >= 0).any():
        return np.zeros(len(group), bool)
    reached = np.zeros(group.max() + 1, bool)
    reached[group[found[found >= 0]]] = True
    return reached[group]


def whole_groups(numbers: Ints, reach: Callable[[Ints], Ints]) -> Ints:
    """The numbers, in order, of all the records in some records' groups. `reach` follows them within every part."""
    found = fresh = distinct_sorted(numbers)
    while len(fresh := (reached := reach(fresh))[find(found, reached) < 0]):
        found = distinct_sorted(found, fresh)
    return found


def only(records: pa.Table, edges: pa.Table, rows: Ints) -> tuple[pa.Table, pa.Table]:
    """Some `rows` of a part, which must be whole groups, and their edges."""
    if len(rows) == len(records):
        return records, edges
    place = np.full(len(records) + 1, -1)
    place[rows] = np.arange(len(rows))
    edges = take(edges, place[to_numpy(edges["rows"])[:, 0]] >= 0)
    return take(records, rows), with_columns(edges, rows=place[to_numpy(edges["rows"])])
