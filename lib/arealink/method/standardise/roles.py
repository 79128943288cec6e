"""One spelling for the values of each role. Every step takes and gives folded text."""

import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.standardise.strings import Step, blank, has, on, respell, respell_words, squeeze, sub
from arealink.method.tables import to_numpy


def _spellings(table: str) -> dict[str, str]:
    """From groups of words, the first of each being the one to keep."""
    return {other: group.split()[0] for group in table.split(",") for other in group.split()[1:]}


# Words that are also common names, such as DEAN, KING and MAJOR, are left out.
_TITLES = "MR|MRS|MS|MISS|MX|DR|DOCTOR|PROF|PROFESSOR|REV|REVD|REVEREND|SIR|DAME|CAPT|SGT|MME|MLLE|HERR|FRAU|SRA|SRTA"
_SUFFIXES = "JR|JNR|SR|SNR|II|III|IV|2ND|3RD|4TH|ESQ|PHD|PH D|MD|DDS"
_PLACE_WORDS = _spellings("ST SAINT, STE SAINTE, MT MOUNT, FT FORT, N NORTH, S SOUTH, E EAST, W WEST, HTS HEIGHTS")
_STREET_WORDS = _PLACE_WORDS | _spellings(
    """ALY ALLEY, AVE AVENUE AV AVEN, BLVD BOULEVARD BOUL, BYP BYPASS, CCT CIRCUIT, CIR CIRCLE CIRC, CL CLOSE,
    CRES CRESCENT, CT COURT CRT, CTR CENTER CENTRE, CV COVE, DR DRIVE DRV, EXPY EXPRESSWAY, EXT EXTENSION, FWY FREEWAY,
    GDNS GARDENS, GRV GROVE, HWY HIGHWAY HIWAY, JCT JUNCTION, LN LANE, MTN MOUNTAIN, PDE PARADE, PKWY PARKWAY PKY,
    PL PLACE, PLZ PLAZA, PT POINT, RD ROAD, RDG RIDGE, RTE ROUTE, SQ SQUARE, ST STREET STR STRASSE,
    TER TERRACE TERR TCE, TPKE TURNPIKE, TRL TRAIL, WAY WY, XING CROSSING, NE NORTHEAST, NW NORTHWEST, SE SOUTHEAST,
    SW SOUTHWEST, APT APARTMENT, BLDG BUILDING, FL FLOOR, RM ROOM, STE SUITE, 1ST FIRST, 2ND SECOND, 3RD THIRD,
    4TH FOURTH, 5TH FIFTH, 6TH SIXTH, 7TH SEVENTH, 8TH EIGHTH, 9TH NINTH, 10TH TENTH"""
)
_BUSINESS_WORDS = _spellings(
    """ASSN ASSOCIATION, BROS BROTHERS, CTR CENTER CENTRE, DEPT DEPARTMENT, INTL INTERNATIONAL, MFG MANUFACTURING,
    NATL NATIONAL, ST SAINT, SVC SERVICE SERVICES SVCS, UNIV UNIVERSITY"""
)
_STOP_WORDS = "THE|AND|OF|CO|COMPANY|CORP|CORPORATION|INC|INCORPORATED|LTD|LIMITED|LLC|LLP|LP|PLC|PTY|GMBH|SARL"
_SEXES = _spellings(
    """M MALE MAN BOY MASCULINE MASCULIN MASCULINO HOMME HOMBRE MANNLICH MAENNLICH,
    F FEMALE WOMAN GIRL FEMININE FEMININ FEMENINO FEMININO FEMME MUJER WEIBLICH W"""
)


def words(values: pa.Array) -> pa.Array:
    """Apostrophes vanish, and other punctuation parts words."""
    return on(values, has(values, "[^A-Z0-9 ]"), lambda some: squeeze(sub(sub(some, "['`]", ""), "[^A-Z0-9 ]+", " ")))


def name(values: pa.Array) -> pa.Array:
    """A title or suffix goes only if a word remains."""

    def bare(some: pa.Array) -> pa.Array:
        return sub(sub(words(some), rf"^(?:(?:{_TITLES}) )+", ""), rf"(?: (?:{_SUFFIXES}))+$", "")

    return on(values, ~to_numpy(pc.ascii_is_alpha(values), True), bare)


def surname(values: pa.Array) -> pa.Array:
    return sub(name(values), "^(MC|O) ([A-Z]{2})", r"\1\2")


