"""The last stage: choose the cutoffs, decide every pair, and write pairs/ and records/."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Inbox, Step
from arealink.files.storage import Folder
from arealink.method.arrays import Floats, Ints
from arealink.method.compare.layout import Layout
from arealink.method.decide.clusters import cluster
from arealink.method.decide.cutoffs import EDGES, FLOOR, Cutoffs, bin_of, choose
from arealink.method.decide.rule import (
    DECISIONS,
    LINK,
    NONLINK,
    REVIEW,
    STATUSES,
    Edges,
    best_of,
    decide_pairs,
    record_status,
)
from arealink.method.estimate.model import chance_of
from arealink.method.runs import add_up, number
from arealink.method.tables import named, table_of, take, to_arrow, to_numpy, whole, with_columns
from arealink.pipeline.job import Job
from arealink.pipeline.read import Read
from arealink.pipeline.resolve import Resolved
from arealink.pipeline.score import Scored
from arealink.pipeline.tallies import Tallies, merge_tallies, tally
from arealink.pipeline.unit import level_columns
from arealink.spec.linkage import Spec

BY_HOUSEHOLD, BY_LABEL = "household", "label"
"""The `pass` of a pair that no pass proposed."""
DUPLICATE = "likely duplicate"


@dataclass(frozen=True)
class _Deciding:
    spec: Spec
    layout: Layout
    areas: list[str]
    scored: Scored
    resolved: Resolved

    def part(self, task: int) -> tuple[pa.Table, pa.Table, Ints]:
        """A part's records and edges, and each edge's area: its left record's, or failing that its right record's.

        In a deduplication the left record is the one with the lower id.
        """
        name = self.resolved.parts[task]
        records, edges = (self.scored.folder / "records").read(name), self.resolved.folder.read(name)
        left_id, right_id = whole(take(records["id"], to_numpy(edges["rows"])[:, 0])), whole(edges["right_id"])
        areas = to_numpy(edges["areas"])
        if self.spec.dedupe:
            turned = pc.greater(left_id, right_id)
            left_id, right_id = pc.if_else(turned, right_id, left_id), pc.if_else(turned, left_id, right_id)
            areas = np.where(to_numpy(turned)[:, None], areas[:, ::-1], areas)
        return (
            records,
            with_columns(edges, left_id=left_id, right_id=right_id),
            np.where(areas[:, 0] >= 0, areas[:, 0], areas[:, 1]),
        )


def decide(
    job: Job, read: Read, scored: Scored, resolved: Resolved, unproposed_share: float, draft: Folder
) -> tuple[Cutoffs, Tallies]:
    """The cutoffs are by area, and then for no area."""
    deciding, tasks = _Deciding(job.spec, job.layout, read.areas, scored, resolved), len(resolved.parts)
    options, areas = job.spec.decision, len(read.areas) + 1
    rows = areas if options.per_area else 1
    pairs, matches = np.zeros((2, rows, len(EDGES)))
    if (options.false_share, options.missed_share, options.mu, options.lambda_) != (None,) * 4:
        for cell, count, expected in job.engine.run(
            [Step("choose cutoffs", tasks, partial(_histogram, deciding, rows))]
        ):
            pairs.flat[cell] += count
            matches.flat[cell] += expected
    matches[:, 0] += add_up(np.arange(areas) % rows, scored.too_low, rows)
    all_pairs = add_up(np.arange(areas) % rows, read.records[0] * float(read.sizes[1]) / (1 + job.spec.dedupe), rows)
    chosen = choose(options, pairs, matches, matches.sum(axis=1) * unproposed_share / (1 - unproposed_share), all_pairs)
    cutoffs = Cutoffs(np.resize(chosen.link, areas), np.resize(chosen.review, areas), chosen.unmet)
    for name in ("pairs", "records"):
        (draft / name).create()
    return cutoffs, merge_tallies(
        job.engine.run([Step("decide and write", tasks, partial(_write, deciding, cutoffs, draft))])
    )


def _histogram(deciding: _Deciding, rows: int, task: int, _: Inbox) -> Iterator[tuple[Ints, Floats, Floats]]:
    _, edges, area = deciding.part(task)
    probability = to_numpy(edges["probability"])
    cell = area % rows * len(EDGES) + bin_of(probability)
    example, group = number(cell)
    yield cell[example], add_up(group, None, len(example)), add_up(group, probability, len(example))


def _write(deciding: _Deciding, cutoffs: Cutoffs, draft: Folder, task: int, _: Inbox) -> Iterator[Tallies]:
    spec, layout = deciding.spec, deciding.layout
    records, table, area = deciding.part(task)
    rows, odds, probability, answer, passes = (
        to_numpy(table[name]) for name in ("rows", "odds", "probability", "answer", "passes")
    )
    edges = Edges(rows, chance_of(odds), probability, answer)
    decision, tied = decide_pairs(edges, len(records), spec.exclusive, cutoffs.link[area], cutoffs.review[area])
    more, leader = {}, None
    if spec.dedupe:
        leader, decision = _clusters(records, edges, decision)
        more["cluster"] = take(records["id"], leader)
    status = record_status(
        edges, decision, to_numpy(records["compared"]), to_numpy(records["best_alone"]), any(spec.exclusive)
    )
    passes = np.where(passes >= 0, passes, len(layout.passes) + (answer != 0))
    kept = np.flatnonzero((probability >= FLOOR) | (edges.alone >= FLOOR) | (answer != 0))
    pairs = table_of(
        id_left=take(table["left_id"], kept),
        id_right=take(table["right_id"], kept),
        area=named(area[kept], deciding.areas),
        weight=((odds - deciding.scored.prior[area]) / np.log(2))[kept],
        pair_probability=edges.alone[kept],
        probability=probability[kept],
        decision=named(decision[kept], DECISIONS),
        flag=named(np.where(answer != 0, 1, tied - 1)[kept], [DUPLICATE, "labelled"]),
        **{"pass": named(passes[kept], [*layout.pass_names, BY_HOUSEHOLD, BY_LABEL])},
        **level_columns(layout, to_numpy(table["pattern"])[kept]),
    )
    name = deciding.resolved.parts[task].replace(".arrow", ".parquet")
    (draft / "pairs").write(name, pairs)
    flagged = np.full(len(records) + 1, -1)
    flagged[rows[tied]] = 0
    written = table_of(
        side=named(to_numpy(records["right"]).astype(np.int8), ["left", "right"]),
        id=records["id"],
        area=named(to_numpy(records["area"]), deciding.areas),
        status=named(status, STATUSES),
        **_best_partners(records, edges, decision),
        flag=named(flagged[:-1], [DUPLICATE]),
        **more,
    )
    (draft / "records").write(name, written)
    yield tally(
        spec,
        layout,
        len(deciding.areas),
        records,
        status,
        edges,
        decision,
        area,
        passes,
        to_numpy(table["proposed"]),
        tied,
        leader,
    )


def _clusters(records: pa.Table, edges: Edges, decision: Ints) -> tuple[Ints, Ints]:
    """The row of the lowest id in each record's cluster. A link that is refused as a bridge goes to review."""
    order = to_numpy(pc.sort_indices(records["id"])).astype(np.int64)
    place = np.argsort(order)
    here = np.flatnonzero(edges.rows[:, 1] >= 0)
    left, right = place[edges.rows[here]].T
    label = cluster(len(records), left, right, edges.probability[here], edges.answer[here], decision[here] == LINK)
    decision = decision.copy()
    decision[here[(decision[here] == LINK) & (label[left] != label[right])]] = REVIEW
    return order[label[place]], decision


def _best_partners(records: pa.Table, edges: Edges, decision: Ints) -> dict[str, Any]:
    """Each record's link, or else its likeliest partner, or else the one that it lost."""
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
    return {"partner": ids.take(to_arrow(np.maximum(partner, 0), absent)), "probability": to_arrow(probability, absent)}
