"""Checking a fit against what does not rest on it: the rarity of agreements, and what the records can hold."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

import numpy as np

from arealink.method.arrays import Flags, Floats, Levels
from arealink.method.compare.layout import DIFFERENT, EXACT
from arealink.method.estimate.closeness import Closeness
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.ranks import Capacity
from arealink.method.estimate.table import Columns
from arealink.method.grouping import add_up
from arealink.method.mixture import MISSING
from arealink.spec.field import PERSONAL

TOLERATED = 0.25
"""The share of the matches on which the two routes may differ. Rarity alone takes some namesakes for matches."""
FEWEST = 10
Kind = list[tuple[int, int]]
"""A kind of pair: some fields, each with its level."""
_FAILED = "The fit failed its own check"


@dataclass(frozen=True)
class Check:
    """Counts of pairs, which are estimates in a large job."""

    matches: float = 0.0
    """By the fit."""
    sure: float = 0.0
    """Matches by rarity alone."""
    refused: float = 0.0
    """Those of them that the fit takes for non-matches."""
    surplus: float = 0.0
    """The fit's likely matches beyond what their records can hold, on a side where rivals will not remove them."""
    crowded: float = 0.0
    """Pairs that were given no weight, since their records have far more matches than is usual."""
    unexplained: list[Kind] = field(default_factory=list)
    """The kinds of pair that may go to review but are never links."""

    @property
    def refuses_too_many(self) -> bool:
        return self.refused > max(TOLERATED * self.sure, FEWEST)

    @property
    def accepts_too_many(self) -> bool:
        return self.surplus > max(TOLERATED * self.matches, FEWEST)

    @property
    def passed(self) -> bool:
        return not (self.refuses_too_many or self.accepts_too_many)

    @property
    def failures(self) -> list[str]:
        found = []
        if self.refuses_too_many:
            found.append(
                f"{_FAILED}: it refuses {self.refused:,.0f} of the {self.sure:,.0f} pairs that agree "
                "too well for chance. Look at some with `arealink explain`, and check each field's role."
            )
        if self.accepts_too_many:
            found.append(
                f"{_FAILED}: it accepts {self.surplus:,.0f} more pairs than their records are likely "
                "to have matches. It may be linking a common kind of pair. Add a field, or give labels."
            )
        return found

    def warnings(self, columns: Columns) -> list[str]:
        found = []
        if self.crowded > max(TOLERATED * self.matches, FEWEST):
            found.append(
                "Some records have far more matches than is usual here, as a placeholder or a test record would. "
                "They are linked like any others, but count for little in the fit. Look at the largest groups."
            )
        for names in dict.fromkeys(" and ".join(columns.names[f] for f, _ in kind) for kind in self.unexplained):
            found.append(
                f"Errors do not account for the pairs that differ on {names} and agree on much else. They may be "
                "relatives, or share a number, and go to review at most."
            )
        return found


def combined(checks: Sequence[Check]) -> Check:
    """The counts of several pairings' checks together or, if any has failed, of those that have."""
    checks = [each for each in checks if not each.passed] or checks
    return Check(*np.sum([astuple(each)[:-1] for each in checks], axis=0).tolist())


def check_fit(closeness: Closeness, levels: Levels, pairs: Floats, posterior: Floats, capacity: Capacity) -> Check:
    """`pairs` are the pooled counts of the patterns `levels`, and `posterior` their probabilities of a match."""
    setting = closeness.setting
    counted, likely = pairs * capacity.weight, posterior >= 0.5
    sure = counted * capacity.most * closeness.sure(levels, closeness.log_odds(levels))
    sure *= _clean(levels, setting, setting.columns.layout.with_role(*PERSONAL))
    surplus = (counted * likely) @ np.maximum(posterior - capacity.most, 0)
    return Check(
        matches=float(counted @ posterior),
        sure=float(sure.sum()),
        refused=float(sure @ ~likely),
        surplus=0.0 if all(setting.pairing.exclusive) else float(surplus),
        crowded=float((pairs - counted) @ posterior),
        unexplained=_other_numbers(setting, levels, counted * posterior)
        + _other_names(setting, levels, counted, posterior),
    )


def of_kinds(kinds: list[Kind], levels: Levels) -> Flags:
    """Whether each pattern is of any of these kinds."""
    found = np.zeros(len(levels), bool)
    for kind in kinds:
        found |= np.all([levels[:, f] == level for f, level in kind], axis=0)
    return found


def _clean(levels: Levels, setting: Setting, fields: list[int]) -> Flags:
    """Whether each pattern agrees exactly on these fields. One that most pairs lack may be missing."""
    optional = (levels[:, fields] == MISSING) & (setting.present[fields] < 0.5)
    return np.asarray(((levels[:, fields] == setting.closest[fields]) | optional).all(axis=1))


def _other_numbers(setting: Setting, levels: Levels, matches: Floats) -> list[Kind]:
    """The levels of an identifier that errors in it cannot account for.

    An error strikes a record whose names and birth date are right about as often as any other. So the clean matches,
    which agree exactly on all of those, show how many matches have it. Twins with like names are never clean.
    """
    layout, found = setting.columns.layout, []
    identifiers = layout.with_role("identifier")
    clean = _clean(levels, setting, [f for f in layout.with_role(*PERSONAL, "surname") if f not in identifiers])
    for f in identifiers:
        agreeing = matches * (levels[:, f] == EXACT)
        share = agreeing @ clean / max(agreeing.sum(), 1)
        for level in (DIFFERENT, *range(EXACT + 1, setting.columns.sizes[f])) if agreeing @ clean > FEWEST else ():
            own = matches * (levels[:, f] == level)
            if own.sum() >= 0.5 and own @ clean < TOLERATED * share * own.sum():
                found.append([(f, level)])
    return found


def _other_names(setting: Setting, levels: Levels, pairs: Floats, posterior: Floats) -> list[Kind]:
    """Pairs that agree on neither name, if there are far more of them than those that differ on one would suggest.

    An identifier is strong enough to link them alone, and is sometimes used by two people. So such pairs count if
    they share one, even where the mixture takes them for non-matches: with no rival, one may still come out on top.
    """
    layout = setting.columns.layout
    names = layout.with_role("given_name")[:1] + layout.with_role("surname")[:1]
    if len(names) < 2 or not layout.with_role("identifier"):
        return []
    known = (levels[:, names] != MISSING).all(axis=1)
    differing = (levels[:, names] == DIFFERENT) @ [2, 1]
    neither, surname, given, _ = add_up(differing, pairs * posterior * known, 4)
    shares_one = (levels[:, layout.with_role("identifier")] == EXACT).any(axis=1)
    both = (pairs * np.maximum(posterior, shares_one)) @ (differing == 3)
    by_errors = (given + 1) * (surname + 1) / (neither + 1)
    kinds = [(DIFFERENT, DIFFERENT), (DIFFERENT, MISSING), (MISSING, DIFFERENT)]
    return [list(zip(names, kind, strict=True)) for kind in kinds if TOLERATED * both > max(by_errors, 0.5)]
