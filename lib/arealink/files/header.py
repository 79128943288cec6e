"""Finding the header of a delimited file, and with it the separator."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from arealink.errors import InputError
from arealink.files.columns import Wanted, column_key
from arealink.files.places import Place
from arealink.spec.source import Source

_SEPARATORS = (",", ";", "\t", "|")
_BYTES = 1 << 18
_ROWS = 100


@dataclass(frozen=True)
class Row:
    cells: list[str]
    separator: str
    line: int
    """The line that it ends on, counted from 1."""


def wrong_encoding(name: str, encoding: str) -> InputError:
    return InputError(
        f"{name} is not {encoding} text. Save it as UTF-8, or name its encoding under [left] or [right], such as "
        'encoding = "windows-1252" or encoding = "utf-16". If it is not text at all, set its format'
    )


def find_header(place: Place, source: Source, wanted: Wanted | None) -> tuple[Row, bool]:
    """The header, and whether anything follows it.

    The header is the first row that holds the most wanted columns. With no names to go by, it is the first well-filled
    row of the usual width, and it must not look like the records below it.
    """
    text, whole = _start(place, source.encoding)
    declared = re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', text, re.IGNORECASE | re.ASCII)
    separator = source.separator or (declared[1] if declared and declared[1].isascii() else None)
    readings = [_rows(text, mark) for mark in ([separator] if separator else _SEPARATORS)]
    readings = [[row for row in rows if row.line > bool(declared)] for rows in readings]
    if not text.strip():
        raise InputError(f"{place.name} is empty. It needs at least a header")
    header = _by_shape(readings) if wanted is None else _by_names(readings, wanted)
    if header is None:
        sought = "is a header" if wanted is None else "names the columns " + ", ".join(f'"{w}"' for w in wanted)
        where = f" ({next(iter(wanted.values()))})" if wanted else ""
        raise InputError(
            f"none of the first {_ROWS} rows of {place.name} {sought}{where}. Add a header row with a name for every "
            'column, or set separator = "..." if it is not a comma, semicolon, tab or bar'
        )
    return header, not whole or any(map(str.strip, list(io.StringIO(text, newline=""))[header.line :]))


def _start(place: Place, encoding: str) -> tuple[str, bool]:
    with place.open() as stream:
        data = stream.read(_BYTES)
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        raise wrong_encoding(place.name, encoding) from None
    if "\0" in text[:8]:  # UTF-16 with no byte order mark decodes without an error
        raise wrong_encoding(place.name, encoding)
    return text.removeprefix("\ufeff"), len(data) < _BYTES


def _rows(text: str, separator: str) -> list[Row]:
    """The first rows that are not blank."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    rows: list[Row] = []
    with suppress(csv.Error):  # an overlong cell, which reading the records reports by line
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(Row([_unquote(cell) for cell in cells], separator, reader.line_num))
            if len(rows) == _ROWS:
                break
    return rows


def _unquote(cell: str) -> str:
    """A quote that follows a space is text to the parser."""
    return re.sub(r'^\s+"(.*)"\s*$', r"\1", cell)


def _by_names(readings: list[list[Row]], wanted: Wanted) -> Row | None:
    keys = {column_key(name) for name in wanted}
    best, below, most = None, [], (0, 0)
    for rows in readings:
        for index, row in enumerate(rows):
            held = len(keys.intersection(map(column_key, row.cells)))
            if held and (best is None or held > most[0] or (held == most[0] and row.line == best.line)):
                score = (held, len(row.cells))
                if score > most:
                    best, below, most = row, rows[index + 1 :], score
            if held == len(keys):
                break
    # An error will list this row's cells, and one name can turn up in a record by chance.
    if best is not None and most[0] == 1 < len(keys) and _record_like(best, below):
        return None
    return best


def _by_shape(readings: list[list[Row]]) -> Row | None:
    def usual(rows: list[Row]) -> tuple[bool, int, int]:
        count, width = max(((n, width) for width, n in Counter(len(r.cells) for r in rows).items()), default=(0, 0))
        return width > 1, count, width

    rows = max(readings, key=usual)
    width = usual(rows)[2]
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in rows]
    for index, row in enumerate(rows):
        if len(row.cells) == width and 3 * filled[index] >= 2 * min(width, max(filled)):
            return None if 4 * _record_like(row, rows[index + 1 :]) >= filled[index] else row
    return None


def _record_like(row: Row, below: list[Row]) -> int:
    """How many of a row's cells recur further down their column, give or take their digits."""
    shapes = {
        (index, re.sub(r"\d", "9", cell))
        for other in below
        if other.cells != row.cells
        for index, cell in enumerate(other.cells)
    }
    return sum((index, re.sub(r"\d", "9", cell)) in shapes for index, cell in enumerate(row.cells) if cell.strip())
