"""Reading a configuration from TOML."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from arealink.errors import InputError
from arealink.files.storage import read_bytes
from arealink.spec.field import Field
from arealink.spec.linkage import Spec
from arealink.spec.rules import RuleOptions
from arealink.spec.settings import Constraint, DecisionOptions, ModelOptions, OutputOptions, WorkOptions
from arealink.spec.source import LEFT_AND_RIGHT, Source

Config = str | os.PathLike[str] | Mapping[str, Any] | Spec
_TABLES: dict[str, type[BaseModel]] = {
    "left": Source,
    "right": Source,
    "sources": Source,
    "fields": Field,
    "rules": RuleOptions,
    "model": ModelOptions,
    "decision": DecisionOptions,
    "work": WorkOptions,
    "output": OutputOptions,
}


def load(
    config: Config,
    *,
    left: str | None = None,
    right: str | None = None,
    paths: Mapping[str, str] | None = None,
    two_files: bool = False,
) -> Spec:
    """The configuration in a TOML file, a mapping or a Spec. `left`, `right` and the `paths` of any source, by its
    name, override its own.

    A relative path in a file is taken from that file's folder. `two_files` says that a right table is at hand.
    """
    name = "the configuration"
    if isinstance(config, Spec):
        values = config.model_dump(exclude_unset=True, by_alias=True)
    elif isinstance(config, Mapping):
        values = dict(config)
    else:
        name = os.fspath(config)
        values = _read(name)
    named = values.get("sources")
    tables = dict(named) if isinstance(named, Mapping) else values
    if two_files and named is None and values.get("right") is None:
        values["right"] = {}
    for side, path in {"left": left, "right": right, **(paths or {})}.items():
        if path is not None and side not in (known := LEFT_AND_RIGHT if tables is values else tables):
            raise InputError(f'{name} has no source "{side}". Its sources: {", ".join(known)}')
        if path is not None and isinstance(source := tables.get(side) or {}, Mapping):
            tables[side] = {**source, "path": path, "table": None, "query": None, "connection": None}
    if tables is not values:
        values["sources"] = tables
    try:
        return Spec.model_validate(values)
    except ValidationError as error:
        raise InputError("\n       ".join(_explain(name, fault) for fault in error.errors())) from None


def _read(path: str) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    named = values.get("sources")
    for source in (*map(values.get, LEFT_AND_RIGHT), *(named.values() if isinstance(named, dict) else ())):
        if isinstance(source, dict) and isinstance(paths := source.get("path"), str | list):
            source["path"] = _beside(path, paths) if isinstance(paths, str) else [_beside(path, p) for p in paths]
    return values


def _beside(config: str, path: Any) -> Any:
    if not isinstance(path, str) or re.match(r"[a-z][a-z0-9]+:/", path):
        return path
    return os.path.join(os.path.dirname(config), os.path.expanduser(path))


def _explain(name: str, fault: Any) -> str:
    place = [str(step) for step in fault["loc"]]
    if fault["type"] != "extra_forbidden":
        where = f" ({'.'.join(place)})" if place else ""
        return f"{name}{where}: {fault['msg'].removeprefix('Value error, ')}"
    table = Spec if len(place) == 1 else Constraint if place[:2] == ["model", "constraints"] else _TABLES[place[0]]
    known = [field.alias or key for key, field in table.model_fields.items()]
    close = difflib.get_close_matches(place[-1], known, n=1)
    remedy = f'Did you mean "{close[0]}"?' if close else f"The keys here are: {', '.join(known)}"
    return f'{name} has the unknown key "{".".join(place)}". {remedy}'
