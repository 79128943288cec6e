import datetime
import decimal
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arealink.errors import InputError
from arealink.method.standardise import Reading, as_text, infer_readings, standardise
from arealink.spec.field import ROLES, Field
from arealink.spec.source import Source


def read(field, *columns, later=None, **source):
    """Settle on `columns`, then read them, or `later`."""
    field = Field.model_validate(field)
    arrays = [pa.array(column) for column in columns]
    reading = infer_readings("x", field, {"left": arrays}, {"left": Source(**source)})["left"]
    values, unparsed, _ = standardise(field, reading, arrays if later is None else [pa.array(later)])
    values.validate(full=True)
    return values.to_pylist(), unparsed


def read_both(role, left, right):
    field, samples = Field(role=role), {"left": [pa.array(left)], "right": [pa.array(right)]}
    readings = infer_readings("x", field, samples, dict.fromkeys(samples, Source()))
    return [standardise(field, readings[side], samples[side])[0].to_pylist() for side in samples]


SPELLINGS = {
    "given_name": {
        **{" josé ": "JOSE", "Jose\u0301": "JOSE", "Dr. Mary-Ann": "MARY ANN", "Nan": "NAN", "J.": "J", "JR": "JR"},
        **{"Иван": "IVAN", "Miss": "MISS", "John V": "JOHN V", "unknown": None, " ": None, "n/a": None, "***": None},
    },
    "surname": {
        **{"O’Brien": "OBRIEN", "o brien": "OBRIEN", "Smith, Jr.": "SMITH", "Null": "NULL", "NA": "NA"},
        **{"Strauß": "STRAUSS", "Lloyd–Jones": "LLOYD JONES", "Sr": "SR", "de\xa0la\nCruz": "DE LA CRUZ"},
    },
    "full_name": {"Smith Jr., John A.": "JOHN A SMITH", "Mr John Smith, III": "JOHN SMITH", "Lee,Ann": "ANN LEE"},
    "initial": {"émile": "E", "q.": "Q", "NMN": None, "Unknown": None},
    "business_name": {"The Acme Co., L.L.C.": "ACME", "Smith & Brothers": "SMITH BROS", "The Company": "THE COMPANY"},
    "sex": {"male": "M", "f": "F", "Männlich": "M", "2.0": "2", "X": "X", "NULL": None},
    "address": {"12 North Main Street, Apartment #4": "12 N MAIN ST APT 4", "P.O. Box 7": "PO BOX 7", "NA": None},
    "street": {"Fifth Avenue": "5TH AVE", "St. John's Rd.": "ST JOHNS RD", "Streeter Way": "STREETER WAY"},
    "house_number": {"012": "12", "12-a": "12A", "1-2": "1 2", "12.0": "12", "0": "0", "1,204": "1204"},
    "unit": {"Apt. 4 B": "4B", "#4b": "4B", "flat no 2": "2"},
    "town": {"Saint-Louis": "ST LOUIS", "Zürich": "ZURICH"},
    "postcode": {"02134": "02134", "02134-1234": "02134", "sw7 5ts": "SW75TS", "00000": "00000", '="02134"': "02134"},
    "phone": {
        **{"+1 (617) 555-0134 ext. 12": "6175550134", "16175550134": "6175550134", "6175550134.0": "6175550134"},
        **{"+44 (0)20 7946 0958": "2079460958", "020 7946 0958": "2079460958", "999-999-9999": None, "0": None},
    },
    "identifier": {"078-05-1120": "078051120", "ab 12 c": "AB12C", "000-00-0000": None, "XXX-XX-XXXX": None},
    "category": {"017": "017", "sw": "SW", "E-12.3": "E-12.3", "Île  de France": "ILE DE FRANCE", "NA": "NA"},
    "text": {"Farm-hand (ret.)": "FARM HAND RET"},
}


@pytest.mark.parametrize("role", SPELLINGS)
def test_each_role_has_one_spelling(role):
    assert read(role, list(SPELLINGS[role])) == (list(SPELLINGS[role].values()), 0)


