import csv
import gzip
import io
import pickle
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from arealink.errors import InputError
from arealink.files import delimited, sources
from arealink.files.sources import match_columns, open_source, reads, select
from arealink.spec.source import Source

WANTED = {"id": "id", "last_name": "fields.last_name", "zip": "fields.zip"}
CLEAN = "id,last_name,zip\n1,NULL,02134\n2,Müller,\n3,NA,10001\n"
ROWS = [("1", "NULL", "02134"), ("2", "Müller", None), ("3", "NA", "10001")]


def rows_of(path, wanted=WANTED, **options):
    opened = open_source(Source(path=path if isinstance(path, tuple) else str(path), **options), wanted)
    splits = pickle.loads(pickle.dumps(opened)).splits
    return [tuple(row.values()) for split in splits for table in split.read() for row in table.to_pylist()]


@pytest.fixture
def save(tmp_path):
    def write(text, name="people.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


def refusal(*arguments, **options):
    with pytest.raises(InputError) as caught:
        rows_of(*arguments, **options)
    return str(caught.value)


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN[:-1],
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=^\r\n" + CLEAN.replace(",", "^"),
    "title": 'Register, 2020\n"Two\nlines"\n\n' + CLEAN,
    "padded title": "Register,,\n,,\n" + CLEAN,
    "title that is a column's name": "zip\n" + CLEAN,
    "blank rows": CLEAN.replace("\n2", "\n\n,,\n,,,,,\n  \n , ,\n2") + "\n\n",
    "header spelling": CLEAN.replace("id,last_name,zip", ' ID,"Last Name",Zip '),
    "trailing separators": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("wanted", [WANTED, None], ids=["named", "unnamed"])
@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_rows(save, form, wanted):
    assert rows_of(save(SAVED[form]), wanted) == ROWS


def test_gzip_uris_and_named_encodings_are_read(save):
    assert rows_of(save(gzip.compress(CLEAN.encode()), "people.csv.gz").as_uri()) == ROWS
    for encoding in ("windows-1252", "utf-16"):
        path = save(("Title\n" + CLEAN).encode(encoding))
        assert rows_of(path, encoding=encoding) == ROWS
        assert "encoding = " in refusal(path)


@given(st.lists(st.tuples(*[st.text('ab,;"\n\\ é', max_size=5)] * 2), max_size=6), st.sampled_from(",;\t"))
@example([(";\n", ";")], ";")
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, cells, separator):
    rows = [(str(number), *row) for number, row in enumerate(cells)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([list(WANTED), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    expected = [tuple(cell or None for cell in row) for row in rows]
    assert rows_of(path, quoting="doubled") == expected
    try:
        assert rows_of(path) == expected
    except InputError as error:  # only where the same bytes are also whole records with ditto marks
        first, last = map(int, re.findall(r"line (\d+)", str(error)))
        assert sum(line.count(separator) >= 2 for line in text.getvalue().split("\n")[first - 1 : last]) >= 2


def test_a_row_with_only_unwanted_cells_is_kept(save):
    assert rows_of(save("id,last_name,zip,note\n,,,x\n")) == [(None, None, None)]


@pytest.mark.parametrize("text", ["id,last_name,zip", "id,last_name,zip\n\n"])
def test_a_header_alone_is_an_empty_table(save, text):
    head = open_source(Source(path=str(save(text))), WANTED).head(5)
    assert (head.column_names, len(head)) == (list(WANTED), 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('Title\nid,last_name,zip\n1,"A\nB",1\n\n2,Secret\n', "line 6: the row has 2 cells and the header has 3"),
        ("id,last_name,zip\n1,Secret,Jr,1\n", "line 2: the row has 4 cells"),
        ('id,last_name,zip\n1,Secret,"1\n2,B,2\n', "line 2: a quote is not closed"),
        ('id,last_name,zip\n1,"Secret,1\n2,"B",2\n', "line 2: a quote is not closed"),
        ("id,lastname_,last name,zip\n1,Secret,B,1\n", 'the column "last_name" 2 times'),
        ("id,surname,zip\n1,Secret,1\n", 'If it is "surname"'),
        ("1,Secret,02134\n2,B,10001\n", "Add a header row"),
        ("1,Secret,Zip\n2,B,Zap\n", "Add a header row"),
        (f"id,last_name,zip\n1,A,1\n2,{'Secret' * 200},1\n", 'record 2: the cell in "last_name" is longer'),
        ("id,last_name,zip" + ",x" * 2000 + "\n", "the limit is 2,000"),
        ("", "is empty"),
        ("1,Secret,02134\nid,last_name,zip\n2,B,10001\n", "line 1: a record comes before the header"),
    ],
    ids=range(12),
)
def test_a_fault_is_named_without_showing_a_record(save, text, cause):
    message = refusal(save(text))
    assert cause in message
    assert "Secret" not in message


def test_faults_far_down_a_file_are_found(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 14)
    text = "id,last_name,zip\n" + "1,Abcdefgh,02134\n" * 20_000
    assert "line 20002" in refusal(save(text + "2,B\n"))
    assert "encoding = " in refusal(save(text.encode() + b"2,M\xfcller,1\n"))
    assert "whole" in refusal(save(gzip.compress(text.encode())[:-30], "cut.csv.gz"))
    tables = list(open_source(Source(path=str(save(text))), WANTED).splits[0].read(5_000))
    assert sum(map(len, tables)) == 20_000
    assert max(map(len, tables)) <= 5_000


def test_parquet_splits_keep_types_and_row_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "TABLE_ROWS", 25)
    pq.write_table(pa.table({"Row.No": range(100), "x": range(100)}), tmp_path / "a.parquet", row_group_size=10)
    splits = open_source(Source(path=str(tmp_path / "a.parquet")), {"row.no": ""}).splits
    assert [split.first_row for split in splits] == [0, 30, 60, 90]
    assert pa.concat_tables(splits[1].read())["row.no"].to_pylist() == list(range(30, 60))


def test_a_partitioned_folder_keeps_its_codes_as_written(tmp_path):
    table = pa.table({"id": [1, 2, 3], "area": ["017", "a/b c", None]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["area"])
    (tmp_path / "_SUCCESS").touch()
    assert sorted(rows_of(tmp_path, {"id": "", "area": ""})) == [(1, "017"), (2, "a/b c"), (3, None)]


TABLE_FORMATS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-5f2f8166.metadata.json",
    "Paimon": "snapshot/snapshot-1",
}


@pytest.mark.parametrize("kind", TABLE_FORMATS)
@pytest.mark.parametrize(
    "path",
    [
        "lake/table",
        "lake/table/*.parquet",
        "lake/table/area=002",
        "lake/table/area=002/b.parquet",
        "lake",
        "lake/*",
        "link",
    ],
)
def test_no_way_into_a_table_format_reads_its_deleted_rows(tmp_path, kind, path):
    for name in ("a.parquet", "area=002/b.parquet"):
        (tmp_path / "lake/table" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": [1]}), tmp_path / "lake/table" / name)
    (tmp_path / "link").symlink_to(tmp_path / "lake/table/area=002")
    assert rows_of(tmp_path / path, {"id": ""})
    mark = tmp_path / "lake/table" / TABLE_FORMATS[kind]
    mark.parent.mkdir()
    mark.write_text("{}")
    assert f"lake/table is a table in the {kind} format" in refusal(tmp_path / path, {"id": ""})


def test_files_beside_a_table_or_a_folder_called_metadata_are_read(tmp_path):
    for folder in ("table/_delta_log", "metadata", "people"):
        (tmp_path / folder).mkdir(parents=True)
    pq.write_table(pa.table({"id": [1]}), tmp_path / "people/a.parquet")
    assert rows_of(tmp_path / "people", {"id": ""}) == [(1,)]


@pytest.mark.parametrize("wanted", [WANTED, None], ids=["named", "unnamed"])
@pytest.mark.parametrize("pattern", ["", "*"])
def test_what_else_a_folder_of_parts_holds_is_passed_over(save, tmp_path, wanted, pattern):
    save("", "part-0.csv")
    save(gzip.compress(b""), "part-1.csv.gz")
    save("id,last_name,zip\n", "part-2.csv")
    save(gzip.compress(CLEAN.encode()), "PART-3.CSV.GZ")
    save("", "part-4.parquet")
    save("\n", "part-5.csv")
    save("marker", "area=1_$folder$")
    save('id = "id"', "link.toml")
    (tmp_path / "run").mkdir()
    save("{}", "run/arealink.json")
    save("area,links\n1,2\n", "run/areas.csv")
    assert rows_of(tmp_path / pattern, wanted) == ROWS
    assert "is empty" in refusal((str(tmp_path / "part-0.csv"), str(tmp_path / "part-2.csv")))


def test_stacked_files_may_differ_in_order_and_type(save, tmp_path):
    pq.write_table(pa.table({"ZIP": [2134], "id": [4], "last_name": ["X"]}), tmp_path / "more.parquet")
    paths = (str(save(CLEAN)), str(tmp_path / "more.parquet"))
    assert rows_of(paths) == [*ROWS, (4, "X", 2134)]
    opened = open_source(Source(path=paths), WANTED)
    assert [split.file for split in opened.splits] == [0, 1]
    assert opened.head(9)["zip"].to_pylist() == ["02134", None, "10001", "2134"]
    assert rows_of(tmp_path / "*.csv") == ROWS
    assert "twice" in refusal((paths[0], paths[0]))
    save(CLEAN + "5,Y,1\n")
    assert open_source(Source(path=paths), WANTED).fingerprint != opened.fingerprint


def test_fixed_width_counts_characters(save):
    layout = {"id": (1, 2), "last_name": (3, 9), "zip": (10, 14)}
    assert rows_of(save("\ufeff 1NULL   02134\r\n\r\n 2Müller\r\n 3NA     10001", "a.txt"), layout=layout) == ROWS
    assert "line 2" in refusal(save(" 1A\n 2B\t10001\n", "a.txt"), layout=layout)


def test_other_formats_go_to_spark_or_are_refused(save):
    assert all(reads(Source(path=path)) for path in ("a.csv", "a.TSV.gz", "a.parquet", "folder"))
    assert not any(map(reads, (Source(path="a.orc"), Source(table="t"), Source(path="a", format="delta"))))
    assert "Save it as CSV" in refusal(save("PK", "a.rds"))
    assert "not a whole Parquet file" in refusal(save(CLEAN, "a.parquet"))
    assert "no such file" in refusal("/nowhere/a.csv")


def test_tables_in_memory_are_matched_alike():
    table = pa.table({"ZIP": [1], "Last-Name": ["A"], "id": ["x"], "ID": ["y"]})
    assert select(table, WANTED, "left").to_pylist() == [{"id": "x", "last_name": "A", "zip": 1}]
    with pytest.raises(InputError, match=r'left has no column "zip" \(fields.zip\)'):
        match_columns(["id", "last_name"], WANTED, "left")
