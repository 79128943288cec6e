"""The fourth stage: score the pairs, gather them into components, and learn their context from a sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inbox, Send, Step
from arealink.files.storage import Folder
from arealink.method.arrays import Floats, Ints
from arealink.method.decide.clusters import crowding
from arealink.method.decide.context import Context, Evidence, terms_of
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.decide.learn import Graph, learn, neutral
from arealink.method.estimate.model import odds_of, pooled_logs
from arealink.method.estimate.table import Columns
from arealink.method.hashing import combine, uniform
from arealink.method.runs import find
from arealink.method.tables import take, to_numpy
from arealink.pipeline.count import Counted
from arealink.pipeline.edges import WEIGHT_BINS, Scoring, keep_patterns, pick_edges
from arealink.pipeline.estimate import Estimated
from arealink.pipeline.job import Job, part
from arealink.pipeline.labels import Labels
from arealink.pipeline.model import load_model
from arealink.pipeline.parameters import Fitted
from arealink.pipeline.prune import first_bounds, prune, second_bounds
from arealink.pipeline.read import Read
from arealink.pipeline.regroup import gather_components, join_pieces, move_components

EDGES_PER_RECORD = 10
SAMPLED_RECORDS = 150_000
LEAST_UNMATCHED = 0.005
CROWDED = 50


@dataclass(frozen=True)
class Scored:
    """Its folder has records/ and edges/: whole components, part for part. Arrays by area end with no area."""

    folder: Folder
    context: Context
    unmatched: Floats
    prior: Floats
    weights: Floats
    """[3, WEIGHT_BINS]: the expected pairs of each class, by weight."""
    too_low: Floats
    """The expected matches among pairs that scored too low to be kept."""
    cut: int
    """Edges left out so that no component outgrew a task."""


def score(job: Job, read: Read, counted: Counted, labels: Labels, estimated: Estimated, folder: Folder) -> Scored:
    unmatched, prior = _priors(job, read, estimated.fitted)
    model, rate = estimated.model, min(SAMPLED_RECORDS / read.records.sum(), 1.0)
    floor = _floor(job, read, counted, model)
    scoring = Scoring(
        job.spec, job.layout, read.areas, model, counted.folder, folder, labels, unmatched, prior, floor, rate
    )
    for name in ("scratch", "records", "edges"):
        (folder / name).create()
    homes = len(counted.homes)
    results = job.engine.run([
        Step("score patterns", homes, partial(keep_patterns, scoring)),
        Step("pick pairs", len(counted.units), partial(pick_edges, scoring)),
        Step("weigh rivals", homes, partial(first_bounds, scoring)),
        Step("weigh housemates", homes, partial(second_bounds, scoring)),
        Step("prune", homes, partial(prune, scoring)),
        Step("join components", 1, join_pieces),
        Step("move components", homes, partial(move_components, scoring)),
        Step("gather components", homes, partial(_gather, scoring)),
        Step("learn from rivals", 1, partial(_learn, scoring, int(read.records.sum()))),
    ])  # fmt: skip
    folder.remove("scratch")
    too_low, weights = np.zeros(len(prior)), np.zeros((3, len(WEIGHT_BINS)))
    for name, value in results:
        if name == "too low":
            too_low[value[0]] += value[1]
        elif name == "weights":
            weights += value
    last = dict(results)
    return Scored(folder, last["context"], unmatched, prior, weights, too_low, last.get("cut", 0))


def evidence_of(edges: pa.Table) -> Evidence:
    return Evidence(*(to_numpy(edges[name]) for name in ("odds", "pattern", "together", "company")))


def graph_of(exclusive: tuple[bool, bool], unmatched: Floats, records: pa.Table, rows: Ints, answer: Ints) -> Graph:
    right, company, area = (to_numpy(records[name]) for name in ("right", "company", "area"))
    lacking = to_numpy(records["words"]) == 0
    return Graph(right, company, lacking, unmatched[right.astype(int), area], rows[:, 0], rows[:, 1], answer, exclusive)


def _priors(job: Job, read: Read, fitted: Fitted) -> tuple[Floats, Floats]:
    """`Scoring.unmatched` and `Scoring.prior`, from the expected matches within each area and then across areas."""
    assert fitted.crossing is not None
    records, matches = read.records[[0, -1]].astype(float), fitted.matches
    totals, matched = records.sum(axis=1, keepdims=True), np.append(matches[:-1], 0) + matches[-1] * fitted.crossing
    share = np.maximum((np.maximum(records - matched, 0) + 1) / (records + 2), LEAST_UNMATCHED)
    unmatched = np.where(np.array(job.spec.exclusive)[:, None], np.log(share / (1 - share)), np.inf)
    pairs = records[0] * ((totals[1] - 1) / 2 if job.spec.dedupe else totals[1])
    overall = (matches.sum() + 0.5) / (pairs.sum() + 1)
    chance = np.clip((matched[0] + 0.5) / (pairs + 0.5 / overall), 1e-300, 0.5)
    return unmatched, np.log(chance / (1 - chance))


def _floor(job: Job, read: Read, counted: Counted, model: str) -> float:
    """The log odds below which pairs are let go, where fields too weak to rule pairs out would keep a flood of them."""
    columns, pool = Columns(job.layout), counted.pool
    odds = odds_of(pooled_logs(columns, load_model(model, areas=()).pool, pool.passes, columns.levels(pool.pattern)))
    order = np.argsort(-odds)
    excess = order[np.cumsum(pool.count[order]) > EDGES_PER_RECORD * read.records.sum()]
    return float(min(odds[excess].max(initial=-np.inf), np.log(FLOOR)))


def _gather(scoring: Scoring, home: int, inbox: Inbox) -> Iterator[Send]:
    if not (scoring.counted / "homes").has(part(home)):
        return
    records, edges = gather_components(scoring, home, inbox)
    (scoring.folder / "records").write(part(home), records)
    (scoring.folder / "edges").write(part(home), edges)
    drawn = uniform(combine(to_numpy(records["draw"]), salt=2)) < scoring.sample_rate
    names = ["ends", "hash", "odds", "pattern", "together", "company", "answer"]
    yield Send(0, "records", take(records.select(["number", "hash", "right", "company", "area", "words"]), drawn))
    yield Send(0, "edges", take(edges.select(names), to_numpy(edges["active"]) & drawn[to_numpy(edges["rows"])[:, 0]]))
    yield Send(0, "beaten", (scoring.folder / "scratch").read(f"beaten-{part(home)}", names))


def _uncrowded(*tables: pa.Table) -> list[pa.Table]:
    """These edges without those of any record that has very many likely ones. One repeated row would outvote all."""
    likely = np.concatenate([to_numpy(table["ends"])[to_numpy(table["odds"]) > 0].ravel() for table in tables])
    records, counts = np.unique(likely, return_counts=True)
    crowded = (np.isin(to_numpy(table["ends"]), records[counts > CROWDED]).any(axis=1) for table in tables)
    return [take(table, np.flatnonzero(~own)) for table, own in zip(tables, crowded, strict=True)]


def _learn(scoring: Scoring, all_records: int, _: int, inbox: Inbox) -> Iterator[Any]:
    model, columns = load_model(scoring.model, areas=()), Columns(scoring.layout)
    records = take(inbox["records"], np.argsort(to_numpy(inbox["records"]["hash"]), kind="stable"))
    edges = take(inbox["edges"], np.argsort(to_numpy(inbox["edges"]["hash"])))
    beaten = inbox["beaten"]
    if not scoring.spec.dedupe:
        edges, beaten = _uncrowded(edges, beaten)
    numbers = to_numpy(records["number"])
    order = np.argsort(numbers)
    rows = order[find(numbers[order], to_numpy(edges["ends"]))]
    if scoring.spec.dedupe:
        rarer = crowding(len(records), rows[:, 0], rows[:, 1], to_numpy(edges["odds"]))
        yield "context", replace(neutral(0, 0), crowding=np.array([rarer]))
        return
    terms = terms_of(columns, model.pool, evidence_of(pa.concat_tables([edges, beaten])))
    graph = graph_of(scoring.spec.exclusive, scoring.unmatched, records, rows, to_numpy(edges["answer"]))
    yield "context", learn(graph, terms, len(records) / all_records / scoring.sample_rate, model.context)
