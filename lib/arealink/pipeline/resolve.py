"""The fifth stage: within each component, let households propose pairs, and work out every final probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inbox, Step
from arealink.files.storage import Folder
from arealink.method.blocking import first_pass, pass_keys
from arealink.method.compare.comparer import Comparer
from arealink.method.compare.layout import Layout
from arealink.method.decide import housemates
from arealink.method.decide.clusters import has_better
from arealink.method.decide.context import terms_of
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.estimate.check import Kind, of_kinds
from arealink.method.estimate.model import chance_of
from arealink.method.estimate.table import Columns
from arealink.method.hashing import combine
from arealink.method.runs import number
from arealink.method.tables import table_of, take, to_numpy, with_columns
from arealink.pipeline.edges import pair_odds
from arealink.pipeline.estimate import Estimated
from arealink.pipeline.homes import compared_columns
from arealink.pipeline.job import Job
from arealink.pipeline.model import load_model
from arealink.pipeline.read import Read
from arealink.pipeline.score import Scored, evidence_of, graph_of
from arealink.spec.linkage import Spec

UNDECIDED = 0.499
"""The most that an edge can claim if it is cut from its component, or is of a kind that errors do not account for:
it may go to review, but is never a link."""


@dataclass(frozen=True)
class Resolved:
    """Its folder has the edges, part for part with the last stage's records, with `probability` and `in_context`."""

    folder: Folder
    parts: list[str]


def resolve(job: Job, read: Read, estimated: Estimated, scored: Scored, folder: Folder) -> Resolved:
    parts = [name for name in (scored.folder / "records").names() if name.endswith(".arrow")]
    unexplained = estimated.fitted.check.unexplained
    work = partial(_resolve, job.spec, job.layout, read.areas, estimated.model, unexplained, scored, parts, folder)
    job.engine.run([Step("resolve", len(parts), work)])
    return Resolved(folder, parts)


def _resolve(
    spec: Spec,
    layout: Layout,
    areas: list[str],
    model: str,
    unexplained: list[Kind],
    scored: Scored,
    parts: list[str],
    folder: Folder,
    task: int,
    _: Inbox,
) -> Iterator[Any]:
    records, edges = ((scored.folder / name).read(parts[task]) for name in ("records", "edges"))
    edges = with_columns(edges, proposed=np.zeros(len(edges), bool))
    if spec.model.households and not spec.dedupe:
        edges = pa.concat_tables([edges, *_proposals(layout, areas, model, records, edges)]).combine_chunks()
    odds, answer, active = (to_numpy(edges[name]) for name in ("odds", "answer", "active"))
    probability, in_context = np.minimum(to_numpy(edges["bound"]), UNDECIDED), odds.copy()
    if spec.dedupe:
        left, right = to_numpy(edges["rows"])[active].T
        crowded = has_better(len(records), left, right, np.where(answer < 0, -np.inf, odds)[active])
        in_context[active] += scored.context.crowding * crowded
        probability[active] = chance_of(in_context[active])
    elif active.any():
        terms = terms_of(
            Columns(layout),
            load_model(model, areas=()).pool,
            evidence_of(take(edges.select(["odds", "pattern", "together", "company"]), active)),
        )
        in_context[active] = terms.odds(scored.context)
        graph = graph_of(spec.exclusive, scored.unmatched, records, to_numpy(edges["rows"])[active], answer[active])
        weight = graph.weights(in_context[active], scored.context)
        probability[active] = graph.rivals(weight).solve(weight)
    if unexplained:
        doubted = of_kinds(unexplained, Columns(layout).levels(to_numpy(edges["pattern"])))
        probability[doubted] = np.minimum(probability[doubted], UNDECIDED)
    probability = np.where(answer != 0, answer > 0, probability)
    kept = (probability >= FLOOR / 100) | (chance_of(odds) >= FLOOR) | (answer != 0)
    edges = with_columns(edges.drop_columns(["bound", "ends"]), probability=probability, in_context=in_context)
    folder.write(parts[task], take(edges, kept))
    yield from ()


def _proposals(layout: Layout, areas: list[str], model: str, records: pa.Table, edges: pa.Table) -> Iterator[pa.Table]:
    """New edges between the open members of households that link."""
    rows, household = to_numpy(edges["rows"]), number(to_numpy(records["household"]))[1]
    likely = rows[to_numpy(edges["active"]) & (to_numpy(edges["bound"]) >= 0.5)]
    is_open = to_numpy(records["open"]) & (to_numpy(records["company"]) == housemates.LINKED)
    blocks = housemates.proposals(household, is_open, *likely.T)
    members = take(records, blocks.left)
    places = np.arange(len(members))
    found = Comparer(layout, compared_columns(members)).every(blocks._replace(left=places, right=places))
    new = blocks.left[np.stack([found.left, found.right], axis=1)]
    known = rows[is_open[rows[:, 0]]]
    both = np.vstack([new, likely])
    fresh = housemates.together(both, household[both], np.arange(len(both)) >= len(new))[: len(new)]
    fresh &= ~np.isin(new @ [len(records) + 1, 1], known @ [len(records) + 1, 1])
    fresh &= np.equal(*to_numpy(records["component"])[new].T)
    if not fresh.any():
        return
    new, pattern, keys = new[fresh], found.pattern[fresh], pass_keys(layout, to_numpy(members["words"]))
    passes, area, hashes = (
        first_pass(keys[found.left[fresh]], keys[found.right[fresh]]),
        to_numpy(records["area"])[new],
        to_numpy(records["hash"])[new],
    )
    yes = np.ones(len(new), bool)
    table = table_of(
        ends=to_numpy(records["number"])[new],
        areas=area,
        odds=pair_odds(layout, areas, model, area, passes, pattern),
        passes=passes.astype(np.int8),
        pattern=pattern,
        answer=np.zeros(len(new), np.int8),
        bound=np.zeros(len(new)),
        active=yes,
        together=yes,
        company=to_numpy(records["company"])[new],
        hash=combine(hashes.min(axis=1), hashes.max(axis=1)),
        right_id=take(records["id"], new[:, 1]),
        rows=new,
        proposed=yes,
    )
    yield take(table, np.argsort(to_numpy(table["hash"])))
