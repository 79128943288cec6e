"""Which files of a run folder are ours. Only those are ever replaced or removed.

arealink.json lists them by path, each with a stamp of its contents, so a result that someone has edited is theirs.
A path is listed before it is written and unlisted after it is removed, so a kill never leaves a file of ours unlisted.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import file_digest, sha256

import pyarrow as pa
import pyarrow.parquet as pq

from arealink.errors import InputError
from arealink.files.storage import MARKER, Folder, is_part, read_bytes

FORMAT = 4
SUMMARY = "summary.json"
RESULT_FILES = (
    SUMMARY, "parameters.csv", "areas.csv", "groups.csv", "model.json", "model_areas.parquet", "aggregates.json",
    "evaluation.json", "report.html",
)  # fmt: skip
RESULTS = (*RESULT_FILES, "pairs", "records", "patterns", "rescored")
"""What a linkage replaces. The summary comes first, since it marks a finished run."""

Manifest = dict[str, list[str]]
"""For each path, the stamps that the file may have: one, or two while it is being replaced."""

# Release 0.1.0 kept no list. Its files are known by how they begin, and its tables by their first columns.
_BEGINNINGS = {
    SUMMARY: b'{\n "format": 1,\n "version": ',
    "parameters.csv": b'"area","pass","class","field","level","probability","standard_error"\n',
    "areas.csv": b'"area","records_left",',
    "groups.csv": b'"column","value","records_left",',
    "model.json": b'{"format": 1, "fields": ',
    "aggregates.json": b'{\n "weights": {\n  "from": ',
    "evaluation.json": b'{\n "true_pairs": ',
    "audit.json": b'{\n "format": 1,\n "',
    "report.html": b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta http-equiv="Content-Sec',
    "rescored/validation.json": b'{\n "labels": {\n  "match": ',
}
_DEMO_CONFIGURATION = "a46cf15c85e5c76823e020223a29453b37c0002c8b5a03d365b00b0e5afb790f"
_FIRST_COLUMNS = {
    r"pairs/part-\d+|rescored/pairs": ["id_left", "id_right", "area", "weight"],
    r"records/part-\d+": ["side", "id", "area", "status"],
    r"patterns/part-\d+": ["area", "pass"],
    "model_areas": ["area", "shares", "tables"],
    "simulated/(census|survey)": ["id", "area", "zip", "first_name", "middle_initial"],
    "simulated/truth": ["id_left", "id_right"],
    "simulated/rates": ["area", "field", "agreement"],
}


def check_format(run: Folder) -> None:
    try:
        found = run.read_json(MARKER)["format"]
    except (InputError, KeyError, TypeError):
        raise InputError(f"{run.uri} is not an arealink run: its {MARKER} is not ours. Use another folder") from None
    if found not in range(1, FORMAT + 1):
        raise InputError(f"{run.uri} has run format {found}, and this arealink reads {FORMAT}. Upgrade arealink")


def read_manifest(run: Folder) -> Manifest:
    check_format(run)
    listed: Manifest | None = run.read_json(MARKER).get("files")
    if listed is not None:
        return listed
    present = _present(run, (*RESULTS, "audit.json", "simulated"))
    return {path: [stamp(run, path, size)] for path, size in present.items() if _of_first_release(run, path)}


def write_manifest(run: Folder, manifest: Manifest) -> None:
    run.write_json(MARKER, {"format": FORMAT, "files": dict(sorted(manifest.items()))})


def check_ours(run: Folder, names: Iterable[str]) -> list[str]:
    """Our files under these names. Anyone else's is refused, but for hidden ones, which no reader of a folder sees."""
    manifest, ours = read_manifest(run), []
    for path, size in _present(run, names).items():
        if (not size and path in manifest) or stamp(run, path, size) in manifest.get(path, ()):
            ours.append(path)
        elif not re.search(r"/[._]", path):
            fault = "has changed since arealink wrote it" if path in manifest else "is not a file that arealink wrote"
            raise InputError(f"{run.uri}/{path} {fault}, and is in the way. Move it out of the run folder")
    return ours


def remove_ours(run: Folder, names: Iterable[str]) -> None:
    """Remove our files under these names, in order, and any folder that this leaves empty."""
    names = list(names)
    for path in check_ours(run, names):
        run.remove(path)
    for name in names:
        (run / name).remove_if_empty()


def replace_ours(run: Folder, name: str, contents: Mapping[str, bytes]) -> None:
    """Replace the file or the folder `name` of a run with `contents`, which are by path from the run folder."""
    old, manifest = check_ours(run, [name]), read_manifest(run)
    new = {path: [sha256(data).hexdigest()] for path, data in contents.items()}
    write_manifest(run, manifest | {path: [*manifest.get(path, ()), *stamps] for path, stamps in new.items()})
    for path in old:
        if path != name:  # a single file is replaced in one step
            run.remove(path)
    for path, data in contents.items():
        folder, _, base = path.rpartition("/")
        ((run / folder).create() if folder else run).write_bytes(base, data)
    write_manifest(run, {path: stamps for path, stamps in manifest.items() if path not in old} | new)


def _present(folder: Folder, names: Iterable[str]) -> dict[str, int]:
    """The size of each file that has one of the names, or lies in a folder that has."""
    top = folder.files(recursive=False)
    found: dict[str, int] = {}
    for name in names:
        inner = {} if name in top else (folder / name).files()
        found |= {name: top[name]} if name in top else {f"{name}/{path}": size for path, size in inner.items()}
    return found


def stamp(folder: Folder, path: str, size: int) -> str:
    """A digest. The parts of a table are as large as the records, so their size serves."""
    if is_part(path):
        return f"{size} bytes"
    with folder.reading(path) as file:
        return file_digest(file, "sha256").hexdigest()


def _of_first_release(run: Folder, path: str) -> bool:
    if path == "groups.csv" and run.has(SUMMARY) and b'"groups": [' not in read_bytes(f"{run.uri}/{SUMMARY}"):
        return False
    with run.reading(path) as file:
        if path == "simulated/census.toml":
            return sha256(file.read()).hexdigest() == _DEMO_CONFIGURATION
        if path in _BEGINNINGS:
            return bool(file.read(len(_BEGINNINGS[path])) in (_BEGINNINGS[path], b""))
        for pattern, columns in _FIRST_COLUMNS.items():
            if re.fullmatch(rf"(?:{pattern})\.parquet", path):
                with suppress(pa.ArrowInvalid):
                    return bool(pq.read_schema(file).names[: len(columns)] == columns)
    return False
