"""A saved model: model.json, and beside it each area's tables in model_areas.parquet.

The first pairing's model is the top level of model.json. Those of any others are listed under `further`.
"""

import json
from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arealink.errors import InputError
from arealink.files.storage import Folder, read_bytes
from arealink.method.decide.collective import CollectiveModel
from arealink.method.estimate.dependence import Conditional
from arealink.method.estimate.fitted import Pool
from arealink.method.estimate.table import Classes
from arealink.method.linkage_model import DAMAGED, LinkageModel, stacked_tables
from arealink.method.mixture import Mixture
from arealink.method.tables import among, table_of, take, texts, to_numpy, whole, with_columns
from arealink.runs.earlier_formats import with_todays_keys

FORMAT = 3
AREAS_FILE = "model_areas.parquet"
_AREAS_TOGETHER = 64  # in a row group, so that explaining a pair reads little more than its own


def _as_json(model: LinkageModel) -> dict[str, Any]:
    pool = model.pool
    return {
        "sources": list(model.sources),
        "households": pool.classes.households,
        "dependence": [[each.to_dict() for each in family] for family in pool.classes.dependence],
        "conditionals": [len(family) for family in pool.classes.dependence],
        "ignored": list(pool.classes.ignored),
        "key_present": pool.classes.key_present.tolist(),
        "pairs": pool.pairs,
        "all_pairs": pool.all_pairs,
        "chance": pool.u.tolist(),
        "pool": pool.mixture.to_dict(),
        "within_areas": pool.within.to_dict(),
        "areas": len(model.area_names),
        "context": None if model.collective is None else model.collective.to_dict(),
    }


def save_models(models: Sequence[LinkageModel], folder: Folder) -> None:
    tables = [(k, model.area_names, model.areas) for k, model in enumerate(models) if model.areas is not None]
    if tables:
        numbers, names, mixtures = zip(*tables, strict=True)
        table = table_of(
            area=texts([name for own in names for name in own]),
            shares=np.vstack([each.shares for each in mixtures]),
            tables=stacked_tables([each.tables for each in mixtures]),
            pairing=np.repeat(numbers, list(map(len, names))).astype(np.int16),
        )
        folder.write(AREAS_FILE, table, row_group=_AREAS_TOGETHER)
    first, *further = map(_as_json, models)
    fields = dict(zip(models[0].columns, map(list, models[0].levels), strict=True))
    saved = {"format": FORMAT, "fields": fields, "passes": list(models[0].passes), **first, "further": further}
    folder.write_bytes("model.json", json.dumps(saved, allow_nan=False).encode())


def copy_models(source: Folder, target: Folder, collective: Sequence[CollectiveModel]) -> None:
    """Copy a saved model, with the collective models that have been learned since, if any."""
    if source.has(AREAS_FILE):
        target.write_bytes(AREAS_FILE, read_bytes(f"{source.uri}/{AREAS_FILE}"))
    saved = source.read_json("model.json")
    for own, learned in zip([saved, *saved["further"]], collective, strict=False):
        own["context"] = learned.to_dict()
    target.write_bytes("model.json", json.dumps(saved, allow_nan=False).encode())


def load_models(path: str, areas: Collection[str] | None = None) -> list[LinkageModel]:
    """Each pairing's model in model.json, with at least the `areas` named (by default, all) from the file beside it."""
    place = _folder_of(path)
    try:
        saved = json.loads(read_bytes(path))
        if saved["format"] not in range(1, FORMAT + 1):
            raise InputError(f"{path} has model format {saved['format']}, and this arealink reads {FORMAT}. Upgrade it")
        saved = with_todays_keys(saved)
        pairings, table = [saved, *saved["further"]], None
        if any(each["areas"] for each in pairings) and (areas is None or len(areas)):
            if not place.has(AREAS_FILE):
                raise InputError(f"{path} needs {AREAS_FILE} beside it. Copy the two together")
            table = _read_areas(place, areas)
        return [
            _from_json(saved | each, table and take(table, to_numpy(table["pairing"]) == k))
            for k, each in enumerate(pairings)
        ]
    except (ValueError, KeyError, TypeError):
        raise InputError(DAMAGED.format(path)) from None


def _from_json(saved: dict[str, Any], areas: pa.Table | None) -> LinkageModel:
    dependence = tuple(tuple(map(Conditional.from_dict, family)) for family in saved["dependence"])
    if list(map(len, dependence)) != saved["conditionals"]:
        raise ValueError("a conditional is missing")
    classes = Classes(saved["households"], np.array(saved["key_present"]), dependence, tuple(saved["ignored"]))
    within = _mixture(saved["within_areas"])
    pool = Pool(classes, _mixture(saved["pool"]), within, np.array(saved["chance"]), saved["pairs"], saved["all_pairs"])
    names, own = [], None
    if areas:
        shares, tables = (
            to_numpy(whole(areas[name]).flatten()).reshape(len(areas), -1) for name in ("shares", "tables")
        )
        names, tables = areas["area"].to_pylist(), tables[:, : within.tables.shape[1]]
        own = _mixture(within.to_dict() | {"shares": shares, "tables": tables})
    collective = None if saved["context"] is None else CollectiveModel.from_dict(saved["context"])
    (left, right), columns, levels = saved["sources"], list(saved["fields"]), list(saved["fields"].values())
    return LinkageModel((left, right), columns, levels, saved["passes"], pool, names, own, collective)


def _mixture(saved: dict[str, Any]) -> Mixture:
    try:
        return Mixture.from_dict(saved)
    except InputError as error:  # it speaks to a caller of the estimator, and names no file
        raise ValueError(error) from None


def model_digest(path: str) -> str:
    """It changes with either file of a saved model."""
    place = _folder_of(path)
    files = [path, f"{place.uri}/{AREAS_FILE}"] if place.has(AREAS_FILE) else [path]
    return sha256(b"".join(map(read_bytes, files))).hexdigest()


def _folder_of(path: str) -> Folder:
    return Folder.at(path).parent


def _read_areas(place: Folder, wanted: Collection[str] | None) -> pa.Table:
    """The row groups that hold any of the wanted areas."""
    with place.reading(AREAS_FILE) as stream, pq.ParquetFile(stream) as file:
        groups = np.arange(file.num_row_groups)
        if wanted is not None:
            rows = among(whole(file.read(["area"])["area"]), wanted)
            groups = np.unique(groups.repeat([file.metadata.row_group(k).num_rows for k in groups])[rows])
        table = file.read_row_groups(groups.tolist())
    return table if "pairing" in table.column_names else with_columns(table, pairing=np.zeros(len(table), np.int16))
