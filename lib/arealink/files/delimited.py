"""The records of a CSV or TSV file, as text. pyarrow reads them; Python's parser only finds the line of a fault."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from arealink.errors import InputError
from arealink.files.header import Row, wrong_encoding
from arealink.files.places import Place
from arealink.method.tables import take, text_bytes, to_numpy

BLOCK_BYTES = 1 << 21


@dataclass(frozen=True)
class Delimited:
    place: Place
    encoding: str
    header: Row
    has_records: bool

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(cell, pa.string()) for cell in self.header.cells])

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Every row but the blank ones."""
        if not self.has_records:
            return
        positions = [self.header.cells.index(column) for column in columns]
        quotes_checked = False
        for batch in self._parse():
            if not quotes_checked and any(map(self._may_hold_a_record, batch.columns)):
                self._find_fault()
                quotes_checked = True
            yield without_blank_rows(batch).select(positions)

    def _parse(self) -> Iterator[pa.RecordBatch]:
        names = [str(index) for index in range(len(self.header.cells))]
        reading = arrow_csv.ReadOptions(
            column_names=names,
            skip_rows=self.header.line,
            encoding=self.encoding,
            block_size=BLOCK_BYTES,
            use_threads=False,
        )
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        )
        try:
            with self.place.open() as stream:
                yield from arrow_csv.open_csv(stream, reading, _parsing(self.header.separator), converting)
        except UnicodeError:
            raise wrong_encoding(self.place.name, self.encoding) from None
        except pa.ArrowInvalid:  # its message quotes the row
            self._find_fault()
            raise InputError(f"cannot read {self.place.name} as CSV. Check its quotes, or save it again") from None

    def _may_hold_a_record(self, column: pa.Array) -> bool:
        """A quote that is left open takes the following lines into its cell, and pyarrow says nothing."""
        data = text_bytes(column)[1]
        if not ((data == ord("\n")) | (data == ord("\r"))).any():
            return False
        broken = column.filter(pc.match_substring_regex(column, r"[\r\n]"))
        separators = pc.max(pc.count_substring(broken, self.header.separator)).as_py() or 0
        return bool(separators >= len(self.header.cells) - 1)

    def _find_fault(self) -> None:
        """Raise the file's first fault, if it has one."""
        name, width = self.place.name, len(self.header.cells)
        try:
            with self.place.open() as stream:
                lines = io.TextIOWrapper(stream, self.encoding, newline="")
                for _ in range(self.header.line):
                    next(lines)
                for line, cells in _numbered(lines, self.header, name):
                    if len(cells) != width and any(map(str.strip, cells)):
                        raise InputError(
                            f"{name}, line {line}: the row has {len(cells)} cell{'s' * (len(cells) > 1)} and the "
                            f"header has {width}. Mend or remove it; a cell that holds the separator needs quotes"
                        ) from None
        except UnicodeError:
            raise wrong_encoding(name, self.encoding) from None


@cache
def _parsing(separator: str) -> arrow_csv.ParseOptions:
    """Kept for good: if a thread of Arrow's is the last to hold the handler as Python exits, the process aborts."""
    return arrow_csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.replace(separator, "").strip('" \t\xa0') else "skip",
    )


def without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = np.arange(len(batch))
    for column in batch.columns:
        cells = column if len(blank) == len(batch) else take(column, blank)
        blank = blank[to_numpy(pc.utf8_is_space(cells), True) | (to_numpy(pc.binary_length(cells)) == 0)]
        if not len(blank):
            return batch
    return take(batch, np.delete(np.arange(len(batch)), blank))


def _numbered(lines: Iterator[str], header: Row, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on."""
    reader = csv.reader(lines, delimiter=header.separator, strict=True)
    while True:
        before = reader.line_num
        line = header.line + before + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            # Text after a closing quote is harmless within one line.
            if reader.line_num > before + 1 or "expected after" not in str(error):
                raise InputError(
                    f"{name}, line {line}: a quote is not closed, or a cell is far too long. A quote inside a quoted "
                    'cell is written twice ("")'
                ) from None
