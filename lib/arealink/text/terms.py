"""From texts to the terms that each holds. Python sees only distinct words.

A term is a stem (`oil`), a sequence (`oil price`), a stem among the first words (`^oil`), a stem that occurs at
least twice or four times (`oil*2`), or the shape of a word with digits (`cs#`, from CS414).
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer
from scipy import sparse

from arealink.method.arrays import Ints
from arealink.method.tables import take, texts, to_numpy, whole
from arealink.text.options import Tokens

Sparse: TypeAlias = Any
"""A scipy sparse array, [documents, terms]."""

_REPEATS = (2, 4)


def find_terms(column: pa.Array | pa.ChunkedArray, tokens: Tokens) -> tuple[pa.Array, Sparse]:
    """The distinct terms of these texts, and which text holds which (boolean CSC)."""
    names, matrices = [], []
    for terms, document, term in _kinds(*_words(whole(column), tokens), tokens):
        names.append(terms)
        matrices.append(_presence(document, term, (len(column), len(terms))))
    return pa.concat_arrays(names), sparse.hstack(matrices, format="csc")


def encode(column: pa.Array | pa.ChunkedArray, tokens: Tokens, vocabulary: pa.Array) -> Sparse:
    """Which text holds which term of a vocabulary (boolean CSR)."""
    terms, matrix = find_terms(column, tokens)
    held = matrix.tocoo()
    term = to_numpy(pc.index_in(terms, vocabulary), -1)[held.col]
    return _presence(held.row[term >= 0], term[term >= 0], (len(column), len(vocabulary))).tocsr()


def _presence(document: Ints, term: Ints, shape: tuple[int, int]) -> Sparse:
    return sparse.csc_array((np.ones(len(term), bool), (document.astype(np.int32), term.astype(np.int32))), shape)


def _words(column: pa.Array, tokens: Tokens) -> tuple[pa.Array, Ints, Ints]:
    """The distinct stems, then the document and the stem of each word in order, without stop words."""
    text = column.cast(pa.large_string())
    if tokens.html:
        text = pc.replace_substring_regex(text, r"(?is)<script.*?</script>|<style.*?</style>|<[^<>]*>|&#?\w+;", " ")
    spaced = pc.utf8_split_whitespace(text)
    chunks = spaced.flatten().dictionary_encode()
    cut = _cut(chunks.dictionary.cast(pa.string()))
    words = cut.flatten().dictionary_encode()
    used = pa.ListArray.from_arrays(cut.offsets, words.indices).take(chunks.indices)
    document = to_numpy(spaced.value_parent_indices())[to_numpy(used.value_parent_indices())]

    spellings = words.dictionary.to_pylist()
    stop = {"", *_cut(texts(tokens.stop_words or ())).flatten().to_pylist()}
    stems = Stemmer.Stemmer(tokens.language, 0).stemWords(spellings) if tokens.language else spellings
    coded = texts([None if word in stop else stem for word, stem in zip(spellings, stems, strict=True)])
    coded = coded.dictionary_encode()
    stem = to_numpy(coded.indices, -1)[to_numpy(used.flatten())]
    return coded.dictionary, document[stem >= 0].astype(np.int64), stem[stem >= 0].astype(np.int64)


def _cut(chunks: pa.Array) -> pa.Array:
    """Each run of text between spaces as a list of words, in one case and Unicode form. 1,234.5 is one word."""
    folded = pc.utf8_lower(pc.utf8_normalize(chunks, "NFKC"))
    return pc.split_pattern_regex(pc.replace_substring_regex(folded, r"(\d)[.,](\d)", r"\1\2"), r"[^\pL\pM\pN]+")


def _kinds(stems: pa.Array, document: Ints, stem: Ints, tokens: Tokens) -> Iterator[tuple[pa.Array, Ints, Ints]]:
    """For each kind of term: its distinct terms, and pairs of a document and one of them."""

    def marked(before: str, names: pa.Array, after: str, rows: Ints, codes: Ints) -> tuple[pa.Array, Ints, Ints]:
        seen, term = np.unique(codes, return_inverse=True)
        prefix, suffix, nothing = texts([before, after, ""])
        return pc.binary_join_element_wise(prefix, take(names, seen), suffix, nothing), rows, term

    yield stems, document, stem
    opening = np.arange(len(document)) - np.searchsorted(document, document) < tokens.opening
    yield marked("^", stems, "", document[opening], stem[opening])
    pairs, times = np.unique(document * len(stems) + stem, return_counts=True)
    for least in _REPEATS:
        yield marked("", stems, f"*{least}", *np.divmod(pairs[times >= least], max(len(stems), 1)))
    shapes = pc.replace_substring_regex(stems, r"\d+", "#").dictionary_encode()
    digits = to_numpy(pc.match_substring_regex(stems, r"\d"))[stem]
    yield marked("", shapes.dictionary, "", document[digits], to_numpy(shapes.indices)[stem[digits]])

    # In a sequence all numbers are alike, so that "5 cents" and "7 cents" are one term.
    forms = pc.replace_substring_regex(stems, r"^\d+$", "#").dictionary_encode()
    form, size = to_numpy(forms.indices)[stem].astype(np.int64), max(len(forms.dictionary), 1)
    names, start, term = forms.dictionary, np.arange(len(form)), form
    for step in range(1, tokens.sequence):
        room = start + step < np.searchsorted(document, document[start], side="right")
        start = start[room]
        codes, term = np.unique(term[room] * size + form[start + step], return_inverse=True)
        parts = take(names, codes // size), take(forms.dictionary, codes % size)
        names = pc.binary_join_element_wise(*parts, texts([" "])[0])
        yield names, document[start], term
