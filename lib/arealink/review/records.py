"""A few records of a finished run, with their values, housemates and candidates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.files.storage import Folder
from arealink.method.arrays import Flags
from arealink.method.localities import HOME_BITS
from arealink.method.tables import take, texts, to_numpy, with_columns
from arealink.pipeline.answers import Marks, Pair, marks_of, values_of
from arealink.pipeline.inspect import Finished
from arealink.pipeline.job import part
from arealink.pipeline.read import Read
from arealink.pipeline.settled import ordered

Key = tuple[bool, str]
"""Whether a record is in the right file, and its id. In a deduplication none is."""


@dataclass(frozen=True)
class Record:
    right: bool
    id: str
    values: dict[str, str]
    household: int
    area: int

    @property
    def key(self) -> Key:
        return self.right, self.id


@dataclass(frozen=True)
class Candidate:
    """A pair that the run kept, and where among its edges."""

    pair: Pair
    probability: float
    part: str
    row: int


@dataclass(frozen=True)
class Records:
    run: Finished

    @cached_property
    def read(self) -> Read:
        return self.run.stage("read", Read)

    def keys(self, pair: Pair) -> tuple[Key, Key]:
        return (False, pair[0]), (not self.run.spec.dedupe, pair[1])

    def find(self, keys: Collection[Key]) -> dict[Key, Record]:
        """Those of the records that exist."""
        found = {record.key: record for record in self._described(self.encoded(keys))}
        return {key: found[key] for key in keys if key in found}

    def encoded(self, keys: Collection[Key]) -> pa.Table:
        """Those of the records that exist, as the kernel compares them: left before right, and then by number."""
        lefts, rights = (texts([name for right, name in keys if right == side]) for side in (False, True))
        ids = pa.concat_arrays([lefts, rights])
        table = pa.concat_tables(take(t, among(t["id"], ids)) for t in (self.run.work("count") / "homes").parts())
        right = to_numpy(table["right"])
        rows = np.flatnonzero(np.where(right, among(table["id"], rights), among(table["id"], lefts)))
        return take(table, rows[np.argsort(right[rows], kind="stable")]).combine_chunks()

    def marks(self, pairs: Sequence[Pair]) -> list[tuple[Marks | None, ...]]:
        """Each pair's two records as answers remember them; None for one that is not in the run."""
        found = self.find({key for pair in pairs for key in self.keys(pair)})
        marks = {key: marks_of(record.values) for key, record in found.items()}
        return [tuple(map(marks.get, self.keys(pair))) for pair in pairs]

    def housemates(self, record: Record, most: int) -> tuple[list[Record], int]:
        """At most `most` of them, by id, and how many there are."""
        home = (self.run.work("count") / "homes").read(part(record.household >> HOME_BITS))
        members = take(home, to_numpy(home["household"]) == record.household)
        others = take(members, ~among(members["id"], texts([record.id]))).sort_by("id")
        return self._described(others.slice(0, most)), len(others)

    def candidates(self, keys: Collection[Key]) -> list[Candidate]:
        """Every kept pair that has one of these records, likeliest first."""
        spec, resolved, found = self.run.spec, self.run.work("resolve"), []
        lefts, rights = (texts([name for right, name in keys if spec.dedupe or right == side]) for side in (0, 1))
        for name in (name for name in resolved.names() if name.endswith(".arrow")):
            edges, ids = resolved.read(name), self.components.read(name)["id"]
            first = to_numpy(edges["rows"])[:, 0]
            rows = np.flatnonzero(among(ids, lefts)[first] | among(edges["right_id"], rights))
            own = with_columns(take(edges.select(["right_id", "probability"]), rows), left_id=take(ids, first[rows]))
            found += [
                Candidate(ordered(spec, edge["left_id"], edge["right_id"]), edge["probability"], name, int(row))
                for row, edge in zip(rows, own.to_pylist(), strict=True)
            ]
        return sorted(found, key=lambda candidate: (-candidate.probability, candidate.pair))

    def outcome(self, key: Key) -> dict[str, Any]:
        """A record's row of records/."""
        name, row = next(
            (name, rows[0])
            for name in self.components.names()
            for table in [self.components.read(name)]
            if len(rows := np.flatnonzero(among(table["id"], texts([key[1]])) & (to_numpy(table["right"]) == key[0])))
        )
        written = (self.run.folder / "records").read(name.replace(".arrow", ".parquet"))
        return dict(written.slice(row, 1).to_pylist()[0])

    @property
    def components(self) -> Folder:
        """The records in whole components, part for part with the edges and with the results."""
        return self.run.work("score") / "records"

    def _described(self, records: pa.Table) -> list[Record]:
        right, ids, household, area = (records[name].to_pylist() for name in ("right", "id", "household", "area"))
        return list(map(Record, right, ids, values_of(self.run.layout, self.read, records), household, area))


def among(column: pa.Array | pa.ChunkedArray, values: pa.Array) -> Flags:
    return to_numpy(pc.is_in(column, value_set=values)) if len(values) else np.zeros(len(column), bool)
