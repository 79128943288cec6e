"""The charts, as Vega-Lite specifications. Users' text enters only as data, never as a field name or an expression."""

from typing import Any

import numpy as np

from arealink.method.decide.intervals import Z
from arealink.method.odds import log_odds_of
from arealink.report.results import Results, Row

Spec = dict[str, Any]

BLUE, ORANGE, GREY, INK, RED = "#1f5fa8", "#d9822b", "#8a94a0", "#1c2530", "#c0362c"
CLASSES = {"match": ("Matches", BLUE), "household": ("Housemates", ORANGE), "other": ("Other pairs", GREY)}
CONFIG = {
    "font": "system-ui, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": 500, "labelColor": "#55606d", "titleColor": INK,
        "gridColor": "#eceff3", "domainColor": "#b9c1cb", "tickColor": "#b9c1cb", "titlePadding": 8,
    },
    "legend": {"orient": "top", "title": None, "labelFontSize": 12, "symbolOpacity": 1},
    "aria": False,
}  # fmt: skip
FAINTEST = 0.1
"""The fewest expected pairs that the picture of weights draws."""


def weights(results: Results, cutoffs: list[Row]) -> Spec | None:
    """Winkler's picture: log frequency against weight, for each class, with both cutoffs."""
    histogram = results.aggregates["weights"]
    drawn = {name: np.flatnonzero(np.array(histogram[name]) >= FAINTEST) for name in CLASSES}
    drawn = {name: bins for name, bins in drawn.items() if len(bins)}
    if not drawn:
        return None
    ends = {0: "and below", len(histogram["from"]) - 1: "and above"}
    rows = [
        {"class": CLASSES[name][0], "weight": histogram["from"][k] + 0.5, "pairs": pairs if pairs >= FAINTEST else None}
        | {"label": ends.get(k, "")}
        for name, bins in drawn.items()
        for k, pairs in enumerate(histogram[name])
        if bins[0] <= k <= bins[-1]
    ]
    x = _axis("weight", "Weight: log₂ of the likelihood ratio", axis={"tickCount": 14})
    top = int(np.ceil(np.log10(max(max(histogram[name]) for name in drawn) * 2 + 1)))
    y = _axis(
        "pairs",
        "Pairs per unit of weight (log scale)",
        scale={"type": "log", "domain": [FAINTEST, 10**top]},
        axis={"values": [10**k for k in range(top + 1)], "format": ","},
    )
    names, colours = zip(*(CLASSES[name] for name in drawn), strict=True)
    marks = [{**row, "label": f"{row['cutoff'].capitalize()} from {row['weight']:.1f}"} for row in cutoffs]
    return _chart(
        900,
        330,
        _layer(marks, {"type": "rect", "color": INK, "opacity": 0.08}, x=x | {"field": "low"}, x2={"field": "high"}),
        _layer(
            rows,
            {"type": "line", "strokeWidth": 2, "point": {"size": 16}},
            x=x,
            y=y,
            detail=_LABEL,  # an end bin holds the whole tail, so no line joins it to the rest
            color={"field": "class", "scale": {"domain": names, "range": colours}},
            tooltip=[{"field": "class"}, *_tips(weight=".1f", pairs=",.1f")],
        ),
        _layer([row for row in rows if row["label"]], _UPRIGHT, x=x, y=y, text=_LABEL),
        _layer(marks, {"type": "rule", "color": INK, "strokeDash": [5, 3]}, x=x),
        *(
            _layer([mark], {"type": "text", "align": align, "dx": dx, "y": 9, "fontSize": 12}, x=x, text=_LABEL)
            for mark, align, dx in zip(marks, ("right", "left"), (-6, 6), strict=False)
        ),
    )


def variation() -> Spec:
    """One parameter's estimate in each area, ranked, with its interval. The page's script supplies the data."""
    x = _axis(
        "rank",
        "Areas, in order of their estimates",
        axis={"grid": False, "tickCount": 10, "tickMinStep": 1, "format": ",d"},
    )
    x["scale"] = {"zero": False, "nice": False, "padding": 8}
    y = _axis("p", "Probability", axis={"format": "~g"})
    colour = {"field": "kind", "scale": {"domain": ["Area", "Outlier", "Chosen"], "range": [BLUE, RED, INK]}}
    spans = {"y": y | {"field": "low"}, "y2": {"field": "high"}}
    tips = [{"field": "area"}, *_tips(p=".4~g", low=".4~g", high=".4~g")]
    size = {"condition": {"test": "datum.kind != 'Area'", "value": 45}, "value": 14}
    return _chart(
        930,
        270,
        _layer("rows", {"type": "rule", "opacity": 0.3}, x=x, **spans, color=colour),
        _layer("rows", _DOT, x=x, y=y, color=colour, size=size, tooltip=tips),
        _layer("pool", {"type": "rule", "color": INK, "strokeDash": [5, 3]}, y=y),
        _layer("pool", {"type": "text", "align": "left", "x": 6, "dy": -8, "fontSize": 12}, y=y, text=_LABEL),
    )


