"""A finished stage on disk: a folder of datasets, and done.json, which commits them and holds the stage's result.

A result is a dataclass of plain values, containers, further dataclasses, `Stored` datasets and the arrays of
`method.arrays`. No folder's path is saved, so a run can be moved.
"""

import json
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from arealink.engines import Stored
from arealink.errors import InputError, StorageError
from arealink.files.storage import Folder
from arealink.runs.ownership import RESULT_FILES

DONE = "done.json"
T = TypeVar("T")


@dataclass(frozen=True)
class Done:
    """The contents of done.json."""

    fingerprint: str
    """A digest of all that the stage depends on."""
    result: dict[str, Any]
    files: dict[str, int]
    """The size of each file that the result needs."""


def commit_stage(folder: Folder, fingerprint: str, result: Any) -> None:
    """Mark a stage as finished. Parts that its result does not list go: failed attempts', and what steps passed on."""
    datasets = {name: value for name, value in vars(result).items() if isinstance(value, Stored)}
    needed = {part.file for stored in datasets.values() for part in stored.parts} | {*getattr(result, "files", ())}
    folder.remove_parts(but=needed)
    sizes = {path: size for path, size in folder.create().files().items() if path in needed or path in RESULT_FILES}
    if lost := needed - sizes.keys():
        raise StorageError(f"{folder.uri}/{min(lost)} was written, but cannot be seen. Run the linkage again")
    exclude: Any = {"folder": True, **{name: {"folder"} for name in datasets}}
    saved = TypeAdapter(type(result)).dump_python(result, exclude=exclude, warnings=False)
    folder.write_bytes(DONE, json.dumps(vars(Done(fingerprint, saved, sizes)), default=np.generic.item).encode())


def load_stage(folder: Folder, kind: type[T], fingerprint: str | None = None, *, whole: bool = True) -> T | None:
    """A stage's result. None if it is unfinished, has another `fingerprint`, or is to be `whole` and has since lost
    or damaged a file."""
    try:
        done = TypeAdapter(Done).validate_python(folder.read_json(DONE))
        if fingerprint not in (None, done.fingerprint) or (whole and not done.files.items() <= folder.files().items()):
            return None
        datasets = (each.name for each in fields(kind) if each.type is Stored)  # type: ignore[arg-type]
        placed = {name: done.result[name] | {"folder": folder} for name in datasets}
        return TypeAdapter(kind).validate_python(done.result | placed | {"folder": folder})
    except (InputError, KeyError, TypeError, ValueError):
        return None


def remove_stage(folder: Folder) -> None:
    """Remove what a stage or a draft of the results wrote, finished or not. Anyone else's files stay."""
    # done.json goes first, so that half a stage never passes for a whole one.
    present = folder.files(recursive=False)
    for name in (name for name in (DONE, *RESULT_FILES) if name in present):
        folder.remove(name)
    folder.remove_parts()
