"""The pooled fit: EM on the counts of all areas together, in which the match class cannot drift.

Free EM spends a class on whatever the others fit worst, and among millions of pairs that is seldom the matches
(Yancey 2004). Three things keep it from paying here. The E step gives a pattern no more matches than its records can
hold (`ranks`). The M step learns each field of the match class from pairs that the other fields vouch for (`anchors`).
And the other classes are given the dependence that the match class would otherwise be spent on (`dependence`), though
only where they outnumber the matches, or they would take those in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from arealink.method.arrays import Floats, Ints, Levels
from arealink.method.compare.layout import DIFFERENT, EXACT
from arealink.method.estimate import guesses, structure
from arealink.method.estimate.anchors import Anchors, match_counts
from arealink.method.estimate.closeness import Closeness
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.dependence import Conditional, Family, states_of
from arealink.method.estimate.fitted import Pool, match_log_odds
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.household_prior import (
    HouseholdPrior,
    housemate_interactions,
    learn_household_prior,
    mostly_different_people,
)
from arealink.method.estimate.labelled import Labelled, with_labels
from arealink.method.estimate.ranks import Capacity
from arealink.method.estimate.table import HOUSEHOLD, MATCH, OTHER, Classes, Columns
from arealink.method.grouping import add_up
from arealink.method.mixture import MISSING, Mixture, Patterns, Prior, Steps, fit
from arealink.method.mixture.cells import connected
from arealink.method.mixture.objective import row_weights
from arealink.method.odds import probability_of
from arealink.spec.field import PERSONAL

TOLERANCE = 1e-3
"""The fit has converged when an iteration moves this share of the matches between patterns."""
SEARCHES = (0, 5)
"""The iterations that look for dependence: the first, and one at which the classes have taken shape."""
REFITS = 15
"""From this iteration on the dependence stays as it is, and only the margins move."""
PLAIN_STEPS = 4
"""Of plain EM, at the end. From a sound estimate they gain most of what anchoring costs, and are too few to drift."""
RESERVE = 0.01
"""The share of an anchored table that is kept for the typical match, where there are housemates. They outnumber the
matches at some levels, such as a wrong birth date. Anchoring would starve those, and plain EM cannot revive them."""
CONTEST = 0.05
"""For each sure match in a cell, the precision with which another class's factor for that cell is held to 1."""
COPY_PAIRS, COPY_SHARE = 100, 0.999
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class PoolFit:
    pool: Pool
    iterations: int
    converged: bool


