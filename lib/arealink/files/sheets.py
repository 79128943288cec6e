"""CSV files that people will open in a spreadsheet."""

import codecs
import io
from collections.abc import Mapping, Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv

from arealink.files.storage import Folder, read_bytes
from arealink.method.tables import whole


def inert(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Text with an apostrophe before whatever a spreadsheet would run as a formula. Other types are unchanged."""
    array = whole(column)
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(array.indices, inert(array.dictionary), safe=False)
    if not (pa.types.is_string(array.type) or pa.types.is_large_string(array.type)):
        return array
    return pc.replace_substring_regex(array, r"^('*[=+@\t\r-])", r"'\1")


def write_sheet(folder: Folder, name: str, table: pa.Table) -> None:
    folder.write_bytes(name, sheet_bytes(table))


def sheet_bytes(table: pa.Table, *, bom: bool = False) -> bytes:
    """With `bom`, the file starts with the mark that Excel needs in order to read names as UTF-8."""
    stream = pa.BufferOutputStream()
    stream.write("\ufeff".encode() * bom)
    csv.write_csv(pa.Table.from_arrays([inert(column) for column in table.columns], table.column_names), stream)
    return bytes(stream.getvalue())


def read_sheet(folder: Folder, name: str, texts: Sequence[str]) -> pa.Table:
    """What `write_sheet` was given. `texts` are the columns of text, so that area 007 is not read as 7."""
    converting = csv.ConvertOptions(
        column_types=dict.fromkeys(texts, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    data = pa.BufferReader(read_bytes(f"{folder.uri}/{name}"))
    table = csv.read_csv(data, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=converting)

    def restored(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_string(column.type):
            return pc.replace_substring_regex(column, r"^'('*[=+@\t\r-])", r"\1")
        return column.cast(pa.float64()) if pa.types.is_null(column.type) else column

    return pa.Table.from_arrays([restored(column) for column in table.columns], table.column_names)


@cache
def lenient_utf8() -> str:
    """The name of an encoding for a sheet that has come back: UTF-8, with a mark in place of any byte that is not.

    Excel's plain CSV saves accents in a code page of its own, but they are in columns that are not read back.
    """
    name, usual = "utf_8_lenient", codecs.lookup("utf-8")

    def decoder(*_: object) -> codecs.IncrementalDecoder:
        return usual.incrementaldecoder("replace")

    found = codecs.CodecInfo(usual.encode, usual.decode, None, None, usual.incrementalencoder, decoder, name)  # type: ignore[arg-type]
    codecs.register({name: found}.get)
    return name


def workbook_bytes(table: pa.Table, choices: Mapping[str, list[str]]) -> bytes:
    """An .xlsx file in which text stays text. A column that has `choices` offers them in a list."""
    import xlsxwriter

    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        sheet, text = book.add_worksheet(), book.add_format({"num_format": "@"})
        sheet.write_row(0, 0, table.column_names, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for c, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
            written = pa.types.is_string(column.type)
            sheet.set_column(c, c, 16, text if written else None)
            for r, value in ((r, value) for r, value in enumerate(column.to_pylist(), 1) if value is not None):
                (sheet.write_string if written else sheet.write_number)(r, c, value)
            if name in choices and len(table):
                sheet.data_validation(1, c, len(table), c, {"validate": "list", "source": choices[name]})
    return stream.getvalue()


# What a spreadsheet would turn into a number, a date or a truth value. Short whole numbers come back as they went.
_CONVERTED = (
    r"(?:0.+|\d{12,}|\d+\D.*|[.,(#$£€].*|true|false"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W?\d[\d\W]*)$"
)


def guard_ids(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Ids for `write_sheet`, with an apostrophe before any that a spreadsheet would alter, such as 007 or MAR1."""
    return pc.replace_substring_regex(whole(ids), rf"(?is)^('*{_CONVERTED})", r"'\1")


def plain_ids(ids: pa.Array) -> pa.Array:
    """Ids without the apostrophe that `guard_ids` or `write_sheet` gave them."""
    return pc.replace_substring_regex(ids, rf"(?is)^'('*(?:[=+@\t\r-]|{_CONVERTED}))", r"\1")
