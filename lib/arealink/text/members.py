"""Fitted scorers of a set of sibling labels. Each gives raw weights [documents, labels], which are calibrated later."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from arealink.method.arrays import Array, Flags, Floats, Ints
from arealink.method.mixture import Mixture, Patterns, log_joint
from arealink.text.terms import Sparse


@dataclass(frozen=True, eq=False)
class Lengths:
    """A long document holds more of every class's terms, so each counts for less there."""

    counted: Flags
    """[terms]"""
    typical: float

    def scale(self, matrix: Sparse) -> Floats:
        """For each document, about the square root of the typical length over its own."""
        return np.asarray(np.sqrt(1.2 / (0.2 + matrix @ self.counted.astype(float) / self.typical)))


@dataclass(frozen=True, eq=False)
class Bernoulli:
    """For each label, a product of Bernoullis over terms of its own, with the label as class 1 and the rest as 0."""

    terms: list[Ints]
    mixtures: list[Mixture | None]
    lengths: Lengths

    def weights(self, matrix: Sparse) -> Floats:
        """The weight of a document that holds no term, plus the scaled change that its terms make."""
        columns = sparse.vstack([matrix, sparse.csr_array((1, matrix.shape[1]), dtype=bool)]).tocsc()
        weights = np.zeros((columns.shape[0], len(self.terms)))
        for label, (terms, mixture) in enumerate(zip(self.terms, self.mixtures, strict=True)):
            if mixture is not None:
                patterns = Patterns(columns[:, terms].tocsr(), np.ones(len(weights)), mixture.sizes)
                joint = log_joint(mixture, patterns) - np.log(mixture.shares)
                weights[:, label] = joint[:, 1] - joint[:, 0]
        return np.asarray(weights[-1] + (weights[:-1] - weights[-1]) * self.lengths.scale(matrix)[:, None])


@dataclass(frozen=True, eq=False)
class Multinomial:
    """One mixture whose classes are sets of labels (`sets` is [classes, labels]).

    A label's weight sets the classes that have it against the weighted combination of the rest.
    """

    terms: Ints
    mixture: Mixture
    sets: Flags

    def weights(self, matrix: Sparse) -> Floats:
        held, shares = matrix[:, self.terms].astype(float), self.mixture.shares[0]
        joint = held @ np.log(self.mixture.marginals()[0]).T + np.log(shares)
        # Terms are far from independent, so the evidence grows more slowly than their number.
        scale = np.sqrt(np.maximum(np.diff(held.indptr), 1))[:, None]
        if self.sets.shape[0] == self.sets.shape[1] > 1 and (self.sets == np.eye(len(self.sets))).all():
            return np.asarray((log_odds(joint) - log_odds(np.log(shares)[None])) / scale)
        weights = np.zeros((len(joint), self.sets.shape[1]))
        for label in np.flatnonzero(self.sets.any(axis=0) & ~self.sets.all(axis=0)):
            for sign, classes in ((1, self.sets[:, label]), (-1, ~self.sets[:, label])):
                weights[:, label] += sign * (logsumexp(joint[:, classes], axis=1) - np.log(shares[classes].sum()))
        return np.asarray(weights / scale)


@dataclass(frozen=True, eq=False)
class Linear:
    """A linear support vector machine for each label, on tf-idf vectors of unit length."""

    terms: Ints
    idf: Floats
    coefficients: Array
    intercepts: Floats

    def weights(self, matrix: Sparse) -> Floats:
        return np.asarray(unit_vectors(matrix[:, self.terms], self.idf) @ self.coefficients.T + self.intercepts)


Member = Bernoulli | Multinomial | Linear


def unit_vectors(matrix: Sparse, idf: Floats) -> Sparse:
    scaled = matrix @ sparse.diags_array(idf)
    return (sparse.diags_array(1 / np.sqrt(scaled.power(2).sum(axis=1) + 1e-12)) @ scaled).tocsr()


def log_odds(logits: Floats) -> Floats:
    """Each of two or more classes against all the others, exact even where one takes all the probability."""
    rows, top = np.arange(len(logits)), logits.argmax(axis=1)
    shifted = logits - logits[rows, top][:, None]
    others = shifted.copy()
    others[rows, top] = -np.inf
    odds = np.exp(others)
    against = np.log1p(odds.sum(axis=1, keepdims=True) - odds)
    against[rows, top] = logsumexp(others, axis=1)
    return np.asarray(shifted - against)
