"""From the names and values that someone gives to a record of a source."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.files.columns import column_key
from arealink.method.standardise import as_text
from arealink.method.standardise.derived import with_derived
from arealink.method.tables import table_of, texts, with_columns
from arealink.pipeline.job import wanted_columns
from arealink.pipeline.standardise.encoding import Encoder
from arealink.pipeline.update.batch import encode
from arealink.pipeline.update.standing import Standing
from arealink.schemas import RECORD_NUMBER
from arealink.schemas.stages import Chunk
from arealink.spec.expressions import columns_of
from arealink.spec.source import Side


def as_records(standing: Standing, record: Mapping[str, Any], source: int | None) -> Iterator[tuple[int, pa.Table]]:
    """The record as one of its `source` or, with none, of the first source that has the most of its columns.

    If that source's records are not compared with each other, it is then also given as one of another, to meet them.
    """
    spec, layout = standing.run.spec, standing.run.layout
    given = {column_key(str(name)): _text(value) for name, value in record.items()}
    sources = range(len(spec.sides)) if source is None else [source]
    names = {own: _columns(standing, spec.sides[own]) for own in sources}
    known = {key: column for own in names.values() for key, column in own.items()}
    for name in (name for name in record if column_key(str(name)) not in known):
        if close := difflib.get_close_matches(column_key(str(name)), list(known.keys() - given.keys()), 1, 0.8):
            raise InputError(f'the run compares no column "{name}". Did you mean "{known[close[0]]}"?')
    filled = {own: sum(given.get(key) is not None for key in names[own]) for own in sources}
    if not max(filled.values()):
        raise InputError(
            f"the record has no value that the run compares. Give some of: {', '.join(dict.fromkeys(known.values()))}"
        )
    own = max(sources, key=filled.__getitem__)
    side, options = spec.sides[own], spec.source(spec.sides[own])
    values = {column: given[key] for key, column in names[own].items() if key in given}
    table = table_of(**{column: texts([values.get(column)]) for column in wanted_columns(spec, layout, side)})
    stated = {name: texts([values[name]]) for name in options.derive if values.get(name)}
    table = with_columns(with_derived(options, table, "the record"), **stated, **{RECORD_NUMBER: np.ones(1, np.int64)})
    encoder = Encoder(spec, layout, side, standing.fitted.known.readings[own])
    encoded, unused = encode(encoder, Chunk(own, None, "the record"), table, nameless=True)
    if unparsed := [each.field for each in unused if each.reason == "unparsed"]:
        remedy = "Write it as that source does; a date can always be written as 1985-03-28"
        raise InputError(f'the record\'s "{unparsed[0]}" cannot be read as those of {side} were. {remedy}')
    yield own, encoded
    if source is None and (own, own) not in spec.pairings_by_sources:
        other = max((each for each in sources if each != own), key=filled.__getitem__)
        yield other, with_columns(encoded, source=np.full(1, other, np.int8))


def _columns(standing: Standing, side: Side) -> dict[str, str]:
    """A source's compared columns, by the `column_key` of their names and of their fields' names."""
    spec, layout = standing.run.spec, standing.run.layout
    whole = {each.name: own[0] for each, own in layout.read_in(side) if len(own) == 1 and not each.field.part_of(side)}
    columns = [
        *(column for each, own in layout.read_in(side) for column in (*own, *each.field.also_in(side))),
        *spec.household_columns,
    ]
    columns += [column for expression in spec.source(side).derive.values() for column in columns_of(expression)]
    return {column_key(name): column for name, column in (*whole.items(), *zip(columns, columns, strict=True))}


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return (value or "").strip() or None
    return as_text(pa.array([value], from_pandas=True))[0].as_py()  # type: ignore[no-any-return]
