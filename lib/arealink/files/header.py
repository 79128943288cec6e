"""Finding the header of a delimited file, and with it the separator."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from arealink.errors import InputError
from arealink.files.columns import Wanted, column_key
from arealink.files.headings import describes_columns, is_record, names_columns
from arealink.files.places import Place
from arealink.spec.source import Quoting, Source

_SEPARATORS = (",", ";", "\t", "|")
_BYTES = 1 << 18
_ROWS = 100
_TELLING_ROWS = 2_000
"""With no names to go by, a header is known by how it differs from this many rows."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int
    """How many lines come before the records."""
    has_records: bool
    has_units: bool = False
    """Whether the first row below it gives the columns' units, types or labels, and is no record."""


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    separator: str
    line: int
    """The line that it ends on, counted from 1."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def wrong_encoding(place: Place, encoding: str) -> InputError:
    return InputError(
        f"{place.name} is not {encoding} text. Save it as UTF-8"
        + place.advice(
            "Or, to name its encoding",
            'encoding = "windows-1252", "utf-16" or the like',
            "--encoding windows-1252, utf-16 or the like",
        )
        + place.advice("If it is not text at all", "its format")
    )


def parse_lines(lines: Iterable[str], separator: str, quoting: Quoting | None, *, strict: bool = False) -> Any:
    """Python's reader, which splits rows as Arrow's does."""
    quoted = quoting != "none"
    return csv.reader(
        lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, strict=strict
    )


def lines_of_text(place: Place, encoding: str) -> int:
    """How many lines at the start of a file are not blank."""
    return sum(bool(line.strip()) for line in _start(place, encoding)[0].splitlines())


def find_header(place: Place, source: Source, wanted: Wanted | None) -> Header:
    """The header is the first row that holds the most wanted columns.

    With no names to go by, it is the first well-filled row of the usual width, which must show that it names the
    columns unless the source says so. In a file that has none, the columns are column_1, column_2 and so on.
    """
    text, whole = _start(place, source.encoding)
    if not text.strip():
        raise InputError(f"{place.name} is empty. Check the path")
    declared = re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', text, re.IGNORECASE | re.ASCII)
    separator = source.separator or (declared[1] if declared and declared[1].isascii() else None)
    most = _ROWS if wanted else _TELLING_ROWS
    readings = [_rows(text, mark, source.quoting, most) for mark in ([separator] if separator else _SEPARATORS)]
    readings = [[row for row in rows if row.line > bool(declared)] for rows in readings]
    if source.header is False and (rows := max(readings, key=_usual_width)):
        names = [f"column_{number + 1}" for number in range(_usual_width(rows)[2])]
        return Header(names, rows[0].separator, int(bool(declared)), True)
    header = _by_shape(readings, bool(source.header)) if wanted is None else _by_names(readings, wanted)
    if header is None:
        raise _no_header(place, wanted)
    rows = next(rows for rows in readings if header in rows)
    below = _cells_below(header, rows)
    for row in (row for row in rows if row.line < header.line and len(row.cells) == len(header.cells)):
        if 3 * row.filled >= 2 * header.filled and is_record(row.cells, below):
            raise InputError(
                f"{place.name}, line {row.line}: a record comes before the header, which is on line {header.line}. "
                "Move the header to the top"
            )
    has_records = not whole or any(map(str.strip, list(io.StringIO(text, newline=""))[header.line :]))
    has_units = bool(below) and describes_columns(below[0], below[1:])
    return Header(header.cells, header.separator, header.line, has_records, has_units)


def _no_header(place: Place, wanted: Wanted | None) -> InputError:
    if not wanted:
        return InputError(
            f"nothing shows that the first row of {place.name} is a header, and not a record. Give it a header with "
            "plain names, such as surname and address"
            + place.advice("If it has no header", "header = false", "--header no")
            + place.advice("If its first row does name the columns", "header = true", "--header yes")
        )
    names = ", ".join(f'"{name}"' for name in wanted)
    return InputError(
        f"none of the first {_ROWS} rows of {place.name} names the columns {names} ({next(iter(wanted.values()))}). "
        "Add a header row with a name for every column"
        + place.advice("Or, to call its columns column_1, column_2 and so on", "header = false")
        + place.advice("If its separator is not a comma, semicolon, tab or bar", 'separator = "..."')
    )


def _start(place: Place, encoding: str) -> tuple[str, bool]:
    with place.open() as stream:
        data = stream.read(_BYTES)
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        raise wrong_encoding(place, encoding) from None
    if "\0" in text[:8]:  # UTF-16 with no byte order mark decodes without an error
        raise wrong_encoding(place, encoding)
    return text.removeprefix("\ufeff"), len(data) < _BYTES


def _rows(text: str, separator: str, quoting: Quoting | None, most: int) -> list[_Row]:
    """The first rows that are not blank."""
    reader = parse_lines(io.StringIO(text, newline=""), separator, quoting)
    rows: list[_Row] = []
    with suppress(csv.Error):  # an overlong cell, which reading the records reports by line
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(_Row([_unquote(cell) for cell in cells], separator, reader.line_num))
            if len(rows) == most:
                break
    return rows


def _unquote(cell: str) -> str:
    """A quote that follows a space is text to the parser."""
    return re.sub(r'^\s+"(.*)"\s*$', r"\1", cell)


def _cells_below(row: _Row, rows: Sequence[_Row]) -> list[list[str]]:
    return [other.cells for other in rows if other.line > row.line]


def _usual_width(rows: Sequence[_Row]) -> tuple[bool, int, int]:
    """Whether most rows have several cells, how many rows have the commonest number of cells, and that number."""
    count, width = max(((n, width) for width, n in Counter(len(row.cells) for row in rows).items()), default=(0, 0))
    return width > 1, count, width


def _by_names(readings: list[list[_Row]], wanted: Wanted) -> _Row | None:
    keys = {column_key(name) for name in wanted}
    best, reading, most = None, [], (0, 0)
    for rows in readings:
        for row in rows:
            held = len(keys.intersection(map(column_key, row.cells)))
            if held and (best is None or held > most[0] or (held == most[0] and row.line == best.line)):
                score = (held, len(row.cells))
                if score > most:
                    best, reading, most = row, rows, score
            if held == len(keys):
                break
    # An error will list this row's cells, and one name can turn up in a record by chance.
    if best is not None and most[0] == 1 < len(keys) and not names_columns(best.cells, _cells_below(best, reading)):
        return None
    return best


def _by_shape(readings: list[list[_Row]], stated: bool) -> _Row | None:
    rows = max(readings, key=_usual_width)
    width, fullest = _usual_width(rows)[2], max((row.filled for row in rows), default=0)
    for row in rows[:_ROWS]:  # the header is wider than most rows if those stop at their last filled cell
        if (len(row.cells) == width or width < row.filled == fullest) and 3 * row.filled >= 2 * min(width, fullest):
            return row if stated or names_columns(row.cells, _cells_below(row, rows)) else None
    return None
