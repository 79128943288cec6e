"""Relevance weights (Winkler 2000, equation 3), and searching with a round of relevance feedback."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Floats
from arealink.method.tables import take, texts, to_numpy
from arealink.text.options import Tokens
from arealink.text.terms import Sparse, find_terms


@dataclass(frozen=True, eq=False)
class Ranking:
    scores: Floats
    """For each document, the sum of the weights of the query's terms that it holds."""
    terms: dict[str, float]


def relevance_weights(matrix: Sparse, relevant: Sequence[int], smoothing: float = 0.5) -> Floats:
    """log2 of each term's odds among the relevant rows over its odds among the rest.

    `smoothing` is added to each of the four counts. With no relevant rows this is an inverse document frequency.
    """
    rows, held = np.unique(np.asarray(relevant, int)), matrix.astype(bool).tocsr()
    inside, outside = (np.bincount(part.indices, minlength=held.shape[1]) for part in (held[rows], held))
    outside -= inside
    odds = (inside + smoothing) / (len(rows) - inside + smoothing)
    return np.asarray(np.log2(odds * (held.shape[0] - len(rows) - outside + smoothing) / (outside + smoothing)))


def search(
    documents: Sequence[str],
    query: str,
    relevant: Sequence[int] = (),
    *,
    expansion: int = 10,
    tokens: Tokens | None = None,
) -> Ranking:
    """Score documents for a query. `relevant` lists those judged so after an earlier search.

    They reweight the query's terms, and bring in the `expansion` terms that best mark them.
    """
    tokens = replace(tokens or Tokens(), opening=0)
    terms, matrix = find_terms(pa.array(documents, pa.large_string(), from_pandas=True), tokens)
    weights = relevance_weights(matrix, relevant)
    chosen = to_numpy(pc.is_in(terms, find_terms(texts([query]), tokens)[0])).copy()
    support = np.bincount(matrix.tocsr()[np.unique(np.asarray(relevant, int))].indices, minlength=len(terms))
    # A term that only the judged documents hold would find nothing new.
    worth = support * weights * (~chosen & (np.diff(matrix.indptr) > support))
    best = np.argsort(-worth, kind="stable")[:expansion]
    chosen[best[worth[best] > 0]] = True
    named = dict(zip(take(terms, chosen).to_pylist(), weights[chosen].tolist(), strict=True))
    return Ranking(matrix @ (weights * chosen), named)
