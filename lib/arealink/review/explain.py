"""Why a pair has its probability, as steps that add up to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.labels.answers import latest, read_entries
from arealink.method.arrays import Array, Ints
from arealink.method.blocking import pass_keys
from arealink.method.compare.encode import BAND_BITS
from arealink.method.compare.layout import Layout
from arealink.method.decide.collective import features_of
from arealink.method.decide.components import UNDECIDED, evidence_of, graph_of
from arealink.method.decide.housemates import HOUSEHOLD_STATUSES
from arealink.method.decide.rules import CONFIRMED, FIRST_RULE, Conflicts, answers
from arealink.method.estimate.table import Columns
from arealink.method.linkage_model import area_tables, log_odds_by_field
from arealink.method.odds import probability_of
from arealink.method.pair_tables import compare_listed, level_columns
from arealink.method.tables import take, to_numpy
from arealink.review.records import Candidate, Record, Records
from arealink.runs.finished import Finished
from arealink.runs.lookup import as_arrays, rows_of
from arealink.runs.names import SOURCES, Key, Pair, key_of, keys_of, pair_of, pairing_of, qualified
from arealink.spec.source import Pairing

BIT = float(np.log(2))
CERTAIN = 1 - 1e-12
"""Above this a stored probability no longer tells its odds."""
MOST_RIVALS = 20


@dataclass(frozen=True)
class Contribution:
    """`weight` is added to the log2 odds, and `probability` is where that leaves them. A label or a rule has no
    weight."""

    kind: str
    name: str
    note: str
    weight: float | None
    probability: float


@dataclass(frozen=True)
class Rival:
    id_left: str
    id_right: str
    probability: float
    values: dict[str, str]
    """Of the record that is not in the pair explained."""


@dataclass(frozen=True)
class Explanation:
    """docs/review.md describes the fields. With no pair to explain, only `records` and `passes` say anything."""

    records: list[dict[str, Any]]
    passes: dict[str, str]
    proposed_by: str | None = None
    steps: tuple[Contribution, ...] = ()
    weight: float | None = None
    pair_probability: float | None = None
    probability: float | None = None
    decision: str | None = None
    rivals: tuple[Rival, ...] = ()
    other_rivals: int = 0
    answer: str | None = None


def explain(run: str, first: str, second: str | None = None, *, right: bool = False) -> Explanation:
    """Explain a pair or, given one id, that record's best pair. With `right`, that one id is in the right file."""
    records = Records(Finished.at(run))
    spec = records.run.spec
    if right and (second is not None or spec.sides != ("left", "right")):
        raise InputError("--right is for one id of the right file. For a pair, give the left id and then the right")
    keys = [key_of(spec, first, right=right)] if second is None else list(records.keys((first, second)))
    if len({*keys}) < len(keys):
        raise InputError("a record is not compared with itself. Give two ids, or one")
    found = _existing(records, keys)
    if second is None:
        outcome = records.outcome(keys[0])
        if outcome["partner"] is not None:
            source = outcome.get("partner_source") or spec.sides[-1 - keys[0][0]]
            keys.append((spec.sides.index(source), outcome["partner"]))
        elif kept := records.candidates(keys):
            keys = list(records.keys(kept[0].pair))
        else:
            return Explanation([_shown(records, found[0])], _passes(records, keys))
    if (pairing := pairing_of(spec, pair := pair_of(spec, *keys))) is None:
        raise InputError(f"{spec.sides[keys[0][0]]} lists each person once, so its records are not compared")
    return _explain_pair(records, pair, pairing)


def _existing(records: Records, keys: list[Key]) -> list[Record]:
    spec, two = records.run.spec, records.run.spec.right is not None
    found = records.find([*keys, *((1 - source, name) for source, name in keys if two)])
    for which, (source, name) in zip(("first", "second"), keys, strict=False):
        if source < 0:
            raise InputError(f"the {which} id does not name one of the sources. Write it as {spec.sides[0]}:17")
        if (source, name) not in found:
            side = spec.sides[source]
            file = side if qualified(spec) else f"the {side} file" if two else "the file"
            remedy = "Check it, leading zeros included" if spec.id_column(side) else "Ids are row numbers"
            if spec.source(side).keep or spec.source(side).drop:
                remedy += ". Its row may be one that the filter left out"
            if two and (1 - source, name) in found:
                remedy = "It is in the other: " + (
                    "put the left id first" if len(keys) == 2 else "leave out --right" if source else "add --right"
                )
            raise InputError(f"{file} has no record with the {which} id given. {remedy}")
    return [found[key] for key in keys]


