"""A saved model: model.json, and beside it each area's tables in model_areas.parquet."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arealink.errors import InputError
from arealink.files.storage import Folder, locate, read_bytes
from arealink.method.decide.context import Context, Evidence, terms_of
from arealink.method.decide.learn import neutral
from arealink.method.estimate.dependence import Conditional
from arealink.method.estimate.model import Pool
from arealink.method.estimate.table import OTHER, Classes, Columns
from arealink.method.mixture import Mixture
from arealink.method.standardise.strings import among
from arealink.method.tables import table_of, texts, to_numpy, whole

FORMAT = 2
AREAS_FILE = "model_areas.parquet"
_DAMAGED = "{} is not an arealink model, or is damaged. Give the model.json of a run, as the run wrote it"
_AREAS_TOGETHER = 64  # in a row group, so that a task reads little more than its own


@dataclass(frozen=True)
class Model:
    columns: Sequence[str]
    levels: Sequence[Sequence[str]]
    passes: Sequence[str]
    pool: Pool
    area_names: list[str]
    areas: Mixture | None
    """A group for each of `area_names`."""
    context: Context | None = None
    """What rivals and households taught. It is learned after scoring."""

    def for_areas(self, names: Sequence[str]) -> Mixture:
        """A group for each area named, the pool's where the model has not seen it; then one for pairs across areas."""
        known = {name: k for k, name in enumerate(self.area_names, 2)}
        every = Mixture.stack([self.pool.mixture, self.pool.within, *([] if self.areas is None else [self.areas])])
        return every.take([*(known.get(name, 1) for name in names), 0])

    def updated(self, pool: Pool, names: list[str], areas: Mixture | None) -> "Model":
        """With another pool, and `areas` in place of its own of those `names`."""
        kept = np.flatnonzero(~np.isin(self.area_names, names))
        parts = [*([self.areas.take(kept)] if self.areas is not None and len(kept) else []), *filter(None, [areas])]
        names = [*(self.area_names[k] for k in kept), *names]
        return replace(self, pool=pool, area_names=names, areas=Mixture.stack(parts) if parts else None)

    def has(self, columns: Columns) -> bool:
        return (list(self.columns), list(map(tuple, self.levels))) == (list(columns.names), list(columns.level_names))

    def check_fits(self, columns: Columns, name: str) -> None:
        """Refuse a configuration whose patterns mean something else."""
        given = dict(zip(columns.names, map(list, columns.level_names), strict=True))
        own = dict(zip(self.columns, map(list, self.levels), strict=True))
        remedy = "Use the configuration that it was fitted with, or leave out --model"
        if not self.has(columns):
            odd = [column for column in {**own, **given} if own.get(column) != given.get(column)]
            raise InputError(f"{name} has other fields or levels ({', '.join(odd) or 'their order'}). {remedy}")
        if list(self.passes) != list(columns.layout.pass_names):
            raise InputError(f"{name} has the passes {'; '.join(self.passes)}. {remedy}")
        if not self._is_whole(columns):
            raise InputError(_DAMAGED.format(name))

    def _is_whole(self, columns: Columns) -> bool:
        """Whether every array has the shape that these columns and passes call for."""
        pool, passes = self.pool, len(self.passes)
        shapes = {(each.sizes, each.shares.shape) for each in (pool.mixture, pool.within)}
        if shapes != {(columns.sizes, (1, OTHER + passes))}:
            return False
        if (pool.chance.shape, pool.classes.key_present.shape) != ((sum(columns.sizes),), (passes,)):
            return False
        families = zip(pool.classes.dependence, (1, 1, passes), strict=True)
        if not all(each.fits(columns.sizes, classes) for family, classes in families for each in family):
            return False
        if self.context is None:
            return True
        pattern = np.zeros((1, columns.layout.words), np.uint32)
        terms = terms_of(columns, pool, Evidence(np.zeros(1), pattern, np.zeros(1, bool), np.zeros((1, 2), int)))
        blank = vars(neutral(len(terms.cells), len(columns.layout.fields)))
        # Format 1 has no `lacking`, which is then empty.
        learned = {key: own for key, own in vars(self.context).items() if own.size or key != "lacking"}
        return all(own.size == blank[key].size for key, own in learned.items())