@settings(max_examples=20)
@given(st.lists(st.none() | st.text(max_size=8) | st.text("019-/., MAYE+", max_size=12), max_size=6))
def test_a_value_is_read_the_same_whatever_its_neighbours(values):
    column = pa.array(["pad", *values], pa.large_string())[1:]
    for role in ROLES:
        field = Field(role=role)
        reading = infer_readings("x", field, {"left": [column[:0]]}, {"left": Source()})["left"]
        together = standardise(field, reading, [pa.chunked_array([column[:2], column[2:]])])[0].to_pylist()
        assert together == [standardise(field, reading, [column[i : i + 1]])[0][0].as_py() for i in range(len(column))]
        for text in together if field.kind == "text" else ():
            assert text is None or (text.isascii() and text.isprintable() and text == " ".join(text.upper().split()))


def test_a_slice_of_a_large_string_column_keeps_its_values():
    assert read("identifier", pa.array(["first", "ab1", "cd2"], pa.large_string())[1:])[0] == ["AB1", "CD2"]


def test_a_fields_own_placeholders_are_missing():
    assert read({"role": "surname", "missing": ["Doe"]}, ["DOE", "Roe"])[0] == [None, "ROE"]
    assert read({"role": "postcode", "missing": ["00000"]}, [0, 2134])[0] == [None, "2134"]
    assert read({"role": "identifier", "missing": ["-1"]}, [-1, 1])[0] == [None, "1"]
    assert read({"role": "number", "missing": ["-9"]}, [-9.0, 9.0])[0] == [None, 9]
    assert read({"role": "birth_date", "missing": ["1900-01-01"]}, ["1/1/1900", "13/1/1900"])[0] == [None, 19000113]


def test_columns_are_joined_and_parts_are_taken():
    assert read("full_name", ["Ann", None, None], ["UNKNOWN", "Lee", None])[0] == ["ANN", "LEE", None]
    for part, expected in {"given": "MARIA", "middle": "T", "surname": "DE LA CRUZ"}.items():
        names = ["Dr. María T. de la Cruz", "de la Cruz, Maria T", None]
        assert read({"role": "text", "part": part}, names)[0] == [expected, expected, None]
    for part, expected in {"house_number": "12", "street": "N MAIN ST", "unit": "4", "postcode": "02134"}.items():
        assert read({"role": part, "part": part}, ["12 North Main Street Apt 4, Boston MA 02134"])[0] == [expected]


@pytest.mark.parametrize("role", ["postcode", "identifier", "category"])
@pytest.mark.parametrize("other", [[2134, 10001], [2134.0, 10001.0], ["2134", "10001"], ["2134.0", "10001.0"]])
def test_lost_zeros_are_restored(role, other):
    assert read_both(role, ["02134", "10001"], other) == [["02134", "10001"]] * 2


def test_zeros_agree_in_mixed_files_and_beyond_the_sample():
    assert read("postcode", ["02134", "2134", "10001"])[0] == ["02134", "02134", "10001"]
    assert read("postcode", ["10001"], later=["02134", "2134"])[0] == ["02134", "02134"]
    left, right = read_both("identifier", ["007", "0123", "45"], [7, 123, 45])
    assert left == right


DAYS = [datetime.date(1961, 1, 1) + datetime.timedelta(days) for days in range(0, 21_000, 97)]
FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%Y%m%d", "%d%m%Y", "%m%d%Y"]
FORMATS += ["%y%m%d", "%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%A, %d %B %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"]


@pytest.mark.parametrize("form", FORMATS)
def test_dates_come_back_from_strftime(form):
    expected = [int(day.strftime("%Y%m%d")) for day in DAYS]
    assert read_both("birth_date", [day.strftime(form) for day in DAYS], DAYS) == [expected, expected]


