"""Rescoring a finished linkage with a model trained on reviewed pairs, where validation shows a gain."""

from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import logit

import arealink.text  # noqa: F401 - it says what to install if scikit-learn is missing
from arealink.errors import InputError
from arealink.files.sheets import read_sheet
from arealink.files.storage import json_bytes, write_parquet
from arealink.labels.stated import Stated, read_labels
from arealink.method.arrays import Floats, Ints
from arealink.method.decide.rule import DECISIONS, Edges, decide_pairs
from arealink.method.mixture import MISSING
from arealink.method.tables import among, named, table_of, to_numpy, whole, with_columns
from arealink.rescore.models import SUREST, Reviewed, candidates, validate
from arealink.runs.finished import Finished
from arealink.runs.names import IDS, pairings_of, with_names
from arealink.runs.ownership import check_ours, replace_ours
from arealink.runs.writer import open_run
from arealink.schemas import NO_AREA
from arealink.spec.linkage import Spec
from arealink.text.pairs import record_groups

FOLDER = "rescored"
LEAST_LABELS = 20
"""Of matches and of non-matches, each in a group of its own."""
_UNLABELLED_PAIRS = 5_000


def rescore(run: str, labels: str) -> dict[str, Any]:
    """Write RUN/rescored/validation.json, which is also returned, and pairs.parquet beside it if a model is used.

    `labels` has id_left, id_right and label. The run's own results stay as they are.
    """
    finished = Finished.at(run)
    spec, stated = finished.spec, read_labels(finished.spec, labels)
    with open_run(finished.folder):
        check_ours(finished.folder, [FOLDER])
        pairs = finished.table("pairs")
        pairs = pairs.take(pc.sort_indices(with_names(spec, pairs), [(name, "ascending") for name in IDS]))
        by_name = with_names(spec, pairs)
        ends, answer = _records(by_name, spec), _answers(by_name, stated)
        probability = to_numpy(pairs["probability"])
        # A pair that the run had a label or a rule for has that for its probability, so it can test nothing.
        given = among(pairs["flag"], ["labelled", "rule", "conflict"])
        rows = np.flatnonzero((answer != 0) & ~given)
        match, groups = answer[rows] > 0, record_groups(*ends[rows].T)
        if min(len(np.unique(groups[kind])) for kind in (match, ~match)) < LEAST_LABELS:
            raise InputError(
                f"{labels} has {match.sum():,} matches and {(~match).sum():,} non-matches that {run} scored without "
                f"being told. Rescoring needs {LEAST_LABELS} of each that share no record: review more pairs"
            )
        # Labels say nothing of pairs surer than any that was reviewed.
        within = (probability >= probability[rows].min()) & (probability <= probability[rows].max())
        open_rows = np.flatnonzero(within & (answer == 0) & ~given)
        features, sizes = _features(pairs, spec)
        sample = open_rows[:: 1 + len(open_rows) // _UNLABELLED_PAIRS]
        household = np.array([field.in_household for field in spec.fields.values()])
        reviewed = Reviewed(features[rows], match, groups, features[sample], sizes, household)
        results = validate(reviewed, probability[rows])
        better = [name for name, result in results.items() if result["better"]]
        used = min(better, key=lambda name: results[name]["log_loss"], default=None)
        report = {
            "labels": {
                "match": int(match.sum()),
                "nonmatch": int((~match).sum()),
                "unused": len(stated.pairs) - len(rows),
            },
            "validation": results,
            "used": used,
        }
        contents = {}
        if used:
            rescored = probability.copy()
            if len(open_rows):
                rescored[open_rows] = candidates(reviewed)[used](reviewed).predict_proba(features[open_rows])[:, 1]
            answer = np.where(given & (answer == 0), np.where(probability >= 0.5, 1, -1), answer)
            table = _decided(finished, pairs, ends, rescored, answer)
            write_parquet(table, written := BytesIO())
            contents[f"{FOLDER}/pairs.parquet"] = written.getvalue()
            changed = pc.not_equal(*(table[name].cast(pa.string()) for name in ("decision", "run_decision")))
            report |= {"rescored": len(open_rows), "changed": int(to_numpy(changed).sum())}
        replace_ours(finished.folder, FOLDER, contents | {f"{FOLDER}/validation.json": json_bytes(report)})
    return report


def _records(pairs: pa.Table, spec: Spec) -> Ints:
    """[pairs, 2]: a number for each record."""
    ids = pa.concat_arrays([whole(pairs[name]) for name in ("id_left", "id_right")]).dictionary_encode()
    ends = to_numpy(ids.indices).astype(np.int64).reshape(2, -1).T
    return np.asarray(ends + np.array([0, 0 if spec.right is None else len(ids.dictionary)]))


def _answers(pairs: pa.Table, stated: Stated) -> Ints:
    """1 for a pair labelled a match, -1 for a non-match, and otherwise 0."""
    left, right = (pa.array([ids[side] for ids in stated.pairs], pa.string()) for side in (0, 1))
    said = table_of(id_left=left, id_right=right, match=np.array([match for match, _ in stated.pairs.values()], bool))
    numbered = table_of(**{name: pairs[name].cast(pa.string()) for name in IDS}, row=np.arange(len(pairs)))
    found, answer = numbered.join(said, ["id_left", "id_right"], join_type="inner"), np.zeros(len(pairs), np.int8)
    answer[to_numpy(found["row"])] = np.where(to_numpy(found["match"]), 1, -1)
    return answer


def _features(pairs: pa.Table, spec: Spec) -> tuple[Floats, tuple[int, ...]]:
    """Each field's level, then the run's three scores; and each field's number of levels.

    Levels are numbered by the mean probability of their pairs, so that a tree can split them in one cut.
    """
    columns, sizes, probability = [], [], to_numpy(pairs["pair_probability"])
    for name in spec.fields:
        coded = whole(pairs[f"level_{name}"].cast(pa.string())).dictionary_encode()
        level, size = to_numpy(coded.indices, len(coded.dictionary)), len(coded.dictionary)
        means = np.bincount(level, probability, size)[:size] / np.bincount(level, minlength=size)[:size]
        columns.append(np.append(np.argsort(np.argsort(means)), MISSING)[level])
        sizes.append(max(size, 1))
    odds = [
        logit(np.clip(to_numpy(pairs[name]), SUREST**2, 1 - SUREST**2)) for name in ("probability", "pair_probability")
    ]
    return np.column_stack([*columns, *odds, np.clip(to_numpy(pairs["weight"]), -100, 100)]), tuple(sizes)


def _decided(run: Finished, pairs: pa.Table, ends: Ints, probability: Floats, answer: Ints) -> pa.Table:
    """The pairs with new probabilities and decisions that obey the labels, the cardinality and the run's cutoffs."""
    spec, areas = run.spec, read_sheet(run.folder, "areas.csv", ["area", "flags"])
    area = to_numpy(pc.index_in(pairs["area"].cast(pa.string()).fill_null(NO_AREA), whole(areas["area"])))
    probability = np.where(answer != 0, answer > 0, probability)
    link, review = (to_numpy(areas[f"{name}_probability"].cast(pa.float64()))[area] for name in ("link", "review"))
    edges, decision = Edges(ends, to_numpy(pairs["pair_probability"]), probability, answer), np.empty(len(ends), int)
    numbers = pairings_of(spec, with_names(spec, pairs))
    for pairing in spec.pairings:
        own = np.flatnonzero(numbers == pairing.number)
        for record in ends[own].T[list(pairing.exclusive)]:
            probability[own] *= (np.bincount(record, answer[own] > 0)[record] == 0) | (answer[own] > 0)
            probability[own] /= np.maximum(np.bincount(record, probability[own]), 1)[record]
        decision[own] = decide_pairs(edges.take(own), int(ends.max()) + 1, pairing.exclusive, link[own], review[own])[0]
    return with_columns(
        pairs,
        probability=probability,
        decision=named(decision, DECISIONS),
        run_probability=pairs["probability"],
        run_decision=pairs["decision"],
    )
