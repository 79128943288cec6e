"""Each edge's probability of joining one person's records, and the likeliest clusters, under the model of `People`.

Small components are summed exactly. In a larger one, clusters merge best first for as long as that makes the partition
likelier. Its probabilities then count the partitions that undo some of those merges (Heller and Ghahramani 2005,
"Bayesian Hierarchical Clustering"), that make one more, or that move one record to another cluster, perhaps in place
of one that it conflicts with.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.decide.people import People, WeighedEdges, counts_by_source, people_in
from arealink.method.decide.rules import CONFIRMED, Clusters, Conflicts
from arealink.method.decide.small_groups import SMALL, sum_partitions
from arealink.method.graph import components
from arealink.method.grouping import add_up, find, number
from arealink.method.hashing import combine
from arealink.method.odds import probability_of

ROUNDS = 3
"""Of learning the model from the partition that it gives."""
CERTAIN = 10.0
"""The log odds from which a lone record joins a cluster without being that cluster's own best choice. Otherwise a
person with many records would gain only one in a round."""
_LARGEST_GAIN = 300.0


def learn_people(source: Ints, conflicts: Conflicts, edges: WeighedEdges, scale: Floats) -> People:
    """From whole components, starting with each record beside its likeliest match."""
    likely = edges.take(np.flatnonzero((edges.alone > 0.5) & (edges.answer >= 0)))
    ends, far = np.append(likely.left, likely.right), np.append(likely.right, likely.left)
    first = conflicts.clusters(components(len(source), edges.left, edges.right))
    first.join(*_best_of(ends, far, np.tile(np.log(likely.weight), 2))[:2])
    cluster = first.cluster
    for _ in range(ROUNDS):
        cluster = partition(people_in(cluster, source, edges, scale), source, conflicts, edges)[1]
    return people_in(cluster, source, edges, scale)


def partition(people: People, source: Ints, conflicts: Conflicts, edges: WeighedEdges) -> tuple[Floats, Ints]:
    """Each edge's probability, and each record's cluster in the likeliest partition found.

    No cluster holds a conflict or a pair whose answer is no, unless labels put it there. Ties go by the records' order.
    """
    group, probability = components(len(source), edges.left, edges.right), np.empty(len(edges.left))
    in_large = np.bincount(group)[group] > SMALL
    small, large = np.flatnonzero(~in_large[edges.left]), np.flatnonzero(in_large[edges.left])
    probability[small], cluster = sum_partitions(people, source, conflicts, group, edges.take(small))
    if len(large):
        rows, place, edges = np.flatnonzero(in_large), np.cumsum(in_large) - 1, edges.take(large)
        edges = edges._replace(left=place[edges.left], right=place[edges.right])
        probability[large], merged = _large_groups(
            people, source[rows], conflicts.take(rows), place[group[rows]], edges
        )
        cluster[rows] = rows[merged]
    return probability, cluster


def _large_groups(
    people: People, source: Ints, conflicts: Conflicts, group: Ints, given: WeighedEdges
) -> tuple[Floats, Ints]:
    left, right, answer = given.left, given.right, given.answer
    edges = _Edges(left, right, people.ratios(source, given), people.support(source, given), answer < 0)
    # A confirmed pair is a link, and so joins its two clusters whole. Where those may conflict it must come first.
    first = (answer == CONFIRMED) & np.isin(group[left], np.append(group[left[answer < 0]], group[conflicts.binding]))
    merging = _Merging(people, source, conflicts.clusters(group))
    merging.clusters.join(left[first], right[first], regardless=True)
    whole, apart = _agglomerate(merging, group, edges)
    return _with_moves(merging, conflicts, whole, apart, edges), merging.clusters.cluster


@dataclass(frozen=True)
class _Edges:
    """Edges between records or, summed, between clusters."""

    left: Ints
    right: Ints
    ratio: Floats
    support: Floats
    rejected: Flags

    def take(self, rows: Flags) -> "_Edges":
        return _Edges(*(values[rows] for values in vars(self).values()))

    def summed(self, left: Ints, right: Ints) -> tuple["_Edges", Ints]:
        """One edge for each distinct (left[k], right[k]), and which of those each of these went into."""
        example, row = number(left * (right.max(initial=0) + 1) + right)
        sums = [add_up(row, values, len(example)) for values in (self.ratio, self.support, self.rejected)]
        return _Edges(left[example], right[example], sums[0], sums[1], sums[2] > 0), row


class _Sums(NamedTuple):
    """Some clusters' records of each source [clusters, sources], and the sums over the edges within each."""

    counts: Ints
    ratio: Floats
    support: Floats

    def take(self, rows: Ints) -> "_Sums":
        return _Sums(self.counts[rows], self.ratio[rows], self.support[rows])


