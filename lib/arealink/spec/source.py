"""One input file, and how to read it."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from arealink.spec.base import Section
from arealink.spec.expressions import columns_of

Side = str
"""A source's name, as the column `side` of the results has it."""
LEFT_AND_RIGHT = ("left", "right")
DateOrder = Literal["ymd", "dmy", "mdy"]
Quoting = Literal["doubled", "backslash", "none"]


Filter = dict[str, tuple[str | int | float | bool, ...]]
"""For each of some columns, a list of values."""


@dataclass(frozen=True)
class Pairing:
    """Two sources whose records are compared, or one source with itself. Each pairing has a model of its own."""

    number: int
    sources: tuple[int, int]
    """The numbers of the sources of its left and its right records."""
    exclusive: tuple[bool, bool]
    """Whether a left record, and whether a right record, has one partner at most in this pairing."""
    slots: tuple[int, int]
    """Its place among the pairings of its left source, and among those of its right source."""

    @property
    def within(self) -> bool:
        return self.sources[0] == self.sources[1]

    def slot_of(self, source: Any, by_slot: Any) -> Any:
        """This pairing's entry for each of some records, from their sources and an array [records, slots]."""
        left, right = (by_slot[:, slot] for slot in self.slots)
        return left + (right - left) * (source == self.sources[1])

    def all_pairs(self, left: Any, right: Any) -> Any:
        """How many pairs there are of so many left and right records."""
        return left * (right - 1.0) / 2 if self.within else left * (right * 1.0)


class Source(Section):
    """The table `[left]`, `[right]` or `[sources.NAME]`."""

    path: str | tuple[str, ...] | None = None
    """A file, a folder, or several to stack."""
    table: str | None = None
    """A table in Spark's catalogue, in place of a path."""
    format: str | None = None
    """`csv`, `parquet`, `fixed` or, on Spark, any format that it reads. By default the file's ending decides."""
    options: dict[str, SecretStr] = Field(default_factory=dict)
    """Passed to Spark's reader, for a format that only Spark reads. Any may be a password, so none is ever shown."""
    sheet: str | None = None
    """Of a workbook that has several."""
    query: str | None = None
    connection: SecretStr | None = None
    """SQL whose rows are the records, in place of a path, and the database's URL as SQLAlchemy writes it."""
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    """False for delimited text with no header, whose columns are then column_1, column_2 and so on."""
    quoting: Quoting | None = None
    """How a quoted cell holds a quote, or that no cell is quoted. By default the file shows it."""
    timezone: str | None = None
    """The zone in which to read timestamps that are stored as instants. By default, their own."""
    layout: dict[str, tuple[int, int]] | None = None
    """Fixed-width text: each column's first and last position, counted from 1."""
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    """The order of dates and the decimal mark, needed only where the values leave them open."""
    id: str | None = None
    area: str | None = None
    """This file's names for the id and area columns, where they differ from the top level's."""
    prefix_ids: bool = False
    """Write each id as `file name:id`, for stacked files that reuse ids."""
    once: bool = False
    """Whether it lists each person once."""
    once_per: str | None = None
    """A column within each of whose values it lists each person once, such as the year of a panel."""
    history: bool = False
    """Whether rows with the same id are one record's history, latest last."""
    derive: dict[str, str] = Field(default_factory=dict)
    """Further columns, each from an arithmetic expression over the file's own."""
    keep: Filter = Field(default_factory=dict)
    drop: Filter = Field(default_factory=dict)
    """A row is a record only if it has a listed value in every column under `keep`, and in no column under `drop`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f'"{self.encoding}" is not an encoding. Try "windows-1252" or "utf-16"') from None
        if self.timezone is not None and not re.fullmatch(r"[+-][01]\d:[0-5]\d", self.timezone):
            _check_zone(self.timezone)
        if (self.query is None) != (self.connection is None) or (self.query and self.table):
            raise ValueError('a query and a connection such as "sqlite:///people.db" go together, in place of a path')
        for name, expression in self.derive.items():
            if not (columns := columns_of(expression)) or self.derive.keys() & columns:
                raise ValueError(f"derive.{name} must read some of the file's own columns, and none that is derived")
        if self.once and self.once_per:
            raise ValueError("a source that lists each person once has no use for once_per. Remove one of the two")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n\0'):
            raise ValueError('a separator is one ASCII character, such as ";" or "\\t"')
        if self.format is not None and (self.format == "fixed") != (self.layout is not None):
            raise ValueError('format = "fixed" and a layout such as { id = [1, 8], name = [9, 30] } go together')
        for name, (first, last) in (self.layout or {}).items():
            if not 1 <= first <= last:
                raise ValueError(f'the layout of "{name}" must be its first and last position, counted from 1')
        return self

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if isinstance(self.path, str) else self.path or ()

    @property
    def name(self) -> str:
        """What messages call it."""
        more = f" (and {len(self.paths) - 1} more)" * (len(self.paths) > 1)
        return self.table or (
            self.paths[0] + more if self.paths else "the query" if self.query else f"the {self.format} source"
        )


def source_name(path: str) -> str:
    """What a source is called after its file: census for data/census.csv.gz."""
    name = re.split(r"[/\\]", path.rstrip("/\\"))[-1]
    return re.sub(r"(\.[A-Za-z]\w*)?(\.(gz|bz2|zst|lz4|xz))?$", "", name, flags=re.IGNORECASE) or name


def _check_zone(name: str) -> None:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f'"{name}" is not a time zone. Try "Europe/Berlin", "UTC" or "+05:30"') from None
