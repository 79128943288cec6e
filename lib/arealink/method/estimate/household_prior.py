"""What housemates look like, learned within each file.

Between two files, a son named for his father and a man with a wrong birth date make the same pattern, and no fit
can say how many there are of each. Two records of one household in one file are two people, so those pairs show how
common juniors and twins are. In a file with duplicates, those that differ on something show nearly the same.
"""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints, Levels
from arealink.method.compare.comparer import tiled
from arealink.method.compare.layout import DIFFERENT
from arealink.method.compare.tile import Pairs
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.table import HOUSEHOLD, Columns
from arealink.method.grouping import add_up, runs
from arealink.method.mixture import MISSING, Mixture, Patterns, Prior, fit
from arealink.spec.field import PERSONAL

SAMPLED_RECORDS = 100_000
FEWEST_PAIRS = 200


@dataclass(frozen=True)
class HouseholdPrior:
    mixture: Mixture
    seen: Floats
    """[all levels]: how many pairs it rests on."""

    def placed_in(self, mixture: Mixture) -> Mixture:
        """`mixture`, whose household class has the same interactions, with this as that class."""
        layout, cells = mixture.layout, mixture.cells()
        for component in np.unique(layout.component[HOUSEHOLD]):
            cells[0, layout.cells(component)] = self.mixture.joint(0, layout.fields(component)).ravel()
        return Mixture.from_cells(layout, cells)


def pairs_within(household: Ints) -> Pairs:
    """Every pair of records that have the same household."""
    rows = np.argsort(household, kind="stable")
    starts, sizes = runs(household[rows])
    spans = np.stack([starts, starts + sizes], axis=1)[sizes > 1]
    return tiled(rows, rows, np.hstack([spans, spans]), rank=np.arange(len(household)))


def housemate_interactions(columns: Columns) -> list[tuple[int, ...]]:
    """A junior shares the given name, the initial and the sex all at once."""
    layout = columns.layout
    name = (layout.with_role("given_name") or layout.with_role("full_name"))[:1]
    group = (*name, *layout.with_role("initial")[:1], *layout.with_role("sex")[:1])
    return [group] if name and len(group) > 1 else []


def mostly_different_people(columns: Columns, counts: Counts) -> bool:
    """Whether, in a file with duplicates, the housemates that differ on a name or a birth date are mostly two people.

    Two people differ on both, but for a few juniors and twins. Errors far more often strike one than both.
    """
    layout, levels = columns.layout, columns.levels(counts.pattern)
    name, birth = layout.with_role("given_name", "full_name"), layout.with_role("birth_date", "identifier")
    if not (name and birth):
        return False
    known = (levels[:, [name[0], birth[0]]] != MISSING).all(axis=1)
    _, on_one, on_both = add_up(_differ(columns, levels, [name[0], birth[0]]).sum(axis=1), counts.count * known, 3)
    return bool(on_both > on_one)


def _differ(columns: Columns, levels: Levels, fields: list[int]) -> Flags:
    """[rows, fields]. Sharing only a year is what two people do, and so counts as differing."""
    different = levels[:, fields] == DIFFERENT
    for k, f in enumerate(fields):
        names = columns.level_names[f]
        different[:, k] |= np.isin(levels[:, f], [names.index(n) for n in ("year", "near_year") if n in names])
    return np.asarray(different)


def learn_household_prior(columns: Columns, counts: Counts, guess: Mixture) -> HouseholdPrior | None:
    """Fit the one class `guess` to the personal fields of housemates within a file, if there are enough of them.

    A pair that agrees on every personal field may be one person listed twice, and is left out. So it takes two
    such fields, or no junior would remain.
    """
    personal, levels = columns.layout.with_role(*PERSONAL), columns.levels(counts.pattern)
    different = _differ(columns, levels, personal)
    usable = different.any(axis=1) & ((levels[:, personal] != MISSING).sum(axis=1) >= 2)
    if counts.count[usable].sum() < FEWEST_PAIRS:
        return None
    levels[:, columns.shared] = MISSING  # households were found by these
    patterns = Patterns(levels[usable], counts.count[usable], columns.sizes)
    fitted = fit(patterns, guess, prior=Prior.toward(guess, 10.0), tolerance=1e-4, max_iterations=50)
    return HouseholdPrior(fitted.mixture, fitted.expected.marginals[0, 0])
