"""What the inputs hold that is not used as evidence, counted for the summary."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from arealink.spec.source import Side

Reason = Literal["not a record", "filtered out", "stand-in name", "unparsed", "in the future", "too many"]
_NAMED = 3


@dataclass(frozen=True)
class Unused:
    """Rows of one input, or values of one of its fields, that are not used for one reason."""

    side: Side
    reason: Reason
    field: str | None
    count: int
    files: list[str]
    """The first few files that have any. Their folders are left out, since the report shows these names."""
    more_files: int = 0

    @property
    def warning(self) -> str:
        files = ", ".join(self.files) + (f" and {self.more_files:,} more" if self.more_files else "")
        where, one = f"{files} ({self.side})", self.count == 1
        if self.reason == "not a record":
            rows = f"1 row of {where} holds" if one else f"{self.count:,} rows of {where} hold"
            return f"{rows} totals, units or headings, and {'is' if one else 'are'} left out of the records."
        rows = f"{self.count:,} row{'' if one else 's'} of {where}"
        if self.reason == "filtered out":
            return f"The filter leaves out {rows}."
        if self.reason == "stand-in name":
            return f"{rows} {'has' if one else 'have'} a stand-in name, and can link by an identifier alone."
        values = f"{self.count:,} value{'' if one else 's'} of {self.field} in {where}"
        if self.reason == "too many":
            return f"{values} come after as many as a record may have, and are not compared. Raise the field's values."
        if self.reason == "unparsed":
            return f"{values} could not be read as written."
        return (
            f"{values} {'lies in the future, and is' if one else 'lie in the future, and are'} not used. If these are "
            'births a century late, correct the file. If they are not births, give the field the role "date".'
        )


def count_unused(side: Side, file: str, reason: Reason, counts: Mapping[Any, int]) -> Iterator[Unused]:
    """An entry for each field whose count in one file is not 0."""
    return (Unused(side, reason, field, int(count), [file]) for field, count in counts.items() if count)


def add_up_unused(entries: Iterable[Unused]) -> list[Unused]:
    """One entry for each side, reason and field."""
    groups: dict[tuple[str, str, str | None], list[Unused]] = {}
    for entry in entries:
        groups.setdefault((entry.side, entry.reason, entry.field), []).append(entry)
    totals = []
    for group in groups.values():
        files = [file.rpartition("/")[2] for file in dict.fromkeys(entry.files[0] for entry in group)]
        count = sum(entry.count for entry in group)
        totals.append(replace(group[0], count=count, files=files[:_NAMED], more_files=len(files[_NAMED:])))
    return totals
