"""Searching a finished run for the people that one record could be. It reads the run and changes nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines.datasets import Part
from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.method.arrays import Floats, Ints
from arealink.method.decide.cutoffs import FLOOR
from arealink.method.groups import in_groups_of, live_rows, whole_groups
from arealink.method.linkage_model import log_odds_by_field
from arealink.method.odds import probability_of
from arealink.method.pair_tables import level_columns
from arealink.method.partitions import ROW, ROW_BITS
from arealink.method.tables import take, to_numpy
from arealink.pipeline.update import source_number
from arealink.pipeline.update.groups import groups_in
from arealink.pipeline.update.neighbourhood import Linker, lookup_keys
from arealink.pipeline.update.standing import Standing
from arealink.runs.finished import Finished
from arealink.runs.lookup import field_as_written
from arealink.runs.ownership import FORMAT, SUMMARY
from arealink.search.keys import KeyIndex, hashed
from arealink.search.query import as_records

_ATTEMPTS = 5


@dataclass(frozen=True)
class Evidence:
    """What one field adds to the log2 odds, given the fields before it."""

    field: str
    level: str
    weight: float


@dataclass(frozen=True)
class Match:
    """A person that the record could be, with that person's record that is most like it."""

    cluster: str
    probability: float
    side: str
    id: str
    values: dict[str, str]
    weight: float
    pair_probability: float
    """Of the two records alone. `weight` is the sum of the `explanation`."""
    explanation: tuple[Evidence, ...]


@dataclass(frozen=True)
class _Part:
    records: pa.Table
    edges: pa.Table
    members: pa.Table
    keys: KeyIndex

    @cached_property
    def live(self) -> Any:
        return np.bincount(live_rows(self.records, self.members), minlength=len(self.records)) > 0


@dataclass(frozen=True)
class _Revision:
    """One revision of a run. Its files are open, so it can be searched even after an update has removed them."""

    stamp: tuple[int, int]
    standing: Standing
    parts: dict[Part, _Part]
    values: dict[int, pa.Table]


@dataclass
class Searcher:
    """A finished run, open for searching. Each search sees the run as the last update left it."""

    place: str
    _revision: _Revision | None = field(default=None, repr=False)

    @property
    def summary(self) -> dict[str, Any]:
        """summary.json."""
        return self.current().standing.run.summary

    def search(self, record: Mapping[str, Any], *, source: str | None = None, limit: int = 10) -> list[Match]:
        """The people whom a record is likely to be, likeliest first, down to a probability of 0.01.

        `record` maps some of a source's columns to values. With a `source`, the probabilities are those that an update
        of that source would give it. With none, it may also be someone whom its source already lists.
        """
        now = self.current()
        spec, best = now.standing.run.spec, dict[str, tuple[float, Linker, pa.Table, pa.Table]]()
        for own, encoded in as_records(now.standing, record, None if source is None else source_number(spec, source)):
            linker = now.standing.linker(encoded, np.zeros(1, np.int64), own)
            for cluster, probability, partner, edge in _people(now, linker, again=source is None and spec.once[own]):
                if probability > best.get(cluster, (FLOOR,))[0]:
                    best[cluster] = probability, linker, partner, edge
        chosen = sorted(best, key=lambda cluster: (-best[cluster][0], cluster))[:limit]
        return [_match(now, cluster, *best[cluster]) for cluster in chosen]

    def current(self) -> _Revision:
        """An update may publish while this reads, and then it reads again."""
        for attempt in range(_ATTEMPTS):
            stamp = Folder.at(self.place).stamp_of(SUMMARY)
            if self._revision is not None and self._revision.stamp == stamp:
                return self._revision
            try:
                self._revision = self._read(stamp)
                return self._revision
            except InputError:
                if stamp == Folder.at(self.place).stamp_of(SUMMARY) and (stamp[0] or attempt):
                    raise
        raise InputError(f"{self.place} keeps changing. Search again when its updates have ended")

    def _read(self, stamp: tuple[int, int]) -> _Revision:
        run = Finished.at(self.place)
        if run.summary["format"] < FORMAT:
            raise InputError(f"{self.place} is of an earlier release. First run: arealink update {self.place}")
        standing, index, parts = Standing.of(run), run.index, {}
        for part in index.records.parts:
            records, members = index.records.read(part), index.members.of_task(part.task)
            known = self._revision and self._revision.parts.get(part)
            keys = known.keys if known else KeyIndex.of(lookup_keys(standing.scoring, records))
            parts[part] = _Part(records, index.edges.of_task(part.task), members, keys)
        return _Revision(stamp, standing, parts, {part.task: index.values.read(part) for part in index.values.parts})


