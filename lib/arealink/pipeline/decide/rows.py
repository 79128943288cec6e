"""Deciding one partition's pairs, and its rows of pairs/ and records/."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Inputs, Output, Total
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compare.layout import Layout
from arealink.method.decide.cutoffs import FLOOR, PairCutoffs
from arealink.method.decide.rule import (
    DECISIONS,
    LINK,
    LINKED,
    LOST,
    NONLINK,
    REVIEW,
    STATUSES,
    SURE_ALONE,
    Edges,
    best_of,
    decide_pairs,
    record_status,
)
from arealink.method.decide.rules import CONFIRMED, FIRST_RULE, Conflicts, contradicted
from arealink.method.decide.totals import Decided, Outcomes, Sums, merge_sums, sum_up
from arealink.method.grouping import add_up
from arealink.method.groups import live_rows, only
from arealink.method.odds import probability_of
from arealink.method.pair_tables import level_columns, record_keys
from arealink.method.tables import named, table_of, take, to_arrow, to_numpy, whole, with_columns
from arealink.pipeline.job import Job
from arealink.schemas import COMPONENT_RECORDS, MEMBERS, PAIRS, RECORDS, RESOLVED
from arealink.schemas.stages import Index
from arealink.spec.linkage import Spec

BY_HOUSEHOLD, BY_LABEL = "household", "label"
"""The `pass` of a pair that no pass proposed."""
FLAGS = DUPLICATE, LABELLED, RULED, CONFLICT = "likely duplicate", "labelled", "rule", "conflict"
_UNREAD = ("text_", "sound_", "rarity_", "household", "origin", "member", "component", "draw", "open", "hash")
TOTALS: Total[Sums] = Total("sums", merge_sums)


@dataclass(frozen=True)
class Deciding:
    spec: Spec
    layout: Layout
    areas: list[str]
    prior: Floats

    @staticmethod
    def of(job: Job, index: Index) -> "Deciding":
        return Deciding(job.spec, job.layout, index.areas, index.prior)

    def edges(self, inputs: Inputs) -> tuple[pa.Table, Ints]:
        """A partition's edges with both their ids, and each one's area: its left record's, or else its right record's.

        Within a source the left record is the one with the lower id.
        """
        records, edges = inputs[COMPONENT_RECORDS], inputs[RESOLVED]
        left_id, right_id = whole(take(records["id"], to_numpy(edges["rows"])[:, 0])), whole(edges["right_id"])
        areas = to_numpy(edges["areas"])
        within = np.array([each.within for each in self.spec.pairings])[to_numpy(edges["pairing"])]
        if within.any():
            turned = pc.and_(pc.greater(left_id, right_id), to_arrow(within))
            left_id, right_id = pc.if_else(turned, right_id, left_id), pc.if_else(turned, left_id, right_id)
            areas = np.where(to_numpy(turned)[:, None], areas[:, ::-1], areas)
        area = np.where(areas[:, 0] >= 0, areas[:, 0], areas[:, 1])
        return with_columns(edges, left_id=left_id, right_id=right_id), area


def cluster_names(deciding: Deciding, cutoffs: PairCutoffs, inputs: Inputs) -> pa.Array:
    """Each record's cluster, named after its first record."""
    records, sides = inputs[COMPONENT_RECORDS], deciding.spec.sides
    joined = _decide(deciding, cutoffs, records, *deciding.edges(inputs)).joined
    names = record_keys(named(to_numpy(records["source"]), sides), records["id"]) if sides[1:] else records["id"]
    return whole(take(names, _leaders(records, joined)[joined]))


