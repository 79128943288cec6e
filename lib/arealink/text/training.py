"""Fitting a model: for each set of sibling labels, let held-out documents choose the recipe and calibrate it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.measures import break_even, micro_average
from arealink.method.tables import texts, to_arrow, to_numpy
from arealink.text.calibration import Calibration, calibrate
from arealink.text.corpus import Corpus
from arealink.text.learners import Recipe, Training, learn
from arealink.text.model import Model, Node
from arealink.text.options import Options

_ALPHAS = {"independence": (1.2,), "interactions": (1.2,), "multinomial": (1.03, 1.3), "svm": (2.0,)}
_LABEL_WEIGHTS = (0.99, 0.9, 0.5)
_TYPICAL_SLOPE = {"independence": 0.3, "interactions": 0.3, "multinomial": 1.5, "svm": 4.0}
_MEMBERS = {"auto": ("interactions", "multinomial"), "stack": ("interactions", "multinomial", "svm")}
_MANY_DOCUMENTS = 2_000
_HELD_OUT_CELLS = 1_000_000
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class Trial:
    """Recipes calibrated together, with their held-out weights [recipes, documents, labels] and losses."""

    recipes: tuple[Recipe, ...]
    weights: Floats
    calibration: Calibration
    losses: Floats


def train(corpus: Corpus, options: Options) -> Model:
    names = sorted(
        {code for label in pc.unique(corpus.labels.flatten()).to_pylist() for code in options.lineage(label)}
    )
    number = {name: place for place, name in enumerate(names)}
    parents = np.array([number[line[-2]] if line[1:] else -1 for line in map(options.lineage, names)])
    labels = label_matrix(corpus.labels, names, options)
    if labels.all():
        raise InputError("every labelled document has the same labels. Add examples of another class")
    nodes, summaries = [], []
    for parent in np.unique(parents).tolist():  # a code sorts before the longer codes under it
        rows, children = labels[:, parent] | (parent < 0), np.flatnonzero(parents == parent)
        # Only the root can use an unlabelled document, since nothing says which branch it is on.
        unlabelled = corpus.unlabelled if parent < 0 else corpus.unlabelled[:0]
        training = Training(corpus.labelled[rows], labels[rows][:, children], unlabelled, corpus.supported)
        if training.labels.all():
            nodes.append(Node(parent, children, [], None))
            continue
        trial, summary = _tune(training, options)
        nodes.append(Node(parent, children, [learn(recipe, training) for recipe in trial.recipes], trial.calibration))
        summaries.append({"under": names[parent] if parent >= 0 else None, **summary})
    counts = {"labelled": len(labels), "unlabelled": corpus.unlabelled.shape[0], "terms": len(corpus.terms)}
    return Model(options, corpus.terms, names, _shares(labels), nodes, {**counts, "nodes": summaries})


def label_matrix(lists: pa.Array, names: Sequence[str], options: Options) -> Flags:
    """[documents, names]: whether each document has that label, or a code under it."""
    coded = lists.flatten().dictionary_encode()
    lineages = [options.lineage(label) for label in coded.dictionary.to_pylist()]
    starts = to_arrow(np.cumsum([0, *map(len, lineages)], dtype=np.int32))
    codes = pa.ListArray.from_arrays(starts, texts([code for line in lineages for code in line])).take(coded.indices)
    label = to_numpy(pc.index_in(codes.flatten(), texts(names)), -1)
    matrix = np.zeros((len(lists), len(names) + 1), bool)  # the last column takes unknown labels
    matrix[to_numpy(lists.value_parent_indices())[to_numpy(codes.value_parent_indices())], label] = True
    return matrix[:, :-1]


def _tune(training: Training, options: Options) -> tuple[Trial, dict[str, Any]]:
    single = bool((training.labels.sum(axis=1) == 1).all())
    if options.structure == "most-probable" and not single:
        raise InputError("most-probable needs exactly one label for each labelled document. Use one-vs-rest")
    exclusive = single and options.structure != "one-vs-rest"
    folds = _folds(training.labels, options.seed)
    parts = [(training.take(rows), training.matrix[held]) for rows, held in folds]
    labels, shares = training.labels[np.concatenate([held for _, held in folds])], _shares(training.labels)

    def combined(recipes: tuple[Recipe, ...], weights: Floats) -> Trial:
        calibration = calibrate(weights, labels, shares, [_TYPICAL_SLOPE[one.model] for one in recipes], exclusive)
        return Trial(recipes, weights, calibration, calibration.losses(weights, labels))

    def tried(recipe: Recipe) -> Trial:
        return combined((recipe,), np.vstack([learn(recipe, part).weights(held) for part, held in parts])[None])

    def best(trials: list[Trial]) -> Trial:
        return min(trials, key=lambda trial: float(trial.losses.sum()))

    mixed, chosen = training.unlabelled.shape[0] > 0, []
    for model in _MEMBERS.get(options.model, (options.model,)):
        label_weight = (options.label_weight or 1) if mixed and model != "svm" else 1
        alphas = (options.alpha,) if options.alpha else _ALPHAS[model]
        chosen.append(best([tried(Recipe(model, alpha, label_weight)) for alpha in alphas]))

    def together(trials: list[Trial]) -> Trial:
        if options.model != "stack":
            return best(trials)
        return combined(tuple(one.recipes[0] for one in trials), np.concatenate([one.weights for one in trials]))

    trial = together(chosen)
    if mixed and options.label_weight is None and options.model != "svm":
        place = min(1, len(chosen) - 1)  # the multinomial, if there is a choice: EM suits its broad vocabulary
        chosen[place] = best([tried(replace(chosen[place].recipes[0], label_weight=w)) for w in _LABEL_WEIGHTS])
        if _clearly_better(rival := together(chosen), trial, labels):
            trial = rival
    return trial, {
        "structure": "most-probable" if exclusive else "one-vs-rest",
        "members": [vars(recipe) for recipe in trial.recipes],
        "held_out_log_loss": float(trial.losses.mean()),
        "held_out_break_even": _break_even(trial, labels),
    }


def _clearly_better(rival: Trial, trial: Trial, labels: Flags) -> bool:
    """Unlabelled text can mislead EM (Nigam and others 2000), so it is used only on firm evidence."""
    gains = trial.losses - rival.losses
    firm = gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(firm) and _break_even(rival, labels) >= _break_even(trial, labels)


def _break_even(trial: Trial, labels: Flags) -> float:
    return micro_average(map(break_even, trial.calibration.log_odds(trial.weights).T, labels.T)).recall


def _folds(labels: Flags, seed: int) -> list[tuple[Ints, Ints]]:
    """Rows to fit and rows to hold out. Documents are dealt out in order of their rarest label, like cards.

    Unlike scikit-learn's stratified folds, this takes several labels a document and a class of one.
    """
    count = min(len(labels), 3 if len(labels) >= _MANY_DOCUMENTS else 5)
    by_size = np.argsort(labels.sum(axis=0), kind="stable")
    rarest = np.where(labels.any(axis=1), labels[:, by_size].argmax(axis=1), -1)
    rng, fold = np.random.default_rng(seed), np.empty(len(labels), int)
    fold[np.lexsort((rng.random(len(labels)), rarest))] = np.arange(len(labels)) % count
    limit = max(_HELD_OUT_CELLS // labels.shape[1], _MANY_DOCUMENTS)
    folds: list[tuple[Ints, Ints]] = []
    for held in (np.flatnonzero(fold == k) for k in range(count)):
        if limit > 0:
            folds.append((np.setdiff1d(np.arange(len(labels)), held), rng.permutation(held)[:limit]))
            limit -= len(held)
    return folds


def _shares(labels: Flags) -> Floats:
    """Smoothed so that none is 0 or 1, and so that shares of exclusive labels still add up to 1."""
    return np.asarray((labels.sum(axis=0) + 1 / max(labels.shape[1], 2)) / (len(labels) + 1))