def test_partial_and_impossible_dates_are_evidence():
    written = {"1985-02-31": 19850231, "1985-00-00": 19850000, "1985": 19850000, "März 1985": 19850300}
    written |= {"4985-03-28": 49850328, "1985-03-28T00:00:00+01:00": 19850328}
    written |= {"1985-28-03": 19852803, "3rd of May 1985": 19850503, "0000-00-00": None, "9999-12-31": None}
    assert read("birth_date", [*written, "soon"]) == ([*written.values(), None], 1)
    years, months, days = [1985, None, 1985, None], ["Mar", "3", "99", None], [28.0, 28.0, None, None]
    assert read("birth_date", years, months, days) == ([19850328, 328, 19850000, None], 0)


def test_two_digit_years_take_the_other_files_century():
    assert read_both("birth_date", ["28/03/85"], ["1885-03-28", "1820-01-02"])[0] == [18850328]


def test_an_open_order_is_asked_for_and_never_guessed():
    with pytest.raises(InputError, match='date_order = "dmy" or date_order = "mdy"'):
        read("birth_date", ["01/02/1990", "03/04/1985"])
    with pytest.raises(InputError, match="in more than one order"):
        read("birth_date", ["13/02/1990", "02/13/1990"])
    assert read("birth_date", ["01/02/1990"], date_order="mdy") == ([19900102], 0)
    assert read("birth_date", ["1990-01-02"], later=["01/02/1990"]) == ([None], 1)


def test_dates_in_another_order_are_counted_or_refused():
    assert read("birth_date", ["13/02/1990"], later=["02/13/1990"]) == ([19901302], 1)
    with pytest.raises(InputError, match='can only be "mdy"'):
        read("birth_date", ["13/02/1990"], later=["02/13/1990", "02/14/1990", "02/15/1990"])


@pytest.mark.parametrize(
    ("role", "columns"),
    [
        ("birth_date", [[28, 15], [3, 4], [1985, 1990]]),
        ("birth_date", [[1985, 1990], [28, 15], [3, 4]]),
        ("number", [["Ann", "Bob"]]),
        ("phone", [["6.17556E+09"]]),
    ],
)
def test_a_column_that_cannot_be_read_is_refused(role, columns):
    with pytest.raises(InputError, match='"x" in the left file'):
        read(role, *columns)


def test_a_birth_in_the_future_is_counted_and_missing_while_another_date_there_is_kept():
    year = datetime.date.today().year
    years = [1968, year, year + 1, year + 100, 9168]
    for columns in ([[f"{each}-03-28" for each in years]], [years, [3] * 5, [28] * 5]):
        dates = [each * 10_000 + 328 for each in years]
        births = standardise(Field(role="birth_date"), Reading(), list(map(pa.array, columns)))
        assert (births.values.to_pylist(), births.future) == ([*dates[:2], None, None, dates[4]], 2)
        assert read("date", *columns) == (dates, 0)
    assert read("date", [f"28/03/{(year + 5) % 100:02}"])[0] == [(year + 5) * 10_000 + 328]


def test_the_decimal_mark_is_settled_for_the_column():
    assert read("number", ["1.234", "2,5", "1 000 000", "(3)", "x"]) == ([1234, 2.5, 1e6, -3, None], 1)
    assert read("number", ["$1,234", "2.5", "1e3", "NaN", "€ 4"]) == ([1234, 2.5, 1000, None, 4], 0)
    with pytest.raises(InputError, match="decimal = "):
        read("number", ["1.234", "7"])
    assert read("number", ["1.234"], decimal=".") == ([1.234], 0)
    assert read("number", ["7"], later=["1,234", "1,5"]) == ([None, 1.5], 1)
    assert read("age", ["45 years", "999", "0"])[0] == [45, None, 0]


