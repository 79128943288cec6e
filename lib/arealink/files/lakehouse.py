"""Table formats whose folders keep deleted and replaced rows, and whose files must never be read as plain ones."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from arealink.errors import InputError
from arealink.files.storage import Folder

MARKS = {
    "Delta": "_delta_log",
    "Hudi": ".hoodie",
    "Iceberg": "metadata/*.metadata.json*",
    "Paimon": "snapshot/snapshot-[0-9]*",
}
"""What the top folder of each kind of table holds. A `*` is only in the last part."""


def refusal(name: str, kind: str, table: str) -> InputError:
    return InputError(
        f"cannot read {name} as plain files: {table} is a table in the {kind} format, whose files also hold rows that "
        f'have been deleted. Give the table\'s own folder with format = "{kind.lower()}" and use the Spark engine, or '
        "export its rows"
    )


def check_below(name: str, paths: Iterable[str]) -> None:
    """Refuse a folder that is or holds such a table. `paths` are all that it holds, at any depth."""
    for path in paths:
        steps = path.split("/")
        for kind, mark in MARKS.items():
            depth = mark.count("/") + 1
            above = steps[:-depth]
            if fnmatchcase("/".join(steps[-depth:]), mark) and not any(step[0] in "._" for step in above):
                raise refusal(name, kind, "/".join([name, *above]))


def check_above(name: str, uri: str) -> None:
    """Refuse a file, a pattern or a partition that lies within such a table."""
    for folder in map(Folder, folders_above(os.path.realpath(uri) if Folder(uri).local else uri)):
        for kind, mark in MARKS.items():
            inner, _, pattern = mark.partition("/")
            with suppress(OSError):  # access may be limited to the input's own folder
                if folder.has(inner) and (
                    not pattern or any(fnmatchcase(n, pattern) for n in (folder / inner).names())
                ):
                    raise refusal(name, kind, folder.uri)


def folders_above(uri: str) -> Iterator[str]:
    """From the nearest, up to a bucket or to the folder below the root."""
    while (uri := uri.rpartition("/")[0]).strip("/") and not uri.endswith((":", "/")):
        yield uri
