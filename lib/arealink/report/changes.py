"""What changed between two runs."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Hashes
from arealink.method.estimate.table import MATCH
from arealink.method.hashing import combine, hash_text
from arealink.method.tables import texts, to_numpy
from arealink.report.disclosure import file_name, settings, withheld
from arealink.report.field_table import weights
from arealink.report.results import Results, Row, read_parameters
from arealink.schemas import NO_AREA

MOST = 10


def compare(this: Results, other: Results) -> dict[str, Any]:
    if this.sides != other.sides:
        sources = " and ".join(this.sides), " and ".join(other.sides)
        raise InputError(
            "one run has the sources {}, and the other {}. Give --against a run of one kind".format(*sources)
        )
    now, then = _figures(this), _figures(other)
    own, theirs = settings(this), settings(other)
    (links, link_areas, review), (old_links, old_areas, old_review) = _decided(this), _decided(other)
    gained, lost = ~np.isin(links, old_links), ~np.isin(old_links, links)
    warnings, old_warnings = this.run.summary["warnings"], other.run.summary["warnings"]
    return {
        "name": file_name(other.run.folder.uri),
        "figures": [{"name": name, "this": now[name], "other": then[name]} for name in now if name in then],
        "row_numbers": any(not own.run.spec.id_column(side) for own in (this, other) for side in own.sides),
        "common": int((~gained).sum()),
        "gained": int(gained.sum()),
        "gained_from_review": int(np.isin(links[gained], old_review).sum()),
        "lost": int(lost.sum()),
        "lost_to_review": int(np.isin(old_links[lost], review).sum()),
        "settings": [
            {"key": key, "this": own.get(key), "other": theirs.get(key)}
            for key in own | theirs
            if own.get(key) != theirs.get(key)
        ],
        "new_warnings": [warning for warning in warnings if warning not in old_warnings],
        "old_warnings": [warning for warning in old_warnings if warning not in warnings],
        **_parameters(this, other),
        "areas": _areas(this, other, link_areas[gained], old_areas[lost]),
    }


def _figures(results: Results) -> dict[str, float]:
    summary = results.run.summary
    estimates = {
        "false_links": "False links, estimated",
        "missed_links": "Missed links, estimated",
        "never_proposed": "Matches never proposed, estimated",
        "population": "Population, estimated",
    }
    scored = results.evaluation["decisions"] if results.evaluation else {}
    return {
        **{f"Records, {side}": count for side, count in summary["records"].items()},
        "Areas": summary["areas"],
        "Pairs compared": summary["pairs_compared"],
        "Links": summary["links"],
        "Pairs in review": summary["review"],
        **{name: summary["errors"][key]["estimate"] for key, name in estimates.items() if key in summary["errors"]},
        **{f"{key.capitalize()} links, by the truth": scored[key] for key in ("false", "missed") if key in scored},
        "Seconds": summary["seconds"]["total"],
    }


def _decided(results: Results) -> tuple[Hashes, Hashes, Hashes]:
    """Hashes of the links, of their areas, and of the pairs in review."""
    parts = [(np.zeros(0, np.uint64),) * 3]
    for pairs in results.run.named_pairs(["area", "decision"]):
        left, right, area, decision = (column.cast(pa.string()) for column in pairs.columns)
        keys, areas = combine(hash_text(left), hash_text(right)), hash_text(area)
        link, review = (to_numpy(pc.equal(decision, name)) for name in ("link", "review"))
        parts.append((keys[link], areas[link], keys[review]))
    links, areas, review = map(np.concatenate, zip(*parts, strict=True))
    return links, areas, review


def _parameters(this: Results, other: Results) -> dict[str, list[Any]]:
    """The levels whose pooled m moved most, and those that only one run has."""

    def pooled(results: Results) -> dict[tuple[str, str], tuple[float, float]]:
        match = read_parameters(results, np.zeros(0, np.int64), 0).pooled[MATCH]
        return dict(zip(results.levels, zip(match, weights(results, match, results.u), strict=True), strict=True))

    now, then = pooled(this), pooled(other)
    moves = {key: abs(now[key][0] - then[key][0]) for key in now if key in then}
    moved = sorted((key for key in moves if moves[key] >= 5e-5), key=lambda key: -moves[key])[:MOST]
    return {
        "parameters": [{"field": key[0], "level": key[1], "this": now[key], "other": then[key]} for key in moved],
        "new_levels": [": ".join(key) for key in now if key not in then],
        "old_levels": [": ".join(key) for key in then if key not in now],
    }


def _areas(this: Results, other: Results, gained: Hashes, lost: Hashes) -> list[Row]:
    """The areas with the most links that only one run has. `gained` and `lost` are those links' hashed areas."""
    links = [dict(zip(run.areas["area"], run.areas["links"], strict=True)) for run in (this, other)]
    small = {
        name
        for run in (this, other)
        for name in run.areas["area"][withheld(run.records(run.areas), run.areas["links"])]
    }
    names = [name for name in links[0] | links[1] if name not in small]
    keys = hash_text(texts([None if name == NO_AREA else name for name in names]))
    won, gone = (
        np.searchsorted(areas, keys, "right") - np.searchsorted(areas, keys) for areas in map(np.sort, (gained, lost))
    )
    return [
        {"area": names[k], "this": links[0].get(names[k]), "other": links[1].get(names[k])}
        | {"gained": won[k], "lost": gone[k]}
        for k in np.argsort(-(won + gone), kind="stable")[:MOST]
        if won[k] + gone[k]
    ]
