"""Co-training (Blum and Mitchell 1998): two views of each row label the unlabelled rows for each other."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from arealink.method.arrays import Array, Floats
from arealink.text.estimate import UNLABELLED
from arealink.text.members import log_odds


class CoTraining(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`views` pairs each of two classifiers with its columns. A row whose `y` is the number -1 is unlabelled.

    In each of `rounds` rounds, each view labels the rows that it is surest of, with the classes in the proportions
    of the labelled rows, until `reach` of the unlabelled rows have a label. With no rounds it is supervised.
    """

    def __init__(self, views: Sequence[tuple[Any, Any]], *, rounds: int = 30, reach: float = 0.5) -> None:
        self.views = views
        self.rounds = rounds
        self.reach = reach

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr")
        labelled, klass = y != UNLABELLED, np.full(len(y), UNLABELLED)
        self.classes_, klass[labelled], sizes = np.unique(y[labelled], return_inverse=True, return_counts=True)
        if len(sizes) < 2 or not 0 <= self.reach <= 1:
            raise ValueError("co-training needs labelled rows of two classes or more, and a reach from 0 to 1")
        self.shares_ = sizes / sizes.sum()
        views = [X[:, columns] for _, columns in self.views]
        # How many rows of each class each view labels in each round, rounded so that fractions carry over.
        totals = np.linspace(0, self.reach * (~labelled).sum() * self.shares_, self.rounds * len(views) + 1)
        for quotas in np.diff(totals.astype(int), axis=0).reshape(self.rounds, len(views), len(sizes)):
            if not quotas.any():
                continue
            for fitted, view, quota in zip(self._fitted(views, klass), views, quotas, strict=True):
                waiting = np.flatnonzero(klass == UNLABELLED)
                if len(waiting):
                    odds = log_odds(fitted.predict_log_proba(view[waiting]))
                    for label, count in enumerate(quota):
                        ranked = waiting[np.argsort(-odds[:, label], kind="stable")]
                        klass[ranked[klass[ranked] == UNLABELLED][:count]] = label
        self.estimators_ = self._fitted(views, klass)
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        """The views' evidence multiplied, as independent given the class, with the prior counted once."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        views = zip(self.estimators_, self.views, strict=True)
        logs = sum(fitted.predict_log_proba(X[:, columns]) for fitted, (_, columns) in views)
        return np.asarray(log_softmax(logs - (len(self.views) - 1) * np.log(self.shares_), axis=1))

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _fitted(self, views: list[Any], klass: Array) -> list[Any]:
        rows = np.flatnonzero(klass != UNLABELLED)
        return [clone(model).fit(view[rows], klass[rows]) for (model, _), view in zip(self.views, views, strict=True)]
