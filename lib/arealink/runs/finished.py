"""The one reader of a finished run, of any format."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import SecretStr

from arealink.engines import Stored
from arealink.engines.local import LocalEngine
from arealink.errors import InputError
from arealink.files.storage import MARKER, Folder
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.blocking import first_pass
from arealink.method.compare.layout import Layout, lay_out
from arealink.method.linkage_model import LinkageModel
from arealink.method.tables import among
from arealink.runs.earlier_formats import earlier_workings, with_first_defaults
from arealink.runs.lookup import Lookup, rows_of
from arealink.runs.names import IDS, SOURCES, qualified, with_names
from arealink.runs.ownership import FORMAT, SUMMARY, check_format, read_manifest
from arealink.runs.saved_model import load_models
from arealink.runs.stage_cache import load_stage
from arealink.runs.writer import is_finished
from arealink.schemas.stages import Fitted, Index
from arealink.spec.linkage import Spec

T = TypeVar("T")


@dataclass(frozen=True)
class Workings:
    """What a run keeps under work/ of how it came to its results. `schemas` describes the datasets."""

    values: Stored
    partitions: Stored
    component_records: Stored
    resolved: Stored
    areas: list[str]
    prior: Floats
    unmatched: Floats
    """Both are by pairing."""
    members: Stored | None = None


@dataclass(frozen=True)
class Finished:
    folder: Folder
    summary: dict[str, Any]

    @staticmethod
    def at(place: str) -> "Finished":
        folder = Folder.at(place)
        if not (folder.has(MARKER) and is_finished(folder)):
            raise InputError(f"{place} is not a finished run. Give the folder that `arealink link --out` wrote")
        check_format(folder)
        summary = folder.read_json(SUMMARY)
        for source in (summary["configuration"].get(side) or {} for side in ("left", "right")):
            for key, value in source.get("options", {}).items():  # release 0.1.0 saved their values
                source["options"][key] = str(SecretStr(value))
        return Finished(folder, summary)

    @cached_property
    def spec(self) -> Spec:
        spec = Spec.model_validate(self.summary["configuration"])
        return with_first_defaults(spec) if self.summary["format"] == 1 else spec

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.spec)

    def parts(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Each part of pairs/, records/ or patterns/ that the run lists as its own. A missing one is an error."""
        return (self.folder.read(path, columns) for path in self.paths(table))

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.parts(name, columns))

    def row(self, table: str, **values: str) -> dict[str, Any] | None:
        """The row of a table that has these values, if any has."""
        for path in self.paths(table):
            keys = self.folder.read(path, list(values))
            if (has := np.all([among(keys[name], [value]) for name, value in values.items()], axis=0)).any():
                return dict(self.folder.read(path).slice(has.argmax(), 1).to_pylist()[0])
        return None

    def named_pairs(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Each part of pairs/ with these columns, after `id_left` and `id_right`, which are as labels name records."""
        wanted = [*IDS, *columns]
        for part in self.parts("pairs", [*dict.fromkeys([*wanted, *SOURCES * qualified(self.spec)])]):
            yield with_names(self.spec, part).select(wanted)

    def models(self, areas: Collection[str] = ()) -> list[LinkageModel]:
        """Each pairing's model, with at least these areas' parameters."""
        return load_models(f"{self.folder.uri}/model.json", areas)

    def stage(self, name: str, kind: type[T], *, whole: bool = True) -> T:
        """A stage's result, in a run of today's format. Unless it is to be `whole`, its datasets may be gone."""
        if (result := load_stage(self.folder / "work" / self.summary["stages"][name], kind, whole=whole)) is None:
            raise self._lost()
        return result

    @cached_property
    def index(self) -> Index:
        index = self.stage("index", Index)
        if not {*index.needed} <= (self.folder / "work").files().keys():
            raise self._lost()
        return index

    def fitted(self) -> Fitted:
        names = ("read", "standardise", "count", "labels", "estimate", "score")
        kinds = (each.type for each in fields(Fitted))
        return Fitted(*(self.stage(name, kind, whole=False) for name, kind in zip(names, kinds, strict=True)))  # type: ignore[arg-type]

    @cached_property
    def workings(self) -> Workings:
        if (version := self.summary["format"]) < FORMAT:
            if (found := earlier_workings(self.folder / "work", self.summary["stages"], version)) is None:
                raise self._lost()
            return Workings(**found)
        own = self.index
        return Workings(
            own.values, own.records, own.records, own.edges, own.areas, own.prior, own.unmatched, own.members
        )

    def find(self, column: str, wanted: pa.Array) -> pa.Table | None:
        """As `Lookup.find`."""
        own = self.workings
        lookup = Lookup(LocalEngine(quiet=True), self.spec, self.layout, own.partitions, own.values, own.members)
        return lookup.find(column, wanted)

    def proposed(self, source: Ints, ids: pa.Array) -> Flags:
        """Whether a pass proposes each pair, whose two records' sources and ids follow each other."""
        records = self.find("id", ids)
        left, right = rows_of(records, source, ids).reshape(-1, 2).T
        if records is None:
            return np.zeros(len(left), bool)
        return (first_pass(self.layout, records, left, right) >= 0) & (left >= 0) & (right >= 0)

    def paths(self, table: str) -> list[str]:
        if paths := sorted(path for path in read_manifest(self.folder) if path.startswith(f"{table}/")):
            return paths
        raise InputError(f"{self.folder.uri} has lost its {table}/ folder. Run the linkage again")

    def _lost(self) -> InputError:
        return InputError(f"{self.folder.uri} has lost some of work/, which this needs. Run the linkage again")