class _Merging(NamedTuple):
    people: People
    source: Ints
    clusters: Clusters

    def sums(self, edges: _Edges) -> _Sums:
        """Of the cluster that each record names."""
        cluster = self.clusters.cluster
        within = cluster[edges.left] == cluster[edges.right]
        sums = (add_up(cluster[edges.left[within]], own[within], len(cluster)) for own in (edges.ratio, edges.support))
        return _Sums(counts_by_source(cluster, self.source, len(self.people.sizes)), *sums)

    def between(self, edges: _Edges) -> tuple[_Edges, Floats, Ints]:
        """The pairs of clusters that edges join, the `_gain` of each, and the pair of each edge that is not within
        one."""
        first, second = self.clusters.cluster[edges.left], self.clusters.cluster[edges.right]
        crossing, sums = first != second, self.sums(edges)
        pairs, row = edges.take(crossing).summed(
            np.minimum(first, second)[crossing], np.maximum(first, second)[crossing]
        )
        gain = _gain(self.people, pairs, sums.take(pairs.left), sums.take(pairs.right))
        return pairs, np.where(self.clusters.conflict(pairs.left, pairs.right), -np.inf, gain), row


def _gain(people: People, edges: _Edges, first: _Sums, second: _Sums) -> Floats:
    """The log odds of merging each edge's two clusters.

    The new spanning trees are counted as if the pairs within each cluster, and those between them, were all alike.
    """
    gain = people.log_weight(first.counts + second.counts, first.support + second.support + edges.support)
    sizes = first.counts.sum(axis=1), second.counts.sum(axis=1)
    for own, size, other in ((first, *sizes), (second, *sizes[::-1])):
        relative = edges.ratio * (size - 1) / np.maximum(2 * own.ratio * other, 1e-200)
        gain += (size - 1) * np.log1p(np.minimum(relative, 1) * other / np.maximum(size, 1))
        gain -= people.log_weight(own.counts, own.support)
    return np.where(edges.rejected, -np.inf, gain + np.log(np.maximum(edges.ratio, 1e-300)))


def _agglomerate(merging: _Merging, group: Ints, edges: _Edges) -> tuple[Floats, Floats]:
    """Merge in rounds. Returns the probability that each cluster is whole, and the probability that undoing merges
    parts each edge's records."""
    records, cluster, rounds = len(group), merging.clusters.cluster, []
    whole, apart = np.ones(records), (cluster[edges.left] != cluster[edges.right]).astype(float)
    while len(edges.left):
        pairs, gain, _ = merging.between(edges)
        a, b = pairs.left[gain > 0], pairs.right[gain > 0]
        own, other, gain = _best_of(np.append(a, b), np.append(b, a), np.tile(gain[gain > 0], 2))
        best, wary = np.full(records, -1), np.zeros(records, bool)
        best[own] = other
        wary[pairs.left[pairs.rejected]] = wary[pairs.right[pairs.rejected]] = True
        lone = (np.bincount(cluster)[own] == 1) & (gain > CERTAIN) & ~wary[own]
        joins = np.flatnonzero(((best[other] == own) & (own < other)) | (lone & (best[other] != own)))
        joins = joins[merging.clusters.join(own[joins], other[joins])]
        own, other, least = own[joins], other[joins], np.full(records, np.inf)
        np.minimum.at(least, cluster[own], gain[joins] + np.log(whole[own] * whole[other]))
        whole = np.where(least < np.inf, probability_of(least), whole)
        # From here on one edge stands for all those between two clusters, or within one, so that rounds get shorter.
        first, second = cluster[edges.left], cluster[edges.right]
        edges, row = edges.summed(np.minimum(first, second), np.maximum(first, second))
        grown = (edges.left == edges.right) & (least < np.inf)[edges.left]
        going = np.bincount(group[own], minlength=records)[group[edges.left]] > 0
        rounds.append((row, np.where(grown, probability_of(-least[edges.left]), 1), going))
        edges = edges.take(going)
    later = np.ones(0)
    for row, undone, going in reversed(rounds):
        undone[going] *= later
        later = undone[row]
    return whole, apart * later


