"""Regrouping: bring each connected component of records and edges whole to one task.

A partition finds its own pieces. Rounds of `toward_roots` then tell each piece which component it is in, and each
component's pieces are joined in a task that its root picks. That task stops a component from outgrowing a partition, by
leaving out its weakest bridges.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Total, added
from arealink.method.arrays import Array, Ints
from arealink.method.decide.housemates import LINKED
from arealink.method.graph import components, toward_roots
from arealink.method.grouping import add_up, find, order_of
from arealink.method.hashing import combine, share_out, uniform
from arealink.method.partitions import LOCALITY_RECORDS, ROW, ROW_BITS
from arealink.method.tables import table_of, take, to_numpy, with_columns
from arealink.schemas import (
    BRIDGES,
    COMPONENT_BRIDGES,
    COMPONENT_EDGES,
    COMPONENT_RECORDS,
    HALF_BRIDGES,
    JOINED,
    MOVED_EDGES,
    MOVED_RECORDS,
    PARTITIONS,
    PIECES,
    POINTERS,
    PRUNED_SAMPLE,
    ROOTS,
    SAMPLED_EDGES,
    SAMPLED_RECORDS,
    SURVIVORS,
)

LARGEST_COMPONENT = 2 * LOCALITY_RECORDS
CHANGED: Total[int] = Total("changed", added)
"""How many partitions' pointers the last round changed."""
CUT: Total[int] = Total("cut", added)


def find_pieces(partition: int, records: pa.Table, edges: pa.Table) -> Iterator[Output]:
    """Give each record its piece, and send each active edge that leaves the partition to its far end."""
    ends, active, household = to_numpy(edges["ends"]), to_numpy(edges["active"]), to_numpy(records["household"]) & ROW
    local = ends[:, 1] >> ROW_BITS == partition
    # A household with a link and an open member will propose pairs, so it has to stay whole.
    waiting = ((to_numpy(records["open"]) > 0) & (to_numpy(records["household_status"]) == LINKED)).any(axis=1)
    kept_whole = np.flatnonzero(add_up(household, waiting, len(records))[household])
    first, second = (ends[active & local] & ROW).T
    piece = components(len(records), np.append(first, kept_whole), np.append(second, household[kept_whole]))
    draw = _least(piece, to_numpy(records["hash"]))
    pieces = with_columns(records.drop_columns("hash"), component=(partition << ROW_BITS) + piece, draw=draw)
    yield PIECES.part(pieces)
    near, far = ends[active & ~local].T
    halves = table_of(far=far, **_pieces_of(pieces, near), bound=to_numpy(edges["bound"])[active & ~local])
    yield from HALF_BRIDGES.scatter(halves, far >> ROW_BITS)


def find_bridges(_: int, inputs: Inputs) -> Iterator[Output]:
    if HALF_BRIDGES in inputs:
        halves = inputs[HALF_BRIDGES]
        own = _pieces_of(inputs[PIECES], to_numpy(halves["far"]))
        both = {f"{name}s": np.stack([to_numpy(halves[name]), values], axis=1) for name, values in own.items()}
        yield BRIDGES.part(table_of(**both, bound=halves["bound"]))
        yield from _spread(toward_roots(both["pieces"])[0])


def follow_pointers(last: bool, _: int, inputs: Inputs) -> Iterator[Output]:
    """A round. The `last` of a job keeps its pointers, and says whether there must be more rounds."""
    if tables := [inputs[each] for each in (POINTERS, ROOTS) if each in inputs]:
        pointers, changed = toward_roots(to_numpy(tables[0]["pieces"]))
        yield from (ROOTS.part(table_of(pieces=pointers)), CHANGED.of(changed)) if last else _spread(pointers)


def send_bridges(tasks: int, _: int, inputs: Inputs) -> Iterator[Output]:
    """Send each bridge to the task for its component. Its second piece is this partition's, so its root is known."""
    if BRIDGES in inputs:
        (pieces, roots), own = to_numpy(inputs[ROOTS]["pieces"]).T, to_numpy(inputs[BRIDGES]["pieces"])[:, 1]
        root = np.where((row := find(pieces, own)) >= 0, roots[row], own)
        yield from COMPONENT_BRIDGES.scatter(inputs[BRIDGES], share_out(combine(root + 1), tasks))