def fit_pool(
    setting: Setting, counts: Counts, within_files: Counts, key_present: Floats, labelled: Labelled, capacity: Capacity
) -> PoolFit:
    """`within_files` are the patterns of housemates within each source, whose number stands in place of the pass."""
    spec, columns, layout = setting.spec, setting.columns, setting.columns.layout
    households = spec.model.classes == 3 or (spec.model.classes is None and _has_households(setting))
    classes = Classes(households, key_present, ignored=copies(columns, counts))
    patterns = with_labels(columns, classes, replace(counts, count=counts.count * capacity.weight), labelled)
    assert patterns.classes is not None and patterns.offsets is not None
    states, passes = states_of(patterns.levels, columns.sizes), np.append(counts.passes, labelled.counts.passes)
    pairs = row_weights(patterns, 1, spec.model.label_weight)[0]
    most, least = np.append(capacity.most, labelled.match), np.append(np.zeros(len(counts.count)), labelled.match)
    close = np.append(capacity.close, labelled.match)
    posterior = np.clip(probability_of(Closeness(setting).log_odds(patterns.levels)), least, most)

    housemates = _housemates(setting, households, within_files)
    classes = replace(classes, tied=_tied(setting) if housemates else ())
    seeming = add_up(passes, pairs * posterior, len(layout.passes))
    prior = guesses.prior(setting, guesses.typical(setting), housemates, seeming)
    assert prior.centre is not None
    steps = _first_step(setting, patterns, prior, households, pairs * posterior, pairs * (1 - posterior))
    anchors, converged_at = Anchors(setting, connected(steps.mixture.interactions[MATCH])), None
    guess = RESERVE * households * prior.centre.cells()[0]
    for iteration in range(spec.model.max_iterations):
        # The E step. At first the probability of a match is that by rarity alone.
        mixture, before = steps.mixture, posterior
        logs = steps.logs + classes.offsets(patterns)(np.arange(1), mixture.marginals()) - patterns.offsets
        posterior = np.clip(probability_of(match_log_odds(logs)), least, most) if iteration else posterior
        weights = pairs[:, None] * _divided(posterior, logs) + spec.model.delta * (patterns.classes >= 0)

        # The M step.
        likely = np.flatnonzero(close & (weights[:, MATCH] > _NEGLIGIBLE * pairs))
        own, anchored = np.ascontiguousarray(states[:, likely]), np.tile(weights[likely, MATCH], (len(states), 1))
        if iteration and converged_at is None:
            vouched = anchors.vouched(mixture, classes.dependence, own, passes[likely], logs[likely])
            anchored *= np.maximum(vouched, least[likely]) * posterior[likely]
        matches = match_counts(mixture, own, anchored, guess * (converged_at is None))
        matches[MATCH] = weights[:, MATCH].sum()
        steps.maximise(weights * (np.arange(3) != MATCH), matches, partial(classes.tie, columns))
        if spec.model.search and iteration < REFITS:
            rows = _Rows(states, passes, weights, own, anchored)
            classes = replace(classes, dependence=_dependence(setting, classes, prior, rows, iteration in SEARCHES))

        still = iteration > SEARCHES[-1] + 1 and pairs @ np.abs(posterior - before) <= TOLERANCE * (
            pairs @ posterior + 1
        )
        converged_at = iteration if converged_at is None and still else converged_at
        if converged_at is not None and iteration == converged_at + PLAIN_STEPS:
            break
    within = _within_areas(setting, classes, patterns, steps.mixture, prior)
    pool = Pool(classes, steps.mixture, within, np.concatenate(setting.u), patterns.counts.sum(), setting.all_pairs)
    return PoolFit(pool, iteration + 1, converged_at is not None)


def _first_step(
    setting: Setting, patterns: Patterns, prior: Prior, households: bool, matches: Floats, others: Floats
) -> Steps:
    """The start: the guess, each pass's other pairs fitted to the `others`, and as many housemates as `matches`."""
    assert prior.centre is not None
    bounds = guesses.bounds(
        setting, households, np.maximum((matches + others).sum(), 1), np.array(setting.most_matches)
    )
    steps, shares = Steps(patterns, prior.centre, prior, bounds), np.zeros(prior.centre.layout.cell_start[-1])
    shares[:OTHER] = matches.sum(), matches.sum() * households
    steps.maximise(np.outer(others, np.arange(3) == OTHER), shares)
    return steps


def _divided(posterior: Floats, logs: Floats) -> Floats:
    """[rows, 3]: a match's `posterior`, and the rest divided between housemates and other pairs as `logs` say."""
    housemates = probability_of(np.maximum(logs[:, HOUSEHOLD], -1e300) - np.maximum(logs[:, OTHER], -1e200))
    return np.column_stack([posterior, (1 - posterior) * housemates, (1 - posterior) * (1 - housemates)])


def _housemates(setting: Setting, households: bool, within_files: Counts) -> HouseholdPrior | None:
    # A source lists each person once if the other's records have one partner at most.
    pairing = setting.pairing
    own = within_files.take(within_files.passes == pairing.sources[0])
    once = [mostly_different_people(setting.columns, own)] * 2 if pairing.within else pairing.exclusive[::-1]
    distinct = within_files.take(np.isin(within_files.passes, np.compress(once, pairing.sources)) & households)
    guess, groups = guesses.typical(setting), [*guesses.interactions(setting), *housemate_interactions(setting.columns)]
    return learn_household_prior(setting.columns, distinct, Mixture.from_marginals([1], [guess[HOUSEHOLD]], [groups]))


def _tied(setting: Setting) -> tuple[int, ...]:
    """The columns that are the same in matches and in housemates that have a `HouseholdPrior`: the frequency bands.

    Housemates who agree mostly do so for a reason: they share an address, or a son is named for his father. So the
    value is as rare as any person's, and bands of their own would differ only by noise. But then only their number
    parts such relatives from matches. It must be known: from a pass that proposes all housemates, and from a prior of
    sources that both list people once.
    """
    columns = setting.columns
    counted = any(columns.shared[list(key)].all() for key in setting.passes) and all(setting.pairing.exclusive)
    return tuple(range(len(columns.layout.fields), len(columns.sizes))) if counted else ()


