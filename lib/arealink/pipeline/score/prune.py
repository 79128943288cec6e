"""Pruning: two exchanges between partitions bound each edge's probability, so that one which has lost to a rival joins
no component.

An edge between partitions is kept at both, after the partition's own edges and in the same order, so what one end
sends about it lines up with the other end's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Shuffled
from arealink.method.arrays import Array, Flags, Floats, Ints
from arealink.method.decide import housemates
from arealink.method.decide.collective import edge_weights, lift_of
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.decide.duplicates import MOST
from arealink.method.decide.rivals import offers
from arealink.method.decide.rule import SURE_ALONE, best_of
from arealink.method.decide.rules import REJECTED, contradicted
from arealink.method.graph import components
from arealink.method.grouping import add_up, order_of
from arealink.method.hashing import combine, uniform
from arealink.method.odds import probability_of
from arealink.method.partitions import ROW, ROW_BITS
from arealink.method.tables import table_of, take, to_numpy, whole, with_columns
from arealink.pipeline.score.edges import Scoring, no_edges
from arealink.pipeline.score.regroup import find_pieces
from arealink.schemas import (
    CANDIDATES,
    COMPARED_ONLY,
    FAR_LOWER,
    FAR_UPPER,
    OWN_LOWER,
    OWN_UPPER,
    PARTITIONS,
    PICKED,
    PRUNED_SAMPLE,
    STATUSES,
    SURVIVORS,
)

PRUNED = 1e-3
"""An edge whose probability cannot reach this takes no further part."""


@dataclass(frozen=True)
class _Ends:
    """A partition's records, and the ends of its `CANDIDATES`. Arrays by end are [edges, 2]."""

    records: pa.Table
    ends: Ints
    own: Flags
    """Whether an end's record is in this partition."""
    rows: Ints
    """The record of each own end, in the order of `own`."""
    weight: Floats
    exclusive: Flags
    slots: int
    nodes: Ints
    """For each own end, its record's row times `slots`, plus its pairing's slot. Rivals are edges with a node in
    common."""

    @staticmethod
    def of(scoring: Scoring, partition: int, records: pa.Table, edges: pa.Table) -> "_Ends":
        own, pairing = (ends := to_numpy(edges["ends"])) >> ROW_BITS == partition, to_numpy(edges["pairing"])
        rows, slots = ends[own] & ROW, scoring.slots
        nodes = rows * slots + scoring.by_end("slots", pairing)[own]
        return _Ends(
            records, ends, own, rows, to_numpy(edges["weight"]), scoring.by_end("exclusive", pairing), slots, nodes
        )

    @cached_property
    def within(self) -> int:
        """How many edges have both ends here."""
        return int((self.own[:, 0] & self.own[:, 1]).sum())

    def free(self, weight: Floats) -> Floats:
        """For each own end, `offers` at these weights [edges, 2]; 1 where its record may have many partners."""
        return np.where(
            self.exclusive[self.own], offers(self.nodes, weight[self.own], len(self.records) * self.slots), 1.0
        )

    def tell(self, dataset: Shuffled, **by_own_end: Any) -> Iterator[Output]:
        """Send the far partition what is known of this end of each edge between partitions."""
        ends, known = self.ends[self.within :], {name: own[2 * self.within :] for name, own in by_own_end.items()}
        return dataset.scatter(table_of(ends=ends, **known), ends[~self.own[self.within :]] >> ROW_BITS)

    def both(self, by_own_end: Array, told: pa.Table | None, name: str) -> Array:
        """[edges, 2], from this partition's ends and a column of what the far partitions `told`."""
        values = np.empty(self.own.shape, by_own_end.dtype)
        values[self.own] = by_own_end
        if told is not None:
            values[~self.own] = to_numpy(told[name])
        return values


