from itertools import product

import numpy as np
import pytest

from arealink.labels.answers import Answer
from arealink.review.gain import gains, given
from arealink.review.queue import Queue

GRAPHS = {
    "alone": ([(0, 9)], [0.4]),
    "two rivals": ([(0, 8), (0, 9)], [50, 40]),
    "three rivals": ([(0, 7), (0, 8), (0, 9)], [5, 4, 2]),
    "twins": ([(0, 8), (0, 9), (1, 8), (1, 9)], [1e4, 9e3, 9e3, 1e4]),
}


def matchings(name):
    """Every matching, as flags by edge, with its probability."""
    ends, weights = map(np.array, GRAPHS[name])
    every = np.array(list(product([False, True], repeat=len(ends))))
    every = every[[len(set(ends[rows].ravel())) == 2 * rows.sum() for rows in every]]
    mass = np.array([weights[rows].prod() for rows in every])
    return ends, every, mass / mass.sum()


def errors(p):
    return np.minimum(p, 1 - p).sum()


@pytest.mark.parametrize("name", GRAPHS)
def test_an_answers_effect_and_worth_agree_with_all_matchings(name):
    ends, every, mass = matchings(name)
    p = mass @ every
    for edge in range(len(ends)):
        after = 0
        for match in (True, False):
            rows = every[:, edge] == match
            exact = mass[rows] @ every[rows] / mass[rows].sum()
            verdict = (np.arange(len(ends)) == edge) * (1 if match else -1)
            if match:
                verdict[(ends == ends[edge]).any(axis=1) & (verdict == 0)] = -1
            assert given(ends, p, verdict) == pytest.approx(exact, abs=0.01)
            after += mass[rows].sum() * errors(exact)
        assert gains(ends, p, np.arange(len(ends)) == edge)[edge] == pytest.approx(errors(p) - after, abs=0.01)


def test_a_batch_spends_one_question_on_twins():
    ends, every, mass = matchings("twins")
    worth = np.sort(gains(ends, mass @ every, np.ones(4, bool)))
    assert worth[-1] > 1.7 and worth[-2] < 0.01


def answers(labels):
    return {pair: Answer(*pair, label, ({}, {})) for pair, label in labels.items()}


def asked(run, labels, **options):
    return [question.pair for question in Queue(run.records.run, **options).ask(answers(labels), 10_000)[0]]


def test_every_pair_in_review_is_asked_until_an_answer_settles_it(linked):
    assert {pair for pair, row in linked.pairs().items() if row["decision"] == "review"} <= set(asked(linked, {}))
    for label in ("match", "nonmatch"):
        assert not {("007", "R1a"), ("007", "R1b")} & set(asked(linked, {("007", "R1a"): label}))
    later = asked(linked, {("007", "R1a"): "unsure"})
    assert ("007", "R1a") not in later and later.index(("007", "R1b")) > later.index(("1e5", "R5a"))


def test_in_one_file_a_chain_of_answers_settles_a_pair(deduplicated):
    left, right = asked(deduplicated, {})[0]
    for second in ("match", "nonmatch"):
        assert (left, right) not in asked(deduplicated, {(left, "~"): "match", (right, "~"): second})
    assert (left, right) in asked(deduplicated, {(left, "~"): "nonmatch", (right, "~"): "nonmatch"})


def test_holding_few_questions_changes_neither_their_worth_nor_the_count(linked):
    def walk(size):
        queue, labels, seen = Queue(linked.records.run, size), {}, []
        while (found := queue.ask(answers(labels)))[0]:
            labels |= linked.true_labels([found[0][0].pair])
            seen.append((round(found[0][0].gain, 6), found[1]))
        return seen

    few, many = walk(3), walk(10_000)
    assert len(many) > 20 and few == many


def test_the_queue_mends_more_than_doubtful_pairs_at_random(run):
    def wrong():
        return len({pair for pair, row in run.pairs().items() if row["probability"] >= 0.5} ^ run.truth)

    before, first = wrong(), asked(run, {})[:20]
    doubtful = sorted(pair for pair, row in run.pairs().items() if 0.01 <= row["probability"] <= 0.99)
    at_random = []
    for seed in range(3):
        run.link(
            run.sheet(run.true_labels(doubtful[k] for k in np.random.default_rng(seed).permutation(len(doubtful))[:20]))
        )
        at_random.append(wrong())
    run.link(run.sheet(run.true_labels(first)))
    assert wrong() < np.mean(at_random) and wrong() <= before - 6
