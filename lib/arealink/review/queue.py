"""The review queue: a run's doubtful pairs, best question first, less what the answers so far have settled."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.labels.answers import Answer
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.graph import components
from arealink.method.grouping import number, runs
from arealink.method.tables import among, take, texts, to_numpy, whole, with_columns
from arealink.pipeline.decide.rows import DUPLICATE, LABELLED
from arealink.review.gain import gains, given
from arealink.review.known import Known, pairs_in
from arealink.review.records import Records
from arealink.runs.finished import Finished
from arealink.runs.names import IDS, Pair

LOADED = 2_000
"""How many questions are held at a time, each with the pairs that it bears on."""
HARD = 0.1
"""What is left of the worth of a question that is unlikely to get an answer: one beside a pair that could not be
answered, or one between rivals that the compared fields do not tell apart."""


@dataclass(frozen=True)
class Question:
    pair: Pair
    probability: float
    """Given the answers so far."""
    gain: float
    group: int = 0
    """Shared by the questions, of those asked together, that are joined through their records."""


@dataclass
class Queue:
    run: Finished
    size: int = LOADED
    withdrawn: Collection[Pair] = ()
    """Pairs whose answers were undone. If the run has applied those, it takes them to be certain."""
    _loaded: pa.Table | None = field(default=None, init=False)
    _not_loaded: int = field(default=0, init=False)
    _best_not_loaded: float = field(default=0.0, init=False)

    def ask(
        self, answers: Mapping[Pair, Answer], count: int = 1, taken: Collection[Pair] = ()
    ) -> tuple[list[Question], int]:
        """The best `count` questions to put together, and how many pairs are open in all.

        None is in the group of a pair that is `taken` by another reviewer.
        """
        known = Known.of(self.run.spec, answers)
        for fresh in (self._loaded is None, True):
            if fresh:
                self._load(known)
            assert self._loaded is not None
            (probability, gain, is_open), group = _weigh(known, self._loaded), _groups(self._loaded, known)
            names = texts([name for pair in taken for name in pair])
            others = group[among(self._loaded["id_left"], names) | among(self._loaded["id_right"], names)]
            top, best = _best(gain, is_open & ~np.isin(group, others), count), _best(gain, is_open, count)
            if fresh or not self._not_loaded or (len(top) == count and gain[best[-1]] >= self._best_not_loaded):
                break
        pairs, remaining = pairs_in(take(self._loaded, top)), int(is_open.sum()) + self._not_loaded
        return list(map(Question, pairs, *(own[top].tolist() for own in (probability, gain, group)))), remaining

    def forget(self) -> None:
        """Read the run again at the next question. An undone answer may reopen a pair that is not held."""
        self._loaded = None

    def _load(self, known: Known) -> None:
        """Go through the run a part at a time. A part holds whole components, so it can be weighed alone."""
        loaded: list[pa.Table] = []
        total, self._best_not_loaded = 0, 0.0
        for pairs in self._doubtful():
            total += int(_weigh(known, pairs)[2].sum())
            merged = pa.concat_tables([*loaded, pairs]).sort_by([(name, "ascending") for name in IDS])
            _, gain, is_open = _weigh(known, merged)
            ends, kept = known.ends(merged), np.zeros(len(merged), bool)
            kept[_best(gain, is_open, self.size)] = True
            kept[:] = _around(ends, kept)
            self._best_not_loaded = max(self._best_not_loaded, gain[is_open & ~kept].max(initial=0))
            loaded = [take(merged, kept)]
        self._loaded = loaded[0]
        self._not_loaded = max(int(total - _weigh(known, self._loaded)[2].sum()), 0)

    def _doubtful(self) -> Iterator[pa.Table]:
        """Each part's pairs that may be asked, with whether each is in `review`, and a `weight` for its worth."""
        parts = []
        for pairs in self.run.named_pairs(["probability", "pair_probability", "decision", "flag"]):
            p, review = to_numpy(pairs["probability"]), among(pairs["decision"], texts(["review"]))
            labelled = np.flatnonzero(among(pairs["flag"], texts([LABELLED])))
            again = np.zeros(len(p), bool)
            again[labelled] = [pair in self.withdrawn for pair in pairs_in(take(pairs, labelled))]
            p = np.where(again, to_numpy(pairs["pair_probability"]).clip(0.1, 0.9), p)
            weight = np.where(among(pairs["flag"], texts([DUPLICATE])), HARD, 1)
            pairs = with_columns(pairs.select(IDS), probability=p, review=review, weight=weight, again=again)
            parts.append(take(pairs, review | ((p >= FLOOR) & (p <= 1 - FLOOR))))
            if not self.run.spec.clustered:
                yield parts.pop()
        if parts:
            yield _one_for_each_two_clusters(Records(self.run), pa.concat_tables(parts))