def _with_moves(merging: _Merging, conflicts: Conflicts, whole: Floats, apart: Floats, edges: _Edges) -> Floats:
    """Each edge's probability, given also the merges that were not made and each record's moves to other clusters."""
    cluster = merging.clusters.cluster
    records, within = len(cluster), cluster[edges.left] == cluster[edges.right]
    both = _Edges(*(np.tile(values, 2) for values in vars(edges).values()))
    ties, row = both.summed(np.append(edges.left, edges.right), cluster[np.append(edges.right, edges.left)])
    stays, moves = _moves(merging, conflicts, merging.sums(edges), ties)
    moves, staying = moves[row].reshape(2, -1), (stays[edges.left], stays[edges.right])
    # In a cluster of two, that one record is displaced and that the other moves are the same event.
    keyed = (np.bincount(cluster)[cluster[edges.left]] == 2) & merging.clusters.keys[cluster[edges.left]].any(axis=1)
    probability = (1 - apart) * np.where(keyed, np.minimum(*staying), np.multiply(*staying))

    pairs, gain, pair = merging.between(edges)
    odds = np.exp(gain.clip(max=_LARGEST_GAIN)) * whole[pairs.left] * whole[pairs.right]
    rivals = add_up(pairs.left, odds, records) + add_up(pairs.right, odds, records)
    merges = odds / (1 + rivals[pairs.left] + rivals[pairs.right] - odds)
    moved = np.maximum(moves[0] * staying[1], moves[1] * staying[0])
    probability[~within] = np.maximum(merges[pair], np.where(keyed, moves.max(axis=0), moved)[~within])
    return np.asarray(probability)


def _moves(merging: _Merging, conflicts: Conflicts, sums: _Sums, ties: _Edges) -> tuple[Floats, Floats]:
    """The probability that each record is in no other cluster than its own, and that of each of the `ties`: a record
    and a cluster that it has edges to, in order.

    A record that enters a cluster displaces the one that has its key there, which is then alone or takes its place.
    """
    (people, source, clusters), record, records = merging, ties.left, len(merging.source)
    cluster, own = clusters.cluster, clusters.cluster[record] == ties.right
    keyed = np.flatnonzero(conflicts.key)
    keyed = keyed[np.argsort(held := combine(cluster[keyed] + 1, conflicts.key[keyed]))]
    leaver = np.where(
        own, record, np.append(keyed, -1)[find(np.sort(held), combine(ties.right + 1, conflicts.key[record]))]
    )
    ratio, support = (add_up(record, values * own, records + 1) for values in (ties.ratio, ties.support))
    one, entered = np.eye(len(people.sizes) + 1, len(people.sizes), dtype=np.int64), sums.take(ties.right)
    rest = _Sums(
        entered.counts - one[np.append(source, -1)[leaver]],
        entered.ratio - ratio[leaver],
        entered.support - support[leaver],
    )
    gain = _gain(people, ties, _Sums(one[source[record]], 0 * ties.ratio, 0 * ties.ratio), rest)
    passed = (conflicts.low[record] > clusters.high[ties.right]) | (clusters.low[ties.right] > conflicts.high[record])
    odds = np.exp(gain.clip(max=_LARGEST_GAIN)) * (own | ~passed.any(axis=1)) * rest.counts.any(axis=1)

    # Odds are against the record's being alone.
    staying, displacing = 1 + add_up(record, odds * own, records), np.flatnonzero(~own & (leaver >= 0))
    displaced, mover = leaver[displacing], record[displacing]
    back = find(record * records + ties.right, displaced * records + cluster[mover])
    pushed = add_up(displaced, odds[displacing] / staying[mover], records)
    odds[displacing] *= (1 + np.append(odds, 0)[back]) / staying[displaced]
    total = staying + add_up(record, odds * ~own, records) + pushed
    return staying / total, odds / total[record]


def _best_of(ends: Ints, far: Ints, worth: Floats) -> tuple[Ints, Ints, Floats]:
    """Each distinct end, with the far end and the worth of its best entry, best first. Rounding lets equals tie."""
    order = np.lexsort((np.maximum(ends, far), np.minimum(ends, far), -worth.astype(np.float32)))
    best = order[np.sort(np.unique(ends[order], return_index=True)[1])]
    return ends[best], far[best], worth[best]
