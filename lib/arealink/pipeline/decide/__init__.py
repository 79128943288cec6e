"""The last stage: choose the cutoffs, decide every pair, and write the tables of results."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Outputs, Step, Stored, Total, added
from arealink.errors import StorageError
from arealink.files.storage import Folder
from arealink.method.arrays import Floats
from arealink.method.compare.layout import Layout
from arealink.method.decide.cutoffs import EDGES, PairCutoffs, bin_of, choose
from arealink.method.estimate.counts import Counts, by_area
from arealink.method.grouping import add_up
from arealink.method.pair_tables import level_columns, of_pairing, with_sources
from arealink.method.tables import named, table_of, to_numpy
from arealink.pipeline.decide.rows import TOTALS, Deciding, decide_and_write
from arealink.pipeline.job import Job
from arealink.schemas import COUNTS, PAIRS, PATTERNS, RECORDS, RESOLVED
from arealink.schemas.stages import Counted, Index, Resolved, Scored, Standardised
from arealink.spec.linkage import Spec

_HISTOGRAM: Total[Floats] = Total("histogram", added)
"""[2, rows, bins]: the pairs, and their expected matches, by probability."""


def choose_cutoffs(
    job: Job, known: Standardised, scored: Scored, resolved: Resolved, unproposed_share: float
) -> PairCutoffs:
    """The cutoffs by area, and then for no area."""
    options, areas = job.spec.decision, len(known.areas) + 1
    rows = areas if options.per_area else 1
    pairs, matches = np.zeros((2, rows, len(EDGES)))
    if (options.false_share, options.missed_share, options.mu, options.lambda_) != (None,) * 4:
        work = partial(_histogram, Deciding(job.spec, job.layout, known.areas, scored.prior), rows)
        step = Step("choose cutoffs", scored.records.tasks, work, [scored.records, resolved.edges], [_HISTOGRAM])
        pairs, matches = job.engine.run([step])[_HISTOGRAM]
    matches[:, 0] += add_up(np.arange(areas) % rows, scored.too_low, rows)
    by_area = sum(each.all_pairs(known.of(each)[0], known.of(each)[1].sum()) for each in job.spec.pairings)
    all_pairs = add_up(np.arange(areas) % rows, np.asarray(by_area), rows)
    chosen = choose(options, pairs, matches, matches.sum(axis=1) * unproposed_share / (1 - unproposed_share), all_pairs)
    return PairCutoffs(np.resize(chosen.link, areas), np.resize(chosen.review, areas), chosen.unmet)


def decide(job: Job, index: Index, draft: Folder) -> Outputs:
    """`PAIRS`, `RECORDS` and `TOTALS`. As many records must come out as went in."""
    work, reads = (
        partial(decide_and_write, Deciding.of(job, index), index.cutoffs),
        [index.records, index.edges, index.members],
    )
    outputs = job.engine.run([Step("decide", index.records.tasks, work, reads, [PAIRS, RECORDS, TOTALS])], draft)
    if (written := outputs.stored(RECORDS).rows) != index.size:
        raise StorageError(f"{index.size:,} records were read, but {written:,} decided. Link into a new folder")
    return outputs


def write_patterns(job: Job, areas: list[str], counted: Counted, folder: Folder) -> Stored:
    work = partial(_patterns, job.spec, job.layout, areas, counted.housemates.take(slice(0)))
    step = Step("write patterns", max(counted.counts.tasks, 1), work, [counted.counts], [PATTERNS])
    return job.engine.run([step], folder).stored(PATTERNS)


def _histogram(deciding: Deciding, rows: int, _: int, inputs: Inputs) -> Iterator[Output]:
    if RESOLVED in inputs:
        edges, area = deciding.edges(inputs)
        probability = to_numpy(edges["probability"])
        cell = area % rows * len(EDGES) + bin_of(probability)
        sums = [add_up(cell, each, rows * len(EDGES)) for each in (None, probability)]
        yield _HISTOGRAM.of(np.reshape(sums, (2, rows, len(EDGES))))


def _patterns(
    spec: Spec, layout: Layout, areas: list[str], nothing: Counts, _: int, inputs: Inputs
) -> Iterator[Output]:
    tables = []
    for pairing in spec.pairings:
        area, counts = by_area(of_pairing(inputs[COUNTS], pairing)) if COUNTS in inputs else (nothing.passes, nothing)
        names = {"area": named(area, areas), "pass": named(counts.passes, layout.pass_names)}
        levels = level_columns(layout, counts.pattern, bands=True)
        tables.append(with_sources(table_of(**names, **levels, count=counts.count.astype(np.int64)), spec, pairing))
    yield PATTERNS.part(pa.concat_tables(tables))
