"""Which columns may depend on which, in each kind of class."""

from collections.abc import Sequence
from itertools import product

from arealink.method.compare.layout import EXACT
from arealink.method.estimate.dependence import Conditional
from arealink.method.estimate.guesses import Setting
from arealink.method.mixture.cells import connected
from arealink.spec.field import PERSONAL

Candidates = dict[int, list[int]]
"""Each column that may have parents, and the columns that they may be."""
_NAMES = ("given_name", "surname", "full_name", "business_name")


def in_order(setting: Setting, interactions: Sequence[tuple[int, ...]]) -> Candidates:
    """Every column may depend on those before it: the broad before the narrow, then full names, then frequencies.

    Fields that `interactions` hold in one table follow the first of them, and depend on others only through it.
    """
    layout = setting.columns.layout
    fields = [f for f, field in enumerate(layout.fields) if field.parent is None]
    fields.sort(key=lambda f: (layout.fields[f].field.role == "full_name", -setting.u[f][EXACT]))
    table = {f: part for part in connected(interactions) for f in part}
    order: list[int] = []
    found = {}
    for f in fields:
        if f not in order:
            found[f] = list(order)
            order += [f, *(g for g in fields if g != f and g in table.get(f, ()))]
    for f in (f for f in fields if f in layout.banded):
        band = len(layout.fields) + layout.banded.index(f)
        found[band] = [c for c in order if c != f]
        order.append(band)
    return found


def among_others(setting: Setting, candidates: Candidates) -> Candidates:
    """Strangers who are alike in name are no more alike in birth date for it. That is what marks a match, and other
    pairs that could show it would take matches for their own."""
    layout = setting.columns.layout
    names = layout.with_role(*_NAMES)
    dates = layout.with_role("birth_date", "identifier")
    apart = {*product(names, dates), *product(dates, names)}
    return {c: [parent for parent in parents if (c, parent) not in apart] for c, parents in candidates.items()}


def uncontested(setting: Setting) -> list[int]:
    """The fields whose dependence is believed however few the non-matches are that show it, and however many the
    matches that look the same.

    A full name follows from its parts, and free text often from other fields, as "Swiss, 1901-1966" does from a
    nationality and two years. But where no field is known to be the name, free text may be all that marks a match.
    """
    layout = setting.columns.layout
    named = any(setting.present[f] > 0.25 for f in layout.with_role(*_NAMES))
    return layout.with_role("full_name") + layout.with_role("text") * named


def among_housemates(setting: Setting, candidates: Candidates) -> Candidates:
    """What tells housemates apart may not depend on what they share, or the class could pass for duplicates."""
    columns, layout = setting.columns, setting.columns.layout
    own = set(layout.with_role(*PERSONAL, "sex", "initial")) - set(layout.with_role("full_name"))
    return {c: parents for c, parents in candidates.items() if columns.field(c) not in own}


def among_matches(setting: Setting, candidates: Candidates, others: Sequence[Conditional]) -> Candidates:
    """Who and where someone is may depend only on what follows from the values themselves: a full name on its parts,
    and a field on one that it is nested in among the `others`. With more freedom the class could hold two kinds of
    pair.

    Any other column is as free as among the `others`, or a match would pay in full for what they get cheaply.
    """
    columns, layout = setting.columns, setting.columns.layout
    wholes = layout.with_role("full_name")
    names = wholes + layout.with_role("given_name", "surname", "initial")
    guarded = {*names, *layout.with_role(*PERSONAL, "sex", "age"), *columns.address}
    nested = {(each.column, parent) for each in others for parent in each.nested_in()}
    in_others = {(each.column, parent) for each in others for parent in each.parents}

    def follows(c: int, parent: int) -> bool:
        if columns.field(c) in wholes and columns.field(parent) in names:
            return True
        if min(c, parent) >= len(layout.fields):
            return True
        return (c, parent) in (nested if columns.field(c) in guarded else in_others)

    return {c: [parent for parent in parents if follows(c, parent)] for c, parents in candidates.items()}