def full_name(values: pa.Array) -> pa.Array:
    """SMITH JR, JOHN becomes JOHN SMITH."""
    values = sub(values, rf"(?:[ ,]+(?:{_SUFFIXES})\.?)+(,|$)", r"\1")
    return name(sub(values, "^([^,]+?) ?, ?([^,]+)$", r"\2 \1"))


def suffix(values: pa.Array) -> pa.Array:
    return respell(words(values), _spellings("SR SNR SENIOR, JR JNR JUNIOR II 2ND, III 3RD, IV 4TH"))


def initial(values: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(name(values), 0, 1)


def business_name(values: pa.Array) -> pa.Array:
    """Stop words go unless the name is nothing else."""
    spelled = respell_words(words(sub(values, r"\b([A-Z])\.", r"\1")), _BUSINESS_WORDS)
    short = squeeze(sub(spelled, rf"\b(?:{_STOP_WORDS})\b", ""))
    return pc.coalesce(blank(short, has(short, "^$")), spelled)


def sex(values: pa.Array) -> pa.Array:
    return respell(sub(values, r"\.$", ""), _SEXES)


def street(values: pa.Array) -> pa.Array:
    """Post office boxes become PO BOX 12, and rural routes RR 2 BOX 5."""
    values = respell_words(words(values), _STREET_WORDS)
    values = sub(
        values, r"(?:\b(?:(?:P ?O|POST(?: OFFICE|AL)?) ?(?:BOX|BX|B)|POSTFACH)|^BO?X)(?: NO)? ?(\d+)", r"PO BOX \1"
    )
    values = sub(values, r"\b(?:R ?R|R ?F ?D|RURAL (?:RTE|RT|(?:FREE )?DELIVERY))(?: NO)? ?0*(\d+)", r"RR \1")
    return sub(values, r"\b(RR \d+) ?BO?X(?: NO)? ?(\d)", r"\1 BOX \2")


def town(values: pa.Array) -> pa.Array:
    return respell_words(words(values), _PLACE_WORDS)


def house_number(values: pa.Array) -> pa.Array:
    """12 A is 12A, and a spreadsheet's 1,204 is 1204, but 1-2 is not 12."""
    values = sub(values, r"^(\d{1,2})[,. ](\d{3})$", r"\1\2")
    return sub(sub(sub(words(values), r"(\d) ([A-Z])", r"\1\2"), r"^([A-Z]) (\d)", r"\1\2"), r"^0+(\d)", r"\1")


def unit(values: pa.Array) -> pa.Array:
    return house_number(sub(words(values), "^(?:(?:APT|APARTMENT|FLAT|UNIT|SUITE|STE|ROOM|RM|NO|NUMBER) )+", ""))


def postcode(values: pa.Array) -> pa.Array:
    """A ZIP+4 is cut to its ZIP, which the other file may have alone."""
    return sub(_characters(values), r"^(\d{5})\d{4}$", r"\1")


def phone(values: pa.Array) -> pa.Array:
    """Digits alone: no extension, no leading zeros, and the last ten where a country or trunk prefix comes first."""

    def digits(some: pa.Array) -> pa.Array:
        return sub(sub(some, r"(\d\W*)(?:X|EXT\w*?|#)\W*\d+$|\(0\)", r"\1"), r"[^\d+]+", "")

    def national(some: pa.Array) -> pa.Array:
        return pc.replace_substring(sub(some, r"^[+01]\d*(\d{10})$", r"\1"), "+", "")

    plain = to_numpy(pc.ascii_is_decimal(values), True)
    values = on(values, ~plain, digits)
    values = pc.ascii_ltrim(on(values, ~plain | (to_numpy(pc.binary_length(values)) > 10), national), "0")
    return blank(values, has(values, _FILLER))


def identifier(values: pa.Array) -> pa.Array:
    values = _characters(values)
    return blank(values, has(values, _FILLER))


def _characters(values: pa.Array) -> pa.Array:
    return on(values, ~to_numpy(pc.ascii_is_alnum(values), True), lambda some: sub(some, "[^A-Z0-9]+", ""))


_FILLER = rf"^(?:0+|XXX+|1234567890?|{'|'.join(f'{digit}{{7,}}' for digit in range(1, 10))})$"

STEPS: dict[str, Step] = {
    "given_name": name,
    "surname": surname,
    "full_name": full_name,
    "initial": initial,
    "suffix": suffix,
    "business_name": business_name,
    "sex": sex,
    "address": street,
    "house_number": house_number,
    "street": street,
    "unit": unit,
    "town": town,
    "postcode": postcode,
    "phone": phone,
    "identifier": identifier,
    "category": lambda values: values,
    "text": words,
}
