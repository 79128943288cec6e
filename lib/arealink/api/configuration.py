"""`init`: a proposed configuration, to inspect, edit and save."""

import os
import pathlib
import tomllib
from collections.abc import Mapping
from contextlib import ExitStack
from copy import deepcopy
from typing import Any

import tomli_w

from arealink.api.tables import Path, as_file
from arealink.errors import InputError
from arealink.files.dataframes import is_spark
from arealink.propose.proposal import propose
from arealink.propose.wording import as_toml, describe, from_folder
from arealink.spec.source import LEFT_AND_RIGHT


class Configuration(dict[str, Any]):
    """A mapping of the same shape as the TOML file. `notes` say what was guessed, and what was left out."""

    notes: str = ""

    def __str__(self) -> str:
        return tomli_w.dumps(self)

    def save(self, path: Path) -> None:
        """Write it as a new TOML file."""
        values, file = deepcopy(dict(self)), pathlib.Path(path)
        for source in _sources(values):
            if isinstance(source.get("path"), str):
                source["path"] = from_folder(source["path"], file.parent)
        try:
            with file.open("xb") as stream:
                tomli_w.dump(values, stream)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}. Give another name") from None


def init(left: Any = None, right: Any = None, *, sources: Mapping[str, Any] | None = None) -> Configuration:
    """Propose a configuration for linking `left` to `right`, for deduplicating `left`, or for several named `sources`.

    Each is a path, or a pandas, Polars or Arrow table.
    """
    given = dict(
        sources or {side: own for side, own in zip(LEFT_AND_RIGHT, (left, right), strict=True) if own is not None}
    )
    if not given or (sources and (left is not None or right is not None)) or (left is None and right is not None):
        raise InputError("give left, left and right, or sources: there is no other way to propose a configuration")
    if any(map(is_spark, given.values())):
        raise InputError("init does not take a Spark DataFrame. Give it the files, or a sample from toPandas()")
    if sources and len(sources) < 3 and tuple(sources) != LEFT_AND_RIGHT[: len(sources)]:
        raise InputError("give one or two inputs as left and right, and three or more as sources")
    with ExitStack() as stack:
        names = [
            os.fspath(own) if isinstance(own, str | os.PathLike) else f"the {side} table" for side, own in given.items()
        ]
        paths = [str(stack.enter_context(as_file(own, name))) for own, name in zip(given.values(), names, strict=True)]
        proposal = propose(paths, sides=list(given))
    made = Configuration(tomllib.loads(as_toml(proposal, pathlib.Path())))
    made.notes = describe(proposal)
    for source, path, name in zip(_sources(made), paths, names, strict=True):
        if path != name:
            del source["path"]
    return made


def _sources(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [*(values[side] for side in LEFT_AND_RIGHT if side in values), *values.get("sources", {}).values()]
