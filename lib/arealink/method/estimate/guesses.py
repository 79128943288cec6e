"""Where the pooled fit starts, what it is drawn toward, and what it may not do. The user gives none of this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arealink.errors import InputError
from arealink.method.arrays import Floats, Ints, Levels
from arealink.method.compare.layout import DIFFERENT, EXACT
from arealink.method.estimate.household_prior import HouseholdPrior
from arealink.method.estimate.table import CLASS_NAMES, HOUSEHOLD, MATCH, OTHER, Columns
from arealink.method.frequency import BAND_RATIO
from arealink.method.mixture import MISSING, Bound, Mixture, Prior, level_bound, ordered_levels, share_bound
from arealink.spec.field import PERSONAL
from arealink.spec.linkage import Spec
from arealink.spec.source import Pairing

MOST_CELLS = 4500
"""In one joint table, counting "missing" as a level."""
PRIOR_PAIRS = 10.0
TETHER = 10.0
"""For each match in a pass, the weight in pairs of the guess that its other pairs agree by chance."""


@dataclass(frozen=True)
class Setting:
    """What is known of a pairing before any fit."""

    spec: Spec
    pairing: Pairing
    columns: Columns
    sizes: tuple[int, int]
    u: list[Floats]
    """The u-probabilities: for each column, the distribution of its levels among pairs drawn at random."""
    present: Floats
    """For each field, the share of all pairs in which both records have it."""
    closest: Ints
    """For each field, the level at which matches mostly agree: `exact`, or `partial` for dates that lack their day."""

    @property
    def all_pairs(self) -> float:
        return float(max(self.pairing.all_pairs(*self.sizes), 1))

    @property
    def identifying(self) -> list[int]:
        """The fields that say who someone is: names, birth dates and identifiers. If most pairs have none of those, it
        is the text that most pairs have and fewest share, since two records of one thing must be alike in something."""
        layout = self.columns.layout
        personal = layout.with_role(*PERSONAL)
        texts = [f for f in layout.with_role("text") if self.present[f] > 0.5 and f not in self.columns.address]
        if any(self.present[f] > 0.5 for f in personal):
            return personal
        return personal + sorted(texts, key=lambda f: self.u[f][EXACT])[:1]

    @property
    def passes(self) -> list[tuple[int, ...]]:
        """The keys of the passes that can propose a pair of these sources; or of all, if none can."""
        passes = self.columns.layout.passes
        return [key for key in passes if self.present[list(key)].all()] or list(passes)

    @property
    def most_matches(self) -> float:
        """How many matches the files can hold."""
        limits = [size for size, exclusive in zip(self.sizes, self.pairing.exclusive, strict=True) if exclusive]
        return min(limits, default=np.inf)


def closest_levels(columns: Columns, levels: Levels) -> Ints:
    """`Setting.closest`, from the patterns that occur."""
    partial = [field.levels.index("partial") if "partial" in field.levels else EXACT for field in columns.layout.fields]
    return np.where((levels[:, : len(partial)] == EXACT).any(axis=0), EXACT, partial)


def u_probabilities(columns: Columns, levels: Levels, counts: Floats) -> list[Floats]:
    """The marginals of random pairs, less those that are one person: in a small file, or one with a row repeated many
    times, they are common. They agree too well for chance, or have a personal field and differ on nothing."""
    layout, personal = columns.layout, columns.layout.with_role(*PERSONAL)
    alike = (levels[:, : len(layout.fields)] != DIFFERENT).all(axis=1) & (
        (levels[:, personal] != MISSING).sum(axis=1) > 1
    )
    first = _marginals(columns, levels, counts * ~alike)
    own = [f for f in range(len(layout.fields)) if f not in columns.address]
    surprise = sum((-np.log(first[f][EXACT]) * (levels[:, f] == EXACT) for f in own), np.zeros(len(counts)))
    return _marginals(columns, levels, counts * (~alike & (surprise < np.log(counts.sum() + 1) + 2)))


def _marginals(columns: Columns, levels: Levels, counts: Floats) -> list[Floats]:
    """Each column's distribution where it is present, with half a pair added to every level.

    Strangers differ on a personal field, however few pairs there are to show it.
    """
    sums = [np.bincount(levels[:, c], counts, MISSING + 1)[:size] + 0.5 for c, size in enumerate(columns.sizes)]
    for f in columns.layout.with_role(*PERSONAL):
        sums[f][DIFFERENT] += PRIOR_PAIRS**2
    return [own / own.sum() for own in sums]


def typical_match(setting: Setting) -> list[Floats]:
    """Each column's distribution among matches, as one would guess it: they mostly agree."""
    match = []
    for c, u in enumerate(setting.u):
        if c >= len(setting.columns.layout.fields):  # chance favours a common value in proportion to its frequency
            guess = u / BAND_RATIO ** np.arange(len(u))
        else:
            guess = np.full(len(u), 0.12 / max(len(u) - 2, 1))
            guess[DIFFERENT], guess[setting.closest[c]] = 0.08 * u[DIFFERENT], 0.8
        match.append(guess / guess.sum())
    return match


