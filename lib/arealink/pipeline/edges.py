"""Scoring: find the patterns with a real chance, and have the units pick out the pairs that have them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Inbox, Send, scatter
from arealink.files.storage import Folder
from arealink.method.arrays import Floats, Ints
from arealink.method.compare.comparer import Comparer
from arealink.method.compare.layout import Layout
from arealink.method.decide.context import lift_of
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.estimate.model import chance_of, class_logs, odds_of, pooled_logs
from arealink.method.estimate.table import Columns
from arealink.method.hashing import combine
from arealink.method.localities import HOME_BITS
from arealink.method.runs import add_up
from arealink.method.tables import table_of, take, to_numpy
from arealink.pipeline.count import by_area
from arealink.pipeline.job import part
from arealink.pipeline.labels import Labels
from arealink.pipeline.model import load_model
from arealink.pipeline.unit import kept_answers, unit_passes
from arealink.spec.linkage import Spec

WEIGHT_BINS = np.arange(-60, 141)
"""The lower edges of the histogram of weights."""


@dataclass(frozen=True)
class Scoring:
    """What the scoring steps share. The last entry of an array by area is for no area."""

    spec: Spec
    layout: Layout
    areas: list[str]
    model: str
    """The path of model.json."""
    counted: Folder
    folder: Folder
    labels: Labels
    unmatched: Floats
    """[2, areas + 1]: the log odds that a left, or a right, record has no match; infinite if it may have many."""
    prior: Floats
    """[areas + 1]: the log odds of a match between one of the area's left records and any right record."""
    floor: float
    """No pair with lower log odds is kept."""
    sample_rate: float


def keep_patterns(scoring: Scoring, home: int, _: Inbox) -> Iterator[Any]:
    """Score a home's counts, and tell each unit which of its patterns could end with a probability worth writing."""
    if not (scoring.counted / "counts").has(part(home)):
        return
    table = (scoring.counted / "counts").read(part(home))
    area, counts = by_area(table)
    own, group = np.unique(area, return_inverse=True)
    names = [scoring.areas[a] for a in own[own >= 0]]
    model, columns = load_model(scoring.model, names), Columns(scoring.layout)
    mixture = model.for_areas(names).take(np.arange(len(own)) - (own[0] < 0))
    logs = class_logs(columns, model.pool.classes, mixture, counts.passes, columns.levels(counts.pattern), group)
    odds = odds_of(logs)
    kept = odds >= np.maximum(np.log(FLOOR) - lift_of(scoring.unmatched).sum(axis=0), scoring.floor)[area]
    row = np.cumsum(to_numpy(table["first"])) - 1
    wanted = table_of(passes=table["passes"], key=table["key"], odds=odds[row])
    yield from scatter("wanted", wanted, to_numpy(table["unit"])[kept[row]], np.flatnonzero(kept[row]))

    matches = counts.count * chance_of(odds)
    housemates = (counts.count - matches) * chance_of(logs[:, 1] - logs[:, 2])
    weight = np.clip((odds - scoring.prior[area]) / np.log(2) - WEIGHT_BINS[0], 0, len(WEIGHT_BINS) - 1).astype(int)
    classes = (matches, housemates, counts.count - matches - housemates)
    yield "weights", np.array([add_up(weight, pairs, len(WEIGHT_BINS)) for pairs in classes])
    yield "too low", (own, add_up(group, matches * ~kept, len(own)))


def pick_edges(scoring: Scoring, unit: int, inbox: Inbox) -> Iterator[Send]:
    """Send each wanted pair to the homes of its two records, and tell homes which other records had a candidate."""
    labels = scoring.labels
    if unit == 0 and len(labels.match):
        yield from _post(_labelled_edges(scoring))
    if not (scoring.counted / "units").has(part(unit)):
        return
    records = (scoring.counted / "units").read(part(unit))
    comparer, number, area = Comparer(scoring.layout, records), to_numpy(records["number"]), to_numpy(records["area"])
    wanted = [to_numpy(column) for column in inbox["wanted"].columns] if "wanted" in inbox else [np.zeros(0)] * 3
    compared, kept, edges = np.zeros(len(records), bool), np.zeros(len(records), bool), []
    for p, pairs in unit_passes(scoring.spec, scoring.layout, records):
        compared[pairs.left] = compared[pairs.right] = True
        if (own := wanted[0] == p).any():
            found = comparer.pick(pairs, wanted[1][own], kept_answers(scoring.counted, unit, p))
            kept[found.left] = kept[found.right] = True
            ends = np.stack([found.left, found.right], axis=1)
            edges.append(
                _edges(number[ends], area[ends], wanted[2][own][found.key_row], np.full(len(ends), p), found.pattern, 0)
            )
    if edges:
        table = pa.concat_tables(edges)
        if len(labels.match):
            table = take(
                table, ~np.isin(combine(*(to_numpy(table["ends"]).T + 1)), combine(labels.left + 1, labels.right + 1))
            )
        yield from _post(table)
    yield from scatter("compared", table_of(number=number[compared & ~kept]), number[compared & ~kept] >> HOME_BITS)


def no_edges(layout: Layout) -> pa.Table:
    none = np.zeros((0, 2), np.int64)
    return _edges(none, none, np.zeros(0), none[:, 0], np.zeros((0, layout.words), np.uint32), 0)


def _edges(ends: Ints, areas: Ints, odds: Floats, passes: Ints, pattern: Ints, answer: Any) -> pa.Table:
    answers = np.broadcast_to(answer, len(odds)).astype(np.int8)
    return table_of(
        ends=ends,
        areas=areas.astype(np.int32),
        odds=odds,
        passes=passes.astype(np.int8),
        pattern=pattern,
        answer=answers,
    )


def _labelled_edges(scoring: Scoring) -> pa.Table:
    labels = scoring.labels
    odds = pair_odds(scoring.layout, scoring.areas, scoring.model, labels.areas, labels.passes, labels.pattern)
    ends = np.stack([labels.left, labels.right], axis=1)
    return _edges(ends, labels.areas, odds, labels.passes, labels.pattern, np.where(labels.match, 1, -1))


def pair_odds(layout: Layout, names: list[str], model_path: str, areas: Ints, passes: Ints, pattern: Ints) -> Floats:
    """The log odds of any pairs, alone: by their area's model, or the pool's where no pass proposes them."""
    rows = np.flatnonzero((areas[:, 0] == areas[:, 1]) & (areas[:, 0] >= 0) & (passes >= 0))
    rows = rows[np.argsort(areas[rows, 0])]
    own, group = np.unique(areas[rows, 0], return_inverse=True)
    wanted = [names[a] for a in own]
    model, columns = load_model(model_path, wanted), Columns(layout)
    levels = columns.levels(pattern)
    odds = odds_of(pooled_logs(columns, model.pool, passes, levels))
    if len(rows):
        mixture = model.for_areas(wanted)
        odds[rows] = odds_of(class_logs(columns, model.pool.classes, mixture, passes[rows], levels[rows], group))
    return odds


def _post(edges: pa.Table) -> Iterator[Send]:
    left, right = (to_numpy(edges["ends"]) >> HOME_BITS).T
    crossing = np.flatnonzero(left != right)
    yield from scatter("edges", edges, np.append(left, right[crossing]), np.append(np.arange(len(left)), crossing))
