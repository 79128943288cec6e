"""One part of a full name or a one-line address, by nameparser and usaddress."""

from functools import lru_cache

_NAME_PARTS = {"given": "given", "middle": "middle", "surname": "family"}
_ADDRESS_LABELS = {
    "house_number": ("AddressNumber",),
    "street": ("StreetName", "USPSBox"),
    "unit": ("OccupancyIdentifier", "SubaddressIdentifier"),
    "town": ("PlaceName",),
    "postcode": ("ZipCode",),
}
_REMEMBERED = 1 << 18  # the fields that take the other parts ask for the same values next


def part_of(value: str, part: str) -> str | None:
    if part in _NAME_PARTS:
        return _name(value)[list(_NAME_PARTS).index(part)] or None
    return _address(value)[list(_ADDRESS_LABELS).index(part)] or None


@lru_cache(_REMEMBERED)
def _name(value: str) -> tuple[str, ...]:
    import nameparser

    parsed = nameparser.parse(value)
    return tuple(getattr(parsed, attribute) for attribute in _NAME_PARTS.values())


@lru_cache(_REMEMBERED)
def _address(value: str) -> tuple[str, ...]:
    import usaddress

    tagged = usaddress.parse(value)
    return tuple(
        " ".join(word for word, label in tagged if label.startswith(labels)).strip(",;")
        for labels in _ADDRESS_LABELS.values()
    )
