"""Telling a row that names or describes the columns from a record.

Headings are shown and stored, and are not linked, so a row must prove that it is no record. A rare name differs from
the names below it as much as a heading does, and proves nothing. A cell is a sign of a heading only if it is a word for
a column, or if its column never holds text of its form.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from arealink.method.standardise.placeholders import PLACEHOLDERS

Cells = Sequence[str]


def _plain(text: str) -> str:
    """Lower case, with no accents. Turkish's dotless i is an i."""
    letters = unicodedata.normalize("NFKD", text.strip().casefold()).replace("\u0131", "i")
    return re.sub("[\u0300-\u036f]", "", letters)


# Words that make a heading of any cell that has one. None is a usual part of a name or an address.
_WORDS = _plain(
    "name names surname forename firstname lastname fullname givenname middlename fname lname sname nickname initial "
    "initials address addr id identifier dob birth birthdate birthday gender zip zipcode postcode telephone email "
    "number column occupation nationality vorname nachname familienname anschrift adresse geburtsdatum geschlecht "
    "plz wohnort hausnummer voornaam achternaam naam adres geboortedatum geslacht woonplaats huisnummer prénom "
    "naissance sexe nombre nombres apellido apellidos dirección domicilio nacimiento fecha sexo cognome indirizzo "
    "nascita sesso sobrenome apelido endereço morada nascimento prenume adresa navn fornavn etternavn efternavn namn "
    "förnamn efternamn adress etunimi sukunimi osoite eesnimi perekonnanimi aadress nafn heimilisfang vārds uzvārds "
    "adrese vardas pavardė adresas imię nazwisko jméno příjmení priezvisko prezime priimek naslov név keresztnév "
    "vezetéknév lakcím soyad soyadi alamat pangalan apelyido tirahan anwani имя фамилия отчество фио адрес ім'я "
    "прізвище адреса име презиме όνομα επώνυμο διεύθυνση כתובת اسم الاسم اللقب العنوان عنوان آدرس उपनाम पता ঠিকানা "
    "பெயர் முகவரி ชื่อ นามสกุล ที่อยู่ 姓名 名字 姓氏 地址 住址 性别 性別 出生日期 氏名 名前 住所 生年月日 이름 성명 주소 "
    "성별 생년월일"
).split()
# These may be part of a name or an address, so they count only when they stand alone: Street, but not Mill Street.
_ALONE = (
    "first|last|middle|given|family|person|title|street|road|house|unit|town|city|suburb|county|state|country|area|"
    "region|district|company|business|employer|year|month|text|label|note|notes|type|straße|ort|stadt|straat|plaats|"
    "rue|voie|ville|commune|calle|ciudad|via|comune|città|rua|cidade|strada|gata|gade|gate|katu|kunta|ulica|ulice|"
    "miasto|město|utca|város|sokak|jalan|kota|họ|tên|họ tên|họ và tên|địa chỉ|улица|город|вулиця|οδός|"
    "πόλη|רחוב|עיר|الشارع|المدينة|街道|城市|field|date|age|code|nome|nama|phone|postal|nom|isim|nume|"
    "cím|名|姓|пол|sex|שם|نام|नाम|নাম"
)
_HEADING_WORDS, _HEADINGS = frozenset(_WORDS), frozenset(_plain(_ALONE).split("|"))
_UNIT = re.compile(
    r"[(\[<].+[)\]>]|(?:[ymdjt]{2,4}\W?){2,3}|y{4}|m ?/ ?f|f ?/ ?m|years?|yrs|days|digits|free text|required|optional"
    r"|(?:str|string|(?:var)?char|character|int|integer|numeric|float|double|decimal|bool|boolean)\d*(?:\(.+\))?"
)
_FEWEST, _MOST = 5, 100
"""The numbers of values from which a column's forms are judged. A long column has some of every form."""
_SURE = 50
"""So many values without a letter among them show that a column has no words."""


def names_columns(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row is a header: it has one sure sign of that, or two more signs than cells that recur below."""
    if len(row) > 1 and [_plain(cell) for cell in row] == list(ascii_lowercase[: len(row)]):
        return True
    columns = list(_columns(row, below))
    signs = sum(_is_word(cell) + _is_odd(cell, values) for cell, values in columns)
    recurring = sum(_recurs(*column) for column in columns)
    sure = not recurring and any(_is_sure(*column) for column in columns)
    return (sure or signs - recurring >= min(2, len(row))) and not is_record(row, below)


def describes_columns(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row under a header gives units, types or labels: over two thirds of its cells are signs of that."""
    signs, worded = [], []
    for cell, values in _columns(row, below):
        if _recurs(cell, values):
            return False
        worded.append(bool(_UNIT.fullmatch(_plain(cell))) or _is_word(cell))
        signs.append(worded[-1] or _is_odd(cell, values))
    return 3 * sum(signs) > 2 * len(signs) and any(worded)


def is_record(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a quarter of a row's cells recur in their columns."""
    recurs = [_recurs(cell, values) and not _is_word(cell) for cell, values in _columns(row, below)]
    return any(recurs) and 4 * sum(recurs) >= len(recurs)


def _columns(row: Cells, below: Sequence[Cells]) -> Iterator[tuple[str, list[str]]]:
    """Each cell that has a value, with the values below it."""
    rows = [other for other in below if len(other) == len(row) and other != row]
    for cell, *values in zip(row, *rows, strict=True):
        if _has_value(cell):
            yield cell.strip(), [value.strip() for value in values if _has_value(value)]


def _has_value(cell: str) -> bool:
    return cell.strip().upper() not in PLACEHOLDERS


def _recurs(cell: str, values: Cells) -> bool:
    """Give or take its case and its digits."""
    shape = re.sub(r"\d", "9", cell.casefold())
    return any(re.sub(r"\d", "9", value.casefold()) == shape for value in values if len(value) == len(cell))


def _is_word(cell: str) -> bool:
    words = re.split(r"[\s\d_.,:;/()#*-]+", _plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", cell)))
    return "@" not in cell and (_plain(cell) in _HEADINGS or not _HEADING_WORDS.isdisjoint(words))


def _is_odd(cell: str, values: Cells) -> bool:
    """Whether a cell is written as no value of its column is."""
    if re.search(r"[^\W\d]_\w", cell) and not any("_" in value for value in values):
        return True
    values = _inner(values)[:_MOST]
    if len(values) < _FEWEST or cell in values:
        return False
    few_codes = len(values) >= _SURE and len(set(values)) <= 3 and len(cell) > max(map(len, values))
    return few_codes or _form(cell) not in set(map(_form, values))


def _is_sure(cell: str, values: Cells) -> bool:
    """Whether a cell is just one of the plainest words for a column, or is a word over a long column of numbers."""
    numbers = len(values) >= _SURE and not any(_form(value)[1] for value in _inner(values))
    return _plain(cell) in _HEADING_WORDS or (numbers and _form(cell)[:2] == (False, True))


def _inner(values: Cells) -> Cells:
    """Without the first and the last, which may be units and a total."""
    return values[1:-1] if len(values) >= _FEWEST + 2 else values


def _form(text: str) -> tuple[bool, ...]:
    """Whether it has a digit, a letter and an @."""
    return any(map(str.isdigit, text)), any(map(str.isalpha, text)), "@" in text
