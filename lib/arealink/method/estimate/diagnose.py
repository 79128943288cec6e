"""What is wrong with a fit, in plain words."""

import numpy as np

from arealink.method.compare.layout import DIFFERENT, EXACT
from arealink.method.estimate.area_fits import AreaData, AreaFits
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.pool import PoolFit
from arealink.method.estimate.table import MATCH
from arealink.spec.field import PERSONAL

FEW_MATCHES, FEW_PAIRS = 5, 1000


def diagnose(setting: Setting, fit: PoolFit, counts: Counts) -> list[str]:
    """Warnings on a pairing's pooled fit."""
    columns, layout = setting.columns, setting.columns.layout
    pool, levels = fit.pool, columns.levels(counts.pattern)
    if not counts.count.any():
        return ["No pass proposes any pair. Check that the keys are written alike in both files."]
    found = []
    if not fit.converged:
        cap = setting.spec.model.max_iterations
        found.append(f"The pooled fit had not converged after {cap} iterations. Raise max_iterations under [model].")
    varied = 0
    for f, field in enumerate(layout.fields):
        seen = np.bincount(levels[:, f], counts.count, columns.sizes[f])[: columns.sizes[f]]
        if not _in_both(setting, f):
            continue
        if not setting.present[f]:
            found.append(f"{field.name} is empty in one file, so it gives no evidence.")
        elif f in pool.classes.ignored:
            found.append(f"{field.name} repeats another field, so it was left out.")
        elif setting.u[f][EXACT] > 0.999 and field.name in setting.spec.fields:
            found.append(f"{field.name} has one value throughout, so it gives no evidence.")
        elif seen[EXACT] < 0.5 < seen.sum() / FEW_PAIRS and field.field.kind == "text" and field.parent is None:
            found.append(
                f"{field.name} never agrees exactly. If the files code it differently, give the field a recode, "
                "which `arealink init` can propose."
            )
        varied += field.parent is None and int((seen >= 0.5).sum()) > 1
    if varied < 3:
        found.append(
            "The model is not identified: fewer than three fields vary among the pairs, so its probabilities rest on "
            "the starting guess. Add a field, or give labels."
        )
    match = pool.mixture.marginals()[0, MATCH]
    if pool.matches >= FEW_MATCHES:
        personal = [match[columns.span(f)][DIFFERENT] for f in layout.with_role(*PERSONAL)]
        if personal and min(personal) > 0.39:
            found.append(
                "The fit has found households, not persons: its matches often differ on every personal field. "
                "Give the address fields their roles, or set classes = 3 under [model]."
            )
    return found


def _in_both(setting: Setting, f: int) -> bool:
    """Whether the configuration gives a field to both of the pairing's sources."""
    fields = setting.columns.layout.fields
    own = fields[f if (parent := fields[f].parent) is None else parent]
    return all(own.field.columns_in(own.name, side) for side in setting.spec.names_of(setting.pairing))


def area_flags(setting: Setting, data: AreaData, fits: AreaFits) -> list[str]:
    """For each area, what to know before trusting its parameters, joined by semicolons."""
    columns = setting.columns
    has_pairs, matches = data.pairs.sum(axis=1) > 0, fits.totals[:, MATCH]
    flags = {
        "no records in one file": ~data.records.all(axis=0),
        "no pairs": ~has_pairs,
        "no matches": has_pairs & (matches < 0.5),
        "few matches": (matches >= 0.5) & (matches < FEW_MATCHES),
        "not converged": ~fits.converged,
    }
    seen, keys = fits.seen.sum(axis=1), {f for key in columns.layout.passes[:1] for f in key} | {columns.layout.area}
    for f, field in enumerate(columns.layout.fields):
        counts = seen[:, columns.span(f)]
        flags[f"{field.name} empty"] = has_pairs & (counts.sum(axis=1) < 0.5) & _in_both(setting, f)
        if f not in keys and field.parent is None:
            flags[f"{field.name} constant"] = (counts[:, EXACT] > 1.5) & (counts.sum(axis=1) - counts[:, EXACT] < 0.5)
    return ["; ".join(name for name, raised in flags.items() if raised[area]) for area in range(len(has_pairs))]
