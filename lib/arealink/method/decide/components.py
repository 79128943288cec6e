"""What is worked out on whole components of records and edges: the collective models, the model of people, and each
edge's final probability. The tables have the columns of `COMPONENT_RECORDS` and `COMPONENT_EDGES`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Floats, Ints
from arealink.method.decide.clusters import learn_people, partition
from arealink.method.decide.collective import CollectiveModel, Evidence, features_of
from arealink.method.decide.duplicates import duplicate_probabilities, duplicate_rates
from arealink.method.decide.learn import Graph, learn, neutral
from arealink.method.decide.people import People, WeighedEdges
from arealink.method.decide.rivals import rivals_of
from arealink.method.decide.rule import SURE_ALONE
from arealink.method.decide.rules import CONFIRMED, FIRST_RULE, REJECTED, Conflicts
from arealink.method.estimate.check import Kind, of_kinds
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.table import Columns
from arealink.method.grouping import find
from arealink.method.odds import probability_of
from arealink.method.pair_tables import of_pairing
from arealink.method.tables import take, to_numpy
from arealink.spec.linkage import Spec
from arealink.spec.source import Pairing

UNDECIDED = 0.499
"""The most that an edge can claim if it is cut from its component, or is of a kind that errors do not account for:
it may go to review, but is never a link."""
SETTLED = 0.999
"""A pair that a rule settles is this likely unless something as sure speaks against it."""
CROWDED = 50
_EVIDENCE = ["log_odds", "pattern", "together", "household_status"]


def evidence_of(edges: pa.Table) -> Evidence:
    return Evidence(*(to_numpy(edges[name]) for name in _EVIDENCE))


def graph_of(pairing: Pairing, unmatched: Floats, records: pa.Table, ends: Ints, answer: Ints) -> Graph:
    """The pairing's own among some records, with edges whose `ends` [edges, 2] are rows of them all."""
    source = to_numpy(records["source"])
    rows = np.flatnonzero(own := np.isin(source, pairing.sources))
    status = pairing.slot_of(source, to_numpy(records["household_status"]))[rows]
    is_right, lacking = source[rows] != pairing.sources[0], (to_numpy(records["codes"]) == 0)[rows]
    prior = unmatched[is_right.astype(int), to_numpy(records["area"])[rows]]
    left, right = (np.cumsum(own) - 1)[ends.T]
    return Graph(rows, is_right, status, lacking, prior, left, right, answer, pairing.exclusive)


