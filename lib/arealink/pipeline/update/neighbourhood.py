"""Linking a batch to the standing records near it, in memory. An update and a search both do this.

`probe` compares the batch with one part of a run. `relink` then takes the groups that the batch touches through the
steps by which a full run scores and resolves a partition.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from arealink.engines import Dataset, Inputs, Output
from arealink.method.arrays import Array, Flags, Floats, Hashes, Ints
from arealink.method.blocking import pass_keys
from arealink.method.compare.encode import all_codes
from arealink.method.compare.rarity import with_rarity
from arealink.method.decide.batches import shift_of
from arealink.method.decide.collective import CollectiveModel
from arealink.method.decide.components import Weighing
from arealink.method.decide.people import People
from arealink.method.decide.rules import CONFIRMED, Conflicts, answers
from arealink.method.estimate.check import Kind
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.table import Columns
from arealink.method.frequency import with_bands
from arealink.method.graph import components
from arealink.method.grouping import distinct_sorted, find, number
from arealink.method.hashing import among_hashes, combine, hash_text, lots_of
from arealink.method.households import dwellings, find_households
from arealink.method.linkage_model import pair_log_odds
from arealink.method.pair_tables import TaskPairs, compared_columns
from arealink.method.partitions import LOCALITY_RECORDS, ROW_BITS, Partitions
from arealink.method.tables import table_of, take, to_numpy, with_columns
from arealink.pipeline.resolve import propose_pairs, resolve_components, score_proposals
from arealink.pipeline.score.edges import Scoring, no_edges, picked_edges, without
from arealink.pipeline.score.prune import lower_bounds, prune, upper_bounds
from arealink.pipeline.score.regroup import gather_components
from arealink.schemas import (
    AREA_TABLES,
    COMPARED_ONLY,
    COMPONENT_EDGES,
    COMPONENT_RECORDS,
    PARTITIONS,
    PICKED,
    RESOLVED,
)
from arealink.schemas.stages import Standardised
from arealink.spec.source import Pairing


def as_batch(scoring: Scoring, known: Standardised, encoded: pa.Table, partition: int, origin: Ints) -> pa.Table:
    """New records as rows of `PARTITIONS`, numbered as if they were this partition.

    A value's band here counts only the batch's households. Where a standing record has it too, that record's is used.
    """
    layout, codes = scoring.layout, to_numpy(encoded["codes"])
    area = np.full(len(encoded), -1, np.int32) if layout.area is None else known.area_of(codes[:, layout.area])
    records = with_columns(encoded, hash=hash_text(encoded["id"]), area=area, origin=origin)
    household, locality = _households(scoring, records), area.astype(np.int64) % (len(known.areas) + 1)
    standing, first = known.records.max(axis=0).clip(max=LOCALITY_RECORDS), partition << ROW_BITS
    records = with_bands(layout, records, known.common, locality, household, standing)
    records = with_columns(records, number=first + np.arange(len(records)), household=first + household)
    return with_rarity(layout, records, known.vocabularies)


def _within(records: pa.Table) -> tuple[Hashes, Hashes, Hashes | None]:
    """What `dwellings` takes: the codes, what keeps sources and areas apart, and any household key."""
    given = to_numpy(records["household_key"]) if "household_key" in records.column_names else None
    return to_numpy(records["codes"]), combine(to_numpy(records["area"]) + 2, to_numpy(records["source"]) + 1), given


def _households(scoring: Scoring, records: pa.Table) -> Ints:
    repeats = ~np.array(scoring.spec.once)[to_numpy(records["source"])]
    return find_households(scoring.layout, *_within(records), repeats)


def lookup_keys(scoring: Scoring, records: pa.Table) -> list[Hashes]:
    """The columns of keys by which a batch finds standing records: each pass's, and then each dwelling's."""
    return [*pass_keys(scoring.layout, all_codes(records)).T, *dwellings(scoring.layout, *_within(records))]


@dataclass(frozen=True)
class Linker:
    """A run's model, and a batch of one source's records from `as_batch`."""

    scoring: Scoring
    pools: Sequence[Pool]
    area_tables: pa.Table
    """At least for the batch's areas, and for those of the records that `relink` is given."""
    collective: Sequence[CollectiveModel]
    people: People | None
    unexplained: Sequence[list[Kind]]
    batch: pa.Table
    source: int
    partition: int
    """The one after the run's last, in which the batch is numbered."""

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.scoring.layout)

    @cached_property
    def keys(self) -> Hashes:
        return distinct_sorted(self.batch_keys[self.batch_keys != 0])

    @cached_property
    def batch_keys(self) -> Hashes:
        """[kinds of key, records]"""
        return np.array(lookup_keys(self.scoring, self.batch))

    @property
    def pairings(self) -> list[Pairing]:
        return [each for each in self.scoring.spec.pairings if self.source in each.sources]

    def probe(self, records: pa.Table, rows: Ints) -> tuple[pa.Table, Ints, Ints]:
        """Compare the batch with some `rows` of standing records.

        Returns the edges, the records that were in any pair, and the standing records in the batch's dwellings.
        """
        layout, source = self.scoring.layout, to_numpy(records["source"])[rows]
        partners = [each.sources[each.sources[0] == self.source] for each in self.pairings]
        others, own = rows[np.isin(source, partners)], rows[source == self.source]
        keys = pass_keys(layout, all_codes(records).take(others, axis=0)).T
        shared = among_hashes(keys, self.keys)
        near = take(records.select([*compared_columns(records).column_names, "hash"]), others[shared.any(axis=0)])
        batch = take(self.batch, among_hashes(self.batch_keys, distinct_sorted(keys[shared])).any(axis=0))
        slim = records.select(
            [name for name in ("codes", "source", "area", "household_key") if name in records.column_names]
        )
        addresses = list(dwellings(layout, *_within(take(slim, own))))
        housemates = own[
            among_hashes(np.array(addresses, np.uint64).reshape(len(addresses), len(own)), self.keys).any(axis=0)
        ]
        both = pa.concat_tables([near, batch.select(near.column_names)]).combine_chunks()
        return *self._compare(both, np.arange(len(both)) >= len(near), False), to_numpy(records["number"])[housemates]

    def probe_itself(self) -> tuple[pa.Table, Ints]:
        """The same for the batch's pairs among themselves."""
        return self._compare(self.batch, np.ones(len(self.batch), bool), True)

    def _compare(self, records: pa.Table, new: Flags, among_new: bool) -> tuple[pa.Table, Ints]:
        spec, layout, every = self.scoring.spec, self.scoring.layout, np.full(len(records), -1).astype(np.uint32)
        edges, compared = [no_edges(layout)], np.zeros(len(records), bool)
        pairings = [each for each in self.pairings if each.within or not among_new] * bool(
            new.any() and (among_new or not new.all())
        )
        if pairings:
            records = with_columns(records, as_left=every, as_right=every, lot=lots_of(to_numpy(records["hash"])))
            task, conflicts = TaskPairs(layout, records), Conflicts.of(spec, layout, records)
        for pairing in pairings:
            # Within a source the batch has the higher numbers, and so is on the right.
            right = new == (pairing.sources[1] == self.source)
            passes = [each for each in task.of(pairing, right if among_new else ~right, right) if len(each[1].tiles)]
            if not passes:
                continue
            counts = [task.comparer.count(pairs, similarities) for _, pairs, similarities in passes]
            join = np.repeat(np.arange(len(passes)), [len(own.key) for own in counts])
            first = np.array([p for p, *_ in passes], np.int8)[join]
            area, pattern, key = (
                np.concatenate([getattr(own, name) for own in counts]) for name in ("area", "pattern", "key")
            )
            log_odds = self.log_odds(np.full(len(key), pairing.number), np.stack([area, area], axis=1), first, pattern)
            wanted = self.scoring.wanted(pairing.number, area, self.columns.levels(pattern), log_odds)
            for k, (p, pairs, similarities) in enumerate(passes):
                compared[pairs.left] = compared[pairs.right] = True
                if (own := wanted & (join == k)).any():
                    found = picked_edges(
                        spec, task, conflicts, pairing, p, pairs, similarities, key[own], log_odds[own]
                    )
                    edges += [table for table, _ in found]
        return pa.concat_tables(edges), to_numpy(records["number"])[compared & new]

    def log_odds(self, pairing: Ints, areas: Ints, passes: Ints, pattern: Array) -> Floats:
        return pair_log_odds(self.columns, self.pools, self.area_tables, pairing, areas, passes, pattern)

    def relink(
        self, standing: pa.Table | None, edges: pa.Table, compared: Ints, labelled: pa.Table | None, usual: float | None
    ) -> tuple[pa.Table, pa.Table]:
        """Link the batch with whole groups of `standing` records, as partition 0. The batch's rows come last.

        `edges` are those from `carried` and from probing, and `labelled` replace all earlier labels. Given the
        `usual` share of records that have a match, the batch's own share is learned. Returns rows of
        `COMPONENT_RECORDS` and of `RESOLVED`.
        """
        spec, layout, names = self.scoring.spec, self.scoring.layout, self.batch.column_names
        records = self.batch
        if standing is not None:
            standing = take(standing, np.argsort(to_numpy(standing["number"])))
            compared = np.append(compared, to_numpy(standing["number"])[to_numpy(standing["compared"])])
            records = pa.concat_tables([standing.select(names), records]).combine_chunks()
        numbers, first_new = to_numpy(records["number"]), len(records) - len(self.batch)
        edges = _renumbered(edges, numbers)
        if labelled is not None:
            was = np.abs(answer := to_numpy(edges["answer"])) == CONFIRMED
            ruled = answers(
                spec, layout, Conflicts.of(spec, layout, records), to_numpy(records["codes"]), to_numpy(edges["ends"])
            )
            edges = take(
                with_columns(edges, answer=np.where(was, ruled, answer)), ~was | (to_numpy(edges["passes"]) >= 0)
            )
            labelled = _renumbered(labelled, numbers)
            edges = pa.concat_tables([without(edges, labelled), labelled])
        rows = np.arange(len(records))
        records = with_columns(records, number=rows, household=self._joined_households(records, first_new))
        tables = {PARTITIONS.name: records, PICKED.name: edges, AREA_TABLES.name: self.area_tables}
        tables[COMPARED_ONLY.name] = table_of(number=find(numbers, compared))
        steps = [partial(each, self.scoring) for each in (lower_bounds, upper_bounds, prune)]
        _perform(tables, *steps, partial(gather_components, 0.0))
        if spec.model.households:
            one = Partitions(np.ones(self.scoring.prior.shape[1], int), np.zeros(self.scoring.prior.shape[1], int))
            _perform(
                tables, partial(propose_pairs, spec, layout, one), partial(score_proposals, self.columns, self.pools)
            )
        weighing = Weighing(spec, self.columns, self.pools, self.scoring.unmatched)
        resolve = partial(
            resolve_components, partial(weighing.final_probabilities, self.collective, self.people, self.unexplained)
        )
        _perform(tables, resolve)
        if usual is not None and len(self.batch):
            shift = shift_of(known_before(tables[RESOLVED.name], first_new, len(records)), usual)
            own = tables[COMPONENT_EDGES.name]
            across = (to_numpy(own["ends"]) >= first_new).sum(axis=1) == 1
            tables[COMPONENT_EDGES.name] = with_columns(own, shift=to_numpy(own["shift"]) + np.float32(shift) * across)
            _perform(tables, resolve)
        return tables[COMPONENT_RECORDS.name], tables[RESOLVED.name]

    def _joined_households(self, records: pa.Table, first_new: int) -> Ints:
        """Households stay as they are, but that new records join them."""
        example, before = number(to_numpy(records["household"]))
        now, rows = _households(self.scoring, records), np.arange(len(records))
        joined = np.flatnonzero(np.isin(now, now[first_new:]))
        return components(
            len(rows), np.append(rows[:first_new], joined), np.append(example[before][:first_new], now[joined])
        )


