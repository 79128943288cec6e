"""The pooled fit: all areas together, with a search for the fields that depend on each other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compare.layout import EXACT
from arealink.method.estimate import start
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.kin import kin_interactions, learn_kin
from arealink.method.estimate.model import Pool
from arealink.method.estimate.start import MOST_CELLS, Setting
from arealink.method.estimate.table import HOUSEHOLD, MATCH, OTHER, Classes, Columns
from arealink.method.mixture import Dependence, Fit, Mixture, Patterns, choose_interactions, fit
from arealink.method.runs import add_up, number

TOLERANCE = 1e-3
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
    groups = np.zeros(len(counts.count) + len(labelled.match), int) if group is None else np.append(group, label_group)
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


def fit_pool(setting: Setting, counts: Counts, within_files: Counts, key_present: Floats, labelled: Labelled) -> tuple[Pool, Fit]:
    """Fit three classes where there are households to find, and otherwise two.

    `within_files` are the patterns of housemates within each file, whose side stands in place of the pass.
    """
    spec, columns = setting.spec, setting.columns
    households = spec.model.classes == 3 or (spec.model.classes is None and _has_households(setting))
    classes = Classes(households, key_present)
    patterns = with_labels(columns, classes, counts, labelled)
    guess, pairs = start.typical(setting), patterns.counts.sum()
    # A file lists each person once if the other file's records have one partner at most.
    distinct = within_files.take(np.array(spec.exclusive[::-1])[within_files.passes] & households)
    groups = [*start.interactions(setting), *kin_interactions(columns)]
    kin = learn_kin(columns, distinct, Mixture.from_marginals([1], [guess[HOUSEHOLD]], [groups]))
    options: dict[str, Any] = {
        "prior": start.prior(setting, guess, kin),
        "constraints": start.bounds(setting, households, np.maximum(pairs, 1), np.array(setting.most_matches)),
        "label_weight": spec.model.label_weight,
        "delta": spec.model.delta,
        "tolerance": TOLERANCE,
    }
    most = spec.model.max_iterations
    fitted = fit(patterns, start.start(setting, guess, patterns, households, kin), **options, max_iterations=min(most, 8))
    if spec.model.search:
        allowed = lambda pair: _worth_joining(columns, pair)  # noqa: E731
        search = {"rounds": 3, "per_round": 3, "max_cells": MOST_CELLS, "allowed": allowed}
        fitted = choose_interactions(patterns, fitted, **search, **options, max_iterations=min(most, 8))[0]  # type: ignore[arg-type]
    fitted = fit(patterns, fitted.mixture, **options, max_iterations=most)
    if spec.dedupe and spec.model.classes is None and households:
        totals = fitted.expected.totals[0]
        if totals[HOUSEHOLD] < totals[MATCH] / 2:  # these are the worst-spelt duplicates, not families
            two = spec.model_copy(update={"model": spec.model.model_copy(update={"classes": 2})})
            return fit_pool(replace(setting, spec=two), counts, within_files, key_present, labelled)
    within = fitted.mixture
    if columns.layout.area is not None and (rows := patterns.levels[:, columns.layout.area] == EXACT).any():
        inside = patterns.take(np.flatnonzero(rows))
        options["constraints"] = start.bounds(
            setting, households, np.maximum(inside.counts.sum(), 1), np.array(setting.most_matches)
        )
        within = fit(inside, within, **options, max_iterations=min(most, 5)).mixture
    left, right = setting.sizes
    all_pairs = left * (left - 1) / 2 if spec.dedupe else left * right
    return Pool(
        classes, fitted.mixture, within, np.concatenate(setting.chance), float(pairs), max(all_pairs, 1)
    ), fitted


def _has_households(setting: Setting) -> bool:
    placed = [f for f in setting.columns.address if f != setting.columns.layout.area]
    return bool(placed) and setting.housemates > FEW_HOUSEMATES * min(setting.sizes)


def _worth_joining(columns: Columns, pair: Dependence) -> bool:
    a, b = pair.fields
    fields = len(columns.layout.fields)
    if (a < fields) != (b < fields):  # a frequency is joined only to another
        return False
    return pair.klass < OTHER or pair.strength > 0.002 or pair.effect > 1.0
