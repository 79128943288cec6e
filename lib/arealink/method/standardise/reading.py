"""What is decided once for a whole column."""

from dataclasses import dataclass, field

from arealink.method.standardise.name_order import NameOrder
from arealink.spec.source import DateOrder


@dataclass(frozen=True)
class Reading:
    """How one file's values of one field are read. None leaves a value that needs the setting unparsed."""

    where: str = field(default="a field", compare=False)
    """The field and its file, for messages."""
    part: str | None = None
    name_order: NameOrder | None = None
    """For a part of a full name."""
    han: bool = False
    """Whether names in Chinese characters are told apart by those, since every source has some."""
    recode: tuple[tuple[str, str], ...] = ()
    """Values, each with the one to read in its place."""
    width: int | None = None
    """Codes of digits alone lose their leading zeros and are then padded to this width."""
    decimal: str | None = None
    date_order: DateOrder | None = None
    """Of dates such as 01/02/03."""
    digits_order: DateOrder | None = None
    """Of dates such as 01022003."""
    day_numbers: bool = False
    """Whether dates are a spreadsheet's numbers of days."""
    last_year: int = 2049
    """The latest year that two digits can mean."""
