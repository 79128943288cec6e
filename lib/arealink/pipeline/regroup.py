"""Regrouping: bring each connected component of records and edges whole to one task.

A home finds its own pieces. One task joins the pieces that reach across homes, which is a small share of them, and
stops a component from outgrowing a task by leaving out its weakest edges between homes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inbox, Send, scatter
from arealink.method.arrays import Array, Ints
from arealink.method.decide.housemates import LINKED
from arealink.method.graph import components
from arealink.method.localities import HOME_BITS, LOCALITY_RECORDS
from arealink.method.runs import add_up, find
from arealink.method.tables import table_of, take, to_numpy, with_columns
from arealink.pipeline.edges import Scoring
from arealink.pipeline.job import part

ROW = (1 << HOME_BITS) - 1
LARGEST_COMPONENT = 2 * LOCALITY_RECORDS


def report_pieces(
    scoring: Scoring, home: int, home_records: pa.Table, records: pa.Table, edges: pa.Table, reachable: Ints
) -> Iterator[Send]:
    """Save a home's records, each with its piece, and edges; report the pieces that another home touches.

    `reachable` are the numbers of records that an edge of another home may lead to.
    """
    ends, active, household = to_numpy(edges["ends"]), to_numpy(edges["active"]), to_numpy(records["household"]) & ROW
    local = ends[:, 1] >> HOME_BITS == home
    # A household with a link and an open member will propose pairs, so it has to stay whole.
    waiting = to_numpy(records["open"]) & (to_numpy(records["company"]) == LINKED)
    kept_whole = np.flatnonzero(add_up(household, waiting, len(records))[household])
    first, second = (ends[active & local] & ROW).T
    piece = components(len(records), np.append(first, kept_whole), np.append(second, household[kept_whole]))
    draw = _least(piece, to_numpy(home_records["hash"]))
    (scoring.folder / "scratch").write(
        f"records-{part(home)}", with_columns(records, component=(home << HOME_BITS) + piece, draw=draw)
    )
    (scoring.folder / "scratch").write(f"kept-{part(home)}", edges)
    crossing = take(edges.select(["ends", "bound"]), active & ~local)
    rows = np.unique(np.append(to_numpy(crossing["ends"])[:, 0], reachable)) & ROW
    first_number, size = home << HOME_BITS, np.bincount(piece)[piece[rows]]
    yield Send(0, "crossing", crossing)
    yield Send(
        0, "pieces", table_of(number=first_number + rows, piece=first_number + piece[rows], size=size, draw=draw[rows])
    )


def join_pieces(_: int, inbox: Inbox) -> Iterator[Any]:
    """Tell each home the component of each piece that it reported."""
    if "pieces" not in inbox:
        return
    number, piece, size, draw = (to_numpy(column) for column in inbox["pieces"].columns)
    pieces, example, of_record = np.unique(piece, return_index=True, return_inverse=True)
    strongest = np.argsort(-to_numpy(inbox["crossing"]["bound"]), kind="stable")
    first, second = of_record[find(number, to_numpy(inbox["crossing"]["ends"])[strongest].T)]
    joined = components(len(pieces), first, second, size[example], LARGEST_COMPONENT)
    draw = _least(joined, draw[example])
    # Each component goes to the home of its largest piece, so that few records move.
    by_size = np.argsort(size[example], kind="stable")
    largest = np.zeros(len(pieces), np.int64)
    largest[joined[by_size]] = pieces[by_size]
    yield from scatter("joined", table_of(piece=pieces, component=largest[joined], draw=draw), pieces >> HOME_BITS)
    yield "cut", int((joined[first] != joined[second]).sum())


def move_components(scoring: Scoring, home: int, inbox: Inbox) -> Iterator[Send]:
    """Send records, and the edges of left records, to their component's home. What stays is saved."""
    if not (scoring.counted / "homes").has(part(home)):
        return
    scratch = scoring.folder / "scratch"
    known, edges = scratch.read(f"records-{part(home)}"), scratch.read(f"kept-{part(home)}")
    component, draw = to_numpy(known["component"]), to_numpy(known["draw"])
    if "joined" in inbox:
        row = find(to_numpy(inbox["joined"]["piece"]), component)
        component, draw = (
            np.where(row >= 0, to_numpy(inbox["joined"][name])[row], old)
            for name, old in (("component", component), ("draw", draw))
        )
    known = with_columns(known, component=component, draw=draw)
    scratch.write(f"settled-{part(home)}", known)
    to = component >> HOME_BITS
    for name, table, where in (
        ("records", home_records(scoring, home, known), to),
        ("edges", edges, to[to_numpy(edges["ends"])[:, 0] & ROW]),
    ):
        yield from scatter(name, table, where[where != home], np.flatnonzero(where != home))


def home_records(scoring: Scoring, home: int, known: pa.Table) -> pa.Table:
    records = (scoring.counted / "homes").read(part(home)).drop_columns(["origin", "locality"])
    return with_columns(records, **dict(zip(known.column_names, known.columns, strict=True)))


def gather_components(scoring: Scoring, home: int, inbox: Inbox) -> tuple[pa.Table, pa.Table]:
    """The records of a home's components, by number, and their edges, in an order that depends on the data alone.

    An edge's `rows` are its records' rows, with -1 for a right record that is elsewhere.
    """
    scratch = scoring.folder / "scratch"
    records, edges = (
        home_records(scoring, home, scratch.read(f"settled-{part(home)}")),
        scratch.read(f"kept-{part(home)}"),
    )
    stays = to_numpy(records["component"]) >> HOME_BITS == home
    edges = take(edges, stays[to_numpy(edges["ends"])[:, 0] & ROW])
    edges = pa.concat_tables([edges, *filter(None, [inbox.get("edges")])]).combine_chunks()
    edges = take(edges, np.argsort(to_numpy(edges["hash"])))
    records = pa.concat_tables([records, *filter(None, [inbox.get("records")])]).combine_chunks()
    here = np.flatnonzero(to_numpy(records["component"]) >> HOME_BITS == home)
    records = take(records, here[np.argsort(to_numpy(records["number"])[here], kind="stable")])
    rows, component = row_of(to_numpy(records["number"]), to_numpy(edges["ends"])), to_numpy(records["component"])
    rows[component[rows[:, 0]] != component[rows[:, 1]], 1] = -1
    return records, with_columns(edges, rows=rows, active=to_numpy(edges["active"]) & (rows[:, 1] >= 0))


def row_of(numbers: Ints, wanted: Ints) -> Ints:
    """`find` for records' numbers, of which nearly all are from one home and so can be looked up directly."""
    if not len(numbers):
        return np.full(wanted.shape, -1)
    first = numbers[len(numbers) // 2] >> HOME_BITS << HOME_BITS
    usual = np.flatnonzero(numbers >> HOME_BITS == first >> HOME_BITS)
    table = np.full((numbers[usual[-1]] & ROW) + 1, -1)
    table[numbers[usual] & ROW] = usual
    direct = (wanted >= first) & (wanted < first + len(table))
    rows = table[np.where(direct, wanted - first, 0)]
    rows[~direct] = find(numbers, wanted[~direct])
    return rows


def _least(group: Ints, hashes: Array) -> Array:
    least = hashes.copy()
    np.minimum.at(least, group, hashes)
    return least[group]
