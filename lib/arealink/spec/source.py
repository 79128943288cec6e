"""One input file, and how to read it."""

from typing import Literal

from arealink.spec.base import Section

Side = Literal["left", "right"]


class Source(Section):
    """The table `[left]` or `[right]`."""

    path: str | tuple[str, ...] | None = None
    """A file, a folder, or several to stack."""
    table: str | None = None
    """A table in Spark's catalogue, in place of a path."""
    format: str | None = None
    """`csv`, `parquet`, `fixed` or, on Spark, any format that it reads. By default the file's ending decides."""
    options: dict[str, str] = {}
    """Passed to Spark's reader, for a format that only Spark reads."""
    encoding: str = "utf-8"
    separator: str | None = None
    layout: dict[str, tuple[int, int]] | None = None
    """Fixed-width text: each column's first and last position, counted from 1."""
    date_order: Literal["ymd", "dmy", "mdy"] | None = None
    id: str | None = None
    area: str | None = None
    """This file's names for the id and area columns, where they differ from the top level's."""
