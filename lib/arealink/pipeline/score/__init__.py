"""The stage "score": pick the pairs that could be matches, prune those that have lost to a rival, gather the rest into
components, and learn the collective model from a sample of those."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from arealink import schemas as data
from arealink.engines import Inputs, Output, Step, Total
from arealink.files.storage import Folder
from arealink.method.arrays import Floats
from arealink.method.decide.collective import CollectiveModel
from arealink.method.decide.components import Weighing
from arealink.method.decide.people import People
from arealink.method.decide.priors import WEIGHT_BINS, area_priors, least_log_odds
from arealink.method.decide.rules import CONFIRMED, REJECTED
from arealink.method.estimate.fitted import match_log_odds, pooled_logs
from arealink.method.estimate.table import Columns
from arealink.method.linkage_model import LinkageModel as LinkageModel
from arealink.pipeline.job import Job
from arealink.pipeline.score import regroup
from arealink.pipeline.score.edges import TOO_LOW, WEIGHTS, Scoring, edges_of, pick_pairs, score_patterns
from arealink.pipeline.score.prune import lower_bounds, prune, upper_bounds
from arealink.runs.saved_model import load_models
from arealink.schemas.stages import Counted, Estimated, Labels, Scored, Standardised

SAMPLED_RECORDS = 150_000
ROUNDS = 3
"""Of `follow_pointers`, between one look at whether they have converged and the next."""
_LEARNED: Total[tuple[list[CollectiveModel], People | None]] = Total("learned", lambda one: one[0])


def score(
    job: Job, known: Standardised, counted: Counted, labels: Labels, estimated: Estimated, folder: Folder
) -> Scored:
    spec, columns, all_records = job.spec, Columns(job.layout), int(known.records.sum())
    models = load_models(estimated.model, areas=())
    pools, fits = [model.pool for model in models], zip(spec.pairings, estimated.pairings, strict=True)
    priors = [area_priors(pairing, known.of(pairing), fit.matches, fit.crossing) for pairing, fit in fits]
    unmatched, prior = map(np.array, zip(*priors, strict=True))
    least, rates = np.zeros((2, len(pools)))
    for k, (pairing, counts) in enumerate(zip(spec.pairings, (each.pool for each in counted.pairings), strict=True)):
        logs, sizes = (
            pooled_logs(columns, pools[k], counts.passes, columns.levels(counts.pattern)),
            known.of(pairing).sum(axis=1),
        )
        least[k] = least_log_odds(match_log_odds(logs), counts.count, int(sizes.sum()) // (1 + pairing.within))
        rates[k] = max(estimated.matches[k], 0.5) / max(pairing.all_pairs(*sizes), 1) * all_records
    scoring = Scoring(spec, job.layout, unmatched, prior, least, min(SAMPLED_RECORDS / all_records, 1.0))
    ends, answer = np.stack([labels.left, labels.right], axis=1), np.where(labels.match, CONFIRMED, REJECTED)
    labelled = edges_of(
        ends, labels.areas, estimated.label_log_odds, labels.passes, labels.pattern, answer, labels.pairing
    )
    n, records = len(counted.partitions), counted.records

    follow = partial(Step, "follow pointers", n, light=True)
    rounds = [follow(partial(regroup.follow_pointers, False), [data.POINTERS], [data.POINTERS])] * (ROUNDS - 1)
    rounds.append(follow(partial(regroup.follow_pointers, True), [data.POINTERS], [data.ROOTS, regroup.CHANGED]))
    pruned = found = job.engine.run([
        Step("score patterns", n, partial(score_patterns, scoring, pools),
             [counted.counts, estimated.area_tables], [data.WANTED, WEIGHTS, TOO_LOW]),
        Step("pick pairs", len(counted.tasks), partial(pick_pairs, scoring, labelled),
             [counted.task_records, counted.similarities, data.WANTED], [data.PICKED, data.COMPARED_ONLY]),
        Step("weigh rivals", n, partial(lower_bounds, scoring),
             [records, data.PICKED], [data.CANDIDATES, data.OWN_LOWER, data.FAR_LOWER]),
        Step("weigh housemates", n, partial(upper_bounds, scoring),
             [records, data.CANDIDATES, data.OWN_LOWER, data.FAR_LOWER],
             [data.STATUSES, data.OWN_UPPER, data.FAR_UPPER]),
        Step("prune", n, partial(prune, scoring),
             [records, data.CANDIDATES, data.STATUSES, data.OWN_UPPER, data.FAR_UPPER, data.COMPARED_ONLY],
             [data.SURVIVORS, data.PRUNED_SAMPLE, data.PIECES, data.HALF_BRIDGES]),
        Step("find bridges", n, regroup.find_bridges,
             [data.PIECES, data.HALF_BRIDGES], [data.BRIDGES, data.POINTERS], light=True),
        *rounds,
    ], folder)  # fmt: skip
    while found.get(regroup.CHANGED, 0):
        again = follow(partial(regroup.follow_pointers, False), [found.stored(data.ROOTS)], [data.POINTERS])
        found = job.engine.run([again, *rounds], folder)

    learn = partial(
        _learn,
        Weighing(spec, columns, pools, unmatched),
        [model.collective for model in models],
        rates,
        all_records * scoring.sample_rate,
    )
    kept = [records, pruned.stored(data.PIECES), pruned.stored(data.SURVIVORS)]
    moved, sampled = [data.MOVED_RECORDS, data.MOVED_EDGES], [data.SAMPLED_RECORDS, data.SAMPLED_EDGES]
    gathered = job.engine.run([
        Step("send bridges", n, partial(regroup.send_bridges, n),
             [pruned.stored(data.BRIDGES), found.stored(data.ROOTS)], [data.COMPONENT_BRIDGES], light=True),
        Step("join pieces", n, regroup.join_pieces, [data.COMPONENT_BRIDGES], [data.JOINED, regroup.CUT], light=True),
        Step("move components", n, regroup.move_components, [*kept, data.JOINED], moved),
        Step("gather components", n, partial(regroup.gather_components, scoring.sample_rate),
             [*kept, pruned.stored(data.PRUNED_SAMPLE), data.JOINED, *moved],
             [data.COMPONENT_RECORDS, data.COMPONENT_EDGES, *sampled]),
        Step("learn from components", 1, learn, sampled, [_LEARNED]),
    ], folder)  # fmt: skip
    collective, people = gathered[_LEARNED]
    return Scored(
        records=gathered.stored(data.COMPONENT_RECORDS),
        edges=gathered.stored(data.COMPONENT_EDGES),
        collective=collective,
        people=people,
        unmatched=unmatched,
        prior=prior,
        least=least,
        weights=pruned.get(WEIGHTS, np.zeros((3, len(WEIGHT_BINS)))),
        too_low=pruned.get(TOO_LOW, np.zeros(prior.shape[1])),
        cut=gathered.get(regroup.CUT, 0),
    )


def _learn(
    weighing: Weighing, saved: list[CollectiveModel | None], rates: Floats, expected: float, _: int, inputs: Inputs
) -> Iterator[Output]:
    """`expected` is how many records the sample would have if components were drawn as evenly as pruned edges are."""
    records, edges = inputs[data.SAMPLED_RECORDS], inputs[data.SAMPLED_EDGES]
    yield _LEARNED.of(weighing.learn(saved, rates, records, edges, len(records) / expected))