def _people(now: _Revision, linker: Linker, *, again: bool) -> Iterator[tuple[str, float, pa.Table, pa.Table]]:
    """Each person with a record that has an edge to the new one: the probability, that record, and the edge."""
    wanted, parts = hashed(linker.keys), list(now.parts.values())
    rows = [(part, own[part.live[own]]) for part in parts if len(own := part.keys.rows(wanted))]
    if not rows:
        return
    near = pa.concat_tables(
        [take(part.records.select(linker.batch.drop_columns("household").column_names), own) for part, own in rows]
    ).combine_chunks()
    probed, compared, housemates = linker.probe(near, np.arange(len(near)))
    if not len(probed):
        return

    def reach(numbers: Ints) -> Ints:
        return np.concatenate([to_numpy(own.members["number"])[in_groups_of(own.members, numbers)] for own in parts])

    numbers = whole_groups(np.append(to_numpy(probed["ends"]), housemates), reach)
    found = [
        groups_in(own.records, own.edges, own.members, numbers)
        for own in parts
        if in_groups_of(own.members, numbers).any()
    ]
    standing = pa.concat_tables([records for records, _ in found]).sort_by("number")
    edges = pa.concat_tables([probed, *(own.select(probed.column_names) for _, own in found)]).combine_chunks()
    edges = linker.relink(standing, edges, compared, None, None)[1]
    ends = to_numpy(edges["ends"])
    own = np.flatnonzero(ends.max(axis=1) == len(standing))
    own = own[np.argsort(-to_numpy(edges["log_odds"])[own], kind="stable")]
    far, clusters = ends[own].min(axis=1), np.array(standing["cluster"].to_pylist(), object)
    people, closest, person = np.unique(clusters[far], return_index=True, return_inverse=True)
    repeats = to_numpy(edges["duplicate"])[own, ends[own].argmax(axis=1)]
    probability = np.zeros(len(people))
    np.maximum.at(probability, person, np.maximum(to_numpy(edges["probability"])[own], repeats))
    if again:
        listed = np.isin(people, clusters[to_numpy(standing["source"]) == linker.source])
        allowed = to_numpy(edges["answer"])[own[closest]] >= 0
        probability += _left_over(
            probability, np.exp(to_numpy(edges["log_odds"])[own[closest]].clip(max=300)) * listed * allowed
        )
    for cluster, p, k in zip(people.tolist(), probability.tolist(), closest.tolist(), strict=True):
        yield cluster, min(p, 1.0), standing.slice(far[k], 1), edges.slice(own[k], 1)


def _left_over(probability: Floats, odds: Floats) -> Floats:
    """If the record is none of these people as a new one of its source, it may be one whom the source already lists."""
    return np.asarray(max(1 - probability.sum(), 0) * odds / (1 + odds.sum()))


def _match(now: _Revision, cluster: str, probability: float, linker: Linker, record: pa.Table, edge: pa.Table) -> Match:
    layout, (source, origin) = linker.scoring.layout, (record[name][0].as_py() for name in ("source", "origin"))
    side, row = linker.scoring.spec.sides[source], now.values[origin >> ROW_BITS].slice(origin & ROW, 1)
    pairing, areas, passes, pattern = (to_numpy(edge[name]) for name in ("pairing", "areas", "passes", "pattern"))
    log_odds = log_odds_by_field(linker.columns, linker.pools, linker.area_tables, pairing, areas, passes, pattern)
    prior = linker.scoring.prior[pairing[0], next((area for area in areas[0] if area >= 0), -1)]
    levels = [column[0].as_py() for column in level_columns(layout, pattern).values()]
    steps = ["pass", *layout.names], [layout.pass_names[passes[0]] if passes[0] >= 0 else "household", *levels]
    weights = (np.diff(log_odds, prepend=prior) / np.log(2)).tolist()
    return Match(
        cluster=cluster,
        probability=probability,
        side=side,
        id=record["id"][0].as_py(),
        values={
            each.name: field_as_written(each.field, own, side, row)[0].as_py()
            for each, own in layout.read_in(side)
            if own
        },
        weight=sum(weights),
        pair_probability=float(probability_of(log_odds[-1])),
        explanation=tuple(map(Evidence, *steps, weights)),
    )