def _one_for_each_two_clusters(records: Records, pairs: pa.Table) -> pa.Table:
    """The pairs between two clusters are one question, whether to merge them, and the likeliest stands for them all.

    The doubtful pairs within one cluster are one question too, whether to split it, and the least likely stands alone.
    """
    names = pa.concat_arrays([whole(pairs[name]) for name in IDS])
    ends = np.sort(to_numpy(records.clusters(names).dictionary_encode().indices).reshape(2, -1), axis=0)
    within, p = ends[0] == ends[1], to_numpy(pairs["probability"])
    question = number(ends[0] * np.int64(len(names)) + ends[1])[1]
    order = np.lexsort((np.where(within, p, -p), question))
    first, size = runs(question[order])
    stands_for = np.zeros(len(pairs))
    stands_for[order[first]] = np.where(within[order[first]], 1, size)
    stands_for = np.maximum(stands_for, to_numpy(pairs["again"]))
    return take(with_columns(pairs, weight=to_numpy(pairs["weight"]) * stands_for), stands_for > 0)


def _weigh(known: Known, pairs: pa.Table) -> tuple[Floats, Floats, Flags]:
    """Each pair's probability now, its worth as a question, and whether it is still to be asked."""
    (verdict, asked), ends, before = known.verdicts(pairs), known.ends(pairs), to_numpy(pairs["probability"])
    p = given(ends, before, verdict)
    doubtful = ((p >= FLOOR) & (p <= 1 - FLOOR)) | (to_numpy(pairs["review"]) & (p == before))
    is_open = doubtful & (verdict == 0) & ~asked
    weight = to_numpy(pairs["weight"]) * np.where(_around(ends, asked & (verdict == 0)), HARD, 1)
    return p, gains(ends, p, is_open) * weight, is_open


def _groups(pairs: pa.Table, known: Known) -> Ints:
    """A number for each pair, shared by those that records join."""
    coded = pc.dictionary_encode(pa.concat_arrays([whole(pairs[name]) for name in IDS]))
    left, right = to_numpy(coded.indices).reshape(2, -1)
    apart = len(coded.dictionary) * (known.spec.sources is None and len(known.spec.sides) > 1)  # their ids may coincide
    return components(len(coded.dictionary) + apart, left, right + apart)[left]


def _best(gain: Floats, is_open: Flags, count: int) -> Ints:
    rows = np.flatnonzero(is_open)
    return rows[np.argsort(-gain[rows], kind="stable")[:count]]


def _around(ends: Ints, chosen: Flags) -> Flags:
    """The chosen pairs, their rivals, and the rivals of those."""
    for _ in range(2):
        chosen = np.asarray(np.isin(ends, ends[chosen]).any(axis=1))
    return chosen


def second_look(known: Known) -> list[Pair]:
    """The second queue: pairs left unsure or disputed that nothing else settles, and matches that others rule out."""
    unsettled = (pair for pair, own in known.answers.items() if own.label == "unsure")
    return [*known.implied.clashes, *(pair for pair in unsettled if known.implied.verdict(pair) is None)]