def decide_and_write(deciding: Deciding, cutoffs: PairCutoffs, _: int, inputs: Inputs) -> Iterator[Output]:
    if COMPONENT_RECORDS not in inputs:
        return
    spec, layout, records = deciding.spec, deciding.layout, inputs[COMPONENT_RECORDS]
    records = records.select([name for name in records.column_names if not name.startswith(_UNREAD)])
    records, resolved = only(records, inputs[RESOLVED], live_rows(records, inputs[MEMBERS]))
    table, area = deciding.edges(Inputs({COMPONENT_RECORDS.name: records, RESOLVED.name: resolved}))
    edges, decision, tied, conflict, cluster, joined, status, duplicate = _decide(
        deciding, cutoffs, records, table, area
    )
    rows, probability, answer, source = edges.rows, edges.probability, edges.answer, to_numpy(records["source"])
    log_odds, passes, pairing = (to_numpy(table[name]) for name in ("log_odds", "passes", "pairing"))
    flagged = np.full(len(records) + 1, -1)
    flagged[rows[conflict]], flagged[rows[tied]], flagged[rows[duplicate >= SURE_ALONE]] = FLAGS.index(CONFLICT), 0, 0
    flags = [conflict, np.abs(answer) >= FIRST_RULE, answer != 0, tied | (duplicate >= SURE_ALONE).any(axis=1)]
    passes = np.where(passes >= 0, passes, len(layout.passes) + (np.abs(answer) == CONFIRMED))
    listed = (probability >= FLOOR) | (edges.alone >= FLOOR) | (answer > -FIRST_RULE) & (answer != 0) | conflict
    kept, sources = np.flatnonzero(listed), np.array([each.sources for each in spec.pairings])[pairing]
    weight = (log_odds - deciding.prior[pairing, area]) / np.log(2)
    pairs = table_of(
        id_left=take(table["left_id"], kept),
        id_right=take(table["right_id"], kept),
        area=named(area[kept], deciding.areas),
        weight=weight[kept],
        pair_probability=edges.alone[kept],
        probability=probability[kept],
        decision=named(decision[kept], DECISIONS),
        flag=named(np.select(flags, range(len(FLAGS))[::-1], -1)[kept], FLAGS),
        **{"pass": named(passes[kept], [*layout.pass_names, BY_HOUSEHOLD, BY_LABEL])},
        **level_columns(layout, to_numpy(table["pattern"])[kept]),
        source_left=named(sources[kept, 0], spec.sides),
        source_right=named(sources[kept, 1], spec.sides),
        rule=named(np.abs(answer[kept]) - FIRST_RULE, [rule.name for rule in spec.all_rules] or [None]),
    )
    yield PAIRS.part(pairs)
    side, (partner, partner_source, partner_probability) = (
        named(source, spec.sides),
        _best_partners(records, edges, decision, spec.sides),
    )
    leader = _leaders(records, joined)[joined]
    written = table_of(
        side=side,
        id=records["id"],
        area=named(to_numpy(records["area"]), deciding.areas),
        status=named(status, STATUSES),
        partner=partner,
        probability=partner_probability,
        flag=named(flagged[:-1], FLAGS),
        cluster=inputs[MEMBERS]["cluster"].drop_null(),
        partner_source=partner_source,
    )
    yield RECORDS.part(written)
    decided = Decided(
        edges, decision, tied, area, passes, to_numpy(table["proposed"]), pairing, listed, conflict, weight
    )
    repeated = np.stack(
        [add_up(rows.ravel() + 1, own.ravel(), len(records) + 1)[1:] for own in (duplicate, duplicate >= SURE_ALONE)]
    )
    outcomes = Outcomes(status, cluster, joined, leader == np.arange(len(records)), *repeated.clip(max=1))
    yield TOTALS.of(sum_up(spec, layout, len(deciding.areas), records, outcomes, decided))


class _Decisions(NamedTuple):
    edges: Edges
    decision: Ints
    tied: Flags
    """Whether an edge is tied with a rival."""
    conflict: Flags
    cluster: Ints
    joined: Ints
    """Each record's cluster as links join it, and then as duplicates do too."""
    status: Ints
    duplicate: Floats
    """[edges, 2]"""


def _decide(deciding: Deciding, cutoffs: PairCutoffs, records: pa.Table, table: pa.Table, area: Ints) -> _Decisions:
    rows, log_odds, probability, answer, duplicate = (
        to_numpy(table[name]) for name in ("rows", "log_odds", "probability", "answer", "duplicate")
    )
    edges = Edges(rows, probability_of(log_odds), probability, answer)
    decision, tied, conflict, cluster = _link(deciding, records, table, edges, cutoffs.link[area], cutoffs.review[area])
    rivalry = np.isin(
        to_numpy(records["source"]), [each.sources for each in deciding.spec.pairings if any(each.exclusive)]
    )
    status = record_status(edges, decision, to_numpy(records["compared"]), to_numpy(records["best_alone"]), rivalry)
    # A duplicate belongs to the person whose other record has taken its partner.
    duplicate = duplicate * (status[rows[:, ::-1]] == LINKED) * (status[rows] != LINKED)
    edge, end = np.nonzero(duplicate >= SURE_ALONE)
    joined = cluster.copy()
    joined[rows[edge, end]], status[rows[edge, end]] = cluster[rows[edge, 1 - end]], LOST
    return _Decisions(edges, decision, tied, conflict, cluster, joined, status, duplicate)


