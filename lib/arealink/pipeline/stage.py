"""A finished stage on disk: its files, and beside them done.json, which holds its result.

A result is a dataclass of plain values, containers, further dataclasses and the arrays of `method.arrays`. A field
that an older done.json lacks takes its default, and one that the dataclass no longer has is ignored. The field
`folder` is never stored, so that a run can be moved: it is given the folder that the stage is read from.
"""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.pipeline.manifest import RESULT_FILES

DONE = "done.json"
T = TypeVar("T")


@dataclass(frozen=True)
class Done:
    """The contents of done.json."""

    result: dict[str, Any]
    bytes: int
    """The size of all the stage's tables."""
    making: str
    """A random id for this execution of the stage. A rerun may partition its output differently, so later stages
    record which one they read."""
    files: dict[str, int] = field(default_factory=dict)
    """The size of each file that the stage wrote at the top of its folder."""


def make_stage(folder: Folder, kind: type[T], work: Callable[[Folder], T]) -> Done:
    """Run `work` in a folder that holds none of our files, and mark the stage as finished."""
    remove_stage(folder)
    foreign = set(folder.names())
    result = TypeAdapter(kind).dump_python(work(folder.create()), exclude={"folder"}, warnings=False)
    files = {name: size for name, size in folder.files(recursive=False).items() if name not in foreign}
    done = Done(result, folder.size(), uuid.uuid4().hex, files)
    text = json.dumps(vars(done), default=np.generic.item)
    folder.write_bytes(DONE, text.encode())
    return Done(**json.loads(text))


def finished_stage(folder: Folder) -> Done | None:
    """None unless the stage was finished, and has lost nothing since to a power cut, a partial copy or a tidy-up."""
    done = _read_done(folder)
    whole = done and done.bytes == folder.size() and done.files.items() <= folder.files(recursive=False).items()
    return done if whole else None


def stage_result(done: Done, kind: type[T], folder: Folder) -> T | None:
    """None if done.json has been damaged."""
    try:
        return TypeAdapter(kind).validate_python(done.result | {"folder": folder})
    except (KeyError, TypeError, ValueError):
        return None


def remove_stage(folder: Folder) -> None:
    """Remove what a stage or a draft of the results wrote, finished or not. Anyone else's files stay."""
    done = _read_done(folder)
    # done.json goes first, so that half a stage never passes for a whole one.
    for name in (DONE, *RESULT_FILES, *(done.files.keys() & folder.names() if done else ())):
        folder.remove(name)
    folder.remove_parts()


def _read_done(folder: Folder) -> Done | None:
    try:
        return TypeAdapter(Done).validate_python(folder.read_json(DONE)) if folder.has(DONE) else None
    except (InputError, ValueError):
        return None
