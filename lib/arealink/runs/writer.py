"""Writing a run folder: finished stages under work/, and the published results beside them."""

import hashlib
import json
import os
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, TypeVar

from arealink.errors import InputError, StorageError
from arealink.files.storage import MARKER, Folder
from arealink.progress import log
from arealink.runs.lease import is_leased, leased
from arealink.runs.ownership import (
    RESULT_FILES,
    RESULTS,
    SUMMARY,
    check_format,
    check_ours,
    read_manifest,
    remove_ours,
    stamp,
    write_manifest,
)
from arealink.runs.stage_cache import DONE, commit_stage, load_stage, remove_stage
from arealink.schemas import CHANGES, PATTERNS
from arealink.schemas.stages import Index

_PLAN, _CLEARING = "publish.json", "clearing"
"""Under work/: the draft is complete, and this is how to publish it; and the earlier results have yet to go."""
_STAGE = re.compile(r"([a-z_]+)-[0-9a-f]{16}")
_MOVES_AT_ONCE = 16
_PATIENCE = 2_000
T = TypeVar("T")


@dataclass
class Run:
    """A run folder that this process holds."""

    folder: Folder
    stages: dict[str, str] = field(default_factory=dict)
    """The folder under work/ of each stage so far. Its name ends in a random id for that execution of the stage. A
    rerun may partition its output differently, so each stage's fingerprint includes the id of the one that it read."""
    seconds: dict[str, float] = field(default_factory=dict)

    def stage(
        self,
        name: str,
        after: str | None,
        depends_on: Any,
        kind: type[T],
        work: Callable[[Folder], T],
        contents: Callable[[T], str] | None = None,
    ) -> T:
        """What `work` makes in a folder of its own, unless one that followed the same stage has the same fingerprint.

        An input that is a table is known only once it has been read. Then `contents` gives its digest, and the work is
        dropped in favour of an earlier stage that has the same.
        """
        start, state = time.perf_counter(), [depends_on, after and self.stages[after], code_version()]
        found = None if contents else self._find(name, kind, _digest(state))
        if found is None:
            folder = (self.folder / "work" / (own := f"{name}-{uuid.uuid4().hex[:16]}")).create()
            try:
                result = work(folder)
            except InputError:
                remove_stage(folder)
                raise
            fingerprint = _digest([*state, contents(result)] if contents else state)
            if contents and (found := self._find(name, kind, fingerprint)):
                remove_stage(folder)
            else:
                commit_stage(folder, fingerprint, result)
                found = own, result
        else:
            log.info("%s: already done", name)
        self.stages[name], self.seconds[name] = found[0], round(time.perf_counter() - start, 2)
        return found[1]

    def renew(self, name: str, work: Callable[[Folder], T | None]) -> T | None:
        """A stage that is made every time. If `work` fails or gives None, nothing is left of it."""
        start, folder = (
            time.perf_counter(),
            (self.folder / "work" / (own := f"{name}-{uuid.uuid4().hex[:16]}")).create(),
        )
        try:
            if (result := work(folder)) is not None:
                commit_stage(folder, own, result)
                self.stages[name], self.seconds[name] = own, round(time.perf_counter() - start, 2)
        finally:
            if self.stages.get(name) != own:
                remove_stage(folder)
        return result

    def _find(self, name: str, kind: type[T], fingerprint: str) -> tuple[str, T] | None:
        work = self.folder / "work"
        for own in (own for own in work.names() if (stage := _STAGE.fullmatch(own)) and stage[1] == name):
            if (result := load_stage(work / own, kind, fingerprint)) is not None:
                return own, result
        return None

    def draft(self) -> Folder:
        """A folder with no results in it, in which to put them together."""
        remove_stage(self.folder / "work" / "draft")
        return (self.folder / "work" / "draft").create()

    def publish(
        self, draft: Folder, tables: Mapping[str, list[str]], revision: int = 1, updated: Index | None = None
    ) -> None:
        """Replace the results with the draft's small files, and with these files of each table.

        Those of changes/ join the earlier revisions'. With an `updated` index, patterns/ stays, and every dataset under
        work/ that the index does not need goes. Once this has begun, the next run completes it if this one cannot.
        """
        work, sizes = self.folder / "work", draft.files()
        moves = {
            f"{name}/part-{f'{revision:05}-' * (name == CHANGES.name)}{k:05}.parquet": file
            for name, some in tables.items()
            for k, file in enumerate(some)
        }
        moves |= {name: name for name in RESULT_FILES if name in sizes}
        if lost := set(moves.values()) - sizes.keys():
            raise StorageError(f"{draft.uri}/{min(lost)} was written, but cannot be seen. Run the linkage again")
        check_ours(self.folder, [*RESULTS, *tables])
        stamps = {path: [stamp(draft, source, sizes[source])] for path, source in moves.items()}
        work.write_bytes(_CLEARING, b"")
        stages = list(self.stages.values()) if SUMMARY in moves else work.names()
        plan: dict[str, Any] = {"moves": moves, "stamps": stamps, "stages": stages}
        if updated is not None:
            holders = {path.partition("/")[0] for path in updated.needed}
            plan |= {"stages": sorted({*stages, *holders}), "needed": updated.needed}
        work.write_json(_PLAN, plan)
        _complete_publishing(self.folder)


