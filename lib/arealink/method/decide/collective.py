"""The collective model: a pair's log odds given its housemates, and corrected by what rivals reveal.

The mixture sees each pair alone. But a pair whose record surely belongs to someone else is surely a non-match, so
rivals label, for nothing, just the non-matches that look most like matches: twins, juniors, namesakes. EM over the
matchings learns from them a logistic correction to the odds, along with the household evidence.
"""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from arealink.method.arrays import Array, Flags, Floats, Ints
from arealink.method.compare.comparer import states
from arealink.method.compare.layout import ABSENT, DIFFERENT, EXACT, FIRST_BAND
from arealink.method.decide.housemates import HOUSEHOLD_STATUSES
from arealink.method.decide.rivals import LARGEST_LOG_WEIGHT
from arealink.method.decide.rules import CONFIRMED
from arealink.method.estimate.fitted import Pool, person_weight
from arealink.method.estimate.table import Columns
from arealink.method.hashing import combine, number_hashes

CELLS = 32
"""Every term has 16 cells for pairs whose households link, and 16 for the rest."""
PAIRED_FIELDS = 8
_STATE = np.arange(ABSENT + 1)
_ROUGH = np.select(
    [_STATE == DIFFERENT, _STATE == ABSENT, (_STATE == EXACT) | (_STATE >= FIRST_BAND)], [0, 3, 2], 1
).astype(np.uint8)
APART = 3 * len(HOUSEHOLD_STATUSES) ** 2
SITUATIONS = APART + 3
"""A pair's situation is the state of its address and its records' household statuses or, from APART on,
where its households link, the state of its address alone."""


@dataclass(frozen=True)
class Evidence:
    """What is known of some pairs."""

    log_odds: Floats
    """The log odds of each pair alone."""
    pattern: Array
    together: Flags
    """Whether housemates link the pair's two households."""
    household_status: Ints
    """[pairs, 2]"""


@dataclass(frozen=True)
class CollectiveModel:
    unmatched: Floats
    """[2, household statuses]: added to the log odds that a left, or a right, record has no match."""
    situations: Floats
    """[SITUATIONS]: the log likelihood ratio, of a match against a non-match, of the two records' household statuses,
    given whether they share an address."""
    taken: Floats
    """[SITUATIONS]: a correction for dependence between the two records of a non-match.

    A matching weighs a pair against its records both being unmatched, and takes those two events to be independent. In
    some situations they are not: when two households link, a non-match between them usually has a record that is
    matched elsewhere. This is the log of the predicted number of non-matches with both records unmatched, over the
    number found.
    """
    corrections: Floats
    """[terms, CELLS]: the coefficients of the logistic correction."""
    lacking: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    """[2, fields]: added to the log odds that a left, or a right, record has no match, for each field that it lacks."""
    duplicates: Floats = field(default_factory=lambda: np.zeros(2))
    """[2]: the share of the people of the left, or the right, source who are listed twice though they should not be."""

    def to_dict(self) -> dict[str, Any]:
        return {name: value.tolist() for name, value in vars(self).items()}

    @staticmethod
    def from_dict(saved: dict[str, Any]) -> "CollectiveModel":
        """`crowding` was a deduplication's, in models of formats 1 and 2, and is learned from the files at hand."""
        return CollectiveModel(**{name: np.array(value) for name, value in saved.items() if name != "crowding"})


@dataclass(frozen=True)
class PairFeatures:
    """Pairs as the collective model sees them. Pairs that look alike share a `kind`."""

    kind: Ints
    base: Floats
    """[pairs]: the odds alone or, where the households link at different addresses, the person's own weight."""
    situation: Ints
    """[kinds]"""
    cells: Array
    """[terms, kinds]"""

    def household(self, collective: CollectiveModel) -> Floats:
        """[kinds]"""
        return (collective.situations + collective.taken)[self.situation]

    def correction(self, collective: CollectiveModel) -> Floats:
        """[kinds]"""
        return sum(
            (table[cells] for table, cells in zip(collective.corrections, self.cells, strict=True)),
            np.zeros(len(self.situation)),
        )

    def log_odds(self, collective: CollectiveModel) -> Floats:
        """[pairs]"""
        return self.base + (self.household(collective) + self.correction(collective))[self.kind]


def features_of(columns: Columns, pool: Pool, evidence: Evidence) -> PairFeatures:
    household_status = evidence.household_status[:, 0] * len(HOUSEHOLD_STATUSES) + evidence.household_status[:, 1]
    codes = evidence.pattern.T.astype(np.uint64) + np.uint64(1)
    example, kind = number_hashes(combine(*codes, np.where(evidence.together, 99, household_status + 1)))
    pattern, together = evidence.pattern[example], evidence.together[example]
    state = states(columns.layout, pattern).T
    rough = _ROUGH[state]
    address = _address(columns, pool, rough)
    personal = [f for f, own in enumerate(columns.layout.fields) if f not in columns.address and own.parent is None]
    telling = sorted(personal, key=lambda f: pool.u[columns.starts[f] + EXACT])[:PAIRED_FIELDS]
    cells = [address, *state, *(4 * a + b for a, b in combinations([address, *rough[sorted(telling)]], 2))]
    person = np.zeros(len(example))
    moved = together & (address < 2)
    person[moved] = person_weight(columns, pool, columns.levels(pattern[moved]))
    situation = np.where(together, APART + address, address * len(HOUSEHOLD_STATUSES) ** 2 + household_status[example])
    base = np.where(moved[kind], person[kind], evidence.log_odds)
    return PairFeatures(kind, base, situation, np.array(cells, np.uint8) + np.uint8(CELLS // 2) * together)


def lift_of(unmatched: Floats) -> Floats:
    """Minus the log of the probability that a record is unmatched, from its log odds; 0 if they are infinite."""
    return np.log1p(np.exp(-unmatched))


def edge_weights(log_weight: Floats, answer: Ints) -> Floats:
    """A pair's weight in a matching is its odds, over the probability that both its records would go unmatched.

    So `log_weight` is its log odds plus both records' `lift_of`. A label outweighs a rule, and a rule the model.
    """
    weight = np.exp(np.clip(log_weight, -LARGEST_LOG_WEIGHT, LARGEST_LOG_WEIGHT))
    weight[answer > 0], weight[answer < 0] = np.exp(LARGEST_LOG_WEIGHT + 10), 0
    weight[answer == CONFIRMED] = np.exp(LARGEST_LOG_WEIGHT + 20)
    return weight


def _address(columns: Columns, pool: Pool, rough: Array) -> Array:
    """0 where the address's telling fields mostly differ, 2 where they mostly agree, otherwise 1."""
    fields = [f for f in columns.address if f != columns.layout.area and pool.u[columns.starts[f] + EXACT] < 0.5]
    differ, agree = (rough[fields] == 0).sum(axis=0), ((rough[fields] == 1) | (rough[fields] == 2)).sum(axis=0)
    return np.where(differ > agree, 0, np.where(agree > 2 * differ, 2, 1)).astype(np.uint8)
