import numpy as np
import pytest
from scipy import sparse

from arealink.text.classifier import MixtureClassifier
from arealink.text.covering import Cover, choose_terms, cover
from arealink.text.interactions import add_interactions


def test_greedy_covering_takes_the_term_that_covers_most_of_what_is_left():
    matrix = sparse.csr_array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]])
    assert cover(matrix, np.ones(5), np.ones(4)) == [0, 2]
    assert cover(matrix, np.ones(5), np.array([0.1, 1, 1, 1])) == [1, 2, 3]


@pytest.mark.parametrize("group", [(0,), (0, 2), (0, 1, 2)])
def test_held_out_weights_equal_refitting_the_estimator_without_the_document(group):
    rng = np.random.default_rng(0)
    member = rng.random(120) < 0.4
    held = rng.random((120, 3)) < np.where(member, 0.6, 0.4)[:, None]
    search = Cover(sparse.csc_array(held), member, 1.3, np.ones(120))
    evidence, x = search.evidence(group), held[:, search.terms[list(group)]]
    for row, weight in list(zip(evidence.rows, evidence.held_out, strict=True))[:8]:
        model = MixtureClassifier(alpha=1.3, interactions=[range(len(group))])
        model.fit(np.delete(x, row, axis=0), np.delete(member, row))
        own, empty = model.decision_function(np.array([x[row], 0 * x[row]]))
        assert weight == pytest.approx(own - empty)


def test_the_vocabulary_is_small_covers_the_class_and_skips_noise():
    rng = np.random.default_rng(0)
    member = rng.random(2000) < 0.2
    useful = rng.random((2000, 10)) < np.where(member, 0.6, 0.02)[:, None]
    held = np.hstack([useful, rng.random((2000, 300)) < 0.1])
    chosen = [term for (term,) in choose_terms(sparse.csc_array(held), member, 1.2, np.ones(2000)).finished()]
    assert set(range(10)) <= set(chosen)
    assert len(chosen) < 25
    assert held[member][:, chosen].any(axis=1).all()


def test_terms_that_matter_only_together_become_one_group():
    held = np.random.default_rng(0).random((1500, 30)) < 0.5
    search = choose_terms(sparse.csc_array(held), held[:, 3] ^ held[:, 17], 1.2, np.ones(1500))
    add_interactions(search)
    groups = search.finished()
    assert any({3, 17} <= set(group) for group in groups)
    terms = [term for group in groups for term in group]
    assert len(terms) == len(set(terms))
