"""Pruning: two exchanges between homes bound each edge's probability, so that beaten edges join nothing.

An edge between homes is kept at both, after the home's own edges and in the same order, so what one end sends about
it lines up with the other end's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inbox, Send, scatter
from arealink.method.arrays import Array, Flags, Floats, Ints
from arealink.method.decide import housemates
from arealink.method.decide.context import edge_weights, lift_of
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.decide.rivals import offers
from arealink.method.decide.rule import best_of
from arealink.method.estimate.model import chance_of
from arealink.method.hashing import combine, uniform
from arealink.method.localities import HOME_BITS
from arealink.method.runs import add_up
from arealink.method.tables import table_of, take, to_numpy, whole, with_columns
from arealink.pipeline.edges import Scoring, no_edges
from arealink.pipeline.job import part
from arealink.pipeline.regroup import ROW, report_pieces

BEATEN = 1e-3
"""An edge whose probability cannot reach this takes no further part."""


@dataclass(frozen=True)
class _Home:
    """A home's records, and every edge with an end among them. Arrays by end are [edges, 2]."""

    records: pa.Table
    edges: pa.Table
    ends: Ints
    own: Flags
    rows: Ints
    """The record of each own end, in the order of `own`."""
    weight: Floats

    @staticmethod
    def of(scoring: Scoring, home: int, edges: pa.Table) -> "_Home":
        ends = to_numpy(edges["ends"])
        own = ends >> HOME_BITS == home
        return _Home(
            (scoring.counted / "homes").read(part(home)), edges, ends, own, ends[own] & ROW, to_numpy(edges["weight"])
        )

    def free(self, scoring: Scoring, weight: Floats) -> Floats:
        """For each own end, `offers` at these weights [edges, 2]; 1 where its record may have many partners."""
        exclusive = np.broadcast_to(scoring.spec.exclusive, self.own.shape)[self.own]
        return np.where(exclusive, offers(self.rows, weight[self.own], len(self.records)), 1.0)

    def tell(self, **by_own_end: Any) -> Iterator[Send]:
        """Send the far home what is known of this end of each edge between homes."""
        local = 2 * int(self.own.all(axis=1).sum())
        far = self.ends[local // 2 :][~self.own[local // 2 :]]
        table = table_of(ends=self.ends[local // 2 :], **{name: values[local:] for name, values in by_own_end.items()})
        return scatter("told", table, far >> HOME_BITS)

    def both(self, by_own_end: Array, told: pa.Table | None, name: str) -> Array:
        """[edges, 2], from this home's ends and what the far homes told."""
        values = np.empty(self.own.shape, by_own_end.dtype)
        values[self.own] = by_own_end
        if told is not None:
            values[~self.own] = to_numpy(told[name])
        return values


def first_bounds(scoring: Scoring, home: int, inbox: Inbox) -> Iterator[Send]:
    if not (scoring.counted / "homes").has(part(home)):
        return
    edges = inbox.get("edges", no_edges(scoring.layout)).combine_chunks()
    ends = to_numpy(edges["ends"])
    crossing = ends[:, 0] >> HOME_BITS != ends[:, 1] >> HOME_BITS
    edges = take(edges, np.append(np.flatnonzero(~crossing), np.flatnonzero(crossing)[np.lexsort(ends[crossing].T)]))
    left, right = (
        lift_of(side)[area] for side, area in zip(scoring.unmatched, to_numpy(edges["areas"]).T, strict=True)
    )
    edges = with_columns(edges, weight=edge_weights(to_numpy(edges["odds"]) + left + right, to_numpy(edges["answer"])))
    at = _Home.of(scoring, home, edges)
    compared = np.zeros(len(at.records), bool)
    compared[at.rows] = True
    if "compared" in inbox:
        compared[to_numpy(inbox["compared"]["number"]) & ROW] = True
    low = at.free(scoring, np.broadcast_to(at.weight[:, None], at.own.shape))
    for name, table in (("edges", edges), ("compared", table_of(compared=compared)), ("low", table_of(low=low))):
        (scoring.folder / "scratch").write(f"{name}-{part(home)}", table)
    yield from at.tell(low=low)


def second_bounds(scoring: Scoring, home: int, inbox: Inbox) -> Iterator[Send]:
    if not (scoring.counted / "homes").has(part(home)):
        return
    scratch = scoring.folder / "scratch"
    at = _Home.of(scoring, home, scratch.read(f"edges-{part(home)}"))
    low = at.both(to_numpy(scratch.read(f"low-{part(home)}")["low"]), _told(inbox), "low")
    offered = at.weight[:, None] * low[:, ::-1]
    matched = 1 - 1 / (1 + add_up(at.rows, offered[at.own], len(at.records)))
    household = to_numpy(at.records["household" if uses_households(scoring) else "number"])
    company, is_open = housemates.company(household & ROW, matched), matched < housemates.OPEN_BELOW
    high = at.free(scoring, offered)
    scratch.write(f"high-{part(home)}", table_of(high=high))
    scratch.write(f"company-{part(home)}", table_of(company=company, open=is_open, household=household))
    known = {"company": company, "open": is_open, "household": household, "hash": to_numpy(at.records["hash"])}
    local = 2 * int(at.own.all(axis=1).sum())
    ids = pa.concat_arrays([pa.nulls(local, pa.string()), whole(take(at.records["id"], at.rows[local:]))])
    yield from at.tell(high=high, id=ids, **{name: values[at.rows] for name, values in known.items()})


def prune(scoring: Scoring, home: int, inbox: Inbox) -> Iterator[Send]:
    """Keep the home's left records' edges that are still in play or must be written, and a sample of the beaten."""
    if not (scoring.counted / "homes").has(part(home)):
        return
    scratch, told = scoring.folder / "scratch", _told(inbox)
    at = _Home.of(scoring, home, scratch.read(f"edges-{part(home)}"))
    known = with_columns(scratch.read(f"company-{part(home)}"), hash=at.records["hash"])
    company, is_open, household, hashes = (
        at.both(to_numpy(known[name])[at.rows], told, name) for name in known.column_names
    )
    high = at.both(to_numpy(scratch.read(f"high-{part(home)}")["high"]), told, "high")
    odds = at.weight * high[:, 0] * high[:, 1]
    bound, answer, mine = odds / (1 + odds), to_numpy(at.edges["answer"]), at.own[:, 0]
    together = np.zeros(len(bound), bool)
    if uses_households(scoring):
        rows = np.flatnonzero((company == housemates.LINKED).any(axis=1) | (bound >= 0.5))
        together[rows] = housemates.together(at.ends[rows], household[rows], bound[rows] >= 0.5)
    both_open = is_open[:, 0] & is_open[:, 1]
    # A rejected pair of duplicates stays in play, to keep its records out of one cluster.
    active = (bound >= BEATEN) | (together & both_open & (answer == 0)) | ((answer < 0) & scoring.spec.dedupe)
    pair_hash = combine(np.minimum(hashes[:, 0], hashes[:, 1]), np.maximum(hashes[:, 0], hashes[:, 1]))
    edges = with_columns(
        at.edges.drop_columns("weight"), bound=bound, active=active, together=together, company=company, hash=pair_hash
    )
    scratch.write(f"beaten-{part(home)}", take(edges, mine & ~active & (uniform(pair_hash) < scoring.sample_rate)))

    alone = chance_of(to_numpy(edges["odds"]))
    far_ids = pa.concat_arrays([whole(at.records["id"]), *([] if told is None else [whole(told["id"])])])
    id_row = at.both(at.rows, table_of(row=len(at.records) + np.arange((~at.own).sum())), "row")
    kept = np.flatnonzero(mine & (active | (alone >= FLOOR) | (answer != 0)))
    written = with_columns(take(edges, kept), right_id=take(far_ids, id_row[kept, 1]))
    records = with_columns(known.drop_columns("hash"), compared=scratch.read(f"compared-{part(home)}")["compared"])
    records = with_columns(records, **_best_alone(at, alone * (answer >= 0), pair_hash, far_ids, id_row))
    reachable = at.ends[~at.own[:, 0] & ((bound >= BEATEN) | both_open | (answer < 0)), 1]
    yield from report_pieces(scoring, home, at.records, records, written, reachable)


def uses_households(scoring: Scoring) -> bool:
    return scoring.spec.model.households and not scoring.spec.dedupe


def _told(inbox: Inbox) -> pa.Table | None:
    return take(inbox["told"], np.lexsort(to_numpy(inbox["told"]["ends"]).T)) if "told" in inbox else None


def _best_alone(at: _Home, alone: Floats, order: Array, ids: pa.Array, id_row: Ints) -> dict[str, Any]:
    """For each record, its best pair taken alone: what it has lost, if it ends with no link."""
    edge, side = np.nonzero(at.own & (alone >= FLOOR)[:, None])
    ranked = np.argsort(order[edge])
    edge, side = edge[ranked], side[ranked]
    best, top = best_of(at.ends[edge, side] & ROW, alone[edge], len(at.records))
    partner = np.append(id_row[edge, 1 - side], 0)[top]
    return {"best_alone": best, "partner_alone": take(ids, partner)}