def test_coordinates_come_from_two_columns_or_one():
    place = {"latitude": 51.507, "longitude": -0.127}
    north, east = ["51,507", "51.507° N", "0", "95"], ["-0,127", "0.127 W", "0", "1"]
    assert read("coordinates", north, east) == ([place, place, None, None], 1)
    assert read("coordinates", ["(51.507, -0.127)", None]) == ([place, None], 0)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([" a b\xa0", "", " ", None, "NULL"]), ["a b", None, None, None, "NULL"]),
        (pa.array([2134.0, 0.5, float("nan"), None, 12345678901234.0]), ["2134", "0.5", None, None, "12345678901234"]),
        (pa.array([decimal.Decimal("10.00"), decimal.Decimal("1.50")]), ["10", "1.5"]),
        (pa.array([datetime.datetime(1985, 3, 28)], pa.timestamp("ns")), ["1985-03-28"]),
        (pa.array([datetime.datetime(1985, 3, 28, 1, 2)]), ["1985-03-28 01:02:00"]),
        (pa.array([datetime.datetime(1985, 3, 27, 15)], pa.timestamp("s", "+09:00")), ["1985-03-28"]),
        (pa.array(["a", " ", None]).dictionary_encode(), ["a", None, None]),
        (pa.array([b"\xab" * 16, None], pa.uuid()), ["abababab-abab-abab-abab-abababababab", None]),
        (pa.nulls(1), [None]),
        (pa.chunked_array([], pa.int8()), []),
    ],
)
def test_any_column_becomes_text(column, expected):
    text = as_text(column)
    assert (text.type, text.to_pylist()) == (pa.string(), expected)


def test_reading_and_standardising_leave_pandas_unloaded(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\nDr. Zoë-Ann,13 May 1985\n,\n12,12/12/1985\n13,1985\n", encoding="utf-8")
    script = """if True:
        import sys
        from arealink.files.sources import open_source
        from arealink.method.standardise import Reading, standardise
        from arealink.spec.field import ROLES, Field
        from arealink.spec.source import Source
        for column in open_source(Source(path=sys.argv[1]), None).head(9).columns:
            for role in ROLES:
                standardise(Field(role=role), Reading(width=3), [column])
        print("pandas" in sys.modules)"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr


def test_a_spreadsheets_day_numbers_are_dates():
    days = ["31134", "24575.75", "45000", "31135", "9000", "59", "1985-03-28"]
    assert read("birth_date", days)[0] == [19850328, 19670413, 20230315, 19850329, 19240821, 19000228, 19850328]


def test_names_in_chinese_characters_agree_by_those_and_not_by_their_sound():
    (wang_wei, wen), (sounds_alike, variant) = read_both("full_name", ["王伟", "溫"], ["汪薇", "温"])
    assert wang_wei != sounds_alike and wen == variant
    assert read_both("surname", ["王"], ["Wang"]) == [["WANG"], ["WANG"]]


def test_a_file_shows_which_of_its_names_have_the_family_name_first():
    given, family = ["ANNA", "BORIS", "CARLA", "DAVID", "ELENA", "FELIX"], ["KOVACS", "NAGY", "TOTH", "SZABO", "VARGA"]
    people = [(a, b) for a in given for b in family]
    names = [f"{b} {a}" if k % 7 == 3 else f"{a} {b}" for k, (a, b) in enumerate(people)] + ["NAGY", "ANNA"]
    assert read({"role": "given_name", "part": "given"}, names)[0] == [*(a for a, _ in people), None, "ANNA"]
    assert read({"role": "surname", "part": "surname"}, names)[0] == [*(b for _, b in people), "NAGY", None]


def test_a_lone_name_that_the_file_has_not_seen_goes_where_its_rare_names_do():
    families = [f"KO{a}{b}ICS" for a in "BDFGL" for b in "AEIOU"]
    names = [f"{('ANNA', 'BORIS')[k % 2]} {family}" for k, family in enumerate(families)] + ["ULLOR"]
    assert [read({"role": "text", "part": part}, names)[0][-1] for part in ("given", "surname")] == [None, "ULLOR"]


def test_a_post_office_box_and_a_rural_route_have_one_spelling():
    assert set(read("address", ["P.O. Box 7", "Post Office Box 7", "POB 7", "PO BOX #7"])[0]) == {"PO BOX 7"}
    assert set(read("address", ["Rural Route 2 Box 5", "R.R. 2, Box 5", "RR2 Box 5"])[0]) == {"RR 2 BOX 5"}
