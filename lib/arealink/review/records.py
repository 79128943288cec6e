"""A few records of a finished run, with their values, housemates and candidates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.labels.answers import Marks, marks_of
from arealink.method.pair_tables import record_keys
from arealink.method.tables import among, table_of, take, texts, to_arrow, to_numpy, whole, with_columns
from arealink.runs.finished import Finished
from arealink.runs.lookup import as_arrays, rows_of, values_of
from arealink.runs.names import Key, Pair, keys_of, name_of, pair_of, qualified


@dataclass(frozen=True)
class Record:
    key: Key
    name: str
    """As labels and commands name it."""
    values: dict[str, str]
    household: int
    area: int
    further: dict[str, str]
    """The input's columns that the user asked to see as well."""

    @property
    def shown(self) -> dict[str, str]:
        return self.values | self.further


@dataclass(frozen=True)
class Candidate:
    """A pair that the run kept, and where among its resolved edges."""

    pair: Pair
    probability: float
    task: int
    row: int


@dataclass(frozen=True)
class Records:
    run: Finished
    further: pa.Table | None = None
    """`side`, `id`, and columns of the input to show beside the fields."""

    def keys(self, pair: Pair) -> tuple[Key, Key]:
        return keys_of(self.run.spec, pair)

    def find(self, keys: Collection[Key]) -> dict[Key, Record]:
        """Those of the records that exist."""
        found = {record.key: record for record in self._described(self.encoded(keys))}
        return {key: found[key] for key in keys if key in found}

    def encoded(self, keys: Collection[Key]) -> pa.Table | None:
        """Those of the records that exist, as the kernel compares them: by source, and then by number."""
        source, ids = as_arrays(keys)
        table = self.run.find("id", ids)
        rows = np.unique(rows_of(table, source, ids))
        return table and take(table, rows[rows >= 0])

    def marks(self, pairs: Sequence[Pair]) -> list[tuple[Marks | None, ...]]:
        """Each pair's two records as answers remember them; None for one that is not in the run."""
        found = self.find({key for pair in pairs for key in self.keys(pair)})
        marks = {key: marks_of(record.values) for key, record in found.items()}
        return [tuple(map(marks.get, self.keys(pair))) for pair in pairs]

    def housemates(self, record: Record, most: int) -> tuple[list[Record], int]:
        """At most `most` of them, by id, and how many there are."""
        members = self._described(self.run.find("household", to_arrow(np.array([record.household]))))
        others = sorted((member for member in members if member.key != record.key), key=lambda member: member.key)
        return others[:most], len(others)

    def candidates(self, keys: Collection[Key]) -> list[Candidate]:
        """Every kept pair that has one of these records, likeliest first."""
        spec, workings, found = self.run.spec, self.run.workings, []
        wanted, sources = {*keys}, np.array([each.sources for each in spec.pairings])
        ids = texts([own for _, own in wanted])
        for part in workings.resolved.parts:
            edges, left = workings.resolved.read(part), workings.component_records.of_task(part.task)["id"]
            first = to_numpy(edges["rows"])[:, 0]
            rows = np.flatnonzero(among(left, ids)[first] | among(edges["right_id"], ids))
            if workings.members is not None:
                rows = rows[np.isin(first[rows], to_numpy(workings.members.of_task(part.task)["row"]))]
            own = take(edges.select(["right_id", "probability", "pairing"]), rows)
            for row, edge in zip(rows, with_columns(own, left_id=take(left, first[rows])).to_pylist(), strict=True):
                ends = [*zip(sources[edge["pairing"]].tolist(), (edge["left_id"], edge["right_id"]), strict=True)]
                if wanted.intersection(ends):
                    found.append(Candidate(pair_of(spec, *ends), edge["probability"], part.task, int(row)))
        return sorted(found, key=lambda candidate: (-candidate.probability, candidate.pair))

    def clusters(self, names: pa.Array) -> pa.Array:
        """The cluster of each of some named records."""
        found = []
        for part in self.run.parts("records", ["side", "id", "cluster"]):
            own = record_keys(part["side"], part["id"]) if qualified(self.run.spec) else part["id"]
            found.append(take(table_of(name=own, cluster=part["cluster"]), among(own, names)))
        table = pa.concat_tables(found)
        return whole(table["cluster"].take(pc.index_in(names, whole(table["name"]))))

    def outcome(self, key: Key) -> dict[str, Any]:
        """A record's row of records/."""
        return self.run.row("records", side=self.run.spec.sides[key[0]], id=key[1]) or {}

    def _described(self, records: pa.Table | None) -> list[Record]:
        if records is None:
            return []
        source, ids, household, area = (records[name].to_pylist() for name in ("source", "id", "household", "area"))
        keys = list(zip(source, ids, strict=True))
        names, further = map(partial(name_of, self.run.spec), keys), self._further(keys)
        return list(map(Record, keys, names, values_of(records), household, area, further))

    def _further(self, keys: Sequence[Key]) -> list[dict[str, str]]:
        if self.further is None:
            return [{} for _ in keys]
        rows = take(self.further, among(self.further["id"], texts([own for _, own in keys]))).to_pylist()
        found = {(self.run.spec.sides.index(row.pop("side")), row.pop("id")): row for row in rows}
        return [{name: found.get(key, {}).get(name) or "" for name in self.further.column_names[2:]} for key in keys]
