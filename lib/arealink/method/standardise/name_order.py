"""Which way round each full name is, where one file has both orders.

No list of names is used. Most of a file's names are in one order, so the file itself shows which words usually come
first and which last. A name whose two ends both speak against their places is turned round.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Flags, Floats, Hashes
from arealink.method.grouping import add_up, find, number
from arealink.method.hashing import hash_text
from arealink.method.odds import log_odds_of
from arealink.method.standardise.roles import name
from arealink.method.standardise.strings import has, on, sub

_ITERATIONS = 10
_LEAST_NAMES = 3
"""A word is kept only if so many different names have it."""


@dataclass(frozen=True)
class NameOrder:
    words: tuple[int, ...]
    """Hashes, in order."""
    leanings: tuple[float, ...]
    """For each word, the log of how much more often it belongs first than last."""
    turned: float
    """The log odds that a name is the other way round from most, before it is looked at."""
    unseen: float = 0.0
    """The leaning of any other word. In most countries a rare name is more often a surname."""

    def arrange(self, names: pa.Array) -> pa.Array:
        """Folded names in the usual order. A lone word that belongs last gains a title, which marks it as a surname."""
        plain, first, last = _ends(names)
        leanings, words = np.append(self.leanings, self.unseen), np.array(self.words, np.uint64)
        of_first, of_last = (leanings[find(words, own)] for own in (first, last))
        names = on(names, plain & (first != last) & (self.turned + of_last - of_first > 0), _turned)
        return on(names, plain & (first == last) & (of_first < 0), lambda some: sub(some, r"^(\S+)$", r"MR \1"))


def infer_name_order(names: pa.Array) -> NameOrder:
    """By EM on a file's distinct folded names, each of which is judged by the others alone."""
    plain, start, end = _ends(pc.unique(names))
    both = np.stack([start, end])[:, plain & (start != end)]
    example, word = number(both.ravel())
    (first, last), turned, rate = word.reshape(2, -1), np.zeros(both.shape[1]), 0.05
    names = np.bincount(word, minlength=len(example))
    for _ in range(_ITERATIONS):
        as_first, as_last = (add_up(word, np.append(a, 1 - a), len(example)) for a in (1 - turned, turned))
        rare = (as_first[names < _LEAST_NAMES].sum() + 1) / (names[names < _LEAST_NAMES].sum() + 2)
        of_first = _leaning(as_first[first] - (1 - turned), as_last[first] - turned, rare)
        of_last = _leaning(as_first[last] - turned, as_last[last] - (1 - turned), rare)
        turned = rate / (rate + (1 - rate) * np.exp(of_first - of_last))
        rate = float(np.clip(turned.sum() / max(len(turned), 1), 1e-6, 0.5))
    kept = names >= _LEAST_NAMES
    words, leanings = both.ravel()[example][kept], _leaning(as_first, as_last, rare)[kept].round(2)
    turning, unseen = float(log_odds_of(rate)), round(float(log_odds_of(rare)), 2)
    return NameOrder(tuple(words.tolist()), tuple(leanings.tolist()), turning, unseen)


def _leaning(first: Floats, last: Floats, rare: float) -> Floats:
    """Each word gains one name's worth of the `rare` words' share of first places."""
    return np.asarray(np.log((first.clip(0) + rare) / (last.clip(0) + 1 - rare)))


def _ends(names: pa.Array) -> tuple[Flags, Hashes, Hashes]:
    """The names whose order no comma shows, and each one's first and last word without titles and suffixes."""
    bare = name(names)
    first, last = (hash_text(pc.replace_substring_regex(bare, pattern, "")) for pattern in (" .*", ".* "))
    return ~has(names, ",") & (first != 0), first, last


def _turned(names: pa.Array) -> pa.Array:
    return sub(name(names), r"^(\S+) (.*)$", r"\2 \1")
