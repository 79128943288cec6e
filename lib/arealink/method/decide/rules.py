"""The rules as tests on arrays: which pairs they settle, and which records they keep out of one cluster.

An edge's `answer` is what is known of it besides the model: 0 if nothing, 1 or -1 if it is labelled a match or a
non-match, and k + 2 or its negative if rule k of `Spec.all_rules` settles that it is one or the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Flags, Floats, Hashes, Ints
from arealink.method.compare.encode import BAND_BITS, numbers_of
from arealink.method.compare.layout import EXACT, Layout
from arealink.method.compiled import compiled
from arealink.method.estimate.table import Columns
from arealink.method.graph import root
from arealink.method.grouping import number, runs, spread
from arealink.method.hashing import combine
from arealink.method.standardise.stand_ins import GENERATION, NEWBORN
from arealink.method.tables import to_numpy
from arealink.spec.linkage import Spec
from arealink.spec.rules import Rule

CONFIRMED, REJECTED, FIRST_RULE = 1, -1, 2
_EXACT_IN_A_DOUBLE = (1 << 52) - 47


@dataclass(frozen=True)
class Conflicts:
    """What keeps records apart. Two conflict if they share a `key`, or if one's `low` passes the other's `high`.

    The same holds of two clusters, with all their keys, their greatest `low` and their least `high`. So the rules hold
    through clusters without a look at every pair.
    """

    key: Hashes
    """[records]: a source that lists a person once, or one value of a source's `once_per`. 0 is none."""
    low: Floats
    high: Floats
    """[records, limits]: infinite, and so passing nothing, where a record lacks the value."""
    rule: Ints
    """[limits]: the rule that each comes from."""

    @staticmethod
    def of(spec: Spec, layout: Layout, records: pa.Table) -> "Conflicts":
        source, codes, suffixes = (to_numpy(records[name]) for name in ("source", "codes", "suffixes"))
        key, limits = (np.array(spec.once) * np.arange(1, len(spec.sides) + 1)).astype(np.uint64)[source], []
        for k, rule in enumerate(spec.all_rules):
            if rule.test == "once_per":
                own = source == spec.sides.index(rule.other)
                key[own] = combine(codes[own, layout.names.index(rule.field)] >> BAND_BITS, source[own] + 1)
            limits += [(k, *each) for each in _limits(rule, layout, codes, suffixes)]
        limits = [(k, low, high) for k, low, high in limits if low.max(initial=-np.inf) > high.min(initial=np.inf)]
        low, high = (np.array([each[end] for each in limits]).reshape(len(limits), len(key)).T for end in (1, 2))
        return Conflicts(key, low, high, np.array([k for k, _, _ in limits], int))

    def take(self, rows: Ints) -> "Conflicts":
        return replace(self, key=self.key[rows], low=self.low[rows], high=self.high[rows])

    @property
    def binding(self) -> Flags:
        """The records that could conflict with another."""
        return np.asarray((self.key != 0) | np.isfinite(self.low).any(axis=1) | np.isfinite(self.high).any(axis=1))

    def passed(self, first: Ints, second: Ints) -> Flags:
        """[pairs, limits]"""
        return np.asarray((self.low[first] > self.high[second]) | (self.low[second] > self.high[first]))

    def between(self, first: Ints, second: Ints) -> Flags:
        same_key = (self.key[first] == self.key[second]) & (self.key[first] != 0)
        return np.asarray(same_key | self.passed(first, second).any(axis=-1))

    def clusters(self, group: Ints) -> "Clusters":
        """Each record as a cluster of its own. Only those of one `group` may be joined."""
        rows = np.flatnonzero(self.key)
        example, value = number(group[rows] * np.int64(len(rows)) + number(self.key[rows])[1])
        bit = spread(runs(group[rows[example]])[1])[1][value]
        keys = np.zeros((len(group), bit.max(initial=-1) // 64 + 1), np.uint64)
        keys[rows, bit // 64] = np.uint64(1) << (bit % 64).astype(np.uint64)
        return Clusters(np.arange(len(group)), keys, np.array(self.low, order="C"), np.array(self.high, order="C"))


@dataclass(frozen=True)
class Clusters:
    """Clusters that grow, and that hold no conflict. Each is named by its lowest record, whose rows describe it."""

    cluster: Ints
    keys: Hashes
    """[records, words]: a bit for each key."""
    low: Floats
    high: Floats

    def conflict(self, first: Ints, second: Ints) -> Flags:
        passed = (self.low[first] > self.high[second]) | (self.low[second] > self.high[first])
        return np.asarray((self.keys[first] & self.keys[second]).any(axis=1) | passed.any(axis=1))

    def join(self, first: Ints, second: Ints, *, regardless: bool = False) -> Flags:
        """Join the clusters of each two records in turn, unless they conflict. Returns which pairs end in one."""
        ends = np.array([first, second], np.int64)
        _join(self.cluster, self.keys, self.low, self.high, ends, regardless)
        return np.asarray(self.cluster[first] == self.cluster[second])


def answers(spec: Spec, layout: Layout, conflicts: Conflicts, codes: Hashes, ends: Ints) -> Array:
    """What the rules say of pairs of rows [pairs, 2]. One that forbids a pair goes before one that settles it."""
    answer, (left, right) = np.zeros(len(ends), np.int8), ends.T
    for k, rule in reversed(list(enumerate(spec.all_rules))):
        if rule.test == "trusted":
            values = codes[:, layout.names.index(rule.field)] >> BAND_BITS
            answer[(values[left] == values[right]) & (values[left] != 0)] = FIRST_RULE + k
    for k, rule in enumerate(spec.all_rules):
        if rule.test == "once_per":
            values = codes[left, layout.names.index(rule.field)] >> BAND_BITS
            own = conflicts.key[left] == combine(values, np.full(len(left), spec.sides.index(rule.other) + 1))
            answer[own & (values != 0) & (conflicts.key[left] == conflicts.key[right])] = -FIRST_RULE - k
    for k, passed in reversed(list(zip(conflicts.rule, conflicts.passed(left, right).T, strict=True))):
        answer[passed] = -FIRST_RULE - k
    return answer


def trusted_fields(spec: Spec, layout: Layout) -> list[int]:
    return [layout.names.index(name) for name in spec.rules.trusted]


def contradicted(spec: Spec, layout: Layout, answer: Ints, pattern: Array) -> Flags:
    """The forbidden pairs that a person should look at: they share a trusted value or, though their names give
    different generations, a birth date."""
    rows, found = np.flatnonzero(answer <= -FIRST_RULE), np.zeros(len(answer), bool)
    if len(rows):
        exact = Columns(layout).levels(pattern[rows]) == EXACT
        generations = np.array([rule.test == "generation" for rule in spec.all_rules])[-answer[rows] - FIRST_RULE]
        born = exact[:, layout.with_role("birth_date")].any(axis=1)
        found[rows] = exact[:, trusted_fields(spec, layout)].any(axis=1) | (generations & born)
    return found


def _limits(rule: Rule, layout: Layout, codes: Hashes, suffixes: Array) -> Iterator[tuple[Floats, Floats]]:
    """A rule's columns of `low` and `high`."""
    if rule.test in ("generation", "newborn"):
        for own in (own for own in suffixes[:, GENERATION if rule.test == "generation" else NEWBORN].T if own.any()):
            yield np.where(own, own, -np.inf), np.where(own, own, np.inf)
    elif rule.test not in ("trusted", "once_per"):
        low, high = _span(layout, codes, rule.field)[0], _span(layout, codes, rule.other or rule.field)[1]
        if rule.test == "at_most_apart" and layout.field(rule.field).field.kind == "date":
            low, high = np.floor(low / (1 << 16)), np.floor(high / (1 << 16))
        yield low, high + rule.limit + 1e-7 * bool(rule.limit)


def _span(layout: Layout, codes: Hashes, name: str) -> tuple[Floats, Floats]:
    """The least and the most that each record's value can be, since a date may be known only in part."""
    own, kind = codes[:, layout.names.index(name)], layout.field(name).field.kind
    known = own != 0
    if kind == "date":
        date = (own >> BAND_BITS).astype(np.int64)
        unknown = np.where(date & 0xFF00, np.where(date & 0xFF, 0, 0xFF), 0xFFFF)
        low, high, known = date & ~unknown, date | unknown, date >> 16 > 0
    else:
        low = high = numbers_of(own) if kind == "number" else (own >> BAND_BITS).astype(np.int64) % _EXACT_IN_A_DOUBLE
    return np.where(known, low, -np.inf), np.where(known, high, np.inf)


@compiled
def _join(parent: Ints, keys: Hashes, low: Floats, high: Floats, ends: Ints, regardless: bool) -> None:
    for k in range(ends.shape[1]):
        a, b = root(parent, ends[0, k]), root(parent, ends[1, k])
        a, b, conflict = min(a, b), max(a, b), False
        for word in range(keys.shape[1]):
            conflict |= keys[a, word] & keys[b, word] != 0
        for c in range(low.shape[1]):
            conflict |= low[a, c] > high[b, c] or low[b, c] > high[a, c]
        if a != b and (regardless or not conflict):
            parent[b] = a
            for word in range(keys.shape[1]):
                keys[a, word] |= keys[b, word]
            for c in range(low.shape[1]):
                low[a, c], high[a, c] = max(low[a, c], low[b, c]), min(high[a, c], high[b, c])
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]
