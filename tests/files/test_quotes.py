"""No quote loses a record in silence, and a cell that really has several lines is read."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arealink.errors import InputError
from arealink.files import delimited
from arealink.files.sources import open_source
from arealink.spec.source import Source

NAMES = ["id", "name", "street", "town", "note"]


def people(width=5):
    return [[str(k), f"Name{k}", f"{k} High St", "Leeds", "none"][:width] for k in range(60)]


def lines_of(rows, separator=","):
    return [separator.join(row) for row in [NAMES[: len(rows[0])], *rows]]


def written(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([NAMES[: len(rows[0])], *rows])
    return [text.getvalue()]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(("width", "columns"), [(5, [0]), (5, [2]), (5, [4]), (5, [1, 2, 3]), (2, [1]), (1, [0])])
@pytest.mark.parametrize(
    "marks", [{9: '"', 10: '"'}, {9: '"BUD', 21: 'AL"'}, {9: '"'}, dict.fromkeys(range(9, 49), '"')]
)
def test_stray_quotes_are_refused_with_their_line_or_read_as_text_on_request(read, separator, width, columns, marks):
    rows = people(width)
    for row, mark in marks.items():
        for column in columns:
            rows[row][column] = mark
    with pytest.raises(InputError, match="line 11: ") as caught:
        read(lines_of(rows, separator), NAMES[:1])
    assert "Name9" not in str(caught.value)
    assert read(lines_of(rows, separator), NAMES[:width], quoting="none")[1] == list(map(tuple, rows))


def test_a_stray_quote_is_found_in_a_file_with_spaces_after_its_commas_and_far_down(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 12)
    rows = people() * 9 + [['"', *people()[0][1:]]] * 2
    with pytest.raises(InputError, match="line 542: a quote"):
        read(lines_of(rows, ", "), NAMES)


def test_a_quote_that_never_closes_is_refused_whatever_quoting_is_stated(read):
    rows = people()
    rows[9][4] = '"open'
    for quoting in ("doubled", "backslash"):
        with pytest.raises(InputError, match="line 11: a quote"):
            read(lines_of(rows), NAMES, quoting=quoting)


@pytest.mark.parametrize(("width", "column"), [(5, 4), (5, 2), (3, 1), (2, 1)])
@pytest.mark.parametrize(
    "note",
    [
        "Rang on Monday, Tuesday, Wednesday, Thursday, and Friday.\n" * 5_000,
        "Dear Sir,\nThanks, Bob",
        "12 Main St,\nSpringfield,\nIL",
        'Paid 1,000 and 2,500,000\n\nowes "nothing"\nsee file\nclosed',
    ],
    ids=range(4),
)
def test_a_note_of_several_lines_is_read(read, width, column, note):
    rows = people(width)
    rows[9][column] = note
    assert read(written(rows), NAMES[:1])[1] == [(row[0],) for row in rows]


def as_spark_writes(cell):
    escaped = cell.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"' if set(cell) & set(',"\n') else cell


@given(st.lists(st.tuples(*[st.text('a,"\n\\é', min_size=1, max_size=5)] * 2), min_size=1, max_size=30))
def test_backslashes_are_undone_across_blocks(tmp_path_factory, cells):
    rows = [(str(number), *row) for number, row in enumerate(cells)]
    path = tmp_path_factory.getbasetemp() / "escaped.csv"
    path.write_bytes("\n".join(lines_of([list(map(as_spark_writes, row)) for row in rows])).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", 100)
        opened = open_source(Source(path=str(path), quoting="backslash"), dict.fromkeys(NAMES[:3], ""))
        assert [tuple(row.values()) for row in opened.head(99).to_pylist()] == rows


@pytest.mark.parametrize("cell", ['Robert "Bob"', 'a "b", c', "5'10\"", 'one "1"\ntwo', "C:\\files, old\\", 'a\\"b'])
def test_the_way_of_escaping_is_found_wherever_it_first_shows(read, monkeypatch, cell):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 10)
    rows = people() + people()
    rows[3][1], rows[100][1], rows[101][2] = "a\\b", cell, 'the "Elms"'
    escaped = lines_of([list(map(as_spark_writes, row)) for row in rows])
    assert read(escaped, NAMES)[1] == read(written(rows), NAMES)[1] == list(map(tuple, rows))
