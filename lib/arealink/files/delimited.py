"""The records of a CSV or TSV file, as text. pyarrow reads them; Python's parser only finds the line of a fault."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from arealink.errors import InputError
from arealink.files.header import Header, parse_lines, wrong_encoding
from arealink.files.places import Place
from arealink.files.quotes import escapes_with_backslash, holds, swallowing_row, with_doubled_quotes
from arealink.method.tables import take, to_numpy
from arealink.spec.source import Quoting

BLOCK_BYTES = 1 << 21
_FILLED_ROWS = 50_000
_A_HABIT = 3
"""So many short rows. One may be a file cut off, and two a row broken by a line break."""


@dataclass(frozen=True)
class Delimited:
    place: Place
    encoding: str
    header: Header
    quoting: Quoting | None
    """None leaves it to the file, and refuses a row that looks like several records."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, pa.string()) for name in self.header.names])

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Every row but the blank ones."""
        positions = [self.header.names.index(column) for column in columns]
        try:
            for batch in self._rows() if self.header.has_records else ():
                yield without_blank_rows(batch).select(positions)
        except UnicodeError:
            raise wrong_encoding(self.place, self.encoding) from None

    def spreadsheet_rows(self) -> list[int]:
        """The number that a spreadsheet shows beside each row of `batches`."""
        escaped = self.quoting is None and escapes_with_backslash(self._blocks(), self.header.separator)
        rows = enumerate(self._reader(self.quoting or ("backslash" if escaped else "doubled")), self.header.line + 1)
        return [number for number, cells in rows if any(map(str.strip, cells))]

    def _rows(self) -> Iterator[pa.RecordBatch]:
        quoting, done = self.quoting, 0
        if quoting is None:
            # Rows read the same under either way of escaping until a backslash meets a quote. Most files have none.
            with suppress(pa.ArrowInvalid):
                for batch in self._parse("doubled"):
                    if all(any(holds(column, character) for column in batch.columns) for character in (b"\\", b'"')):
                        break
                    self._check_quotes(batch, "doubled")
                    yield batch
                    done += len(batch)
                else:
                    return
            quoting = "backslash" if escapes_with_backslash(self._blocks(), self.header.separator) else "doubled"
        try:
            cleared, read = False, done
            for batch in self._parse(quoting):
                if done < len(batch):
                    cleared = cleared or self._check_quotes(batch, quoting)
                    yield batch.slice(done)
                    read += len(batch) - done
                done = max(done - len(batch), 0)
        except pa.ArrowInvalid:  # its message quotes the row
            if not self._find_fault(quoting):
                raise self._unreadable() from None
            yield from self._filled_out(quoting, read)

    def _filled_out(self, quoting: Quoting, first: int) -> Iterator[pa.RecordBatch]:
        """The rows from the `first` on, of a file whose rows stop at their last filled cell. pyarrow cannot read it."""
        width = len(self.header.names)
        every = (cells for cells in self._reader(quoting) if len(cells) == width or any(map(str.strip, cells)))
        rows = islice(every, first, None)
        while some := list(islice(rows, _FILLED_ROWS)):
            cells = [pa.array(column[1:], pa.string()) for column in zip_longest(range(width), *some)]
            yield pa.record_batch(
                [pc.if_else(pc.equal(own, ""), None, own) for own in cells], list(map(str, range(width)))
            )

    def _check_quotes(self, batch: pa.RecordBatch, quoting: Quoting) -> bool:
        """Refuse a row that looks like several records or, where the quoting is stated, a quote that never closes.

        Returns whether that took checking the whole file, which then needs no further check.
        """
        cells = swallowing_row(batch, self.header.separator)
        if cells is not None:
            self._find_fault(quoting, cells)
            if self.quoting is None:
                raise self._unreadable()
        return cells is not None

    def _parse(self, quoting: Quoting) -> Iterator[pa.RecordBatch]:
        names = [str(index) for index in range(len(self.header.names))]
        reading = arrow_csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES, use_threads=False)
        parsing = _parsing(self.header.separator, quoting != "none")
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        )
        if quoting == "backslash":
            for block in filter(None, with_doubled_quotes(self._blocks())):
                yield from arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, converting).to_batches()
            return
        reading.skip_rows, reading.encoding = self.header.line, self.encoding
        with self.place.open() as stream:
            yield from arrow_csv.open_csv(stream, reading, parsing, converting)

    def _blocks(self) -> Iterator[str]:
        """The text below the header, in blocks of whole lines."""
        with self.place.open() as stream:
            file = io.TextIOWrapper(stream, self.encoding, newline="")
            for _ in range(self.header.line):
                file.readline()
            while block := (file.read(BLOCK_BYTES) + file.readline()).removeprefix("\ufeff"):
                yield block

    def _reader(self, quoting: Quoting, strict: bool = False) -> Any:
        blocks = map(bytes.decode, with_doubled_quotes(self._blocks())) if quoting == "backslash" else self._blocks()
        lines = (line for block in blocks for line in io.StringIO(block, newline=""))
        return parse_lines(lines, self.header.separator, quoting, strict=strict)

    def _find_fault(self, quoting: Quoting, swallowing: list[str] | None = None) -> bool:
        """Raise the file's first fault, with its line. The row `swallowing` is one unless the quoting is stated.

        Returns whether its writer leaves out the empty cells that would end a row. Then several rows are short and none
        ends in an empty cell. In any other file a short row may have lost a cell from its middle, and is a fault.
        """
        width, stated = len(self.header.names), self.quoting is not None
        reader = self._reader(quoting, strict=stated and swallowing is not None)
        line, short, first_short, ends_empty = self.header.line + 1, 0, None, False
        try:
            with _longest_cell(BLOCK_BYTES):
                for cells in reader:
                    end = self.header.line + reader.line_num
                    ragged = len(cells) != width and any(map(str.strip, cells))
                    if (cells == swallowing and not stated) or (ragged and end > line):
                        raise self._open_quote(line, f" on its line, and makes one row up to line {end}") from None
                    if ragged and len(cells) > width:
                        raise first_short or self._ragged(line, len(cells)) from None
                    if ragged:
                        short, first_short = short + 1, first_short or self._ragged(line, len(cells))
                    ends_empty = ends_empty or (any(cells) and not cells[-1])
                    if first_short and ends_empty:
                        raise first_short from None
                    line = end + 1
        except csv.Error:
            raise self._open_quote(line, f", or a cell has over {BLOCK_BYTES:,} characters") from None
        if first_short and short < _A_HABIT:
            raise first_short from None
        return short > 0

    def _ragged(self, line: int, cells: int) -> InputError:
        usual = "the header has" if self.header.line else "most have"
        return InputError(
            f"{self.place.name}, line {line}: the row has {cells} cell{'s' * (cells > 1)} and {usual} "
            f"{len(self.header.names)}. Mend or remove it; a cell that holds the separator needs quotes"
        )

    def _unreadable(self) -> InputError:
        return InputError(f"cannot read {self.place.name} as CSV. Check its quotes, or save it again")

    def _open_quote(self, line: int, effect: str) -> InputError:
        return InputError(
            f"{self.place.name}, line {line}: a quote is not closed{effect}. Remove a stray quote, "
            'such as a ditto mark; within a quoted cell, write a quote twice ("")'
            + self.place.advice("If quotes in this file are plain text", 'quoting = "none"')
            + self.place.advice("If the cell is meant to hold those lines", 'quoting = "doubled"')
        )


@cache
def _parsing(separator: str, quoted: bool) -> arrow_csv.ParseOptions:
    """Kept for good: if a thread of Arrow's is the last to hold the handler as Python exits, the process aborts."""
    return arrow_csv.ParseOptions(
        delimiter=separator,
        quote_char=quoted and '"',
        newlines_in_values=quoted,
        invalid_row_handler=lambda row: "error" if row.text.replace(separator, "").strip('" \t\xa0') else "skip",
    )


@contextmanager
def _longest_cell(characters: int) -> Iterator[None]:
    """Python's parser has one limit for the whole process."""
    before = csv.field_size_limit(characters)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def without_blank_rows(batch: pa.RecordBatch | pa.Table) -> Any:
    """The rows that have something other than spaces in some cell."""
    blank = np.arange(len(batch))
    for column in batch.columns:
        cells = column if len(blank) == len(batch) else take(column, blank)
        if cells.type in (pa.string(), pa.large_string()):
            blank = blank[to_numpy(pc.utf8_is_space(cells), True) | (to_numpy(pc.binary_length(cells)) == 0)]
        else:
            blank = blank[to_numpy(pc.is_null(cells, nan_is_null=True))]
        if not len(blank):
            return batch
    return take(batch, np.delete(np.arange(len(batch)), blank))
