"""CSV files that people will open in a spreadsheet."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv

from arealink.files.storage import Folder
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
    with folder.writing(name) as stream:
        csv.write_csv(pa.Table.from_arrays([inert(column) for column in table.columns], table.column_names), stream)
