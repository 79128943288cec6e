"""The model of which records are the same person.

The unknown is a partition of the records, and a partition is as likely as the product of its clusters' weights. The
weight of a cluster of k records, against their being k people, has three factors:

- how common people are who have so many records in each source;
- its k - 1 pieces of evidence: the product of the likelihood ratios along a spanning tree, averaged over all the trees;
- its support. Most pairs of one person's records are likely matches on their own, so a cluster that only a few pairs
  hold together is unlikely, however strong those are. This is a composite likelihood, tempered to k - 2 observations.

A cluster that holds a conflict, such as two records of a source that lists people once, has no weight. So with two such
sources a cluster is one edge, its weight is that of `edge_weights`, and a partition is a matching.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.decide.priors import LEAST_UNMATCHED
from arealink.method.grouping import add_up, find
from arealink.method.odds import log_odds_of

PRIOR_PEOPLE, PRIOR_UNSUPPORTED = 10.0, 0.1
"""Before any cluster is seen, by ten people's worth: being in one source says nothing of being in another, and a tenth
of a person's pairs are unlikely alone."""


class WeighedEdges(NamedTuple):
    """Edges between the rows `left` and `right` of some records."""

    left: Ints
    right: Ints
    weight: Floats
    """As `edge_weights` gives it."""
    alone: Floats
    """The probability of a match, before any other edge is looked at."""
    answer: Ints
    worth: Floats
    """How many edges each stands for."""

    def take(self, rows: Ints) -> "WeighedEdges":
        return WeighedEdges._make(values[rows] for values in self)


@dataclass(frozen=True)
class People:
    """Counts are of the records that this was learned from. Matrices are [sources, sources], and symmetric."""

    sizes: Floats
    """[sources, sizes]: how many people have each number of records in a source, from 0 up."""
    present_in: Ints
    people: Floats
    """Sets of sources, as bits and in order, and how many people have records in just those."""
    scale: Floats
    """What an edge's weight is to be divided by, to leave its likelihood ratio over the number of all records."""
    unsupported: Floats
    """The share of one person's pairs that are unlikely alone."""
    usual_support: Floats
    """The mean of `support` over one person's pairs."""

    def ratios(self, source: Ints, edges: WeighedEdges) -> Floats:
        return np.asarray(edges.worth * edges.weight / self.scale[source[edges.left], source[edges.right]])

    def support(self, source: Ints, edges: WeighedEdges) -> Floats:
        """What each edge adds to its cluster's support. A pair that is no edge adds 0."""
        unsupported = self.unsupported[source[edges.left], source[edges.right]]
        return np.asarray(edges.worth * np.log1p((1 / unsupported - 1) * edges.alone))

    def log_weight(self, counts: Ints, support: Floats | float) -> Floats:
        """The log weight of clusters with these `counts` [clusters, sources] of records and this summed `support`, but
        for the sum over their spanning trees."""
        size = counts.sum(axis=1)
        usual, most = (
            ((counts @ each - each.diagonal()) * counts).sum(axis=1) / 2
            for each in (self.usual_support, -np.log(self.unsupported))
        )
        support = np.minimum(support, most)  # a few thinned edges may stand for more pairs than a small cluster has
        log_factorial = np.log(np.arange(counts.max(initial=0) + 1).clip(1)).cumsum()
        prior = self._log_share(counts) - counts @ self._alone + log_factorial[counts.astype(np.int64)].sum(axis=1)
        return np.asarray(prior - (size - 2) * np.log(np.maximum(size, 1)) + tempering(size) * (support - usual))

    def _log_share(self, counts: Ints) -> Floats:
        """The log of how many people have just these counts, for each record of any source."""
        (shares, step), present, sources = self._by_size, counts > 0, np.arange(counts.shape[1])
        within = shares[sources, np.minimum(counts, shares.shape[1] - 1)] + step * np.maximum(
            counts - shares.shape[1] + 1, 0
        )
        listed = self.sizes[:, 1:].sum(axis=1)
        rate = (listed + 1) / (self.people.sum() + 2)
        independent = np.exp(present @ log_odds_of(rate) + np.log1p(-rate).sum()) / (1 - np.prod(1 - rate))
        people = np.append(self.people, 0)[find(self.present_in, present @ (1 << sources))] + PRIOR_PEOPLE * independent
        people = np.maximum(people, (present.sum(axis=1) == 1) * LEAST_UNMATCHED * (present @ listed))
        records = (self.sizes @ np.arange(self.sizes.shape[1])).sum() + PRIOR_PEOPLE
        return np.asarray(np.log(people / records) + within.sum(axis=1))

    @cached_property
    def _alone(self) -> Floats:
        return self._log_share(np.eye(len(self.sizes), dtype=np.int64))

    @cached_property
    def _by_size(self) -> tuple[Floats, Floats]:
        """The log of the share of a source's people who have each number of records there, and what each further record
        adds to the last.

        The probability that a person with k records has another is drawn toward that for k - 1, by k people's worth.
        """
        at_least = np.pad(np.cumsum(self.sizes[:, ::-1], axis=1)[:, ::-1], [(0, 0), (0, 2)]).T
        shares, more, reached = np.zeros_like(at_least[:-1]), np.full(len(self.sizes), 0.5), np.zeros(len(self.sizes))
        for size in range(1, len(shares)):
            more = (at_least[size + 1] + size * more) / (at_least[size] + size)
            shares[size], reached = reached + np.log1p(-more), reached + np.log(more)
        return shares.T, np.log(more)


