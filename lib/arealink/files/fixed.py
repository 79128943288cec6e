"""The records of a fixed-width text file."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.files.delimited import BLOCK_BYTES, without_blank_rows
from arealink.files.header import wrong_encoding
from arealink.files.places import Place
from arealink.method.standardise import as_text
from arealink.method.tables import texts, to_numpy


@dataclass(frozen=True)
class Fixed:
    place: Place
    encoding: str
    layout: dict[str, tuple[int, int]]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(column, pa.string()) for column in self.layout])

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Every line but the blank ones. A line may end early, as it does when an editor trims its spaces."""
        for lines in self._lines():
            kept = without_blank_rows(pa.RecordBatch.from_arrays([lines], ["line"])).column(0)
            spans = (self.layout[column] for column in columns)
            cells = [as_text(pc.utf8_slice_codeunits(kept, first - 1, last)) for first, last in spans]
            yield pa.RecordBatch.from_arrays(cells, list(columns))

    def _lines(self) -> Iterator[pa.Array]:
        done = 0
        try:
            with self.place.open() as stream:
                file = io.TextIOWrapper(stream, self.encoding)
                while block := file.read(BLOCK_BYTES) + file.readline():
                    block = block.removeprefix("\ufeff").removesuffix("\n")
                    lines = pc.split_pattern(texts([block]), "\n").flatten()
                    tabs = to_numpy(pc.match_substring_regex(lines, r"\t.*\S"))
                    if tabs.any():
                        raise InputError(
                            f"{self.place.name}, line {done + int(tabs.argmax()) + 1}: a tab shifts the columns of a "
                            "fixed-width file. Replace it with spaces"
                        )
                    done += len(lines)
                    yield lines
        except UnicodeError:
            raise wrong_encoding(self.place, self.encoding) from None
