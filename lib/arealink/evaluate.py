"""Scoring a finished run against the truth: its true pairs, or each record's person."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.files.columns import column_key
from arealink.files.sources import open_source
from arealink.files.storage import json_bytes
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.grouping import number, runs, spread
from arealink.method.measures import Confusion, break_even, calibration_bins, confusion, precision_recall_curve
from arealink.method.pair_tables import record_keys
from arealink.method.standardise import as_text
from arealink.method.standardise.strings import respell
from arealink.method.tables import among, table_of, take, texts, to_arrow, to_numpy, whole, with_columns
from arealink.runs.finished import Finished
from arealink.runs.names import IDS, SOURCES, qualified, with_names
from arealink.runs.ownership import check_ours, replace_ours
from arealink.spec.linkage import Spec
from arealink.spec.source import Source, source_name

RESULT = "evaluation.json"
MAX_PAIRS = 200_000_000
PERSON_COLUMNS = ("person", "entity", "cluster")


def evaluate(run: str, truth: str, threshold: float | None = None) -> dict[str, Any]:
    """Score a run, and save the result, which holds only aggregates, in it as evaluation.json.

    `truth` lists every true pair as id_left, id_right, or records as source, id, person. The run's decisions are
    scored, and so are its clusters, and each of its probabilities from `threshold` up (0.5 by default).
    docs/simulate.md describes the keys.
    """
    cut = 0.5 if threshold is None else threshold
    if not 0 <= cut <= 1:
        raise InputError(f"the threshold is {cut}. Give a probability, from 0 to 1")
    finished = Finished.at(run)
    check_ours(finished.folder, [RESULT])
    spec, records = finished.spec, _Records.of(finished)
    pairs = pa.concat_tables(finished.named_pairs(["pair_probability", "probability", "decision"]))
    given, person = _read_truth(truth), None
    if IDS[0] in given.column_names:
        keys = records.pair_keys(_distinct_pairs(spec, truth, given))
        true_keys, absent = np.unique(keys[keys >= 0]), int((keys < 0).sum())
        if absent and not len(true_keys):
            raise InputError(f"no pair of {truth} names two records of {run}. Is id_left the left file's id?")
    else:
        person, absent = _people(records, truth, given)
        true_keys = records.compared_pairs(person)
    positives, pair_keys = len(true_keys) + absent, records.pair_keys(pairs)
    true = np.isin(pair_keys, true_keys)
    link, review = (to_numpy(pc.equal(pairs["decision"].cast(pa.string()), name)) for name in ("link", "review"))
    probability = to_numpy(pairs["probability"]).astype(np.float64)

    unscored = np.setdiff1d(true_keys, pair_keys[true], assume_unique=True)
    unproposed = unscored[~_proposed(finished, records, unscored)]
    result = {
        "true_pairs": positives,
        "decisions": _scored(link, probability, true, positives),
        "review": {"pairs": int(review.sum()), "true": int((review & true).sum())},
        "missed": {
            "in_review": int((review & true).sum()),
            "scored_too_low": int((true & ~link & ~review).sum()) + len(unscored) - len(unproposed),
            "never_proposed": len(unproposed),
            "not_in_the_files": absent,
        },
        "threshold": cut,
        **{
            column: _scored(values >= cut, values, true, positives)
            for column, values in (
                ("probability", probability),
                ("pair_probability", to_numpy(pairs["pair_probability"])),
            )
        },
        "break_even": break_even(probability, true, positives).recall,
        "curve": precision_recall_curve(probability, true, positives),
        "calibration": calibration_bins(probability, true),
        "areas": _by_area(
            records.table,
            true_pairs=true_keys,
            links=pair_keys[link],
            false=pair_keys[link & ~true],
            missed=np.concatenate([pair_keys[true & ~link], unscored]),
            never_proposed=unproposed,
            review=pair_keys[review],
        ),
    }
    if spec.clustered or person is not None:
        result["clusters"] = _clusters(records, true_keys, positives, person, absent)
    replace_ours(finished.folder, RESULT, {RESULT: json_bytes(result)})
    return result


@dataclass(frozen=True)
class _Records:
    """A run's records, in order of source and id. A pair's key is its lower row times their number, plus its other."""

    spec: Spec
    table: pa.Table
    source: Ints

    @staticmethod
    def of(run: Finished) -> "_Records":
        table = run.table("records")
        table = with_columns(table, source=pc.index_in(table["side"].cast(pa.string()), texts(run.spec.sides)))
        table = table.sort_by([("source", "ascending"), ("id", "ascending")])
        return _Records(run.spec, table, to_numpy(table["source"]))

    def rows(self, sides: str | pa.Array, ids: pa.Array) -> Ints:
        """-1 where the run lacks a record."""
        return self._named(record_keys(sides, ids))

    def _named(self, names: pa.Array) -> Ints:
        return to_numpy(pc.index_in(names, record_keys(self.table["side"], self.table["id"])), -1).astype(np.int64)

    def pair_keys(self, pairs: pa.Table) -> Ints:
        """From the names `id_left` and `id_right`; -1 if the run lacks either."""
        sides = self.spec.sides[0], self.spec.sides[-1]
        rows = [
            self._named(pairs[own]) if qualified(self.spec) else self.rows(side, pairs[own])
            for own, side in zip(IDS, sides, strict=True)
        ]
        return np.where(np.minimum(*rows) < 0, -1, np.minimum(*rows) * len(self.table) + np.maximum(*rows))

    def compared_pairs(self, person: Ints) -> Ints:
        """The keys of the pairs of one person's records, but for those within a source whose own are not compared."""
        order = np.argsort(person, kind="stable")
        starts, sizes = runs(person[order])
        if (sizes * (sizes - 1) // 2).sum() > MAX_PAIRS:
            raise InputError(f"the truth has over {MAX_PAIRS:,} true pairs. Does a placeholder stand for many people?")
        first, step = spread((starts + sizes).repeat(sizes) - 1 - np.arange(len(order)))
        left, right = order[first], order[first + 1 + step]
        compared = np.zeros((len(self.spec.sides),) * 2, bool)
        compared[tuple(np.array([*self.spec.pairings_by_sources]).T)] = True
        return np.asarray(np.sort((left * len(order) + right)[compared[self.source[left], self.source[right]]]))


def _read_truth(path: str) -> pa.Table:
    """Its columns that we know, as text."""
    opened = open_source(Source(path=path), None, "table")
    known = {column_key(name): name for name in (*IDS, *SOURCES, "source", "side", "id", *PERSON_COLUMNS)}
    names = [known[key] for key in map(column_key, opened.columns) if key in known]
    people = "id" in names and not {*IDS} & {*names} and {*PERSON_COLUMNS} & {*names}
    wanted = dict.fromkeys(
        names if people else [*IDS, *names], "each true pair's ids; or else give source, id and person"
    )
    splits = open_source(Source(path=path), wanted, "table").splits
    parts = [
        pa.table([as_text(table[name]) for name in wanted], [*wanted]) for split in splits for table in split.read()
    ]
    if not parts:
        raise InputError(f"{path} has a header and no rows, so there is no truth to score against. Check the file")
    schema = pa.schema(dict.fromkeys(wanted, pa.string()))
    return pa.concat_tables(part.cast(schema) for part in parts)


def _distinct_pairs(spec: Spec, path: str, truth: pa.Table) -> pa.Table:
    if blanks := sum(truth[name].null_count for name in IDS):
        raise InputError(f"{path} has {blanks:,} empty ids. List only true pairs, each with both of its ids")
    return (with_names(spec, truth) if {*SOURCES} <= {*truth.column_names} else truth).group_by(IDS).aggregate([])


def _people(records: _Records, path: str, truth: pa.Table) -> tuple[Ints, int]:
    """A number for each record's person, and how many true pairs have a record that the run lacks.

    A record that the truth does not list, or gives no person, is a person of its own.
    """
    sides, n = records.spec.sides, len(records.table)
    column = next((name for name in ("source", "side") if name in truth.column_names), None)
    if column is None and len(sides) > 1:
        raise InputError(f'{path} has no column "source". Give each record\'s, as one of: {", ".join(sides)}')
    truth = take(
        truth, to_numpy(truth[name := next(own for own in PERSON_COLUMNS if own in truth.column_names)].is_valid())
    )
    if truth["id"].null_count:
        raise InputError(f"{path} has {truth['id'].null_count:,} empty ids. Give each row its record's id")
    source = truth[column] if column and len(sides) > 1 else texts([sides[0]]).take(to_arrow(np.zeros(len(truth), int)))
    if records.spec.right is not None:  # the truth may call `left` and `right` by their files
        files = [source_name(records.spec.source(side).name) for side in sides]
        source = respell(
            whole(source), {file: side for file, side in zip(files, sides, strict=True) if file not in sides}
        )
    own = among(source, sides)
    truth = table_of(source=take(source, own), id=take(truth["id"], own), person=take(truth[name], own))
    truth = truth.group_by(truth.column_names).aggregate([])
    rows, stated = (
        records.rows(truth["source"], truth["id"]),
        to_numpy(whole(truth["person"]).dictionary_encode().indices),
    )
    if (rows < 0).all():
        raise InputError(f"no row of {path} names a record of the run. Its sources are: {', '.join(sides)}")
    if len(np.unique(rows[rows >= 0])) < (rows >= 0).sum():
        raise InputError(f"{path} gives a record two people. List each record once")
    person = np.arange(n) + len(stated)
    person[rows[rows >= 0]] = stated[rows >= 0]
    return number(person)[1], _pairs_within(stated) - _pairs_within(stated[rows >= 0])


def _pairs_within(group: Ints) -> int:
    sizes = np.bincount(group)
    return int((sizes * (sizes - 1) // 2).sum())


def _proposed(run: Finished, records: _Records, keys: Ints) -> Flags:
    if not len(keys):
        return np.zeros(0, bool)
    rows = np.column_stack(np.divmod(keys, len(records.table))).ravel()
    return run.proposed(records.source[rows], whole(take(records.table["id"], rows)))


def _scored(chosen: Flags, probability: Floats, true: Flags, positives: int) -> dict[str, float]:
    return {**confusion(chosen, true, positives).summary(), "false_expected": float((1 - probability[chosen]).sum())}


def _by_area(records: pa.Table, **keys: Ints) -> list[dict[str, Any]]:
    """How many of each set of pairs lie in each area. Pairs with no area come last, under None."""
    areas = records["area"].cast(pa.string())
    names = pc.unique(areas).drop_null().sort()
    area = to_numpy(pc.index_in(areas, names), len(names))
    counts = {}
    for name, pairs in keys.items():
        left, right = (area[rows] for rows in np.divmod(pairs, max(len(records), 1)))
        counts[name] = np.bincount(np.where(left < len(names), left, right), minlength=len(names) + 1).tolist()
    rows = [
        {"area": label, **{name: n[k] for name, n in counts.items()}}
        for k, label in enumerate([*names.to_pylist(), None])
    ]
    return rows if any(n[-1] for n in counts.values()) else rows[:-1]


def _clusters(records: _Records, true_keys: Ints, positives: int, person: Ints | None, absent: int) -> dict[str, float]:
    """Every two records of a cluster count as a link. Given each record's `person`, whole clusters are scored too."""
    if "cluster" not in records.table.column_names:
        raise InputError("this run is of an earlier release, and has no people. Link into it again, or give true pairs")
    cluster = to_numpy(whole(records.table["cluster"].cast(pa.string())).dictionary_encode().indices).astype(np.int64)
    if person is None:
        found = int(np.equal(*(cluster[rows] for rows in np.divmod(true_keys, max(len(cluster), 1)))).sum())
        return Confusion(found, _pairs_within(cluster) - found, positives - found).summary()
    both = number(cluster * len(cluster) + person)[1]
    found, (shared, claimed, true) = _pairs_within(both), (np.bincount(own)[own] for own in (both, cluster, person))
    return {
        **Confusion(found, _pairs_within(cluster) - found, _pairs_within(person) + absent - found).summary(),
        "clusters": round((1 / claimed).sum()),
        "people": round((1 / true).sum()),
        "exact": round((((shared == claimed) & (shared == true)) / true).sum()),
        "merged": round(((shared < claimed) / claimed).sum()),
        "split": round(((shared < true) / true).sum()),
        "b_cubed_precision": float((shared / claimed).mean()),
        "b_cubed_recall": float((shared / true).mean()),
    }
