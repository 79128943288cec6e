"""The page: its parts put into the templates."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

from arealink.report import areas, charts, field_table, vega
from arealink.report.attention import notes
from arealink.report.boundaries import outlines
from arealink.report.changes import compare
from arealink.report.disclosure import FEWEST, file_name, group_tables, settings
from arealink.report.figures import FILTERS
from arealink.report.people import people_tables
from arealink.report.results import Results
from arealink.report.spread import measure


def render(results: Results, against: Results | None = None, boundaries: str | None = None) -> bytes:
    summary, evaluation, variation = results.run.summary, results.evaluation, measure(results)
    cutoffs, weights = areas.cutoffs(results), field_table.field_weights(results, variation)
    whose = "Records" if summary["deduplication"] else f"{areas.link_rates(results)[0].capitalize()} records"
    several = len(variation.fitted) > 1
    specs = {
        "weights": charts.weights(results, cutoffs),
        "variation": charts.variation() if several else None,
        "rates": charts.link_rates(whose) if several else None,
        "curve": evaluation and charts.precision_recall(evaluation),
        "calibration": evaluation and charts.calibration(evaluation),
    }
    style, scripts = _source("page.css"), [vega.script(), "".join(map(_source, ("areas.js", "map.js", "charts.js")))]
    found, data = notes(results, variation), areas.area_data(results, variation)
    data |= {"notes": [[note.text, note.areas] for note in found], "charts": specs}
    data["map"] = boundaries and outlines(boundaries, data["areas"]["area"])
    page = _templates().get_template("page.html")
    return page.render(
        summary=summary,
        aggregates=results.aggregates,
        evaluation=evaluation,
        files={side: file_name(summary["inputs"][side] or side) for side in results.sides},
        notes=found,
        people=people_tables(results),
        has_map=bool(boundaries),
        changes=against and compare(results, against),
        has_sources=summary.get("pairings", [])[1:] or summary.get("rules"),
        clustered=results.run.spec.clustered,
        cutoffs=cutoffs,
        fields=weights,
        agreement=field_table.agreement(results, variation),
        missing=field_table.missingness(results, variation),
        groups=group_tables(results),
        settings=settings(results),
        areas=results.areas,
        variation=variation,
        sharing=results.run.spec.model.areas,
        fewest=FEWEST,
        charts=specs,
        data=_embedded(data),
        style=Markup(style),
        scripts=map(Markup, scripts),
        policy=f"default-src 'none'; script-src {' '.join(map(_digest, scripts))}; style-src {_digest(style)}; "
        "base-uri 'none'; form-action 'none'",
    ).encode()


def _templates() -> Environment:
    cache = vega.cache_folder()
    environment = Environment(
        loader=PackageLoader("arealink.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=None if cache is None else FileSystemBytecodeCache(str(cache)),
    )
    environment.filters |= FILTERS
    return environment


def _source(name: str) -> str:
    return (files("arealink.report") / "templates" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _embedded(value: Any) -> Markup:
    """JSON that cannot end its script element."""
    return Markup(json.dumps(value, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"))
