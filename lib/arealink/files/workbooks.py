"""Files that hold delimited text in another form: a sheet of a workbook, and the one file of a zip archive.

Each is turned into CSV, so that titles, headers and totals are found as in any text file.
"""

import csv
import io
import zipfile
from importlib import import_module
from types import ModuleType
from typing import Any

import pyarrow as pa

from arealink.errors import InputError

WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")


def library(module: str, extra: str, needed_for: str) -> ModuleType:
    """A library that only one of arealink's extras installs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f'{needed_for} needs {module}. Install arealink with its extra: pip install ".[{extra}]"'
        ) from None


def sheet_as_csv(file: Any, name: str, sheet: str | None) -> bytes:
    """With no `sheet` named, the workbook must have just one that is visible and not empty."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        visible = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
        chosen = (
            [own for own in book.sheet_names if own.strip().casefold() == sheet.strip().casefold()]
            if sheet
            else visible
        )
        sheets = [own for own in map(book.get_sheet_by_name, chosen) if own.end is not None or sheet]
        if len(sheets) > 1 or (sheet and not sheets):
            fault = f'no sheet "{sheet}"' if sheet else "several sheets"
            remedy = 'Name one, by sheet = "..." in the configuration or by --sheet for init'
            raise InputError(f"{name} has {fault}. {remedy}: {', '.join(book.sheet_names)}")
        rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    except calamine.CalamineError:
        raise InputError(f"cannot read {name} as a workbook. Remove any password, and save it again") from None
    text = io.StringIO()
    csv.writer(text).writerows([list(map(_as_shown, row)) for row in rows])
    return text.getvalue().encode()


def _as_shown(cell: Any) -> Any:
    """A workbook stores 2134 as 2134.0. Past 15 digits it has lost some, which the exponent then shows."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell) if abs(cell) < 1e15 else f"{cell:.14E}"
    return cell


def only_member(file: Any, name: str) -> pa.NativeFile:
    """The bytes of the one file in a zip archive, which must be text."""
    try:
        archive = zipfile.ZipFile(file)
        members = [each for each in archive.namelist() if not each.endswith("/") and "__MACOSX/" not in each]
        members = [each for each in members if not each.rpartition("/")[2].startswith(".")]
        if len(members) != 1 or members[0].lower().rpartition(".")[2] not in ("csv", "tsv", "txt", "tab", "psv", "dat"):
            raise InputError(f"{name} must hold just one file, of text such as CSV. Unpack it, and give the files")
        return pa.BufferedInputStream(pa.PythonFile(archive.open(members[0]), "r"), 1 << 20)
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError):
        raise InputError(f"cannot read {name} as a zip archive. Remove any password, or unpack it") from None