def model_json(model: Model) -> dict[str, Any]:
    pool = model.pool
    return {
        "format": FORMAT,
        "fields": dict(zip(model.columns, map(list, model.levels), strict=True)),
        "passes": list(model.passes),
        "households": pool.classes.households,
        "dependence": [[each.to_dict() for each in family] for family in pool.classes.dependence],
        "conditionals": [len(family) for family in pool.classes.dependence],
        "ignored": list(pool.classes.ignored),
        "key_present": pool.classes.key_present.tolist(),
        "pairs": pool.pairs,
        "all_pairs": pool.all_pairs,
        "chance": pool.chance.tolist(),
        "pool": pool.mixture.to_dict(),
        "within_areas": pool.within.to_dict(),
        "areas": len(model.area_names),
        "context": None if model.context is None else model.context.to_dict(),
    }


def save_model(model: Model, folder: Folder) -> None:
    if model.areas is not None:
        table = table_of(area=texts(model.area_names), shares=model.areas.shares, tables=model.areas.tables)
        folder.write(AREAS_FILE, table, row_group=_AREAS_TOGETHER)
    folder.write_bytes("model.json", json.dumps(model_json(model), allow_nan=False).encode())


def copy_model(source: Folder, target: Folder, context: Context | None) -> None:
    """Copy a saved model, with the context that has been learned since, if any."""
    if source.has(AREAS_FILE):
        source.copy(AREAS_FILE, target)
    learned = {} if context is None else {"context": context.to_dict()}
    target.write_bytes("model.json", json.dumps(source.read_json("model.json") | learned, allow_nan=False).encode())


def load_model(path: str, areas: Collection[str] | None = None) -> Model:
    """Open model.json and, from the file beside it, at least the `areas` named: by default, all."""
    place = _folder_of(path)
    try:
        saved = json.loads(read_bytes(path))
        if saved["format"] not in (1, FORMAT):
            raise InputError(f"{path} has model format {saved['format']}, and this arealink reads {FORMAT}. Upgrade it")
        families = saved["dependence"] if saved["format"] > 1 else ((), (), ())
        dependence = tuple(tuple(map(Conditional.from_dict, family)) for family in families)
        if saved["format"] > 1 and list(map(len, dependence)) != saved["conditionals"]:
            raise InputError(_DAMAGED.format(path))
        classes = Classes(saved["households"], np.array(saved["key_present"]), dependence, tuple(saved["ignored"]))
        within = _mixture(saved["within_areas"])
        pool = Pool(
            classes,
            _mixture(saved["pool"]),
            within,
            np.array(saved["chance"]),
            saved["pairs"],
            saved["all_pairs"],
        )
        names, own = [], None
        if saved["areas"] and (areas is None or len(areas)):
            if not place.has(AREAS_FILE):
                raise InputError(f"{path} needs {AREAS_FILE} beside it. Copy the two together")
            if len(table := _read_areas(place, areas)):
                shares, tables = (
                    to_numpy(whole(table[name]).flatten()).reshape(len(table), -1) for name in ("shares", "tables")
                )
                names, own = (
                    table["area"].to_pylist(),
                    _mixture(within.to_dict() | {"shares": shares, "tables": tables}),
                )
        context = None if saved["context"] is None else Context.from_dict(saved["context"])
        return Model(list(saved["fields"]), list(saved["fields"].values()), saved["passes"], pool, names, own, context)
    except (ValueError, KeyError, TypeError):
        raise InputError(_DAMAGED.format(path)) from None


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
    return Folder(Folder.at(path).uri.rpartition("/")[0])


def _read_areas(place: Folder, wanted: Collection[str] | None) -> pa.Table:
    """The row groups that hold any of the wanted areas."""
    system, path = locate(f"{place.uri}/{AREAS_FILE}")
    with pq.ParquetFile(path, filesystem=system) as file:
        groups = np.arange(file.num_row_groups)
        if wanted is not None:
            rows = among(whole(file.read(["area"])["area"]), wanted)
            groups = np.unique(groups.repeat([file.metadata.row_group(k).num_rows for k in groups])[rows])
        return file.read_row_groups(groups.tolist())
