"""Timestamps in Parquet files give the dates that were written. tests/engines has files that Spark wrote."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arealink.config import load
from arealink.errors import InputError
from arealink.files.sources import open_source
from arealink.method.standardise import as_text
from arealink.spec.source import Source

DATES = ["1650-02-01", "1931-07-01", "1985-03-28", "2011-08-01", "2068-07-01"]
INT96, NO_SCHEMA = {"use_deprecated_int96_timestamps": True}, {"store_schema": False}


@pytest.fixture
def through(tmp_path):
    def through(times, zone, writing, use="link", **source):
        instants = [datetime.fromisoformat(time).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for time in times]
        pq.write_table(
            pa.table({"dob": pa.array(instants, pa.timestamp("us", zone))}), tmp_path / "a.parquet", **writing
        )
        opened = open_source(Source(path=str(tmp_path / "a.parquet"), **source), {"dob": ""}, use)
        return as_text(opened.head(9)["dob"]).to_pylist()

    return through


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Asia/Kolkata", "Pacific/Auckland"])
@pytest.mark.parametrize("writing", [INT96, NO_SCHEMA], ids=["INT96", "INT64"])
def test_midnights_east_of_greenwich_are_read_in_their_zone_which_is_asked_for_if_it_was_lost(through, zone, writing):
    assert through(DATES, zone, {}) == DATES
    with pytest.raises(InputError, match=r'a\.parquet has timestamps in "dob" .* set timezone = '):
        through(DATES, zone, writing)
    assert through(DATES, zone, writing, timezone=zone) == DATES == through(DATES, zone, writing, "init")


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles"])
def test_midnights_further_west_need_no_zone_and_placeholders_are_missing(through, zone):
    found = through(["0001-01-01", *DATES, "9999-12-31"], zone, INT96)
    assert [time and time[:10] for time in found] == [None, *DATES, None]


def test_times_of_day_keep_their_date(through):
    times = ["1931-07-01 23:30:00", "1985-03-28 00:10:00", "1985-03-28 23:59:00"]
    assert through(times, "Asia/Tokyo", {}) == times == through(times, "UTC", {})


def test_an_unknown_zone_is_refused():
    with pytest.raises(InputError, match='"Berlin" is not a time zone'):
        load({"left": {"timezone": "Berlin"}, "passes": [[]], "fields": {"dob": "birth_date"}})
