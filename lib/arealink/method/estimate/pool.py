"""The pooled fit: all areas together, with a search for the fields that depend on each other."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compare.layout import DIFFERENT, EXACT
from arealink.method.estimate import start
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.kin import kin_interactions, learn_kin
from arealink.method.estimate.model import Pool
from arealink.method.estimate.start import MOST_CELLS, Setting
from arealink.method.estimate.table import HOUSEHOLD, MATCH, OTHER, Classes, Columns
from arealink.method.mixture import MISSING, Dependence, Fit, Mixture, Patterns, choose_interactions, fit, posterior
from arealink.method.runs import add_up, number

TOLERANCE = 1e-3
MOST_DOUBT = 0.25
"""With more variance than this for each expected match, the classes overlap too much for EM to find the matches."""
COPY_PAIRS, COPY_SHARE = 100, 0.999
HELD_CELLS = 100_000
FEW_HOUSEMATES = 0.01
"""For each record. With fewer, there is no household class."""


@dataclass(frozen=True)
class Labelled:
    """Pairs whose truth someone has stated, and which a pass proposes."""

    counts: Counts
    area: Ints
    match: Flags


def with_labels(
    columns: Columns,
    classes: Classes,
    counts: Counts,
    labelled: Labelled,
    group: Ints | None = None,
    label_group: Ints | None = None,
) -> Patterns:
    """The estimator's table, in which each labelled pair is moved out of the unlabelled counts.

    It then counts once, as it did before it was looked at, so labelling only doubtful pairs biases nothing.
    """
    if not len(labelled.match):
        return classes.patterns(columns, counts.passes, columns.levels(counts.pattern), counts.count, group)
    groups = np.zeros(len(counts.count) + len(labelled.match), int)
    if group is not None and label_group is not None:
        groups = np.append(group, label_group)
    is_label = np.arange(len(groups)) >= len(counts.count)
    example, row = number(np.append(counts.hashes, labelled.counts.hashes) + groups.astype(np.uint64))
    left = np.maximum(counts.count - add_up(row[is_label], None, len(example))[row[~is_label]], 0)
    order = np.argsort(groups, kind="stable")
    passes, pattern = (
        np.append(counts.passes, labelled.counts.passes),
        np.vstack([counts.pattern, labelled.counts.pattern]),
    )
    weights = np.append(left, labelled.counts.count)
    table = classes.patterns(columns, passes[order], columns.levels(pattern[order]), weights[order], groups[order])
    assert table.classes is not None
    match = np.append(np.zeros(len(left), bool), labelled.match)[order]
    table.classes[match, HOUSEHOLD:] = -1
    table.classes[is_label[order] & ~match, MATCH] = -1
    return replace(table, labelled=is_label[order])


def fit_pool(
    setting: Setting, counts: Counts, within_files: Counts, key_present: Floats, labelled: Labelled
) -> tuple[Pool, Fit]:
    """Fit three classes where there are households to find, and otherwise two. A fit that has gone astray is redone.

    `within_files` are the patterns of housemates within each file, whose side stands in place of the pass.
    """
    spec, columns = setting.spec, setting.columns

    def attempt(classes: Classes) -> tuple[Classes, Patterns, Fit, Mixture]:
        patterns = with_labels(columns, classes, counts, labelled)
        return classes, patterns, *_fit(setting, classes, patterns, within_files)

    households = spec.model.classes == 3 or (spec.model.classes is None and _has_households(setting))
    classes, patterns, fitted, within = attempt(Classes(households, key_present, ignored=copies(columns, counts)))
    totals = fitted.expected.totals[0]
    if spec.dedupe and spec.model.classes is None and households and totals[HOUSEHOLD] < totals[MATCH] / 2:
        # These are the worst-spelt duplicates, not families.
        classes, patterns, fitted, within = attempt(replace(classes, households=False))
    chance = posterior(fitted.mixture, patterns)[:, MATCH]
    if patterns.counts @ (chance * (1 - chance)) > MOST_DOUBT * (patterns.counts @ chance) + 1:
        frequencies = range(len(columns.layout.fields), len(columns.sizes))
        ignored = tuple(sorted({*classes.ignored, *frequencies}))
        classes, patterns, fitted, within = attempt(replace(classes, held=True, ignored=ignored))
    left, right = setting.sizes
    all_pairs = max(left * (left - 1) / 2 if spec.dedupe else left * right, 1)
    return Pool(
        classes, fitted.mixture, within, np.concatenate(setting.chance), patterns.counts.sum(), all_pairs
    ), fitted


def _fit(setting: Setting, classes: Classes, patterns: Patterns, within_files: Counts) -> tuple[Fit, Mixture]:
    """The fit to all pairs, and the same carried over to the pairs within one area."""
    spec, columns, guess = setting.spec, setting.columns, start.typical(setting)
    # A file lists each person once if the other file's records have one partner at most.
    distinct = within_files.take(np.array(spec.exclusive[::-1])[within_files.passes] & classes.households)
    groups = [*start.interactions(setting), *kin_interactions(columns)]
    kin = learn_kin(columns, distinct, Mixture.from_marginals([1], [guess[HOUSEHOLD]], [groups]))
    prior = start.prior(setting, guess, kin, classes.held)

    def options(table: Patterns, most: int) -> dict[str, Any]:
        pairs, matches = np.maximum(table.counts.sum(), 1), np.array(setting.most_matches)
        return {
            "prior": prior,
            "constraints": start.bounds(setting, classes.households, pairs, matches),
            "label_weight": spec.model.label_weight,
            "delta": spec.model.delta,
            "tolerance": TOLERANCE,
            "max_iterations": min(most, spec.model.max_iterations),
        }

    fitted = fit(patterns, start.start(setting, guess, patterns, classes.households, kin), **options(patterns, 8))
    if spec.model.search:
        search: dict[str, Any] = {"max_cells": MOST_CELLS, "allowed": partial(_worth_joining, columns), "per_round": 3}
        if classes.held:  # everything now rests on knowing the other pairs well
            cells = max(HELD_CELLS // len(columns.layout.passes), MOST_CELLS)
            search = {
                "max_cells": cells,
                "allowed": lambda pair: pair.klass >= OTHER,
                "per_round": 8,
                "rounds": 8,
                "min_effect": 0.1,
            }
        fitted = choose_interactions(patterns, fitted, **search, **options(patterns, 8))[0]
    fitted = fit(patterns, fitted.mixture, **options(patterns, spec.model.max_iterations))
    if columns.layout.area is None or not (rows := patterns.levels[:, columns.layout.area] == EXACT).any():
        return fitted, fitted.mixture
    inside = patterns.take(np.flatnonzero(rows))
    return fitted, fit(inside, fitted.mixture, **options(inside, 5)).mixture


def copies(columns: Columns, counts: Counts) -> tuple[int, ...]:
    """The columns of each field that only repeats an earlier one, as when a column is given twice."""
    levels, found = columns.levels(counts.pattern), set()
    agrees = (levels != DIFFERENT) & (levels != MISSING)
    for f, g in combinations(range(len(columns.layout.fields)), 2):
        if columns.level_names[f] == columns.level_names[g] and f not in found and g != columns.layout.area:
            either = np.flatnonzero(agrees[:, f] | agrees[:, g])
            varies = counts.count @ (levels[:, g] == DIFFERENT) > counts.count[either].sum() > COPY_PAIRS
            if varies and np.average(levels[either, f] == levels[either, g], weights=counts.count[either]) > COPY_SHARE:
                found.add(g)
    return tuple(c for c in range(len(columns.sizes)) if columns.field(c) in found)


def _has_households(setting: Setting) -> bool:
    placed = [f for f in setting.columns.address if f != setting.columns.layout.area]
    return bool(placed) and setting.housemates > FEW_HOUSEMATES * min(setting.sizes)


def _worth_joining(columns: Columns, pair: Dependence) -> bool:
    a, b = pair.fields
    fields = len(columns.layout.fields)
    if (a < fields) != (b < fields):  # a frequency is joined only to another
        return False
    return pair.klass < OTHER or pair.strength > 0.002 or pair.effect > 1.0
