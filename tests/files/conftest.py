import pytest

from arealink.files.sources import open_source
from arealink.spec.source import Source


@pytest.fixture
def read(tmp_path):
    """Save lines as a file and read it: its columns, and its records as tuples."""

    def read(lines, wanted=None, use="link", **options):
        (tmp_path / "people.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        opened = open_source(
            Source(path=str(tmp_path / "people.csv"), **options), wanted and dict.fromkeys(wanted, ""), use
        )
        tables = (table for split in opened.splits for table in split.read())
        return opened.columns, [tuple(row.values()) for table in tables for row in table.to_pylist()]

    return read