def _explain_pair(records: Records, pair: Pair, pairing: Pairing) -> Explanation:
    run, keys = records.run, records.keys(pair)
    candidates = records.candidates(keys)
    own = next((candidate for candidate in candidates if candidate.pair == pair), None)
    others = [candidate for candidate in candidates if candidate is not own]
    edge = None if own is None else run.workings.resolved.of_task(own.task).slice(own.row, 1)
    areas, passes, pattern = _compared(records, keys, edge)
    far = [next(key for key in records.keys(c.pair) if key not in keys) for c in others[:MOST_RIVALS]]
    found, answer = records.find([*keys, *far]), latest(read_entries(run.folder)).get(pair)
    area = next((found[key].area for key in keys if found[key].area >= 0), -1)
    where = f"area {run.workings.areas[area]}" if area >= 0 else "records with no area"
    parts = [
        (
            "prior",
            "prior",
            "of any pair" + f", for {where}" * run.spec.has_area,
            float(run.workings.prior[pairing.number, area]),
        )
    ]
    parts += _alone(records, pairing, [found[key] for key in keys], areas, passes, pattern, parts[0][3])
    alone = sum(part[3] for part in parts)
    proposed_by = run.layout.pass_names[passes[0]] if passes[0] >= 0 else None
    known = _ruling(records, keys) if edge is None else edge["answer"][0].as_py()
    if own is not None and edge is not None:
        proposed_by = proposed_by or ("label" if abs(known) == CONFIRMED else "household")
        if not known:
            parts += _collectively(records, pairing, own, edge, len(others))
        if np.isclose(own.probability, UNDECIDED, rtol=0, atol=1e-6):
            parts = [part for part in parts if part[0] != "rivals"]
            why = "the run's warnings name a kind of pair that goes to review at most, and this is one"
            parts.append(("rivals", "ceiling", why, _rest(sum(part[3] for part in parts), own.probability)))
    log_odds = np.cumsum([part[3] for part in parts])
    steps = [
        Contribution(*part[:3], part[3] / BIT, float(p))
        for part, p in zip(parts, probability_of(log_odds), strict=True)
    ]
    if known:
        kind, note = "label", "a match" if known > 0 else "not a match"
        if abs(known) >= FIRST_RULE:
            rule = run.spec.all_rules[abs(known) - FIRST_RULE]
            kind, note = "rule", f"{'one person' if known > 0 else 'two people'}, since {rule.name}"
        steps.append(Contribution(kind, kind, note, None, own.probability if own else float(known > 0)))
    return Explanation(
        records=[_shown(records, found[key]) for key in keys],
        passes={} if passes[0] >= 0 else _passes(records, keys),
        proposed_by=proposed_by,
        steps=tuple(steps),
        weight=(alone - parts[0][3]) / BIT,
        pair_probability=float(probability_of(np.array(alone))),
        probability=None if own is None else own.probability,
        decision=_decision(run, own),
        rivals=tuple(Rival(*c.pair, c.probability, found[key].values) for c, key in zip(others, far, strict=False)),
        other_rivals=len(others) - len(far),
        answer=None if answer is None else answer.label,
    )


_Part = tuple[str, str, str, float]
"""A step's kind, name and note, and what it adds to the natural log odds."""


def _compared(records: Records, keys: Sequence[Key], edge: pa.Table | None) -> tuple[Ints, Ints, Array]:
    """As `compare_listed`. A kept pair has all this stored, which spares loading the kernel."""
    if edge is not None:
        return to_numpy(edge["areas"]), to_numpy(edge["passes"]), to_numpy(edge["pattern"])
    return compare_listed(records.run.layout, records.encoded(keys), np.array([0]), np.array([1]))


def _ruling(records: Records, keys: Sequence[Key]) -> int:
    """What the rules say of a pair that the run did not keep, as an edge's `answer`."""
    spec, layout, two = records.run.spec, records.run.layout, records.encoded(keys)
    assert two is not None
    return int(answers(spec, layout, Conflicts.of(spec, layout, two), to_numpy(two["codes"]), np.array([[0, 1]]))[0])


def _alone(
    records: Records, pairing: Pairing, two: list[Record], areas: Ints, passes: Ints, pattern: Array, prior: float
) -> list[_Part]:
    """The chain rule: each field's weight is the change in the odds on revealing it after the fields before."""
    run, layout = records.run, records.run.layout
    names, own = run.workings.areas, np.unique(areas[areas >= 0])
    models = run.models([names[area] for area in own])
    pools, tables = [each.pool for each in models], area_tables(models, names, own)
    log_odds = log_odds_by_field(Columns(layout), pools, tables, np.array([pairing.number]), areas, passes, pattern)
    levels = {name: column[0].as_py() for name, column in level_columns(layout, pattern, bands=True).items()}
    notes = [", ".join(filter(None, (levels[f"level_{n}"], levels.get(f"frequency_{n}")))) for n in layout.names]
    for f, name in enumerate(layout.names):
        if layout.swap and f == layout.swap[1] and notes[layout.swap[0]] == "swapped":
            notes[f] = "missing, since the swap counts for both"
        elif notes[f] == "missing" and all(record.values.get(name) for record in two):
            notes[f] = "missing, since a value is unreadable or a placeholder"
    how = f"agrees on {layout.pass_names[passes[0]]}" if passes[0] >= 0 else "none: set against random pairs"
    return [
        ("pass", "pass", how, float(log_odds[0] - prior)),
        *(("field", *each) for each in zip(layout.names, notes, np.diff(log_odds).tolist(), strict=True)),
    ]


