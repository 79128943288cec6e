import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneOut, RepeatedStratifiedKFold, ShuffleSplit, cross_val_score
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB
from sklearn.pipeline import make_pipeline

from arealink.text.classifier import MixtureClassifier, Terms
from arealink.text.cotraining import CoTraining
from arealink.text.relevance import relevance_weights, search

rng = np.random.default_rng(0)
Y, WEIGHTS = rng.integers(3, size=200), rng.uniform(0.5, 3, 200)
COUNTS = rng.poisson(rng.uniform(0.05, 1, (3, 300))[Y]).clip(0, 2)


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ({}, BernoulliNB),
        ({"model": "multinomial"}, MultinomialNB),
        ({"model": "levels", "sizes": [3] * 300}, lambda **options: CategoricalNB(min_categories=3, **options)),
    ],
)
def test_with_labels_alone_it_is_scikit_learns_naive_bayes(options, reference):
    shares = (np.bincount(Y, WEIGHTS) + 1) / (WEIGHTS.sum() + 3)
    ours = MixtureClassifier(alpha=1.5, **options).fit(COUNTS, Y, WEIGHTS)
    theirs = reference(alpha=0.5, class_prior=shares).fit(COUNTS, Y, WEIGHTS)
    assert ours.predict_log_proba(COUNTS) == pytest.approx(theirs.predict_log_proba(COUNTS), abs=1e-6)


@pytest.mark.parametrize(("model", "reference"), [("bernoulli", BernoulliNB), ("multinomial", MultinomialNB)])
def test_one_step_mixes_unlabelled_rows_in_by_lambda(model, reference):
    x, y = COUNTS[:, :12], np.where(np.arange(200) < 30, Y, -1)
    start = reference(alpha=1, class_prior=(np.bincount(Y[:30]) + 1) / 33).fit(x[:30], Y[:30])
    rows, labels = np.vstack([x[:30], *[x[30:]] * 3]), np.append(Y[:30], np.repeat(range(3), 170))
    weights = np.append(np.ones(30), 0.2 / 0.8 * start.predict_proba(x[30:]).T)
    shares = (np.bincount(labels, weights) + 1) / (weights.sum() + 3)
    expected = reference(alpha=1, class_prior=shares).fit(rows, labels, weights)
    ours = MixtureClassifier(model, alpha=2, label_weight=0.8, max_iterations=1).fit(x, y)
    assert ours.predict_proba(x) == pytest.approx(expected.predict_proba(x))


def test_scikit_learns_validation_and_ensembles_apply(stories):
    table = stories(90, clarity=0.4)
    x, base = Terms().fit_transform(table.text), MixtureClassifier()
    for model, splitter in [
        (base, LeaveOneOut()),
        (base, RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)),
        (BaggingClassifier(base, 5, random_state=0), 3),
        (StackingClassifier([("a", base), ("b", MixtureClassifier("multinomial"))], cv=3), 3),
    ]:
        assert cross_val_score(model, x, table.label, cv=splitter, error_score="raise").mean() > 0.9
    grid, split = {"mixtureclassifier__alpha": [1.1, 1e4]}, ShuffleSplit(1, test_size=0.3, random_state=0)
    tuned = GridSearchCV(make_pipeline(Terms(), base), grid, cv=split, scoring="neg_log_loss").fit(
        table.text, table.label
    )
    assert tuned.best_params_ == {"mixtureclassifier__alpha": 1.1}


def test_boosting_mends_the_double_counting_of_a_repeated_column():
    x = np.random.default_rng(0).random((600, 3)) < 0.5
    y, repeated = x.sum(axis=1) >= 2, x[:, [0, 0, 0, 0, 0, 1, 2]]
    assert MixtureClassifier().fit(repeated, y).score(repeated, y) < 0.8
    assert AdaBoostClassifier(MixtureClassifier(), random_state=0).fit(repeated, y).score(repeated, y) > 0.85


def test_co_training_beats_the_few_labels_that_start_it(stories):
    tables = [stories(600, ("a", "b"), clarity=0.25, seed=seed).sort_values("label") for seed in (0, 1)]
    views = [Terms().fit_transform(table.text) for table in tables]
    x, cut, true = sparse.hstack(views, format="csr"), views[0].shape[1], np.repeat([0, 1], 300)
    y = np.where(np.arange(600) % 100 == 0, true, -1)
    members = [(MixtureClassifier("multinomial"), columns) for columns in (slice(cut), slice(cut, None))]
    alone, taught = (1 - CoTraining(members, rounds=rounds).fit(x, y).score(x, true) for rounds in (0, 20))
    assert taught < alone / 3


def test_relevance_weights_follow_equation_3():
    held = np.zeros((100, 1))
    held[[0, 1, 2, *range(20, 29)]] = 1  # N = 100, n = 12, R = 5, r = 3
    assert relevance_weights(sparse.csr_array(held), range(5), 0) == pytest.approx(np.log2((3 / 2) / (9 / 86)))


def test_feedback_finds_documents_that_lack_the_query():
    documents = ["crude barrel", "crude barrels price", "a barrel", *["wheat price"] * 7]
    assert (search(documents, "Crude").scores > 0).tolist() == [True] * 2 + [False] * 8
    assert np.argsort(-search(documents, "Crude", [0, 1]).scores)[2] == 2
    assert "barrel" in search(documents, "Crude", [0, 1]).terms