def carried(resolved: pa.Table) -> pa.Table:
    """Rows of `RESOLVED` as they were picked. Households will propose theirs again."""
    return take(resolved.select(PICKED.columns), ~to_numpy(resolved["proposed"]))


def known_before(resolved: pa.Table, first_new: int, records: int) -> Floats:
    """For each record from the row `first_new` on, the probability of its likeliest pair with an earlier row."""
    rows, known = to_numpy(resolved["ends"]), np.zeros(records)
    across = (rows >= first_new).sum(axis=1) == 1
    np.maximum.at(known, rows.max(axis=1)[across], to_numpy(resolved["probability"])[across])
    return known[first_new:]


def _renumbered(edges: pa.Table, numbers: Ints) -> pa.Table:
    """With rows of `numbers` for ends. An edge goes if one of its records is not among them."""
    ends = find(numbers, to_numpy(edges["ends"]))
    return take(with_columns(edges, ends=ends), (ends >= 0).all(axis=1))


def _perform(tables: dict[str, pa.Table], *works: Callable[[int, Inputs], Iterable[Output]]) -> None:
    """Run each step's work as the only task, and add the tables that it makes."""
    for work in works:
        made = defaultdict(list)
        for output in (each for given in work(0, Inputs(dict(tables))) for each in given.by_task()):
            if isinstance(output.of, Dataset):
                made[output.of.name].append(output.value)
        tables |= {name: pa.concat_tables(some) for name, some in made.items()}