def lower_bounds(scoring: Scoring, partition: int, inputs: Inputs) -> Iterator[Output]:
    if PARTITIONS not in inputs:
        return
    edges = inputs.pop(PICKED) if PICKED in inputs else no_edges(scoring.layout)
    ends = to_numpy(edges["ends"])
    crossing = ends[:, 0] >> ROW_BITS != ends[:, 1] >> ROW_BITS
    edges = take(edges, np.append(np.flatnonzero(~crossing), np.flatnonzero(crossing)[np.lexsort(ends[crossing].T)]))
    lift, pairing = lift_of(scoring.unmatched), to_numpy(edges["pairing"])
    lifts = (lift[pairing, side, area] for side, area in enumerate(to_numpy(edges["areas"]).T))
    edges = with_columns(edges, weight=edge_weights(sum(lifts, to_numpy(edges["log_odds"])), to_numpy(edges["answer"])))
    at = _Ends.of(scoring, partition, inputs[PARTITIONS], edges)
    lower = at.free(np.broadcast_to(at.weight[:, None], at.own.shape))
    yield CANDIDATES.part(edges)
    yield OWN_LOWER.part(table_of(bound=lower))
    yield from at.tell(FAR_LOWER, bound=lower)


def upper_bounds(scoring: Scoring, partition: int, inputs: Inputs) -> Iterator[Output]:
    """With the bounds comes a first view of who is matched, and so of each record's household status."""
    if PARTITIONS not in inputs:
        return
    at = _Ends.of(scoring, partition, inputs[PARTITIONS], inputs[CANDIDATES])
    lower = at.both(to_numpy(inputs[OWN_LOWER]["bound"]), _in_order(inputs.get(FAR_LOWER)), "bound")
    offered = at.weight[:, None] * lower[:, ::-1]
    matched = 1 - 1 / (1 + add_up(at.nodes, offered[at.own], len(at.records) * at.slots)).reshape(-1, at.slots)
    household = to_numpy(at.records["household" if scoring.spec.model.households else "number"])
    # Two records of one household may be one member of it. If they are two, neither is evidence for their own pair.
    local, rows = at.ends[: at.within] & ROW, np.arange(len(household))
    housed = household[local[:, 0]] == household[local[:, 1]]
    member = components(len(rows), *local[housed & (at.weight[: at.within] > 1)].T)
    status_of = partial(housemates.household_status, household & ROW, member)
    status = np.stack([status_of(own, rows) for own in matched.T], axis=1)
    at_end, shared = status.ravel()[at.nodes], np.flatnonzero(housed.repeat(2))
    for slot in np.unique(at.nodes[shared] % at.slots).tolist():
        own = shared[at.nodes[shared] % at.slots == slot]
        at_end[own] = status_of(matched[:, slot], at.rows[own], at.rows[own ^ 1])
    is_open, member = matched < housemates.OPEN_BELOW, (partition << ROW_BITS) + member
    found = {"bound": at.free(offered), "household_status": at_end}
    yield OWN_UPPER.part(table_of(**found))
    yield STATUSES.part(
        table_of(household_status=status, open=is_open.view(np.uint8), household=household, member=member)
    )
    ids = pa.concat_arrays([pa.nulls(local.size, pa.string()), whole(take(at.records["id"], at.rows[local.size :]))])
    by_end = {"hash": to_numpy(at.records["hash"]), "household": household, "member": member}
    by_end = {name: values[at.rows] for name, values in by_end.items()}
    yield from at.tell(FAR_UPPER, id=ids, open=is_open.ravel()[at.nodes], **found, **by_end)


