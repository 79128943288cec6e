"""Which rows are headers, which are records, and which are neither."""

import gzip
from itertools import combinations

import pytest
from faker import Faker

from arealink.errors import InputError
from arealink.files.sources import open_source
from arealink.spec.source import Source

LOCALES = ["en_US", "en_GB", "de_DE", "fi_FI", "tr_TR", "ru_RU", "zh_CN", "ja_JP", "hi_IN", "es_MX"]
KINDS = ["first_name", "last_name", "name", "street_name", "street_address", "city", "company"]


def made_up(locale, kinds, count):
    fake = Faker(locale)
    fake.seed_instance(0)
    return ["\t".join(" ".join(getattr(fake, kind)().split()) for kind in kinds) for _ in range(count)]


@pytest.mark.parametrize("locale", LOCALES)
def test_no_record_is_taken_for_a_header_or_for_units_whatever_the_columns(read, locale):
    rows = [line.split("\t") for line in made_up(locale, KINDS, 150)]
    choices = [*combinations(range(len(KINDS)), 1), *combinations(range(len(KINDS)), 2), (0, 1, 3), (0, 1, 4, 5)]
    for start, columns in enumerate(choices):
        for count in (3, 12, 110):
            lines = ["\t".join(row[column] for column in columns) for row in rows[start : start + count]]
            with pytest.raises(InputError, match="--header no"):
                read(lines, use="init", separator="\t")
            assert len(read(["\t".join(f"name_{k}" for k in columns), *lines], separator="\t")[1]) == count


@pytest.mark.parametrize(
    "first",
    [
        "Zebulon,Quixote,The Old Rectory",
        "zebulon,quixote,7 mill street",
        "Ann,Street,9 Town Road",
        "J,Day,UNKNOWN",
        "Jina,Marsh Field,Date Grove",
    ],
)
def test_an_unusual_first_person_is_no_header_and_is_read_once_the_file_is_said_to_have_none(read, first):
    lines = [first, *(line.replace("\t", ",") for line in made_up("en_US", KINDS[:2] + KINDS[4:5], 50))]
    with pytest.raises(InputError, match="nothing shows that the first row") as caught:
        read(lines, use="init")
    assert first.split(",")[1] not in str(caught.value)
    assert read(lines, header=False) == (["column_1", "column_2", "column_3"], [tuple(x.split(",")) for x in lines])


@pytest.mark.parametrize(
    "header",
    [
        *("First,Last,Street", "Vorname,Nachname,Straße", "Etunimi,Sukunimi,Katu", "Имя,Фамилия,Улица", "名,姓,地址"),
        *(
            "ADI,SOYADI,SOKAK",
            "NM_A,NM_B,DS_LOGR",
            "V1,V2,V3",
            "0,1,2",
            "A,B,C",
            "pername1,pername2,enumcap",
            "Name,Other,Where",
        ),
        "Child's forename,Child's surname,Where living",
    ],
)
def test_a_header_over_names_and_streets_alone_is_found(read, header):
    lines = [line.replace("\t", ",") for line in made_up("en_US", ["first_name", "last_name", "street_name"], 50)]
    columns, rows = read([header, *lines], use="init")
    assert (columns, len(rows)) == (header.split(","), 50)


def test_a_header_of_unknown_words_is_found_by_its_columns_or_else_stated(read):
    lines = [line.replace("\t", ",") for line in made_up("en_US", ["last_name", "first_name", "date"], 60)]
    assert read(["Cyfenw,Enw,Ganwyd", *lines])[0] == ["Cyfenw", "Enw", "Ganwyd"]
    with pytest.raises(InputError, match="nothing shows"):
        read([f"Quixote,{lines[9].split(',')[1]},not sure", *lines])
    names = ["Cyfenw", *(line.partition(",")[0] for line in lines)]
    with pytest.raises(InputError, match="--header yes"):
        read(names, use="init")
    assert read(names, header=True)[0] == ["Cyfenw"]


def test_every_public_file_has_its_header_found_and_none_of_its_records_taken_for_one(shared_data, read):
    paths = [path for kind in ("real", "tasks") for path in sorted((shared_data / kind).glob("*/*.csv.gz"))]
    assert paths
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            header, *lines = file.read().splitlines()
        opened = open_source(Source(path=str(path)), None)
        assert opened.columns == header.split(",")
        assert [passed for _, _, passed in opened.splits[0].numbered() if passed] == [], path
        with pytest.raises(InputError, match="nothing shows"):
            read(lines[:200])


HEADER = "id,surname,dob,income"
RECORDS = [f"{k},Name{'abcdefgh'[k % 8]},19{50 + k}-03-28,{k}00" for k in range(1, 20)]


@pytest.mark.parametrize(
    ("place", "row"),
    [
        *((0, row) for row in (",,yyyy-mm-dd,(EUR)", "int,string,date,float", "Number,Family name,Born on,Euros")),
        *((19, row) for row in ("Total,,,19000", "TOTAL:,19,19,19000", ',Grand total,,"19,000.00"', "Summe,,,1")),
        *((7, row) for row in ("Subtotal,,,2800", HEADER)),
        (19, "Total records: 19,,,"),
    ],
)
def test_a_row_of_units_totals_or_headings_is_no_record(read, place, row):
    lines = [HEADER, *RECORDS[:place], row, *RECORDS[place:]]
    assert read(lines)[1] == read([HEADER, *RECORDS])[1]
    assert len(read(lines, ["surname", "dob"])[1]) == 19
    assert len(read(lines, use="table")[1]) == 20


@pytest.mark.parametrize("place", [0, 19])
@pytest.mark.parametrize("row", ["20,Sum,,", ",Sum,1985-03-28,", "20,Total,,5", ",Total Care,,5", "X,Day,unknown,"])
def test_a_record_that_resembles_one_is_kept(read, place, row):
    assert len(read([HEADER, *RECORDS[:place], row, *RECORDS[place:]])[1]) == 20


def test_records_keep_their_numbers_past_such_rows(read, tmp_path):
    read([HEADER, ",,yyyy-mm-dd,(EUR)", *RECORDS[:2], "Total,,,300", RECORDS[2]])
    ((_, numbers, passed),) = open_source(Source(path=str(tmp_path / "people.csv")), None).splits[0].numbered()
    assert (numbers.tolist(), passed) == ([2, 3, 5], 2)
