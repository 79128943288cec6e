"""What a reader should look at before using the links."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Ints
from arealink.method.estimate.table import MATCH
from arealink.report.areas import link_rates
from arealink.report.disclosure import FEWEST
from arealink.report.field_table import exact_levels
from arealink.report.figures import up_to
from arealink.report.results import Results
from arealink.report.spread import AreaSpread, find_outliers

MANY_RECORDS = 100
FIELD_FLAGS = {"empty": "# where a field is empty", "constant": "# where a field has one value throughout"}


@dataclass(frozen=True)
class Note:
    text: str
    areas: tuple[str, ...] = ()
    """Those that it is about, the worst first."""


def notes(results: Results, variation: AreaSpread) -> list[Note]:
    summary = results.run.summary
    found = [*_surprises(results), *map(Note, summary["warnings"])]
    if summary["review"]:
        found.append(
            Note(
                f"Reviewing the {_some(summary['review'], 'doubtful pair')} should find about "
                f"{_some(round(summary['matches_in_review']), 'more match', 'es')}."
            )
        )
    for text, rows in _areas(results, variation):
        if len(rows):
            found.append(Note(text.replace("#", _some(len(rows), "area"), 1), tuple(results.areas["area"][rows])))
    return found


def _surprises(results: Results) -> Iterator[Note]:
    for kind in ("false", "missed") if results.evaluation else ():
        actual, expected = (results.evaluation or {})["decisions"][kind], results.run.summary["errors"][f"{kind}_links"]
        if not round(expected["low"]) <= actual <= round(actual if expected["high"] is None else expected["high"]):
            yield Note(
                f"The truth shows {_some(actual, f'{kind} link')}, outside the model’s interval of "
                f"{up_to(expected['low'], expected['high'])}."
            )


def _areas(results: Results, variation: AreaSpread) -> Iterator[tuple[str, Ints]]:
    """Sentences, with # for the number of areas, and their rows of areas.csv, the worst first."""
    flagged: dict[str, dict[int, None]] = defaultdict(dict)
    for row in np.flatnonzero((results.areas["flags"] != "") & ~variation.withheld).tolist():
        for flag in results.areas["flags"][row].split("; "):
            flagged[FIELD_FLAGS.get(flag.rpartition(" ")[2], f"# flagged “{flag}”")][row] = None
    for text, rows in sorted(flagged.items(), key=lambda item: -len(item[1])):
        yield text, np.array([*rows])
    small = np.flatnonzero(variation.withheld[: results.run.summary["areas"]])
    yield f"# withheld, so that no figure is of under about {FEWEST} people. areas.csv has the figures and flags", small

    side, records, rates = link_rates(results)
    usable = np.flatnonzero((records > 0) & ~variation.withheld)
    if len(usable):
        overall = np.average(rates[usable], weights=records[usable])
        noise = np.sqrt(overall * (1 - overall) / records[usable])
        low = usable[find_outliers(rates[usable], noise, overall) & (rates[usable] < overall)]
        whose = "records" if len(results.sides) == 1 else f"the {side} file"
        none = usable[(rates[usable] == 0) & (records[usable] >= MANY_RECORDS) & (len(results.sides) > 1)]
        yield f"# with at least {MANY_RECORDS} records of {whose} and no link at all", none[np.argsort(-records[none])]
        low = np.setdiff1d(low, none)
        yield f"# with an unusually low share of {whose} linked", low[np.argsort(rates[low])]

    exact, parameters = (
        [k for name, k in exact_levels(results).items() if name != results.area_field],
        variation.parameters,
    )
    gap = (parameters.pooled[MATCH] - parameters.areas[:, MATCH]) * variation.outliers[:, MATCH]
    worst = gap[:, exact].max(axis=1, initial=0)
    order = np.argsort(-worst)[: int((worst > 0).sum())]
    yield "# where matches agree unusually seldom on some field", variation.fitted[order]


def _some(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{'' if count == 1 else plural}"