def link_rates(whose: str) -> Spec:
    """Each area's link rate against its size. The page's script supplies the data."""
    x = _axis("records", f"{whose} in the area (log scale)", scale={"type": "log", "nice": False, "padding": 12})
    y = _axis("rate", "Share linked", axis={"format": "~%"}, scale={"zero": False, "padding": 8})
    tips = [{"field": "area"}, *_tips(records=",d", rate=".1%")]
    return _chart(
        930,
        220,
        _layer("rows", _DOT | {"color": BLUE, "opacity": 0.55, "size": 28}, x=x, y=y, tooltip=tips),
        _layer("pool", {"type": "rule", "color": INK, "strokeDash": [5, 3]}, y=y),
    )


def precision_recall(evaluation: dict[str, Any]) -> Spec | None:
    """The bend of the curve, with the break-even point and the run's own links."""
    if not evaluation["curve"]:
        return None
    even, decided = evaluation["break_even"], evaluation["decisions"]
    marks = [
        {"precision": even, "recall": even, "label": "Break-even point"},
        {"precision": decided["precision"], "recall": decided["recall"], "label": "The links"},
    ]
    least = max(1 - max(2.5 * (1 - min(even, decided["precision"], decided["recall"])), 0.002), 0)
    zoom = {"scale": {"domain": [least, 1], "nice": False}, "axis": {"format": "~%", "tickCount": 5}}
    x, y = _axis("recall", "Recall", **zoom), _axis("precision", "Precision", **zoom)
    return _chart(
        390,
        300,
        _layer(
            evaluation["curve"],
            {"type": "line", "color": BLUE, "clip": True, "point": {"size": 6, "color": BLUE, "clip": True}},
            x=x,
            y=y,
            order={"field": "threshold", "type": "quantitative"},
            tooltip=_tips(threshold=".4~g", precision=".3%", recall=".3%", false=",d", missed=",d"),
        ),
        _layer(
            marks,
            _DOT | {"size": 90},
            x=x,
            y=y,
            color={"field": "label", "scale": {"range": [ORANGE, INK]}},
            tooltip=_tips(precision=".3%", recall=".3%"),
        ),
    )


def calibration(evaluation: dict[str, Any]) -> Spec | None:
    """The true share of each bin of probability, with Wilson's interval, on logit scales, which show the sure bins."""
    ticks = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999]
    ends = (-8.0, 12.0)  # a share of 0 or 1 is drawn at the edge

    def logit(p: float) -> float:
        p = min(max(p, 1e-9), 1 - 1e-9)
        return float(np.clip(log_odds_of(p), *ends))

    rows = []
    for each in evaluation["calibration"]:
        n, p = each["count"], each["actual"]
        centre, reach = p + Z**2 / (2 * n), Z * (p * (1 - p) / n + Z**2 / (4 * n * n)) ** 0.5
        low, high = (logit((centre + sign * reach) / (1 + Z**2 / n)) for sign in (-1, 1))
        place = {"x": logit(each["expected"]), "y": logit(p), "low": low, "high": high}
        rows.append({"pairs": n, "stated": each["expected"], "actual": p, **place})
    if not rows:
        return None
    scale = {
        "scale": {"domain": ends, "nice": False},
        "axis": {"values": [logit(p) for p in ticks], "labelExpr": "format(1 / (1 + exp(-datum.value)), '.4~f')"},
    }
    x, y = _axis("x", "Mean stated probability", **scale), _axis("y", "Share that are true", **scale)
    diagonal = [{"x": end, "y": end} for end in ends]
    return _chart(
        400,
        300,
        _layer(diagonal, {"type": "line", "color": GREY, "strokeDash": [5, 3], "strokeWidth": 1}, x=x, y=y),
        _layer(rows, {"type": "rule", "color": BLUE}, x=x, y=y | {"field": "low"}, y2={"field": "high"}),
        _layer(rows, _DOT | {"color": BLUE}, x=x, y=y, tooltip=_tips(pairs=",d", stated=".5f", actual=".5f")),
    )


_DOT: Spec = {"type": "circle", "opacity": 1, "size": 45}
_UPRIGHT: Spec = {"type": "text", "angle": 270, "align": "left", "dx": 7, "dy": 2, "color": "#55606d"}
_LABEL = {"field": "label"}


def _axis(field: str, title: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": False}, **more}


def _tips(**formats: str) -> list[Spec]:
    return [{"field": field, "type": "quantitative", "format": form} for field, form in formats.items()]


def _layer(data: list[Row] | str, mark: Spec, **encoding: Any) -> Spec:
    return {"data": {"name" if isinstance(data, str) else "values": data}, "mark": mark, "encoding": encoding}


def _chart(width: int, height: int, *layers: Spec) -> Spec:
    filled = [layer for layer in layers if any(layer["data"].values())]
    return {"width": width, "height": height, "layer": filled, "config": CONFIG}
