"""A small vocabulary for one class against the rest, by greedy set covering (Winkler 2000, section 4.2).

What has to be covered is the error. Each document is scored as if it had been left out of the counts, and a term
is taken if it removes enough of the log loss that earlier terms have left. A term that repeats what they say removes
none, so the vocabulary stays close to the independence that the model assumes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compiled import compiled
from arealink.text.terms import Sparse

Group = tuple[int, ...]

DAMPING = 0.25
"""How much of its weight a term gets during the search. Small steps keep a greedy search from overfitting."""
LEAST_GAIN = 0.5
"""The log loss, in nats, that a change has to remove."""
CANDIDATES = 4_000
PASSES = 8
TRIES = 80
"""Candidates tried in each pass."""
COVER_DEPTH = 3


class GroupEvidence(NamedTuple):
    """A group's weight for each cell over its empty one, and the held-out weight of each document that holds a term."""

    weights: Floats
    rows: Ints
    cells: Ints
    held_out: Floats


def informative(inside: Floats, holders: Floats, members: float, documents: float) -> Floats:
    """Each term's information gain about a class, times the number of documents, from how many of them hold it."""
    gain = -_entropy(inside, holders) - _entropy(members - inside, documents - holders)
    return gain + _entropy(np.array(members), np.array(documents))


def _entropy(part: Floats, total: Floats) -> Floats:
    return np.asarray(xlogy(total, total) - xlogy(part, part) - xlogy(total - part, total - part))


class Cover:
    """A search in progress: disjoint groups of terms, and each document's held-out log odds under them."""

    def __init__(self, matrix: Sparse, member: Flags, alpha: float, scale: Floats) -> None:
        """`matrix` is CSC, and `scale` multiplies each document's weight.

        Groups number the terms by their place in `self.terms`, most informative first.
        """
        inside, holders = matrix.T @ member.astype(float), np.diff(matrix.indptr).astype(float)
        gains = informative(inside, holders, int(member.sum()), len(member))
        self.terms = np.argsort(-gains.round(9), kind="stable")[:CANDIDATES]
        self.matrix, self.member, self.smoothing = matrix[:, self.terms].astype(float), member, alpha - 1
        self.scale = scale
        self.sizes = np.array([(~member).sum(), member.sum()], float)
        self.counts = np.array([holders - inside, inside])[:, self.terms]
        self._weights, self._held_out = _weights(self.counts, self.sizes[:, None] - self.counts, self.smoothing)
        self.groups: dict[Group, GroupEvidence] = {}
        self.log_odds = np.full(len(member), np.log(self.sizes[1] / self.sizes[0]))
        self._excess, self._curvature = 0.0, 0.0  # the loss's first and second derivatives in the intercept
        self._recentre()

    def holders(self, term: int) -> Ints:
        return np.asarray(self.matrix.indices[self.matrix.indptr[term] : self.matrix.indptr[term + 1]], np.int64)

    def evidence(self, group: Group) -> GroupEvidence:
        """Bit i of a cell's number is whether the group's term i is present."""
        if len(group) == 1:
            rows, (outside, inside) = self.holders(group[0]), self._held_out[:, group[0]]
            held_out = np.where(self.member[rows], inside, outside) * self.scale[rows]
            return GroupEvidence(np.array([0, self._weights[group[0]]]), rows, np.ones(len(rows), np.int64), held_out)
        every, size = np.zeros(len(self.member), np.uint8), 1 << len(group)
        for bit, term in enumerate(group):
            every[self.holders(term)] += 1 << bit
        rows = np.flatnonzero(every)
        cells = every[rows].astype(np.int64)
        place = cells + size * self.member[rows]
        counts = np.bincount(place, minlength=2 * size).reshape(2, size).astype(float)
        counts[:, 0] = self.sizes - counts.sum(axis=1)
        weights, held_out = _weights(counts, counts[:, :1], 2 * self.smoothing / size)
        return GroupEvidence(weights, rows, cells, held_out.ravel()[place] * self.scale[rows])

    def attempt(self, old: Sequence[Group], new: Group | None, least: float = LEAST_GAIN) -> bool:
        """Put a group in the place of others, if that lowers the held-out loss by more than `least`."""
        added = [self.evidence(new)] if new else []
        changes = [(one, DAMPING) for one in added] + [(self.groups[group], -DAMPING) for group in old]
        rows = changes[0][0].rows  # a new group holds the terms of those that it replaces
        log_odds = self.log_odds[rows]
        for one, step in changes:
            log_odds[slice(None) if one.rows is rows else np.searchsorted(rows, one.rows)] += step * one.held_out
        gain, excess, curvature = _change(self.log_odds[rows], log_odds, self.member[rows])
        # To second order, what refitting the intercept would win back.
        excess, curvature = excess + self._excess, curvature + self._curvature
        shift = min(max(excess / curvature, -1), 1)
        if gain + shift * (excess - shift * curvature / 2) - self._excess**2 / (2 * self._curvature) <= least:
            return False
        for group in old:
            del self.groups[group]
        if new:
            self.groups[new] = added[0]
        self.log_odds[rows], self._excess, self._curvature = log_odds, excess, curvature
        if abs(shift) > 0.05:
            self._recentre()
        return True

    def errors(self) -> Floats:
        """[4, documents]: whether outside the class, whether inside, and the loss's descent and curvature."""
        probability = expit(self.log_odds)
        descent, curvature = self.member - probability, probability * (1 - probability)
        return np.array([~self.member, self.member, descent * self.scale, curvature * self.scale**2])

    def add_terms(self) -> bool:
        """One pass: try the terms that promise most, and drop those that now do harm. Tells whether any was taken."""
        self._recentre()
        errors = self.errors()
        steps = DAMPING * self._held_out
        error, curvature = ((self.matrix.T @ (errors[:2] * values).T).T for values in errors[2:])
        intercept = (steps * curvature).sum(axis=0) ** 2 / (errors[3].sum() + 1e-3)
        promise = (steps * error - steps**2 * curvature / 2).sum(axis=0) + intercept / 2
        promise[[term for group in self.groups for term in group]] = 0
        best = np.argsort(-promise, kind="stable")[:TRIES]
        taken = [self.attempt([], (term,)) for term in best[promise[best] > LEAST_GAIN / 2].tolist()]
        for group in [group for group in self.groups if len(group) == 1]:
            self.attempt([group], None, 0)
        return any(taken)

    def finished(self) -> list[Group]:
        """The groups, in the matrix's own numbering, with single terms added until the class is covered."""
        used = [term for group in self.groups for term in group]
        favours = self.counts[1] * self.sizes[0] > self.counts[0] * self.sizes[1]
        inside = self.matrix[np.flatnonzero(self.member)]
        held = np.isin(np.arange(len(favours)), used)
        purity = self.counts[1] / np.maximum(self.counts.sum(axis=0), 1)
        added = cover(inside, COVER_DEPTH - inside @ (held & favours), purity * (favours & ~held))
        return [tuple(self.terms[list(group)].tolist()) for group in [*self.groups, *((term,) for term in added)]]

    def _recentre(self) -> None:
        for _ in range(20):
            probability = expit(self.log_odds)
            self._excess = float(probability.sum() - self.sizes[1])
            self._curvature = float(probability @ (1 - probability)) + 1e-3
            if abs(self._excess) < 0.01 * self._curvature:
                break
            self.log_odds -= np.clip(self._excess / self._curvature, -1, 1)


