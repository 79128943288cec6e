"""Workbooks, statistical files, archives, JSON lines and queries give the links that the same CSV file does."""

import sqlite3
import zipfile
from contextlib import closing

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import arealink
from arealink.simulate import generate
from pipeline.runs import census

DATA = generate(records=400, areas=2, zip_size=60, seed=4)
LEFT, RIGHT = DATA.census.to_pandas(), DATA.survey.to_pandas()
BORN = pd.to_datetime(RIGHT.dob, errors="coerce")
RIGHT["dob"] = BORN.dt.strftime("%Y-%m-%d")


def links(**right):
    config = census(right=right)
    pairs = arealink.link(None, None, config, sources={"left": LEFT}).pairs
    return pairs.set_index(["id_left", "id_right"]).weight.round(6).to_dict()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    RIGHT.to_csv(path := tmp_path_factory.mktemp("plain") / "right.csv", index=False)
    return links(path=str(path))


def workbook(path, *sheets):
    """As people keep one: a title above the header, dates as dates, and codes as numbers."""
    with xlsxwriter.Workbook(path) as book:
        day = book.add_format({"num_format": "dd/mm/yyyy"})
        for sheet in map(book.add_worksheet, sheets):
            sheet.write(0, 0, "Survey of residents")
            sheet.write_row(2, 0, RIGHT.columns)
            typed = RIGHT.assign(dob=BORN, zip=pd.to_numeric(RIGHT.zip), house_number=pd.to_numeric(RIGHT.house_number))
            for row, values in enumerate(typed.itertuples(index=False) if sheet.name != "Notes" else (), 3):
                for column, value in ((column, value) for column, value in enumerate(values) if pd.notna(value)):
                    sheet.write(row, column, value, day if RIGHT.columns[column] == "dob" else None)
        book.add_worksheet("Empty")


def with_empty_rows(table):
    """As one has that was imported from a spreadsheet."""
    return table.reindex([*table.index[:5], -1, *table.index[5:], -2])


def labelled(write):
    def written(path):
        coded = RIGHT.assign(sex=RIGHT.sex.map({"M": 1, "F": 2}), dob=BORN.dt.date)
        write(with_empty_rows(coded), path, variable_value_labels={"sex": {1: "Male", 2: "Female"}})

    return written


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/right.csv", RIGHT.to_csv(index=False, sep=";"))
        archive.writestr("__MACOSX/export/._right.csv", "")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("right.XLSX", lambda path: workbook(path, "People")),
        ("right.dta", labelled(pyreadstat.write_dta)),
        ("right.sav", labelled(pyreadstat.write_sav)),
        ("right.xpt", lambda path: pyreadstat.write_xport(with_empty_rows(RIGHT), path)),
        ("right.zip", zipped),
        ("right.jsonl.gz", lambda path: with_empty_rows(RIGHT).to_json(path, orient="records", lines=True)),
        (
            "days.csv",
            lambda path: RIGHT.assign(dob=(BORN - pd.Timestamp("1899-12-30")).dt.days).to_csv(path, index=False),
        ),
    ],
)
def test_each_format_gives_the_same_weights_and_the_same_proposal(name, write, plain, tmp_path):
    write(path := str(tmp_path / name))
    assert links(path=path) == plain
    assert arealink.init(LEFT, path)["fields"].keys() == arealink.init(LEFT, RIGHT)["fields"].keys()


@pytest.mark.parametrize("name", ["right.xlsx", "right.dta", "right.sav", "right.sas7bdat", "right.zip", "right.jsonl"])
def test_a_damaged_file_is_named_and_none_of_it_is_shown(name, tmp_path):
    (tmp_path / name).write_text("ZEBEDEE,1\n" * 50)
    with pytest.raises(arealink.InputError, match=f"cannot read .*{name}") as raised:
        links(path=str(tmp_path / name))
    assert "ZEBEDEE" not in str(raised.value)


def test_of_several_sheets_one_must_be_named(plain, tmp_path):
    workbook(path := str(tmp_path / "right.xlsx"), "Notes", "People")
    assert links(path=path, sheet="people") == plain
    for options, cause in (({}, "several sheets"), ({"sheet": "Persons"}, 'no sheet "Persons"')):
        with pytest.raises(arealink.InputError, match=f"{cause}.*Notes, People"):
            links(path=path, **options)


def test_a_query_gives_its_rows_and_its_connection_is_never_shown(plain, tmp_path):
    with closing(sqlite3.connect(tmp_path / "SECRET.db")) as database:
        with_empty_rows(RIGHT).to_sql("people", database, index=False)
    source = {
        "connection": f"sqlite:///{tmp_path}/SECRET.db",
        "query": "select * from people where coalesce(id, 'B') like 'B%'",
    }
    assert links(**source) == plain
    arealink.link(None, None, census(right=source), sources={"left": LEFT}, out=tmp_path / "run")
    assert not [path for path in (tmp_path / "run").rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]
    with pytest.raises(arealink.InputError, match="the query of right failed") as raised:
        links(**source | {"query": "select * from nobody"})
    assert "SECRET" not in str(raised.value)


def test_rows_may_stop_at_their_last_filled_cell(read):
    rows = [f"{k},Ann,Lee" + ",1970-01-02" * (k % 3 == 0) for k in range(200_000)]
    columns, records = read(["id,first_name,surname,dob", *rows], use="init")
    assert (list(columns), len(records)) == (["id", "first_name", "surname", "dob"], len(rows))
    assert records[-2:] == [("199998", "Ann", "Lee", "1970-01-02"), ("199999", "Ann", "Lee", None)]
    late = [f"{k},Ann,Lee,1970-01-02" for k in range(150_000)] + ["a,Bo", "b,Cy", "c,Di"]
    assert [row[0] for row in read(["id,first_name,surname,dob", *late])[1]] == [row.split(",")[0] for row in late]


def test_short_rows_are_refused_where_others_end_in_an_empty_cell(read):
    with pytest.raises(arealink.InputError, match="line 3: the row has 2 cells and the header has 3"):
        read(["id,first_name,surname", "1,Ann,", "2,Lee", "3,Bo", "4,Cy"], ["id", "surname"])
