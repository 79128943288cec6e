"""The areas as data for the page's script, and the cutoffs that they have."""

from base64 import b64encode
from typing import Any

import numpy as np

from arealink.method.arrays import Array, Floats
from arealink.method.estimate.table import MATCH
from arealink.method.odds import log_odds_of
from arealink.report.field_table import SPREAD, band_parents, exact_levels
from arealink.report.results import Results, Row
from arealink.report.spread import AreaSpread
from arealink.schemas import NO_AREA

LOGIT_REACH = 24
"""A probability travels as its logit, from minus this to plus this, in 16 bits."""
_LEFT_OUT = ("area", "flags", "never_proposed", "never_proposed_low", "never_proposed_high", "share_other")


def link_rates(results: Results) -> tuple[str, Floats, Floats]:
    """The smaller file, each area's records in it, and the share of those that are linked (NaN of none)."""
    totals = results.run.summary["records"]
    side = min(totals, key=totals.get)
    records = results.areas[f"records_{side}"]
    return side, records, results.areas[f"linked_{side}"] / np.where(records > 0, records, np.nan)


def cutoffs(results: Results) -> list[Row]:
    """The review and link cutoffs: the median `weight` and `probability` of the areas with pairs, and the spread."""
    areas = results.areas
    rows = np.flatnonzero(areas["pairs"] > 0)
    rows = rows[rows < results.run.summary["areas"]] if (rows < results.run.summary["areas"]).any() else rows
    found = []
    for name in ("review", "link") if len(rows) else ():
        low, weight, high = np.quantile(areas[f"{name}_weight"][rows], [SPREAD[0], 0.5, SPREAD[1]]).tolist()
        probability = float(np.median(areas[f"{name}_probability"][rows]))
        found.append({"cutoff": name, "weight": weight, "low": low, "high": high, "probability": probability})
    return found


def area_data(results: Results, variation: AreaSpread) -> dict[str, Any]:
    """The listed areas by column, with null for what is withheld, and their parameters."""
    areas, listed, parameters = results.areas, variation.listed, variation.parameters
    hidden, names = variation.withheld[listed], areas["area"][listed].tolist()
    numbers = {name: values[listed] for name, values in areas.items() if name not in _LEFT_OUT}
    numbers["link_rate"] = link_rates(results)[2][listed]
    if results.evaluation:
        scored = {NO_AREA if row["area"] is None else row["area"]: row for row in results.evaluation["areas"]}
        for key in ("false", "missed"):
            numbers[f"true_{key}"] = np.array([scored.get(name, {}).get(key, np.nan) for name in names], float)
    missing = np.array([results.aggregates["missing"]["areas"][name] for name in names])
    own = np.full(len(areas["area"]), -1)
    own[variation.fitted] = np.arange(len(variation.fitted))
    flags = areas["flags"].copy()
    for field, k in (each for each in exact_levels(results).items() if each[0] != results.area_field):
        for row in variation.fitted[variation.outliers[:, MATCH, k]]:
            flags[row] += f"{'; ' if flags[row] else ''}{field} outlier"
    flags[variation.withheld] = "withheld"
    histograms = results.aggregates.get("area_weights")  # a run of an earlier release has none
    return {
        "areas": {
            "area": names,
            "flags": flags[listed].tolist(),
            "own": own[listed].tolist(),
            **{name: _column(values, hidden) for name, values in numbers.items()},
        },
        "noArea": len(listed) - 1 if listed[-1] == results.run.summary["areas"] else None,
        "weights": histograms
        and {
            "from": histograms["from"],
            "areas": [None if small else histograms["areas"][name] for name, small in zip(names, hidden, strict=True)],
        },
        "sides": results.sides,
        "rateSide": link_rates(results)[0],
        "missing": {
            "fields": results.aggregates["missing"]["fields"],
            "overall": results.aggregates["missing"]["overall"],
            "areas": [_column(values, hidden) for values in missing.T],
        },
        "classes": [
            {"name": each["class"], "pass": each["pass"]}
            for each in results.aggregates["classes"][: parameters.areas.shape[1]]
        ],
        "levels": [
            {"field": field, "level": level, "chance": u, "parent": parent, "varies": field != results.area_field}
            for (field, level), u, parent in zip(results.levels, results.u, band_parents(results), strict=True)
        ],
        "pooled": parameters.pooled.tolist(),
        "logitReach": LOGIT_REACH,
        "estimates": _packed(parameters.areas),
        "errors": _packed(parameters.errors),
        "outliers": b64encode(np.packbits(variation.outliers, bitorder="little").tobytes()).decode(),
    }


def _column(values: Floats, hidden: Array) -> list[float | None]:
    column = values.round(5).astype(object)
    whole = np.isfinite(values) & (values == np.rint(values))
    column[whole] = values[whole].astype(np.int64)
    column[hidden | ~np.isfinite(values)] = None
    return list(column)


def _packed(probabilities: Floats) -> str:
    least = 1 / (1 + np.exp(LOGIT_REACH))
    p = np.clip(probabilities, least, 1 - least)
    codes = np.rint((log_odds_of(p) / LOGIT_REACH + 1) / 2 * 0xFFFF)
    return b64encode(codes.astype("<u2").tobytes()).decode()
