"""The stage "resolve": within each component, let households propose pairs, and work out every final probability."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Step
from arealink.files.storage import Folder
from arealink.method.arrays import Array
from arealink.method.compare.layout import Layout
from arealink.method.decide.components import Weighing
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.decide.proposals import household_proposals
from arealink.method.decide.rules import FIRST_RULE
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.table import Columns
from arealink.method.linkage_model import pair_log_odds, scoring_area
from arealink.method.odds import probability_of
from arealink.method.partitions import Partitions
from arealink.method.tables import take, to_numpy, with_columns
from arealink.pipeline.job import Job
from arealink.runs.saved_model import load_models
from arealink.schemas import AREA_TABLES, COMPONENT_EDGES, COMPONENT_RECORDS, PROPOSALS, RESOLVED
from arealink.schemas.stages import Counted, Estimated, Resolved, Scored
from arealink.spec.linkage import Spec


def resolve(job: Job, counted: Counted, estimated: Estimated, scored: Scored, folder: Folder) -> Resolved:
    pools, columns = [model.pool for model in load_models(estimated.model, areas=())], Columns(job.layout)
    unexplained, n = [each.check.unexplained for each in estimated.pairings], len(counted.partitions)
    weighing, components = Weighing(job.spec, columns, pools, scored.unmatched), [scored.records, scored.edges]
    final = partial(weighing.final_probabilities, scored.collective, scored.people, unexplained)
    proposing = [
        Step("propose pairs", n, partial(propose_pairs, job.spec, job.layout, counted.partitions), components,
             [PROPOSALS]),
        Step("score proposals", n, partial(score_proposals, columns, pools),
             [PROPOSALS, estimated.area_tables], [PROPOSALS], light=True),
    ] * job.spec.model.households  # fmt: skip
    last = Step(
        "resolve", n, partial(resolve_components, final), [*components, *[PROPOSALS] * bool(proposing)], [RESOLVED]
    )
    return Resolved(job.engine.run([*proposing, last], folder).stored(RESOLVED))


def propose_pairs(spec: Spec, layout: Layout, partitions: Partitions, task: int, inputs: Inputs) -> Iterator[Output]:
    if COMPONENT_RECORDS in inputs:
        new = household_proposals(spec, layout, inputs[COMPONENT_RECORDS], inputs[COMPONENT_EDGES])
        area = scoring_area(to_numpy(new["areas"]), to_numpy(new["passes"]))
        to = np.where(area >= 0, partitions.of_area(area), task)
        yield from PROPOSALS.scatter(new, to, task=np.full(len(new), task, np.int32))


def score_proposals(columns: Columns, pools: Sequence[Pool], _: int, inputs: Inputs) -> Iterator[Output]:
    if PROPOSALS in inputs:
        new = inputs[PROPOSALS]
        pairs = (to_numpy(new[name]) for name in ("pairing", "areas", "passes", "pattern"))
        log_odds = pair_log_odds(columns, pools, inputs.get(AREA_TABLES), *pairs)
        yield from PROPOSALS.scatter(with_columns(new, log_odds=log_odds), to_numpy(new["task"]))


def resolve_components(
    final: Callable[[pa.Table, pa.Table], dict[str, Array]], _: int, inputs: Inputs
) -> Iterator[Output]:
    if COMPONENT_RECORDS not in inputs:
        return
    edges = inputs[COMPONENT_EDGES]
    if PROPOSALS in inputs:
        edges = pa.concat_tables([edges, inputs[PROPOSALS].select(edges.column_names).sort_by("hash")]).combine_chunks()
    found = final(inputs[COMPONENT_RECORDS], edges)
    likely_alone = probability_of(to_numpy(edges["log_odds"])) >= FLOOR
    kept = (found["probability"] >= FLOOR / 100) | likely_alone | found["duplicate"].any(axis=1)
    kept |= (to_numpy(edges["answer"]) != 0) & (to_numpy(edges["active"]) | (to_numpy(edges["answer"]) > -FIRST_RULE))
    proposed = np.arange(len(edges)) >= len(inputs[COMPONENT_EDGES])
    edges = with_columns(edges, proposed=proposed, **found)
    yield RESOLVED.part(take(edges.drop_columns("bound"), kept))
