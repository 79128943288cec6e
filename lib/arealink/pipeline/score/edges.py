"""Scoring: find the patterns that could be matches, and have the comparison tasks pick out the pairs that have them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Total, added
from arealink.method.arrays import Array, Flags, Floats, Ints, Levels
from arealink.method.compare.layout import EXACT, Layout
from arealink.method.compare.thinning import thinned
from arealink.method.compare.tile import Pairs
from arealink.method.decide.collective import lift_of
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.decide.priors import WEIGHT_BINS
from arealink.method.decide.rules import Conflicts, answers, trusted_fields
from arealink.method.estimate.counts import by_area
from arealink.method.estimate.fitted import Pool, match_log_odds
from arealink.method.estimate.table import HOUSEHOLD, OTHER, Columns
from arealink.method.grouping import add_up
from arealink.method.hashing import combine
from arealink.method.linkage_model import area_logs
from arealink.method.odds import probability_of
from arealink.method.pair_tables import TaskPairs, of_pairing
from arealink.method.partitions import ROW_BITS
from arealink.method.tables import table_of, take, to_numpy
from arealink.schemas import AREA_TABLES, COMPARED_ONLY, COUNTS, PICKED, SIMILARITIES, TASK_RECORDS, WANTED
from arealink.spec.linkage import Spec
from arealink.spec.source import Pairing

WEIGHTS: Total[Floats] = Total("weights", added)
TOO_LOW: Total[Floats] = Total("too low", added)


@dataclass(frozen=True)
class Scoring:
    """What the scoring steps share."""

    spec: Spec
    layout: Layout
    unmatched: Floats
    prior: Floats
    """For each pairing, as `area_priors` gives them."""
    least: Floats
    """For each pairing, as `least_log_odds` gives it."""
    sample_rate: float
    """The share of the components that the collective model is learned from."""

    def wanted(self, pairing: int, area: Ints, levels: Levels, log_odds: Floats) -> Flags:
        """The patterns that could end with a probability worth writing."""
        least = np.maximum(np.log(FLOOR) - lift_of(self.unmatched[pairing]).sum(axis=0), self.least[pairing])
        trusted = (levels[:, trusted_fields(self.spec, self.layout)] == EXACT).any(axis=1)
        return np.asarray((log_odds >= least[area]) | trusted)

    def by_end(self, name: str, pairing: Ints) -> Array:
        """[edges, 2]: `exclusive`, `slots` or `sources` of each edge's pairing."""
        return np.array([getattr(each, name) for each in self.spec.pairings]).take(pairing, axis=0)

    @property
    def slots(self) -> int:
        """The most pairings that one source is in."""
        return 1 + max(max(each.slots) for each in self.spec.pairings)


def score_patterns(scoring: Scoring, pools: Sequence[Pool], _: int, inputs: Inputs) -> Iterator[Output]:
    """Tell each comparison task which of its patterns are wanted."""
    columns = Columns(scoring.layout)
    for k, pairing in enumerate(scoring.spec.pairings if COUNTS in inputs else ()):
        if not len(table := of_pairing(inputs[COUNTS], pairing)):
            continue
        (area, counts), prior = by_area(table), scoring.prior[k]
        levels = columns.levels(counts.pattern)
        logs = area_logs(columns, pools, inputs.get(AREA_TABLES), k, area, counts.passes, levels)
        log_odds = match_log_odds(logs)
        kept = scoring.wanted(k, area, levels, log_odds)
        row = np.cumsum(to_numpy(table["first"])) - 1
        wanted = table_of(passes=table["passes"], key=table["key"], log_odds=log_odds[row], pairing=table["pairing"])
        yield from WANTED.scatter(wanted, to_numpy(table["task"])[kept[row]], np.flatnonzero(kept[row]))

        matches = counts.count * probability_of(log_odds)
        housemates = (counts.count - matches) * probability_of(logs[:, HOUSEHOLD] - logs[:, OTHER])
        weight = np.clip((log_odds - prior[area]) / np.log(2) - WEIGHT_BINS[0], 0, len(WEIGHT_BINS) - 1)
        classes = (matches, housemates, counts.count - matches - housemates)
        yield WEIGHTS.of(np.array([add_up(weight.astype(int), pairs, len(WEIGHT_BINS)) for pairs in classes]))
        yield TOO_LOW.of(add_up(area % len(prior), matches * ~kept, len(prior)))