@dataclass(frozen=True)
class _Rows:
    """The patterns, as one iteration weighs them."""

    states: Levels
    passes: Ints
    weights: Floats
    """[rows, 3]"""
    likely: Levels
    anchored: Floats
    """The states [columns, rows] of the rows that may be matches, and their weight in each column."""


def _dependence(
    setting: Setting, classes: Classes, prior: Prior, rows: _Rows, search: bool
) -> tuple[tuple[Conditional, ...], ...]:
    """The M step for the columns that depend on others. With `search`, their parents are chosen anew."""
    assert prior.centre is not None
    columns, uncontested = setting.columns, structure.uncontested(setting)
    pseudo_counts = prior.centre.marginals()[0] * np.repeat(prior.strength, columns.sizes, axis=1) + 1e-9
    found: list[Sequence[Conditional]] = [(), (), ()]
    for slot in (OTHER, HOUSEHOLD, MATCH) if classes.households else (OTHER, MATCH):
        own = pseudo_counts[slot : slot + 1 if slot < OTHER else None]
        candidates = structure.in_order(setting, prior.centre.interactions[slot])
        if slot == MATCH:
            candidates, none = (
                structure.among_matches(setting, candidates, found[OTHER]),
                np.zeros(rows.likely.shape[1]),
            )
            family = Family(columns.sizes, rows.likely, none.astype(np.int8), none, none, own)
        else:
            candidates = (structure.among_others if slot == OTHER else structure.among_housemates)(setting, candidates)
            candidates = {c: parents for c, parents in candidates.items() if slot == OTHER or c not in classes.tied}
            kept = np.flatnonzero(rows.weights[:, [MATCH, slot]].max(axis=1) > _NEGLIGIBLE)
            states, klass = np.ascontiguousarray(rows.states[:, kept]), rows.passes[kept] * (slot == OTHER)
            weights = rows.weights[kept]
            # A pair that is in doubt between the two classes holds the factors too, or its doubt would feed on itself.
            contested = weights[:, MATCH] * (CONTEST + weights[:, slot] / weights.sum(axis=1))
            family = Family(columns.sizes, states, klass, weights[:, slot], contested, own)

        def weighted(column: int, family: Family = family, slot: int = slot) -> Family:
            if slot == MATCH:
                return replace(family, weight=rows.anchored[column])
            return replace(family, contested=0 * family.contested) if column in uncontested else family

        if search:
            found[slot] = [each for c, parents in candidates.items() if (each := weighted(c).learn(c, parents))]
        else:
            learned = (each for each in classes.dependence[slot] if each.column in candidates)
            found[slot] = [weighted(each.column).refit(each) for each in learned]
    found[HOUSEHOLD] = [*found[HOUSEHOLD], *(each for each in found[MATCH] if each.column in classes.tied)]
    return tuple(map(tuple, found))


def _within_areas(setting: Setting, classes: Classes, patterns: Patterns, mixture: Mixture, prior: Prior) -> Mixture:
    """The fit carried over to the pairs within one area, by one step of EM on those."""
    area = setting.columns.layout.area
    if area is None or not (rows := patterns.levels[:, area] == EXACT).any():
        return mixture
    inside = patterns.take(np.flatnonzero(rows))
    pairs = np.maximum(inside.counts.sum(), 1)
    return fit(
        inside,
        mixture,
        prior=prior,
        constraints=guesses.bounds(setting, classes.households, pairs, np.array(setting.most_matches)),
        label_weight=setting.spec.model.label_weight,
        delta=setting.spec.model.delta,
        max_iterations=1,
        offsets=classes.offsets(inside),
        tie=partial(classes.tie, setting.columns),
    ).mixture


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
    """Whether records say where people live, and many have a field that could tell two people of one dwelling apart."""
    layout = setting.columns.layout
    placed = [f for f in setting.columns.address if f != layout.area and setting.present[f]]
    personal = any(setting.present[f] > 0.25 for f in layout.with_role(*PERSONAL))
    return bool(placed) and personal
