"""Inputs that a library reads whole: Stata, SAS and SPSS files, JSON lines, and a query of a database."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from arealink.errors import InputError
from arealink.files.columns import every_column
from arealink.files.dataframes import to_table
from arealink.files.delimited import without_blank_rows
from arealink.files.places import Place
from arealink.files.workbooks import library
from arealink.spec.source import Source

STATISTICAL = {
    "dta": "read_dta",
    "sav": "read_sav",
    "zsav": "read_sav",
    "sas7bdat": "read_sas7bdat",
    "xpt": "read_xport",
}
JSON_LINES = ("jsonl", "ndjson")
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Loaded:
    """The records of one such file. It is read when they are first needed."""

    place: Place
    kind: str

    def __getstate__(self) -> dict[str, Any]:
        return {"place": self.place, "kind": self.kind}  # a task reads the file for itself

    @property
    def schema(self) -> pa.Schema:
        return self._table.schema

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from self._table.select(list(columns)).to_batches(_BATCH_ROWS)

    @cached_property
    def _table(self) -> pa.Table:
        with self.place.open() as stream:
            table = _json_lines(stream, self.place.name) if self.kind in JSON_LINES else self._statistical(stream)
        return without_blank_rows(table)

    def _statistical(self, stream: pa.NativeFile) -> pa.Table:
        """A value that has a label is read as that label, since two files seldom share their codes."""
        pyreadstat, name = library("pyreadstat", "statistics", self.place.name), self.place.name
        options = (
            {} if self.kind in ("sas7bdat", "xpt") else {"apply_value_formats": True, "formats_as_category": False}
        )
        try:
            frame, _ = getattr(pyreadstat, STATISTICAL[self.kind])(io.BytesIO(stream.read()), **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
            raise InputError(f"cannot read {name} as a .{self.kind} file. Save it again, or as CSV") from None
        return to_table(frame, every_column(frame.columns), name)


def _json_lines(stream: pa.NativeFile, name: str) -> pa.Table:
    import pyarrow.json

    try:
        return pyarrow.json.read_json(stream)
    except pa.ArrowInvalid:  # its message may quote a record
        remedy = "Each line must be one object, and a key must hold text in every line or a number in every line"
        raise InputError(f"cannot read {name} as JSON lines. {remedy}") from None


def queried(source: Source, name: str) -> pa.Table:
    """The rows of a source's `query`, in a transaction that is never committed."""
    import pandas as pd

    sqlalchemy = library("sqlalchemy", "database", "a query")
    assert source.connection is not None
    try:
        database = sqlalchemy.create_engine(source.connection.get_secret_value(), poolclass=sqlalchemy.NullPool)
        with database.connect() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(source.query)
            frame = pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object)
    except ImportError as error:
        raise InputError(f"the connection of {name} needs the driver {error.name}. Install it") from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:  # the message may hold the password or a value
        remedy = "Check the connection, and try the query in the database's own client"
        raise InputError(f"the query of {name} failed with {type(error).__name__}. {remedy}") from None
    return without_blank_rows(to_table(frame, every_column(frame.columns), name))
