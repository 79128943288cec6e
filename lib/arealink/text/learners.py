"""Fitting each kind of member to the documents of one set of sibling labels."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from arealink.method.arrays import Flags, Floats, Ints
from arealink.text.covering import Group, choose_terms, informative
from arealink.text.estimate import UNLABELLED, estimate
from arealink.text.interactions import add_interactions
from arealink.text.members import Bernoulli, Lengths, Linear, Member, Multinomial, unit_vectors
from arealink.text.terms import Sparse

# Limits on memory: a multinomial's classes times its terms, its classes times the terms in unlabelled documents,
# and an SVM's labels times its terms.
_MULTINOMIAL_CELLS = 400_000
_EM_ENTRIES = 20_000_000
_SVM_CELLS = 4_000_000
_RARE_SET = 1 / 200


@dataclass(frozen=True)
class Recipe:
    model: str
    alpha: float
    label_weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Training:
    """Labelled documents, their labels [documents, labels], unlabelled ones, and the terms that labels support."""

    matrix: Sparse
    labels: Flags
    unlabelled: Sparse
    supported: Flags
    _groups: dict[tuple[str, float], list[list[Group]]] = field(default_factory=dict)

    def take(self, rows: Ints) -> "Training":
        return Training(self.matrix[rows], self.labels[rows], self.unlabelled, self.supported)

    @cached_property
    def holders(self) -> Floats:
        return np.bincount(self.matrix.indices, minlength=len(self.supported)).astype(float)

    @cached_property
    def usable(self) -> Ints:
        """The terms that a model may use without unlabelled documents, which therefore cannot change it."""
        return np.flatnonzero(self.lengths.counted)

    @cached_property
    def lengths(self) -> Lengths:
        counted = self.supported & (self.holders > 0)
        return Lengths(counted, max(self.holders[counted].sum() / len(self.labels), 1))

    @cached_property
    def learnable(self) -> Flags:
        """The labels that some of these documents have and some lack."""
        return np.asarray(self.labels.any(axis=0) & ~self.labels.all(axis=0) & (len(self.usable) > 0))

    @cached_property
    def ranking(self) -> Ints:
        """The terms, best first: each label's most informative one, then each label's second, and so on."""
        place, columns = np.full(len(self.holders), len(self.holders)), self.matrix.T.astype(float)
        for member in self.labels.T[self.learnable]:
            gains = informative(columns @ member, self.holders, member.sum(), len(member))
            order = np.argsort(-gains.round(9), kind="stable")
            order = order[self.lengths.counted[order]]
            place[order] = np.minimum(place[order], np.arange(len(order)))
        return np.argsort(place, kind="stable")[: len(self.usable)]

    def groups(self, model: str, alpha: float) -> list[list[Group]]:
        """Each label's vocabulary, in groups that interact. The search is costly and the same for every lambda."""
        if (model, alpha) not in self._groups:
            columns, chosen = self.matrix[:, self.usable].tocsc().astype(float), []
            scale = self.lengths.scale(self.matrix)
            for member, learnable in zip(self.labels.T, self.learnable, strict=True):
                groups = []
                if learnable:
                    search = choose_terms(columns, np.ascontiguousarray(member), alpha, scale)
                    if model == "interactions":
                        add_interactions(search)
                    groups = [tuple(self.usable[list(group)].tolist()) for group in search.finished()]
                chosen.append(groups)
            self._groups[model, alpha] = chosen
        return self._groups[model, alpha]


def learn(recipe: Recipe, training: Training) -> Member:
    if not training.learnable.any():
        labels = len(training.learnable)
        return Bernoulli([np.zeros(0, int)] * labels, [None] * labels, training.lengths)
    return {"multinomial": _multinomial, "svm": _svm}.get(recipe.model, _bernoulli)(recipe, training)