def typical(setting: Setting) -> list[list[Floats]]:
    """Each class's marginals as one would guess them: housemates agree on the household's fields as matches do, and
    other pairs agree by chance but for their pass's key."""
    columns, layout, match = setting.columns, setting.columns.layout, typical_match(setting)
    household = [
        m if shared else 0.98 * u + 0.02 * m for m, u, shared in zip(match, setting.u, columns.shared, strict=True)
    ]
    others = [
        [np.eye(len(u))[EXACT] + 1e-6 if c in key else u for c, u in enumerate(setting.u)] for key in layout.passes
    ]
    return [match, household, *others]


def prior(setting: Setting, guess: list[list[Floats]], housemates: HouseholdPrior | None, matches: Floats) -> Prior:
    """A few pairs' worth of the guess. A pass's other pairs get more, by the `matches` [passes] that it seems to hold:
    where those are most of its pairs, its non-matches must still look like non-matches, or they would split them."""
    strength = np.full((len(guess), len(setting.u)), PRIOR_PAIRS)
    strength[OTHER:] += TETHER * matches[:, None]
    if housemates is None:
        strength[HOUSEHOLD, ~setting.columns.shared] += TETHER * matches.sum()
    extra = setting.spec.model.alpha - 1
    centre = [
        [own * s + extra for own, s in zip(row, each, strict=True)] for row, each in zip(guess, strength, strict=True)
    ]
    strength += extra * np.array(setting.columns.sizes)
    if housemates is not None:
        strength[HOUSEHOLD] += np.add.reduceat(housemates.seen, setting.columns.starts[:-1])
    return Prior.toward(_mixture(setting, np.ones(len(guess)), centre, housemates), strength, 0.01)


def _mixture(
    setting: Setting, shares: Floats, classes: list[list[Floats]], housemates: HouseholdPrior | None
) -> Mixture:
    each: list[Sequence[Sequence[int]]] = [interactions(setting)] * len(classes)
    if housemates is None:
        return Mixture.from_marginals(shares, classes, each)
    each[HOUSEHOLD] = housemates.mixture.interactions[0]
    return housemates.placed_in(Mixture.from_marginals(shares, classes, each))


def interactions(setting: Setting) -> list[tuple[int, ...]]:
    """Those that the configuration states, the parts of an address, and each derived key with its field."""
    columns, layout = setting.columns, setting.columns.layout
    groups = [[layout.names.index(name) for name in group] for group in setting.spec.model.interactions]
    derived = [[f, *(k for k, key in enumerate(layout.fields) if key.parent == f)] for f in range(len(layout.fields))]
    taken = {f for group in groups for f in group}
    address: list[list[int]] = [[]]
    # Fields that nearly always agree go last, so that they are the ones left over if the address is too long.
    for f in sorted(columns.address, key=lambda f: setting.u[f][EXACT]):
        if layout.fields[f].parent is None and f not in taken and setting.u[f][EXACT] < 0.98:
            cells = np.prod([columns.sizes[k] + 1 for own in (*address[-1], f) for k in derived[own]])
            if cells > MOST_CELLS:
                address.append([])
            address[-1].append(f)
    return [tuple(group) for group in (*groups, *address, *derived) if len(group) > 1]


def bounds(setting: Setting, households: bool, pairs: Floats, most_matches: Floats) -> list[Bound]:
    """The configuration's constraints, and those that keep each class what its name says. Arrays are by group."""
    layout = setting.columns.layout
    found = [share_bound("no more matches than the files can hold", MATCH, upper=np.minimum(most_matches / pairs, 1))]
    stated = {(constraint.klass, constraint.field) for constraint in setting.spec.model.constraints}
    for f in setting.identifying:
        if setting.u[f][DIFFERENT] < 0.8:  # too few values to tell people apart
            continue
        if ("match", layout.names[f]) not in stated:
            found.append(level_bound(f"matches mostly agree on {layout.names[f]}", MATCH, f, DIFFERENT, upper=0.4))
        if households and ("household", layout.names[f]) not in stated:
            found.append(
                level_bound(f"housemates mostly differ on {layout.names[f]}", HOUSEHOLD, f, DIFFERENT, lower=0.7)
            )
    places = [f for f in setting.columns.address if setting.u[f][DIFFERENT] > 0.8 and layout.fields[f].parent is None]
    for f in places[:1] if households and not any(klass == "household" for klass, _ in stated) else ():
        found.append(level_bound(f"housemates mostly share {layout.names[f]}", HOUSEHOLD, f, DIFFERENT, upper=0.4))
    for number, constraint in enumerate(setting.spec.model.constraints, 1):
        name, klass = f"model.constraints number {number}", CLASS_NAMES.index(constraint.klass)
        classes = list(range(OTHER, OTHER + len(layout.passes))) if klass == OTHER else [klass]
        if klass == HOUSEHOLD and not households:
            raise InputError(f"{name} is on the household class, which this model lacks. Set classes = 3 under [model]")
        if constraint.field is None:
            found.append(share_bound(name, classes, *constraint.bounds))
            continue
        f = layout.names.index(constraint.field)
        names = layout.fields[f].levels
        if unknown := [level for level in constraint.levels if level not in names]:
            raise InputError(f'{name}: {constraint.field} has no level "{unknown[0]}". Its levels: {", ".join(names)}')
        levels = [names.index(level) for level in constraint.levels]
        for k in (k for k in classes if k < OTHER or f not in layout.passes[k - OTHER]):
            found += ordered_levels(name, k, f, levels) if constraint.ordered else []
            found += [level_bound(name, k, f, levels, *constraint.bounds)] if constraint.bounds != (None, None) else []
    return found