def _complete_publishing(folder: Folder) -> None:
    """Safe to repeat from any point. The summary goes first and comes last: it marks a finished run."""
    work, draft = folder / "work", folder / "work" / "draft"
    if not work.has(_PLAN):
        return
    plan, waiting, clearing = work.read_json(_PLAN), draft.files(), work.has(_CLEARING)
    moves: dict[str, str] = plan["moves"]
    replaced = [name for name in RESULTS if name != PATTERNS.name or "needed" not in plan]
    # A draft that has lost a file since the run was killed is given up, and its results are made again.
    if all(source in waiting or (not clearing and folder.has(path)) for path, source in moves.items()):
        if clearing:
            others = {path: own for path, own in read_manifest(folder).items() if path.split("/")[0] not in replaced}
            remove_ours(folder, replaced)
            write_manifest(folder, others | plan["stamps"])
            work.remove(_CLEARING)
        else:
            check_ours(folder, RESULTS)
        for name in {path.partition("/")[0] for path in moves if "/" in path}:
            (folder / name).create()
        with ThreadPoolExecutor(1 if folder.local else _MOVES_AT_ONCE) as pool:
            for paths in (sorted(moves.keys() - {SUMMARY}), moves.keys() & {SUMMARY}):
                due = (path for path in paths if moves[path] in waiting)
                list(pool.map(lambda path: draft.move(moves[path], folder, path), due))
        for name in filter(_STAGE.fullmatch, set(work.names()) - set(plan["stages"])):
            remove_stage(work / name)
        if "needed" in plan:
            remove_datasets(work, plan["stages"], but=plan["needed"])
    remove_stage(draft)
    work.remove(_PLAN)


def remove_datasets(work: Folder, stages: Iterable[str], but: Sequence[str]) -> None:
    """The stages' small results stay. `but` are the paths, from work/, of the parts to keep."""
    for name in stages:
        (work / name).remove_parts(but={path.removeprefix(f"{name}/") for path in but})


def is_finished(folder: Folder) -> bool:
    """Whether a run folder has results. If a run is publishing them this waits, and if one was killed while it did so
    this completes it."""
    for _ in range(_PATIENCE):
        publishing = (folder / "work").has(_PLAN)
        if folder.has(SUMMARY):
            return True
        if not publishing and not (folder / "work").has(_PLAN):
            return folder.has(SUMMARY)
        if is_leased(folder):
            time.sleep(0.05)
        else:
            with open_run(folder):
                pass
    return False


def check_destination(folder: Folder) -> None:
    """Refuse a place that is not a run of ours, or where anyone else's file is in the way of the results."""
    if folder.local and os.path.exists(folder.uri) and not os.path.isdir(folder.uri):
        raise InputError(f"{folder.uri} is a file. Give --out a new or empty folder")
    try:
        names = folder.names()
    except OSError as error:
        raise InputError(f"cannot use {folder.uri}: {error}. Check the path and your access to it") from None
    if MARKER in names:
        check_ours(folder, RESULTS)
        if "work" in folder.files(recursive=False):
            raise InputError(f"{folder.uri}/work is a file, and is in the way. Move it out of the run folder")
    elif names:
        raise InputError(f"{folder.uri} holds files that are not an arealink run. Give --out a new or empty folder")


@contextmanager
def open_run(folder: Folder) -> Iterator[Run]:
    """Create or resume a run folder. Only one run may write it, and on a local disk only its owner may read it."""
    if folder.has(MARKER):
        check_format(folder)
    else:
        _create(folder)
    with leased(folder):
        _complete_publishing(folder)
        for name in filter(_STAGE.fullmatch, (folder / "work").names()):
            if not (stage := folder / "work" / name).has(DONE):  # a killed run's
                remove_stage(stage)
        yield Run(folder)


def _create(folder: Folder) -> None:
    check_destination(folder)
    if folder.local:
        try:
            os.makedirs(folder.uri, 0o700, exist_ok=True)
            os.chmod(folder.uri, 0o700)
        except OSError as error:
            raise InputError(f"cannot write to {folder.uri}: {error.strerror}. Give --out another folder") from None
    write_manifest(folder.create(), {})


def _digest(state: Any) -> str:
    return hashlib.sha256(json.dumps(state, default=str).encode()).hexdigest()


@cache
def code_version() -> str:
    """A digest of the code behind the stages, which changes with every release and every edit."""

    def sources(place: Traversable) -> bytes:
        if place.is_dir():
            return b"".join(map(sources, sorted(place.iterdir(), key=lambda inner: inner.name)))
        return place.read_bytes() if place.name.endswith(".py") else b""

    parts = ("__init__.py", "engines", "files", "labels", "method", "pipeline", "schemas", "spec")
    return hashlib.sha256(b"".join(sources(files("arealink") / part) for part in parts)).hexdigest()
