"""The estimator and the tokeniser as scikit-learn sees them, so that its validation and ensembles apply."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from arealink.method.arrays import Array, Floats
from arealink.method.mixture import Patterns, log_joint
from arealink.method.tables import take
from arealink.text.estimate import MAX_ITERATIONS, UNLABELLED, estimate
from arealink.text.options import Tokens
from arealink.text.terms import Sparse, encode, find_terms


class MixtureClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A class of the mixture for each label. A row whose `y` is the number -1 is unlabelled.

    model: "bernoulli" (a column is present or absent), "multinomial" (whole counts) or "levels" (a pair's comparison
        levels, with 255 for missing; `sizes` gives each field's number of levels).
    alpha, label_weight: the paper's alpha and lambda.
    interactions: groups of columns that interact in every class.
    """

    def __init__(
        self,
        model: str = "bernoulli",
        *,
        alpha: float = 1.1,
        label_weight: float = 0.5,
        interactions: Sequence[Sequence[int]] = (),
        sizes: Sequence[int] | None = None,
        max_iterations: int = MAX_ITERATIONS,
    ) -> None:
        self.model = model
        self.alpha = alpha
        self.label_weight = label_weight
        self.interactions = interactions
        self.sizes = sizes
        self.max_iterations = max_iterations

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A sample weight is a count. Weights that add up to 1, as boosting's do, are scaled to the number of rows."""
        if self.model not in ("bernoulli", "multinomial", "levels") or (self.model == "levels") == (self.sizes is None):
            raise ValueError('model is "bernoulli", "multinomial", or "levels" with sizes')
        if not 0 < self.label_weight <= 1:
            raise ValueError("label_weight is above 0 and at most 1")
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        counts = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if counts.shape != y.shape or not counts.any():
            raise ValueError("give one sample weight for each row, not all of them zero")
        labelled, klass = y != UNLABELLED, np.full(len(y), UNLABELLED)
        self.classes_, klass[labelled] = np.unique(y[labelled], return_inverse=True)
        levels, sizes = self._fields(X)
        self.mixture_ = estimate(
            levels,
            klass,
            counts * len(y) if np.isclose(counts.sum(), 1) else counts,
            sizes=sizes,
            classes=len(self.classes_),
            alpha=self.alpha,
            label_weight=self.label_weight,
            groups=self.interactions,
            bag=self.model == "multinomial",
            max_iterations=self.max_iterations,
        )
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        levels, sizes = self._fields(validate_data(self, X, accept_sparse="csr", reset=False))
        patterns = Patterns(levels, np.ones(levels.shape[0]), sizes, bag=self.model == "multinomial")
        return np.asarray(log_softmax(log_joint(self.mixture_, patterns), axis=1))

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """With two classes the log odds of the second, which keep their order where probabilities round to 1."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _fields(self, X: Any) -> tuple[Any, tuple[int, ...]]:
        if self.sizes is not None:
            return X, tuple(self.sizes)
        if self.model == "multinomial":
            return sparse.csr_array(X), (X.shape[1],)
        return sparse.csr_array(X > 0), (2,) * X.shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True  # on the continuous data of scikit-learn's own checks
        return tags


class Terms(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Texts as a sparse matrix of 0 and 1, over the terms that at least `min_count` of the fitted texts hold."""

    def __init__(self, tokens: Tokens | None = None, min_count: int = 2) -> None:
        self.tokens = tokens
        self.min_count = min_count

    def fit(self, X: Iterable[str | None], y: Any = None) -> Self:
        terms, matrix = find_terms(_column(X), self.tokens or Tokens())
        self.vocabulary_ = take(terms, np.diff(matrix.indptr) >= self.min_count).sort()
        return self

    def transform(self, X: Iterable[str | None]) -> Sparse:
        check_is_fitted(self)
        return encode(_column(X), self.tokens or Tokens(), self.vocabulary_).astype(float)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.vocabulary_.to_pylist(), object)


def _column(values: Iterable[str | None]) -> pa.Array:
    return pa.array(list(values), pa.large_string(), from_pandas=True)
