"""One input file, and how to read it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from arealink.spec.base import Section

Side = Literal["left", "right"]
DateOrder = Literal["ymd", "dmy", "mdy"]


class Source(Section):
    """The table `[left]` or `[right]`."""

    path: str | tuple[str, ...] | None = None
    """A file, a folder, or several to stack."""
    table: str | None = None
    """A table in Spark's catalogue, in place of a path."""
    format: str | None = None
    """`csv`, `parquet`, `fixed` or, on Spark, any format that it reads. By default the file's ending decides."""
    options: dict[str, str] = Field(default_factory=dict)
    """Passed to Spark's reader, for a format that only Spark reads."""
    encoding: str = "utf-8"
    separator: str | None = None
    layout: dict[str, tuple[int, int]] | None = None
    """Fixed-width text: each column's first and last position, counted from 1."""
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    """The order of dates and the decimal mark, needed only where the values leave them open."""
    id: str | None = None
    area: str | None = None
    """This file's names for the id and area columns, where they differ from the top level's."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f'"{self.encoding}" is not an encoding. Try "windows-1252" or "utf-16"') from None
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n\0'):
            raise ValueError('a separator is one ASCII character, such as ";" or "\\t"')
        if self.format is not None and (self.format == "fixed") != (self.layout is not None):
            raise ValueError('format = "fixed" and a layout such as { id = [1, 8], name = [9, 30] } go together')
        for name, (first, last) in (self.layout or {}).items():
            if not 1 <= first <= last:
                raise ValueError(f'the layout of "{name}" must be its first and last position, counted from 1')
        return self

    prefix_ids: bool = False
    """Write each id as `file name:id`, for stacked files that reuse ids."""
