"""What is decided once for a whole column."""

from dataclasses import dataclass, field

from arealink.spec.source import DateOrder


@dataclass(frozen=True)
class Reading:
    """How one file's values of one field are read. None leaves a value that needs the setting unparsed."""

    where: str = field(default="a field", compare=False)
    """The field and its file, for messages."""
    part: str | None = None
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