def pick_pairs(scoring: Scoring, labelled: pa.Table, task: int, inputs: Inputs) -> Iterator[Output]:
    """Send each wanted pair to the partitions of its two records, and tell partitions which others were compared.

    The first task sends the `labelled` edges, which take the place of the same pairs if those are picked.
    """
    if task == 0:
        yield from _to_partitions(labelled)
    if TASK_RECORDS not in inputs:
        return
    spec, layout, records = scoring.spec, scoring.layout, inputs[TASK_RECORDS]
    own, conflicts = TaskPairs(layout, records, inputs.get(SIMILARITIES)), Conflicts.of(spec, layout, records)
    number = to_numpy(records["number"])
    passes, keys, log_odds, pairings = map(to_numpy, inputs[WANTED].columns) if WANTED in inputs else np.zeros((4, 0))
    compared, kept, edges = np.zeros(len(records), bool), np.zeros(len(records), bool), [labelled.slice(0, 0)]
    for k, pairing in enumerate(spec.pairings):
        for p, pairs, similarities in own.of(pairing):
            compared[pairs.left] = compared[pairs.right] = True
            if (wanted := (passes == p) & (pairings == k)).any():
                found = picked_edges(
                    spec, own, conflicts, pairing, p, pairs, similarities, keys[wanted], log_odds[wanted]
                )
                for table, rows in found:
                    kept[rows] = True
                    edges.append(table)
    yield from _to_partitions(without(pa.concat_tables(edges), labelled))
    yield from COMPARED_ONLY.scatter(table_of(number=number[compared & ~kept]), number[compared & ~kept] >> ROW_BITS)


def picked_edges(
    spec: Spec,
    task: TaskPairs,
    conflicts: Conflicts,
    pairing: Pairing,
    p: int,
    pairs: Pairs,
    similarities: Levels,
    keys: Ints,
    log_odds: Floats,
) -> Iterator[tuple[pa.Table, Ints]]:
    """The pairs of pass p that have one of the `keys`, in batches of edges, each with its records' rows [edges, 2]."""
    number, area, codes, lot = (to_numpy(task.records[name]) for name in ("number", "area", "codes", "lot"))
    pick = partial(task.comparer.pick, pairs, keys, similarities)
    # Elsewhere each edge is a rival, or is itself the result, so none can stand for another.
    repeats = spec.clustered and not any(pairing.exclusive)
    for found, worth in thinned(pick, log_odds > 0, lot) if repeats else zip(pick(), repeat(1.0)):
        rows = np.stack([found.left, found.right], axis=1)
        answer, odds = answers(spec, task.comparer.layout, conflicts, codes, rows), log_odds[found.key_row]
        yield edges_of(number[rows], area[rows], odds, p, found.pattern, answer, pairing.number, worth), rows


def without(edges: pa.Table, others: pa.Table) -> pa.Table:
    """The edges whose pairs are not among the others."""
    if not len(others):
        return edges
    own, far = (combine(*(to_numpy(each["ends"]).T + 1)) for each in (edges, others))
    return take(edges, ~np.isin(own, far))


def no_edges(layout: Layout) -> pa.Table:
    two, none = np.zeros((0, 2), np.int64), np.zeros(0)
    return edges_of(two, two, none, 0, np.zeros((0, layout.pattern_width), np.uint32), two[:, 0], 0)


def edges_of(
    ends: Ints,
    areas: Ints,
    log_odds: Floats,
    passes: Ints | int,
    pattern: Ints,
    answer: Ints,
    pairing: Ints | int,
    worth: Floats | float = 1.0,
) -> pa.Table:
    return table_of(
        ends=ends,
        areas=areas.astype(np.int32),
        log_odds=log_odds,
        passes=np.broadcast_to(passes, len(ends)).astype(np.int8),
        pattern=pattern,
        answer=answer.astype(np.int8),
        pairing=np.broadcast_to(pairing, len(ends)).astype(np.int16),
        worth=np.broadcast_to(worth, len(ends)).astype(np.float32),
        shift=np.zeros(len(ends), np.float32),
    )


def _to_partitions(edges: pa.Table) -> Iterator[Output]:
    left, right = (to_numpy(edges["ends"]) >> ROW_BITS).T
    crossing = np.flatnonzero(left != right)
    return PICKED.scatter(edges, np.append(left, right[crossing]), np.append(np.arange(len(left)), crossing))
