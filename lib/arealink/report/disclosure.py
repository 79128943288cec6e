"""What the page withholds so that it can be passed around: figures on a few people, and where the files lie."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from arealink.method.arrays import Array, Flags, Floats
from arealink.report.results import Results, Row

FEWEST = 10
"""No area or group of fewer people has figures of its own."""


def too_few(records: Array, links: Floats) -> Flags:
    """Whether each row of `records` [sides, rows] may be of fewer than FEWEST people.

    Linked records are one person. By Turán's theorem n records with m links include n² / (n + 2m) with none between.
    """
    n = records.sum(axis=0)
    return np.asarray(n * n < FEWEST * (n + 2 * links))


def withheld(records: Array, links: Floats) -> Flags:
    """The rows of `records` [sides, rows] that get no figures: those of too few people, or with few in one file.

    The next smallest rows join them until they are enough together, or the totals would give them away.
    """

    def small(own: Array, joined: Floats) -> Flags:
        return too_few(own, joined) | ((own > 0) & (own < FEWEST)).any(axis=0)

    hidden = small(records, links)
    order = np.lexsort((records.sum(axis=0), ~hidden))
    order = order[records.sum(axis=0)[order] > 0]
    if hidden.any():
        enough = ~small(records[:, order].cumsum(axis=1), links[order].cumsum())
        enough[: hidden.sum() - 1] = False
        hidden[order[: enough.argmax() + 1] if enough.any() else order] = True
    return hidden


def group_tables(results: Results) -> list[Row]:
    """For each column under `groups`, its `rows`, the withheld ones merged into a last row that names no value."""
    groups = results.groups
    if groups is None:
        return []
    records, links = results.records(groups), groups["links"]
    missing = np.array([group["missing"] for group in results.aggregates["missing"]["groups"]])
    counts = {name: values for name, values in groups.items() if name not in ("column", "value")}

    def merge(rows: Array) -> Row:
        sums = {name: float(values[rows].sum()) for name, values in counts.items()}
        lacking = np.average(missing[rows], axis=0, weights=records[:, rows].sum(axis=0))
        return {**sums, "merged": len(rows), "value": groups["value"][rows[0]], "missing": lacking.tolist()}

    tables = []
    for column in dict.fromkeys(groups["column"]):
        rows = np.flatnonzero(groups["column"] == column)
        hidden = withheld(records[:, rows], links[rows])
        shown = [merge(row) for row in rows[~hidden, None]]
        if (
            hidden.any()
            and not withheld(records[:, rows[hidden]].sum(axis=1)[:, None], links[rows[hidden]].sum()[None])[0]
        ):
            shown.append({**merge(rows[hidden]), "value": None})
        tables.append({"column": column, "rows": shown})
    return tables


def file_name(place: str | list[str]) -> str:
    """Without its folders, which may name a user, or its host and query, which may hold a password."""
    if isinstance(place, list):
        return ", ".join(map(file_name, place))
    if "://" in place:
        place = place.partition("?")[0].rpartition("@")[2]
    return re.split(r"[/\\]", place.rstrip("/\\"))[-1]


def settings(results: Results) -> dict[str, str]:
    """The configuration by dotted key."""

    def flatten(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from flatten(value, f"{prefix}{key}.")
            elif value is not None:
                yield prefix + key, json.dumps(file_name(value) if key == "path" else value, ensure_ascii=False)

    summary = results.run.summary
    options = {f"--{key}": file_name(place) for key in ("model", "labels") if (place := summary["inputs"][key])}
    return dict(flatten(summary["configuration"] | options, ""))