def prune(scoring: Scoring, partition: int, inputs: Inputs) -> Iterator[Output]:
    if PARTITIONS not in inputs:
        return
    edges, told = inputs[CANDIDATES], _in_order(inputs.get(FAR_UPPER))
    at = _Ends.of(scoring, partition, inputs[PARTITIONS], edges)
    known = with_columns(inputs[STATUSES], hash=at.records["hash"])
    household, member, hashes = (
        at.both(to_numpy(known[name])[at.rows], told, name) for name in ("household", "member", "hash")
    )
    upper, status = (at.both(to_numpy(inputs[OWN_UPPER][name]), told, name) for name in ("bound", "household_status"))
    is_open = at.both(to_numpy(known["open"]).ravel()[at.nodes] > 0, told, "open")
    odds = at.weight * upper[:, 0] * upper[:, 1]
    bound, answer, mine = odds / (1 + odds), to_numpy(edges["answer"]), at.own[:, 0]
    together = np.zeros(len(bound), bool)
    if scoring.spec.model.households:
        rows = np.flatnonzero((status == housemates.LINKED).any(axis=1) | (bound >= 0.5))
        together[rows] = housemates.together(member[rows], household[rows], bound[rows] >= 0.5)
    both_open = is_open[:, 0] & is_open[:, 1]
    alone, ruled = (
        probability_of(to_numpy(edges["log_odds"])),
        contradicted(scoring.spec, scoring.layout, answer, to_numpy(edges["pattern"])),
    )
    active = (bound >= PRUNED) | (together & both_open & (answer == 0)) | (answer > 0) | ruled
    # A rejected pair stays in play to keep its records out of one cluster, and a strong rival as a possible duplicate.
    active |= (answer == REJECTED) & scoring.spec.clustered
    active |= (alone >= SURE_ALONE) & (is_open & (at.weight[:, None] * upper * MOST > 1) & at.exclusive[:, ::-1]).any(
        axis=1
    )
    pair_hash = combine(np.minimum(hashes[:, 0], hashes[:, 1]), np.maximum(hashes[:, 0], hashes[:, 1]))
    more = {"bound": bound, "active": active, "together": together, "household_status": status, "hash": pair_hash}
    edges = with_columns(edges.drop_columns("weight"), **more)
    yield PRUNED_SAMPLE.part(take(edges, mine & ~active & (uniform(pair_hash) < scoring.sample_rate)))

    far_ids = pa.concat_arrays([whole(at.records["id"]), *([] if told is None else [whole(told["id"])])])
    id_row = at.both(at.rows, table_of(row=len(at.records) + np.arange((~at.own).sum())), "row")
    sources = scoring.by_end("sources", to_numpy(edges["pairing"]))
    kept = np.flatnonzero(mine & (active | (alone >= FLOOR) | (answer == REJECTED)))
    edges = with_columns(take(edges, kept), right_id=take(far_ids, id_row[kept, 1]))
    yield SURVIVORS.part(edges)
    compared = np.zeros(len(at.records), bool)
    compared[at.rows] = True
    if COMPARED_ONLY in inputs:
        compared[to_numpy(inputs[COMPARED_ONLY]["number"]) & ROW] = True
    best = _best_alone(at, alone * (answer >= 0), pair_hash, far_ids, id_row, sources)
    yield from find_pieces(partition, with_columns(known, compared=compared, **best), edges)


def _in_order(told: pa.Table | None) -> pa.Table | None:
    return None if told is None else take(told, np.lexsort(to_numpy(told["ends"]).T))


def _best_alone(at: _Ends, alone: Floats, order: Array, ids: pa.Array, id_row: Ints, sources: Ints) -> dict[str, Any]:
    """For each record, its best pair taken alone: what it has lost, if it ends with no link."""
    edge, side = np.nonzero(at.own & (alone >= FLOOR)[:, None])
    ranked = order_of(order[edge])
    edge, side = edge[ranked], side[ranked]
    best, top = best_of(at.ends[edge, side] & ROW, alone[edge], len(at.records))
    partner = np.append(id_row[edge, 1 - side], 0)[top]
    source = np.append(sources[edge, 1 - side], 0)[top].astype(np.int8)
    return {"best_alone": best, "partner_alone": take(ids, partner), "partner_alone_source": source}
