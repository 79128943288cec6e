"""What is wrong with a fit, in plain words."""

from arealink.method.arrays import Floats, Ints
from arealink.method.compare.layout import DIFFERENT, EXACT
from arealink.method.estimate.areas import AreaData, AreaFits
from arealink.method.estimate.model import Pool
from arealink.method.estimate.start import Setting
from arealink.method.estimate.table import MATCH, PERSONAL, Columns
from arealink.method.mixture import Fit

FEW_MATCHES = 5


def diagnose(setting: Setting, pool: Pool, fit: Fit, pairs: Floats, present: Ints) -> list[str]:
    """Warnings on the pooled fit. `pairs` is by pass, and `present` [sides, fields] counts the values."""
    columns, layout = setting.columns, setting.columns.layout
    if not pairs.any():
        return ["No pass proposes any pair. Check that the keys are written alike in both files."]
    found = []
    if not fit.convergence.converged[0]:
        cap = setting.spec.model.max_iterations
        found.append(f"The pooled fit had not converged after {cap} iterations. Raise max_iterations under [model].")
    seen, totals = fit.expected.marginals[0], fit.expected.totals[0]
    varied = 0
    for f, field in enumerate(layout.fields):
        counts = seen[:, columns.span(f)].sum(axis=0)
        if not present[:, f].all():
            found.append(f"{field.name} is empty in one file, so it gives no evidence.")
        elif f in pool.classes.ignored:
            found.append(f"{field.name} repeats another field, so it was left out.")
        elif setting.chance[f][EXACT] > 0.999 and field.name in setting.spec.fields:
            found.append(f"{field.name} has one value throughout, so it gives no evidence.")
        elif (
            totals[MATCH] > 1000
            and not all(f in key for key in layout.passes)
            and (unseen := [n for n, count in zip(field.levels[1:], counts[1:], strict=True) if count < 0.5])
        ):
            found.append(f"{field.name} was never seen at the level {', '.join(unseen)}. That weight is a guess.")
        varied += field.parent is None and (counts >= 0.5).sum() > 1
    if varied < 3:
        found.append(
            "The model is not identified: fewer than three fields vary among the pairs, so its probabilities rest on "
            "the starting guess. Add a field, or give labels."
        )
    match = pool.mixture.marginals()[0, MATCH]
    if totals[MATCH] >= FEW_MATCHES:
        if pool.classes.held:
            found.append(
                "Matches cannot be separated well from other pairs: the fields say too little. Their agreement rates "
                "were held at typical values, so expect many errors and rough estimates of them. Add a field."
            )
        personal = [match[columns.span(f)][DIFFERENT] for f in layout.with_role(*PERSONAL)]
        if personal and min(personal) > 0.39:
            found.append(
                "The fit has found households, not persons: its matches often differ on every personal field. "
                "Give the address fields their roles, or set classes = 3 under [model]."
            )
    return found


def area_flags(columns: Columns, data: AreaData, fits: AreaFits) -> list[str]:
    """For each area, what to know before trusting its parameters, joined by semicolons."""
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
        flags[f"{field.name} empty"] = has_pairs & (counts.sum(axis=1) < 0.5)
        if f not in keys and field.parent is None:
            flags[f"{field.name} constant"] = (counts[:, EXACT] > 1.5) & (counts.sum(axis=1) - counts[:, EXACT] < 0.5)
    return ["; ".join(name for name, raised in flags.items() if raised[area]) for area in range(len(has_pairs))]
