"""The migrations by which run folders and models of earlier formats still open."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from arealink.engines import Kept, Stored
from arealink.engines.datasets import Part
from arealink.errors import InputError
from arealink.files.storage import Folder, is_part
from arealink.method.arrays import Floats
from arealink.method.tables import to_numpy, with_columns
from arealink.runs.stage_cache import load_stage
from arealink.schemas import COMPONENT_RECORDS, PARTITIONS, RESOLVED, VALUES
from arealink.schemas.stages import Read, Resolved
from arealink.spec.linkage import Spec
from arealink.spec.source import LEFT_AND_RIGHT

_COLUMNS = {
    "words": "codes",
    "right": "source",
    "company": "household_status",
    "odds": "log_odds",
    "in_context": "collective_log_odds",
}
_LEVELS = {
    "full_name": ("typo", "tokens 0.99", "jaro_winkler 0.92", "jaro_winkler 0.86", "tokens 0.5"),
    "business_name": ("typo", "tokens 0.99", "jaro_winkler 0.92", "tokens 0.5"),
    "address": ("typo", "jaro_winkler 0.92", "tokens 0.6"),
    "text": ("typo", "jaro_winkler 0.88"),
}
_WITHOUT_FREQUENCY = ("birth_date", "address", "street", "town", "postcode", "phone", "identifier")


def with_first_defaults(spec: Spec) -> Spec:
    """The configuration with each default that has changed since format 1 written out as it then was."""
    fields = {}
    for name, field in spec.fields.items():
        stated: dict[str, Any] = {}
        if field.levels is None and field.role in _LEVELS:
            stated["levels"] = _LEVELS[field.role]
        if field.frequency is None and field.role in _WITHOUT_FREQUENCY:
            stated["frequency"] = False
        fields[name] = field.model_copy(update=stated)
    return spec.model_copy(update={"fields": fields})


def with_todays_keys(model: dict[str, Any]) -> dict[str, Any]:
    """model.json with the keys that later formats added: it had one pairing, and in format 1 no dependence."""
    added: dict[str, Any] = {"sources": LEFT_AND_RIGHT, "further": []} if model["format"] < 3 else {}
    return model | added | ({"dependence": [(), (), ()], "conditionals": [0, 0, 0]} if model["format"] < 2 else {})


def earlier_workings(work: Folder, stages: Mapping[str, str], version: int) -> dict[str, Any] | None:
    """The fields of `Workings`, or None if a stage has lost a file. Until format 4 a run had one pairing."""
    found = _unlisted_workings(work, stages) if version < 3 else _listed_workings(work, stages)
    if found is None:
        return None
    datasets = {key: _EarlierStored(**vars(own)) for key, own in found.items() if isinstance(own, Stored)}
    return (
        found
        | datasets
        | {key: TypeAdapter(Floats).validate_python(found[key])[None] for key in ("prior", "unmatched")}
    )


@dataclass(frozen=True)
class _Records:
    records: Stored


@dataclass(frozen=True)
class _Priors(_Records):
    prior: Any
    unmatched: Any


@dataclass(frozen=True)
class _Areas:
    areas: list[str]


def _listed_workings(work: Folder, stages: Mapping[str, str]) -> dict[str, Any] | None:
    kinds = {"read": Read, "standardise": _Areas, "count": _Records, "score": _Priors, "resolve": Resolved}
    done: dict[str, Any] = {stage: load_stage(work / stages[stage], kind) for stage, kind in kinds.items()}
    if None in done.values():
        return None
    return {
        "values": done["read"].values,
        "partitions": done["count"].records,
        "component_records": done["score"].records,
        "resolved": done["resolve"].edges,
        "areas": done["standardise"].areas,
        **{key: getattr(done["score"], key) for key in ("prior", "unmatched")},
    }


def _unlisted_workings(work: Folder, stages: Mapping[str, str]) -> dict[str, Any] | None:
    """From stages that have no manifests."""
    done, files = {}, {}
    for stage in ("read", "count", "score", "resolve"):
        files[stage] = {path: size for path, size in (work / stages[stage]).files().items() if is_part(path)}
        try:
            done[stage] = (work / stages[stage]).read_json("done.json")
        except InputError:
            return None
        if done[stage]["bytes"] != sum(files[stage].values()):
            return None

    def stored(dataset: Kept, stage: str, inner: str) -> Stored:
        paths = sorted(path for path in files[stage] if path.startswith(f"{inner}part-"))
        parts = tuple(Part(task, 0, task, -1, path) for task, path in enumerate(paths))
        return Stored(dataset.name, work / stages[stage], parts)

    return {
        "values": stored(VALUES, "read", "values/"),
        "partitions": stored(PARTITIONS, "count", "homes/"),
        "component_records": stored(COMPONENT_RECORDS, "score", "records/"),
        "resolved": stored(RESOLVED, "resolve", ""),
        "areas": done["read"]["result"]["areas"],
        **{key: done["score"]["result"][key] for key in ("prior", "unmatched")},
    }


class _EarlierStored(Stored):
    """A dataset read with today's columns. Before format 3 its rows were not counted."""

    def read(self, part: Part) -> pa.Table:
        table = self.folder.read(part.file) if part.rows < 0 else super().read(part)
        if self.name == VALUES.name:
            return table
        table = table.rename_columns([_COLUMNS.get(name, name) for name in table.column_names])
        if self.name == RESOLVED.name:
            return with_columns(
                table, pairing=np.zeros(len(table), np.int16), duplicate=np.zeros((len(table), 2), np.float32)
            )
        if self.name == COMPONENT_RECORDS.name:
            table = with_columns(table, household_status=to_numpy(table["household_status"])[:, None])
        return with_columns(table, source=table["source"].cast(pa.int8()), suffixes=np.zeros((len(table), 3), np.int8))
