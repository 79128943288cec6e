"""The review queue: a run's doubtful pairs, best question first, less what the answers so far have settled."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.labels.answers import Answer, sure
from arealink.labels.implied import Implied
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.grouping import number
from arealink.method.tables import among, take, texts, to_numpy, whole, with_columns
from arealink.review.gain import gains, given
from arealink.runs.finished import Finished
from arealink.runs.names import IDS, Pair, pairings_of
from arealink.spec.linkage import Spec

LOADED = 2_000
"""How many questions are held at a time, each with the pairs that it bears on."""
AFTER_UNSURE = 0.1
"""What is left of a question's worth beside a pair that could not be answered: it is likely to be as hard."""


@dataclass(frozen=True)
class Question:
    pair: Pair
    probability: float
    """Given the answers so far."""
    gain: float


@dataclass
class Queue:
    run: Finished
    size: int = LOADED
    _loaded: pa.Table | None = field(default=None, init=False)
    _not_loaded: int = field(default=0, init=False)
    _best_not_loaded: float = field(default=0.0, init=False)

    def ask(self, answers: Mapping[Pair, Answer], count: int = 1) -> tuple[list[Question], int]:
        """The best `count` questions to put together, and how many pairs are open in all."""
        known = _Known.of(self.run.spec, answers)
        for fresh in (self._loaded is None, True):
            if fresh:
                self._load(known)
            probability, gain, is_open = known.weigh(self._loaded)
            top = _best(gain, is_open, count)
            if fresh or not self._not_loaded or (len(top) == count and gain[top[-1]] >= self._best_not_loaded):
                break
        pairs, remaining = _pairs(take(self._loaded, top)), int(is_open.sum()) + self._not_loaded
        return list(map(Question, pairs, probability[top].tolist(), gain[top].tolist())), remaining

    def forget(self) -> None:
        """Read the run again at the next question. An undone answer may reopen a pair that is not held."""
        self._loaded = None

    def _load(self, known: "_Known") -> None:
        """Go through the run a part at a time. A part holds whole components, so it can be weighed alone."""
        loaded: list[pa.Table] = []
        total, self._best_not_loaded = 0, 0.0
        for pairs in self.run.named_pairs(["probability", "decision"]):
            p, review = to_numpy(pairs["probability"]), among(pairs["decision"], texts(["review"]))
            doubtful = review | ((p >= FLOOR) & (p <= 1 - FLOOR))
            pairs = take(with_columns(pairs.drop_columns("decision"), review=review), doubtful)
            total += int(known.weigh(pairs)[2].sum())
            merged = pa.concat_tables([*loaded, pairs]).sort_by([(name, "ascending") for name in IDS])
            _, gain, is_open = known.weigh(merged)
            ends, kept = _ends(known.spec, merged), np.zeros(len(merged), bool)
            kept[_best(gain, is_open, self.size)] = True
            kept[:] = _around(ends, kept)
            self._best_not_loaded = max(self._best_not_loaded, gain[is_open & ~kept].max(initial=0))
            loaded = [take(merged, kept)]
        self._loaded = loaded[0]
        self._not_loaded = max(int(total - known.weigh(self._loaded)[2].sum()), 0)


@dataclass(frozen=True)
class _Known:
    spec: Spec
    answers: Mapping[Pair, Answer]
    implied: Implied
    ids: pa.Array

    @staticmethod
    def of(spec: Spec, answers: Mapping[Pair, Answer]) -> "_Known":
        return _Known(spec, answers, Implied(spec, sure(answers)), texts([name for pair in answers for name in pair]))

    def weigh(self, pairs: pa.Table) -> tuple[Floats, Floats, Flags]:
        """Each pair's probability now, its worth as a question, and whether it is still to be asked."""
        verdict, asked = np.zeros(len(pairs), np.int8), np.zeros(len(pairs), bool)
        rows = np.flatnonzero(among(pairs["id_left"], self.ids) | among(pairs["id_right"], self.ids))
        near = _pairs(take(pairs, rows))
        verdict[rows] = [{True: 1, False: -1, None: 0}[self.implied.verdict(pair)] for pair in near]
        asked[rows] = [pair in self.answers for pair in near]
        ends, before = _ends(self.spec, pairs), to_numpy(pairs["probability"])
        p = given(ends, before, verdict)
        doubtful = ((p >= FLOOR) & (p <= 1 - FLOOR)) | (to_numpy(pairs["review"]) & (p == before))
        is_open = doubtful & (verdict == 0) & ~asked
        tangled = asked & (verdict == 0)
        return p, gains(ends, p, is_open) * np.where(_around(ends, tangled), AFTER_UNSURE, 1), is_open


def _best(gain: Floats, is_open: Flags, count: int) -> Ints:
    rows = np.flatnonzero(is_open)
    return rows[np.argsort(-gain[rows], kind="stable")[:count]]


def _around(ends: Ints, chosen: Flags) -> Flags:
    """The chosen pairs, their rivals, and the rivals of those."""
    for _ in range(2):
        chosen = np.asarray(np.isin(ends, ends[chosen]).any(axis=1))
    return chosen


def _pairs(table: pa.Table) -> list[Pair]:
    return list(zip(*(table[name].to_pylist() for name in IDS), strict=True))


def _ends(spec: Spec, pairs: pa.Table) -> Ints:
    """As `gains` wants them."""
    pairing, own = pairings_of(spec, pairs), np.arange(len(pairs))
    once = np.array([each.exclusive for each in spec.pairings])[pairing]
    records = np.stack([to_numpy(pc.dictionary_encode(whole(pairs[name])).indices) for name in IDS], axis=1)
    nodes = np.where(once, records * np.int64(len(spec.pairings)) + pairing[:, None], -1 - own[:, None])
    return np.stack([number(nodes[:, 0])[1], number(nodes[:, 1])[1] + len(pairs)], axis=1)