def cover(matrix: Sparse, wanted: Floats, worth: Floats) -> list[int]:
    """Greedy set covering: terms such that each document holds `wanted` of them, as far as the terms allow.

    Each step takes the term whose count of documents still wanting one, times its `worth`, is highest.
    """
    matrix, wanted, worth = matrix[wanted > 0].tocsc(), wanted[wanted > 0].astype(float), worth.astype(float)
    chosen: list[int] = []
    while (gains := worth * (matrix.T @ (wanted > 0).astype(float))).any():
        chosen.append(term := int(gains.argmax()))
        wanted[matrix.indices[matrix.indptr[term] : matrix.indptr[term + 1]]] -= 1
        worth[term] = 0
    return chosen


def choose_terms(matrix: Sparse, member: Flags, alpha: float, scale: Floats) -> Cover:
    search = Cover(matrix, member, alpha, scale)
    for _ in range(PASSES):
        if not search.add_terms():
            break
    return search


@compiled
def _change(before: Floats, after: Floats, member: Flags) -> tuple[float, float, float]:
    """When log odds move: the log loss removed, and the change in its two derivatives in the intercept."""
    gain = excess = curvature = 0.0
    for row in range(len(member)):
        old, new = math.exp(-abs(before[row])), math.exp(-abs(after[row]))
        sign = -1.0 if member[row] else 1.0
        gain += max(sign * before[row], 0.0) - max(sign * after[row], 0.0) + math.log((1 + old) / (1 + new))
        excess += (1.0 if after[row] > 0 else new) / (1 + new) - (1.0 if before[row] > 0 else old) / (1 + old)
        curvature += new / (1 + new) ** 2 - old / (1 + old) ** 2
    return gain, excess, curvature


def _weights(counts: Floats, empty: Floats, smoothing: float) -> tuple[Floats, Floats]:
    """From counts [2, cells]: each cell's weight, and its weight [2, cells] for a document left out of either class."""
    base = np.log(empty + smoothing)
    whole, less = np.log(counts + smoothing) - base, np.log(np.maximum(counts - 1, 0) + smoothing) - base
    held_out = np.array([whole[1] - less[0], less[1] - whole[0]])
    return whole[1] - whole[0], held_out * (counts.sum(axis=0) > 1)  # a cell of one document is unseen without it