def join_pieces(_: int, inputs: Inputs) -> Iterator[Output]:
    """Tell each partition the component of each of its pieces that has a bridge."""
    if COMPONENT_BRIDGES not in inputs:
        return
    bridges = inputs[COMPONENT_BRIDGES]
    pieces, example, ends = np.unique(to_numpy(bridges["pieces"]).ravel(), return_index=True, return_inverse=True)
    size, draw = (to_numpy(bridges[name]).ravel()[example] for name in ("sizes", "draws"))
    first, second = ends.reshape(-1, 2)[np.argsort(-to_numpy(bridges["bound"]), kind="stable")].T
    joined = components(len(pieces), first, second, size, LARGEST_COMPONENT)
    # Each component goes to the partition of its largest piece, so that few records move.
    by_size = np.argsort(size, kind="stable")
    largest = np.zeros(len(pieces), np.int64)
    largest[joined[by_size]] = pieces[by_size]
    table = table_of(piece=pieces, component=largest[joined], draw=_least(joined, draw))
    yield from JOINED.scatter(table, pieces >> ROW_BITS)
    yield CUT.of(int((joined[first] != joined[second]).sum()))


def move_components(partition: int, inputs: Inputs) -> Iterator[Output]:
    """Send records, and the edges of left records, to their component's partition, unless that is this one."""
    if JOINED in inputs:
        records, edges = _in_components(inputs), inputs[SURVIVORS]
        to = to_numpy(records["component"]) >> ROW_BITS
        of_edges = to[to_numpy(edges["ends"])[:, 0] & ROW]
        for dataset, table, where in ((MOVED_RECORDS, records, to), (MOVED_EDGES, edges, of_edges)):
            yield from dataset.scatter(table, where[where != partition], np.flatnonzero(where != partition))


def gather_components(sample_rate: float, partition: int, inputs: Inputs) -> Iterator[Output]:
    """Keep a partition's components: records by number, and edges in an order that depends on the data alone."""
    if PARTITIONS not in inputs:
        return
    records, edges = _in_components(inputs), inputs[SURVIVORS]
    stays = to_numpy(records["component"]) >> ROW_BITS == partition
    edges = take(edges, stays[to_numpy(edges["ends"])[:, 0] & ROW])
    edges = pa.concat_tables([edges, *filter(None, [inputs.get(MOVED_EDGES)])]).combine_chunks()
    edges = take(edges, order_of(to_numpy(edges["hash"])))
    records = pa.concat_tables([records, *filter(None, [inputs.get(MOVED_RECORDS)])]).combine_chunks()
    here = np.flatnonzero(to_numpy(records["component"]) >> ROW_BITS == partition)
    records = take(records, here[np.argsort(to_numpy(records["number"])[here], kind="stable")])
    rows, component = _row_of(to_numpy(records["number"]), to_numpy(edges["ends"])), to_numpy(records["component"])
    rows[component[rows[:, 0]] != component[rows[:, 1]], 1] = -1
    active = to_numpy(edges["active"]) & (rows[:, 1] >= 0)
    yield COMPONENT_RECORDS.part(records)
    yield COMPONENT_EDGES.part(with_columns(edges, rows=rows, active=active))

    drawn = uniform(combine(to_numpy(records["draw"]), salt=2)) < sample_rate
    yield SAMPLED_RECORDS.to(0, take(records.select(SAMPLED_RECORDS.columns), drawn))
    yield SAMPLED_EDGES.to(0, take(edges.drop_columns("right_id"), active & drawn[rows[:, 0]]))
    yield SAMPLED_EDGES.to(0, inputs[PRUNED_SAMPLE])


def _pieces_of(pieces: pa.Table, numbers: Ints) -> dict[str, Array]:
    """The piece of each of some records of this partition, with its size and its draw."""
    piece, draw, rows = to_numpy(pieces["component"]), to_numpy(pieces["draw"]), numbers & ROW
    return {"piece": piece[rows], "size": np.bincount(piece & ROW)[piece[rows] & ROW], "draw": draw[rows]}


def _spread(pointers: Ints) -> Iterator[Output]:
    """Send each pointer to the partitions of both its pieces."""
    return POINTERS.scatter(table_of(pieces=pointers), pointers.ravel() >> ROW_BITS, np.arange(pointers.size) // 2)


def _in_components(inputs: Inputs) -> pa.Table:
    """The partition's records with all that is known of them, and each one's whole component in place of its piece."""
    known = dict(zip(inputs[PIECES].column_names, inputs[PIECES].columns, strict=True))
    if JOINED in inputs:
        joined = inputs[JOINED].sort_by("piece")
        row = find(to_numpy(joined["piece"]), to_numpy(known["component"]))
        for name in ("component", "draw"):
            known[name] = np.where(row >= 0, to_numpy(joined[name])[row], to_numpy(known[name]))
    return with_columns(inputs[PARTITIONS], **known)


def _row_of(numbers: Ints, wanted: Ints) -> Ints:
    """`find` for records' numbers, of which nearly all are from one partition and so can be looked up directly."""
    if not len(numbers):
        return np.full(wanted.shape, -1)
    first = numbers[len(numbers) // 2] >> ROW_BITS << ROW_BITS
    usual = np.flatnonzero(numbers >> ROW_BITS == first >> ROW_BITS)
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
