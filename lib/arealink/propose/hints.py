"""What a column's name suggests, in English and several other European languages."""

import re

from anyascii import anyascii

_BIRTH = r"birth|born|\bdob|geb(?:\b|urt|oor)|nais|\bnac\b|nacim|nasc|urodz|fodsel|fodelse|rozhd"
_PERSON = "person|patient|customer|client|member|contact"
_YEAR, _MONTH = r"year|jahr|jaar|annee|\b(?:yr|yy+|y|an+o)\b", r"month|monat|maand|\b(?:mon?|mth|mm|m|mois|mese?)\b"
_DAY = r"day\b|\b(?:dd|d|tag|jour|dia|giorno|dag)\b|geburtstag"

_CHANGING = (
    "given_name",
    "surname",
    "full_name",
    "address",
    "street",
    "house_number",
    "town",
    "postcode",
    "phone",
    "email",
)

# The first that fits decides, so the narrow come before the wide: "street number" is not a street.
_HINTS = (
    ("household", r"^(?:household|hh|hhold|haushalts?|hogar|menage|dwelling|family) ?(?:id|no|nr|number|key|code)?$"),
    ("row", r"^(?:(?:rec|record|row|line|unique|source|cluster|entity|true|match) ?)?(?:u*id|index|idx|key|nr|no|num"
            r"|number)(?: [lrab12])?$|^(?:rec|record|row|line|cluster|entity|[lrab12]|)$|^unnamed|^index level"),
    ("category", r"marital|civil\b|\bstatus\b|familienstand"),
    ("suffix", r"suffix|\bsfx\b|^generation$"),
    ("email", r"\be ?mail|courriel|correo"),
    ("phone", r"phone|\b(?:tel|mobile?|cell|handy|movil|celular)\b|telef"),
    ("postcode", r"zip|post ?(?:al|code|nr|num|leit)|\b(?:plz|cp|cap|cep|pc|pcode)\b|pocztow"),
    ("identifier", r"ssn|soc(?:ial)? ?sec|passport|licen[cs]e|insurance|national ?(?:id|n)|tax ?(?:id|n)|fiscal"
                   r"|\b(?:nhs|nino?|mrn|dni|nif|nie|cpf|curp|bsn|pesel|nir|ein|tin|vat|iban|npi|ahv)\b|personnummer"),
    ("id", r"\bu*id\b|\b(?:guid|ref|key|identifier|identifiant|kennung)\b|^[a-z]{1,2}id$"
           rf"|^(?:{_PERSON}) ?(?:id|no|nr|number)$"),
    ("latitude", r"\blat(?:itud\w*)?\b|breitengrad"),
    ("longitude", r"\b(?:lng|lon|long|longitud\w*)\b|langengrad"),
    ("sex", r"\bsex|gender|geschlecht|geslacht|\b(?:sesso|genero|genre|plec|kon|pol)\b"),
    ("age", r"\b(?:age|alter|edad|eta|idade|leeftijd|wiek|alder)\b"),
    ("birthplace", rf"(?=.*(?:{_BIRTH}))(?=.*(?:place|city|town|country|state|reg|provin|munici|ort\b|lieu|lugar"
                   r"|luogo|plaats))"),
    ("year", rf"{_YEAR}|^(?:by|yob)$"),
    ("month", rf"{_MONTH}|^(?:bm|mob)$"),
    ("day", rf"{_DAY}|^bd$"),
    ("other_name", r"maiden|geburtsname|birth ?name|alias|nick|mother|father|spouse"),
    ("birth_date", rf"{_BIRTH}|\b(?:bdate|ddn|d o b)\b"),
    ("unit", r"\b(?:unit|apt|apartment|flat|suite|wohnung|piso)\b"),
    ("house_number", r"(?:house|hse|street|str?|building|haus|huis|door) ?(?:n[or]\b|num)|civico"
                     r"|^(?:numero|house|hnr)$"),
    ("town", r"\bcity|town|suburb|locality|village|stadt|wohnort|plaats|\b(?:ort|ville|ciudad|citta|cidade|localidad"
             r"|miasto|gorod)\b"),
    ("area", r"\b(?:area|state|county|district|tract|ward|zone|borough|canton|kanton|oblast|estado)\b|regio|reg\b"
             r"|provin|munici|commune|comune|gemeinde|gemeente|kreis|bezirk|bundesland|departe?ment|gebiet"),
    ("street", r"street|strasse|straat|\b(?:road|str|rue|voie|calle|via|rua|ulica|gata)\b"),
    ("address", r"ad+res|\baddr|anschrift|direccion|domicilio|indirizzo|endereco"),
    ("business_name", r"company|business|employer|\bfirm|organi[sz]ation|\borg\b|empresa|entreprise|societe|vendor"),
    ("initial", r"initial|^mi$"),
    ("middle_name", r"middle|\bmname|second ?name|patronym|otchestvo"),
    ("full_name", r"full ?name|complet|first (?:and )?(?:last|sur)"),
    ("surname", r"surname|last ?n|(?:^.?|name )last$|family ?name|\blname|nachname|familienname|achternaam"
                r"|apellido|cognome|sobrenome|apelido|nazwisko|ef?t+ernavn|efternamn|famil[il]|soyad"),
    ("given_name", r"first ?n|(?:^.?|name )first$|given|forename|christian|\bfname|vorname|voornaam|prenom"
                   r"|fornavn|fornamn|\b(?:imie|imya)\b"),
    ("name", rf"^(?:(?:{_PERSON}) ?)?(?:name|nom|nome|nombres?|naam|navn)$"),
)  # fmt: skip


def words_of(heading: str) -> str:
    """A heading as lower-case words: dateOfBirth2 is "date of birth 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", anyascii(heading))
    return " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def hint(heading: str) -> str | None:
    """A role, or one of the kinds of column that make up a field or are not compared."""
    words = words_of(heading)
    return next((name for name, pattern in _HINTS if re.search(pattern, words)), None)


def further_value_of(heading: str) -> tuple[str, ...]:
    """The kinds of column of which a heading such as "maiden name" or "previous address" gives a further value."""
    words = words_of(heading)
    if re.search("mother|father|spouse|parent", words):
        return ()
    if re.search(r"maiden|geburtsname|birth ?name|\bnee\b|jeune fille", words):
        return ("surname",)
    if re.search(r"nick ?name|preferred (?:first )?name|known as", words):
        return ("given_name",)
    plain = re.sub(
        r"\b(?:prev(?:ious)?|former|earlier|prior|old|alt(?:ernat(?:iv)?e)?|other|alias(?:es)?|aka)\b", "", words
    )
    plain = re.sub(r"\b[2-4]$", "", plain) if hint(plain) in ("phone", "email") else plain
    if plain == words:
        return ()
    kind = hint(plain) if plain.strip() else "name"
    return ("given_name", "surname", "full_name") if kind == "name" else (kind,) if kind in _CHANGING else ()


def about_an_event(heading: str) -> bool:
    """Whether it calls the column the date of something, such as "election date", and does not speak of birth."""
    named = re.sub(r"\b(?:date|datum|fecha|data|dt|year|time)\b", "", words := words_of(heading))
    return named != words and bool(re.search("[a-z]{3}", named)) and not about_birth(heading)


def about_birth(heading: str) -> bool:
    return bool(re.search(rf"{_BIRTH}|^(?:b[ymd]|[ymd]ob|bdate)$", words_of(heading)))