def tempering(size: Ints) -> Floats:
    """What the summed support of a cluster of this size counts for."""
    return np.asarray(np.maximum(size - 2, 0) / np.maximum(size * (size - 1) / 2, 1))


def counts_by_source(cluster: Ints, source: Ints, sources: int) -> Ints:
    """[records, sources]: the records of the cluster that each record names."""
    return np.bincount(cluster * sources + source, minlength=len(cluster) * sources).reshape(-1, sources)


def people_in(cluster: Ints, source: Ints, edges: WeighedEdges, scale: Floats) -> People:
    """The model that fits one partition, given as each record's `cluster`, of records with these edges."""
    sources = len(scale)
    counts = counts_by_source(cluster, source, sources)
    size = counts.sum(axis=1)
    edges = edges.take(np.flatnonzero((cluster[edges.left] == cluster[edges.right]) & (size[cluster[edges.left]] > 2)))
    # Each person counts once, however many records they have, unless only a sample of their edges is here.
    share = np.where(size > 2, 2 / np.maximum(size * (size - 1), 1), 0)
    share[cluster[edges.left[edges.worth > 1]]] = 0
    pairs = (counts.T * share) @ counts
    np.fill_diagonal(pairs, (pairs.diagonal() - share @ counts) / 2)

    def mean(values: Floats, prior: Floats | float) -> Floats:
        cell = source[edges.left].astype(np.int64) * sources + source[edges.right]
        sums = add_up(cell, share[cluster[edges.left]] * values, sources**2).reshape(sources, sources)
        return np.asarray((sums + sums.T - np.diag(sums.diagonal()) + PRIOR_PEOPLE * prior) / (pairs + PRIOR_PEOPLE))

    counts, unsupported = counts[size > 0], 1 - mean(edges.alone, 1 - PRIOR_UNSUPPORTED)
    sizes = np.array([np.bincount(own, minlength=counts.max(initial=1) + 1) for own in counts.T], float)
    present_in, people = np.unique((counts > 0) @ (1 << np.arange(sources)), return_counts=True)
    found = People(sizes, present_in, people.astype(float), scale, unsupported, 0 * scale)
    usual = mean(found.support(source, edges), -(1 - PRIOR_UNSUPPORTED) * np.log(unsupported))
    return replace(found, usual_support=usual)