def _bernoulli(recipe: Recipe, training: Training) -> Member:
    matrix = training.matrix if recipe.label_weight == 1 else sparse.vstack([training.matrix, training.unlabelled])
    columns, unknown = matrix.tocsc(), np.full(matrix.shape[0] - len(training.labels), UNLABELLED)
    model = Bernoulli([], [], training.lengths)
    for member, groups in zip(training.labels.T, training.groups(recipe.model, recipe.alpha), strict=True):
        terms = np.array([term for group in groups for term in group], int)
        ends = np.cumsum([len(group) for group in groups], dtype=int).tolist()
        model.terms.append(terms)
        model.mixtures.append(
            estimate(
                columns[:, terms].tocsr(),
                np.append(member, unknown),
                np.ones(matrix.shape[0]),
                sizes=[2] * len(terms),
                classes=2,
                alpha=recipe.alpha,
                label_weight=recipe.label_weight,
                groups=[range(end - len(group), end) for group, end in zip(groups, ends, strict=True) if group[1:]],
            )
            if groups
            else None
        )
    return model


def _multinomial(recipe: Recipe, training: Training) -> Member:
    sets, row, klass, counts = _label_sets(training.labels)
    terms, unlabelled = training.ranking, training.unlabelled[:0]
    if recipe.label_weight < 1:
        unlabelled = training.unlabelled[:: 1 + training.unlabelled.nnz * len(sets) // _EM_ENTRIES]
        holders = np.bincount(unlabelled.indices, minlength=len(training.holders))
        holders[terms] = 0
        terms = np.append(terms, np.argsort(-holders, kind="stable")[: min(len(terms), np.count_nonzero(holders))])
    terms = np.sort(terms[: max(_MULTINOMIAL_CELLS // len(sets), 4 * len(sets))])
    mixture = estimate(
        sparse.vstack([training.matrix[row], unlabelled], format="csr")[:, terms],
        np.append(klass, np.full(unlabelled.shape[0], UNLABELLED)),
        np.append(counts, np.ones(unlabelled.shape[0])),
        sizes=[len(terms)],
        classes=len(sets),
        alpha=recipe.alpha,
        label_weight=recipe.label_weight,
        bag=True,
    )
    return Multinomial(terms, mixture, sets)


def _label_sets(labels: Flags) -> tuple[Flags, Ints, Ints, Floats]:
    """The sets of labels that serve as classes, and rows of a document, its class and its count there.

    A document whose set of several labels is rare is shared out among its single labels.
    """
    packed = np.packbits(labels, axis=1)
    _, which, sizes = np.unique(packed, axis=0, return_inverse=True, return_counts=True)
    several = labels.sum(axis=1)
    shared = (several > 1) & (sizes[which.ravel()] < _RARE_SET * len(labels))
    row, label = np.nonzero(labels & shared[:, None])
    single = np.packbits(np.eye(labels.shape[1], dtype=bool), axis=1)[label]
    flipped, klass = np.unique(~np.vstack([packed[~shared], single]), axis=0, return_inverse=True)  # label 0 first
    counts = np.append(np.ones((~shared).sum()), 1 / several[row])
    sets = np.unpackbits(~flipped, axis=1, count=labels.shape[1]).astype(bool)
    return sets, np.append(np.flatnonzero(~shared), row), klass.ravel(), counts


def _svm(_: Recipe, training: Training) -> Member:
    from sklearn.svm import LinearSVC

    labels = training.labels.shape[1]
    terms = np.sort(training.ranking[: _SVM_CELLS // labels])
    idf = 1 + np.log((1 + len(training.labels)) / (1 + training.holders[terms]))
    vectors = unit_vectors(training.matrix[:, terms], idf)
    vectors.indices, vectors.indptr = sparse.safely_cast_index_arrays(vectors)
    model = Linear(terms, idf, np.zeros((labels, len(terms)), np.float32), np.full(labels, -1.0))
    for label in np.flatnonzero(training.learnable):
        machine = LinearSVC(C=2, tol=1e-2, random_state=0).fit(vectors, training.labels[:, label])
        model.coefficients[label], model.intercepts[label] = machine.coef_[0], machine.intercept_[0]
    return model