def _link(
    deciding: Deciding, records: pa.Table, table: pa.Table, edges: Edges, link: Floats, review: Floats
) -> tuple[Ints, Flags, Flags, Ints]:
    """Each edge's decision, whether it is tied with a rival, whether it is a conflict, and each record's cluster."""
    spec, answer = deciding.spec, edges.answer
    decision, tied = np.empty(len(answer), np.int64), np.empty(len(answer), bool)
    for pairing in spec.pairings:
        own = np.flatnonzero(to_numpy(table["pairing"]) == pairing.number)
        decision[own], tied[own] = decide_pairs(
            edges.take(own), len(records), pairing.exclusive, link[own], review[own]
        )
    decision[(decision == LINK) & ~to_numpy(table["linkable"])] = REVIEW
    # Where a record may have many partners that are not compared, only now can a rule be seen to part two of those.
    conflicts, links = Conflicts.of(spec, deciding.layout, records), np.flatnonzero(decision == LINK)
    conflicts = replace(conflicts, key=0 * conflicts.key)
    clusters, confirmed = conflicts.clusters(to_numpy(records["source"])), answer[links] == CONFIRMED
    clusters.join(*edges.rows[links[confirmed]].T, regardless=True)
    links = links[np.argsort(-edges.probability[links].round(6), kind="stable")] if len(conflicts.rule) else links
    conflict = contradicted(spec, deciding.layout, answer, to_numpy(table["pattern"]))
    conflict[links] = ~clusters.join(*edges.rows[links].T)
    conflict |= (answer >= FIRST_RULE) & (decision != LINK)
    return np.where(conflict, REVIEW, decision), tied & ~conflict, conflict, clusters.cluster


def _leaders(records: pa.Table, cluster: Ints) -> Ints:
    """For each record that names a cluster, the row of that cluster's first record: by source, and then by id."""
    source = to_numpy(records["source"])
    first_source, leader = source.copy(), np.arange(len(records))
    np.minimum.at(first_source, cluster, source)
    rows = np.flatnonzero(source == first_source[cluster])
    tied = rows[np.bincount(cluster[rows])[cluster[rows]] > 1]  # sorting ids is slow, and most clusters need none
    tied = tied[to_numpy(pc.sort_indices(take(records["id"], tied)))[::-1]]
    leader[cluster[rows]], leader[cluster[tied]] = rows, tied
    return leader


def _best_partners(
    records: pa.Table, edges: Edges, decision: Ints, sides: Sequence[str]
) -> tuple[pa.Array, pa.Array, pa.Array]:
    """The id, source and probability of each record's link, or else of its likeliest partner, or else of the one that
    it lost."""
    # Rounded, so that equals tie however their sums were ordered; the order of the edges then decides.
    worth = np.repeat(
        (edges.probability.round(6) + (decision == LINK)) * ((edges.probability >= FLOOR) | (decision != NONLINK)), 2
    )
    best, end = best_of(edges.rows.ravel() + 1, worth, len(records) + 1)
    found, end = best[1:] > 0, end[1:]
    partner = np.where(found, np.append(edges.rows[:, ::-1].ravel(), 0)[end], len(records) + np.arange(len(records)))
    absent = ~found & (to_numpy(records["best_alone"]) < FLOOR) | (partner < 0)
    ids = pa.concat_arrays([whole(records["id"]), whole(records["partner_alone"])])
    probability = np.where(found, np.append(edges.probability, 0)[end // 2], 0)
    source = np.append(to_numpy(records["source"]), to_numpy(records["partner_alone_source"]))[partner]
    return (
        ids.take(to_arrow(np.maximum(partner, 0), absent)),
        named(np.where(absent, -1, source), sides),
        to_arrow(probability, absent),
    )