def _collectively(records: Records, pairing: Pairing, own: Candidate, edge: pa.Table, rivals: int) -> list[_Part]:
    """From the pair's odds alone to its final probability."""
    run, parts = records.run, []
    log_odds = to_numpy(edge["log_odds"])
    if not edge["active"][0].as_py():
        why = "set aside early, with this as the most that it could reach"
        return [("rivals", "rivals", why, _rest(float(log_odds[0]), own.probability))]
    model, people = run.models()[pairing.number], "given the other records that these two resemble"
    if (collective := model.collective) is None or not collective.corrections.size:  # an earlier format's deduplication
        return [("correction", "correction", people, _rest(float(log_odds[0]), own.probability))]
    features = features_of(Columns(run.layout), model.pool, evidence_of(edge))
    if run.spec.model.households:
        household_status = "left: {}; right: {}".format(
            *(HOUSEHOLD_STATUSES[c] for c in to_numpy(edge["household_status"])[0])
        )
        note = "housemates link the two households" if edge["together"][0].as_py() else household_status
        parts.append(
            ("household", "household", note, float((features.base - log_odds + features.household(collective))[0]))
        )
    correction = float(features.correction(collective)[0])
    if not pairing.within:
        parts.append(("correction", "correction", "learned from pairs that have rivals", correction))
    if run.spec.clustered:
        return [
            *parts,
            (
                "correction" if pairing.within else "rivals",
                "cluster",
                people,
                _rest(float(features.log_odds(collective)[0]), own.probability),
            ),
        ]
    ends = take(run.workings.component_records.of_task(own.task), to_numpy(edge["rows"])[0])
    graph = graph_of(pairing, run.workings.unmatched[0], ends, np.array([[0, 1]]), np.zeros(1, np.int8))
    log_odds = features.log_odds(collective)
    weight = float(np.log(graph.weights(log_odds, collective))[0])
    if any(pairing.exclusive):
        parts.append(("unmatched", "unmatched", "how rarely such records have no match", weight - float(log_odds[0])))
        note = f"{rivals:,} other pair{'s' * (rivals != 1)} with one of these records" if rivals else "none kept"
        parts.append(("rivals", "rivals", note, _rest(weight, own.probability)))
    return parts


def _rest(log_odds: float, probability: float) -> float:
    """What takes the log `log_odds` to a stored probability."""
    if probability > CERTAIN:
        return 0.0
    return float(np.log(max(probability, 1e-300) / (1 - probability))) - log_odds


def _passes(records: Records, keys: Sequence[Key]) -> dict[str, str]:
    """Why each pass does not propose a pair; or, for one record, which keys it has."""
    run, table = records.run, records.encoded(keys)
    assert table is not None
    codes = to_numpy(table["codes"])[rows_of(table, *as_arrays(keys))]
    sides = ("the first", "the second") if run.spec.right is None else ("the left", "the right")
    return {
        name: "; ".join(filter(None, (_fault(run.layout, codes, f, sides) for f in fields))) or "has the key"
        for name, fields in zip(run.layout.pass_names, run.layout.passes, strict=True)
    }


def _fault(layout: Layout, codes: Array, field: int, sides: tuple[str, str]) -> str | None:
    values, name = codes[:, field] >> BAND_BITS, layout.names[field]
    only = replace(layout, passes=((field,),))
    for state, lacking in (
        ("missing", values == 0),
        ("incomplete", pass_keys(only, np.ascontiguousarray(codes))[:, 0] == 0),
    ):
        if lacking.any():
            where = "" if len(codes) == 1 else " on both" if lacking.all() else f" on {sides[lacking.argmax()]}"
            return f"{name} is {state}{where}"
    return f"{name} differs" if values[0] != values[-1] else None


def _decision(run: Finished, own: Candidate | None) -> str:
    if own is None:
        return "nonlink"
    keys = keys_of(run.spec, own.pair)
    sides = {name: run.spec.sides[key[0]] for name, key in zip(SOURCES, keys, strict=True) if qualified(run.spec)}
    row = run.row("pairs", id_left=keys[0][1], id_right=keys[1][1], **sides)
    return str(row["decision"]) if row else "nonlink"


def _shown(records: Records, record: Record) -> dict[str, Any]:
    return {**records.outcome(record.key), "name": record.name, "values": record.values}