@dataclass(frozen=True)
class Weighing:
    """What the mixtures say. Lists and arrays are by pairing."""

    spec: Spec
    columns: Columns
    pools: Sequence[Pool]
    unmatched: Floats
    """As `area_priors` gives them."""

    def learn(
        self,
        saved: Sequence[CollectiveModel | None],
        rates: Floats,
        records: pa.Table,
        edges: pa.Table,
        pruned_weight: float,
    ) -> tuple[list[CollectiveModel], People | None]:
        """From a sample of whole components, with a sample of pruned edges that are each worth `pruned_weight`.

        `rates` are the share of each pairing's pairs that are matches, times the number of all records.
        """
        records = take(records, np.argsort(to_numpy(records["hash"]), kind="stable"))
        edges, conflicts = (
            take(edges, np.argsort(to_numpy(edges["hash"]))),
            Conflicts.of(self.spec, self.columns.layout, records),
        )
        learned = [
            self._learn_collective(pairing, own, records, conflicts, of_pairing(edges, pairing), pruned_weight)
            for pairing, own in zip(self.spec.pairings, saved, strict=True)
        ]
        if not self.spec.clustered:
            return learned, None
        scale = np.ones((len(self.spec.sides),) * 2)
        for pairing, collective, rate in zip(self.spec.pairings, learned, rates, strict=True):
            graph = graph_of(pairing, self.unmatched[pairing.number], records, *_NO_EDGES)
            alone = probability_of(graph.unmatched_in(collective))
            lifts = [(own.sum() + 1) / (alone[own].sum() + 1) for own in (~graph.is_right, graph.is_right)]
            scale[pairing.sources] = scale[pairing.sources[::-1]] = rate * np.prod(lifts)
        edges = take(edges, to_numpy(edges["active"]))
        weighed = self._weigh(learned, records, conflicts, edges, _rows_of(records, edges))[0]
        return learned, learn_people(to_numpy(records["source"]), conflicts, weighed.take(_in_play(weighed)), scale)

    def _learn_collective(
        self,
        pairing: Pairing,
        saved: CollectiveModel | None,
        records: pa.Table,
        conflicts: Conflicts,
        edges: pa.Table,
        pruned_weight: float,
    ) -> CollectiveModel:
        ends, answer = to_numpy(edges["ends"]), to_numpy(edges["answer"])
        ids, counts = np.unique(ends[to_numpy(edges["log_odds"]) > 0], return_counts=True)
        # One repeated row would outvote all. And what a rule forbids says nothing of the pairs that it allows.
        edges = take(edges, ~np.isin(ends, ids[counts > CROWDED]).any(axis=1) & (answer > -FIRST_RULE))
        pruned, edges = take(edges, ~to_numpy(edges["active"])), take(edges, to_numpy(edges["active"]))
        graph = graph_of(
            pairing, self.unmatched[pairing.number], records, _rows_of(records, edges), to_numpy(edges["answer"])
        )
        # Duplicates go first, or as rivals they would teach that the best pairs can be non-matches.
        plain = neutral(0, graph.lacking.shape[1])
        weight = graph.weights(to_numpy(edges["log_odds"]), plain)
        plain = replace(plain, duplicates=duplicate_rates(graph, weight, plain, conflicts))
        ends = np.stack([graph.left, graph.right], axis=1)
        duplicates = ends[duplicate_probabilities(graph, weight, plain, conflicts) >= SURE_ALONE]
        kept = np.flatnonzero(~np.isin(ends, duplicates).any(axis=1))
        graph = replace(graph, left=graph.left[kept], right=graph.right[kept], answer=graph.answer[kept])
        evidence = evidence_of(pa.concat_tables([take(edges, kept), pruned]))
        features = features_of(self.columns, self.pools[pairing.number], evidence)
        learned = learn(graph, features, pruned_weight, saved if saved and saved.corrections.size else None)
        return replace(learned, duplicates=plain.duplicates)

    def _weigh(
        self,
        collective: Sequence[CollectiveModel],
        records: pa.Table,
        conflicts: Conflicts,
        edges: pa.Table,
        rows: Ints,
    ) -> tuple[WeighedEdges, Floats, Floats]:
        """The edges by their collective models, their log odds by those, and their `duplicate_probabilities`. The edges
        of a duplicate have no weight."""
        answer, (log_odds, weight), duplicate = (
            to_numpy(edges["answer"]),
            np.zeros((2, len(rows))),
            np.zeros(rows.shape),
        )
        for pairing, learned in zip(self.spec.pairings, collective, strict=True):
            if len(own := np.flatnonzero(to_numpy(edges["pairing"]) == pairing.number)):
                evidence = evidence_of(of_pairing(edges.select([*_EVIDENCE, "pairing"]), pairing))
                log_odds[own] = features_of(self.columns, self.pools[pairing.number], evidence).log_odds(learned)
                log_odds[own] += to_numpy(edges["shift"])[own]
                graph = graph_of(pairing, self.unmatched[pairing.number], records, rows[own], answer[own])
                weight[own] = graph.weights(log_odds[own], learned)
                duplicate[own] = duplicate_probabilities(graph, weight[own], learned, conflicts)
        weight[np.isin(rows, rows[duplicate >= SURE_ALONE]).any(axis=1) & (answer != CONFIRMED)] = 0
        alone = np.where(answer != 0, answer > 0, probability_of(log_odds))
        return (
            WeighedEdges(rows[:, 0], rows[:, 1], weight, alone, answer, to_numpy(edges["worth"])),
            log_odds,
            duplicate,
        )

    def final_probabilities(
        self,
        collective: Sequence[CollectiveModel],
        people: People | None,
        unexplained: Sequence[list[Kind]],
        records: pa.Table,
        edges: pa.Table,
    ) -> dict[str, Array]:
        """The columns that `RESOLVED` adds to the edges."""
        log_odds, answer, pairing = (
            to_numpy(edges["log_odds"]).copy(),
            to_numpy(edges["answer"]),
            to_numpy(edges["pairing"]),
        )
        probability, active = np.minimum(to_numpy(edges["bound"]), UNDECIDED), np.flatnonzero(to_numpy(edges["active"]))
        linkable, duplicate = np.ones(len(edges), bool), np.zeros((len(edges), 2), np.float32)
        conflicts, own = (
            Conflicts.of(self.spec, self.columns.layout, records),
            take(edges.select([*_EVIDENCE, "answer", "pairing", "worth", "shift", "rows"]), active),
        )
        weighed, log_odds[active], duplicate[active] = self._weigh(
            collective, records, conflicts, own, to_numpy(own["rows"])
        )
        probability[active] = 0
        active, weighed = active[_in_play(weighed)], weighed.take(_in_play(weighed))
        if people is not None:
            found, cluster = partition(people, to_numpy(records["source"]), conflicts, weighed)
            probability[active], linkable[active] = found.clip(0, 1), cluster[weighed.left] == cluster[weighed.right]
        elif len(active):
            rivals = rivals_of(
                self.spec.pairings[0].exclusive, len(records), weighed.left, weighed.right, weighed.weight
            )
            probability[active] = rivals.solve(weighed.weight)
        for k, kinds in ((k, kinds) for k, kinds in enumerate(unexplained) if kinds):
            doubted = of_kinds(kinds, self.columns.levels(to_numpy(edges["pattern"]))) & (pairing == k) & (answer == 0)
            probability[doubted] = np.minimum(probability[doubted], UNDECIDED)
        sure = (answer == CONFIRMED) | ((answer > 0) & (probability >= SETTLED))
        return {
            "probability": np.where(sure, 1, probability * (answer >= 0)),
            "collective_log_odds": log_odds,
            "linkable": sure | (linkable & (answer == 0)),
            "duplicate": duplicate,
        }


_NO_EDGES = np.zeros((0, 2), np.int64), np.zeros(0, np.int8)


def _in_play(edges: WeighedEdges) -> Ints:
    """An edge with no weight matters only if it is a rejected pair, which no cluster may hold."""
    return np.flatnonzero((edges.weight > 0) | (edges.answer == REJECTED))


def _rows_of(records: pa.Table, edges: pa.Table) -> Ints:
    order = np.argsort(numbers := to_numpy(records["number"]))
    return np.asarray(order[find(numbers[order], to_numpy(edges["ends"]))])
