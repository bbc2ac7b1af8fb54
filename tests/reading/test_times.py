from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.errors import InputError
from beatenpath.geo import Location
from beatenpath.reading import file_streams
from beatenpath.reading.files import records_from_frame
from beatenpath.reading.options import DateOrder, ReadOptions
from beatenpath.reading.records import UNKNOWN_TIME_S, Place
from tests.reading.samples import parse_rome_time, parse_utc_time, read_sample

EXPECTED_TIME_S = parse_rome_time("2020-07-14 15:04")


def read_photos(times, name="taken", **options):
    frame = pl.DataFrame({name: times}).with_row_index("user").with_columns(lat=43.7, lon=10.4)
    return records_from_frame(frame, ReadOptions(**options))


def parse_times_s(times, **options):
    return read_photos(times, **options).rows["time_s"].to_list()


TIMESTAMP_VARIANTS = [
    *("2020-07-14T15:04", "2020-07-14 15:04:00.250", "2020:07:14 15:04:00", "2020/7/14 15:04"),
    *("2020-07-14T13:04:00Z", "2020-07-14 13:04:00 UTC", "2020-07-14T09:04:00-04:00"),
    *("2020-07-14 18:34:00+0530", "2020-07-14 15:04:00+02", "20200714T150400", "20200714150400"),
    *("14/07/2020 15:04", "14.07.20 15:04", "14-07-20 15:04", "14 Jul 2020 15:04"),
    *("July 14th, 2020 at 3:04 PM", "Tue, 14 Jul 2020 13:04:00 GMT", "2020年7月14日 15:04"),
    *("Tue Jul 14 13:04:00 +0000 2020", "2020-07-14T15:04:00+02:00[Europe/Rome]"),
    *(f"{EXPECTED_TIME_S}{suffix}" for suffix in ("", ".5", "000", "000000", "000000000")),
]


@pytest.mark.parametrize(
    "value", [*TIMESTAMP_VARIANTS, "7/14/2020 3:04 pm", 44026.6277778, EXPECTED_TIME_S]
)
def test_timestamp_formats_parse_to_same_instant(value):
    assert parse_times_s([value]) == [EXPECTED_TIME_S]


def test_reader_parses_mixed_timestamp_formats_in_one_column():
    assert parse_times_s(TIMESTAMP_VARIANTS) == [EXPECTED_TIME_S] * len(TIMESTAMP_VARIANTS)


@settings(max_examples=15)
@given(
    st.lists(st.datetimes(datetime(1991, 1, 1), datetime(2025, 1, 1)), max_size=5),  # noqa: DTZ001
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p"]),
)
def test_local_times_match_zoneinfo(timestamps, time_format):
    # Avoid exact midnight, which is parsed as a date without a time.
    timestamps = [timestamp.replace(second=timestamp.second or 1) for timestamp in timestamps]
    timestamps = [datetime.fromisoformat("2020-07-14 15:04"), *timestamps]
    expected = [
        parse_rome_time(timestamp.isoformat(timespec="seconds")) for timestamp in timestamps
    ]
    assert parse_times_s([timestamp.strftime(time_format) for timestamp in timestamps]) == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("date,time", "2020-07-14,15:04"),
        ("date_taken,time_taken", "14/07/2020,3:04 PM"),
        ("year,month,day,hour,minute", "2020,7,14,15,4"),
        ("time (UTC)", "2020-07-14 13:04"),
    ],
)
def test_reader_parses_split_and_utc_time_columns(tmp_path, header, cells):
    records = read_sample(tmp_path, f"user,lat,lon,{header}\nann,43.7,10.4,{cells}")
    assert records.rows["time_s"].to_list() == [EXPECTED_TIME_S]


def test_naive_timestamp_uses_time_zone_of_row_position(tmp_path):
    content = "user,lat,lon,taken\na,35.68,139.77,2020-07-14 15:00\nb,40.75,-73.98,2020-07-14 15:00"
    local = read_sample(tmp_path, content).rows["time_s"].to_list()
    assert local == [parse_utc_time("2020-07-14 06:00"), parse_utc_time("2020-07-14 19:00")]
    assert set(read_sample(tmp_path, content, time_zone="UTC").rows["time_s"]) == {
        parse_utc_time("2020-07-14 15:00")
    }


def test_reader_keeps_rows_at_dst_transitions():
    assert parse_times_s(["2021-03-28 02:30", "2021-10-31 02:30"]) == [
        parse_utc_time("2021-03-28 01:30"),
        parse_utc_time("2021-10-31 00:30"),
    ]


def test_ambiguous_date_requires_date_order_option():
    with pytest.raises(InputError, match=r"'03/04/2020 10:00'.*--date-order"):
        parse_times_s(["03/04/2020 10:00"])
    for order, day in ((DateOrder.DAY_FIRST, "04-03"), (DateOrder.MONTH_FIRST, "03-04")):
        assert parse_times_s(["03/04/2020 10:00"], date_order=order) == [
            parse_rome_time(f"2020-{day} 10:00")
        ]


def test_reader_rejects_conflicting_date_orders():
    with pytest.raises(InputError, match=r"day-first.*month-first.*--date-order"):
        parse_times_s(["13/04/2020", "04/13/2020"])


def test_date_order_is_inferred_from_later_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(file_streams, "_BLOCK_CHARACTERS", 10)
    content = "user,lat,lon,taken\na,43.7,10.4,03/04/2020 10:00\nb,43.7,10.4,03/14/2020 10:00"
    assert read_sample(tmp_path, content).rows["time_s"][0] == parse_rome_time("2020-03-04 10:00")


@pytest.mark.parametrize(
    "date",
    ["2020-07-14", "20200714", "2020-07-14 00:00:00", 44026, parse_utc_time("2020-07-14 00:00")],
)
def test_date_without_time_is_untimed(date):
    assert read_photos([date]).rows.select("time_s", "timed").rows() == [
        (parse_rome_time("2020-07-14 12:00"), False)
    ]


def test_midnight_with_time_zone_is_timed():
    assert read_photos(["2020-07-14 00:00Z", "2020-07-14 00:01Z"]).rows["timed"].all()


def test_photos_with_invalid_or_missing_times_are_kept_untimed():
    records = read_photos(
        ["1970-01-01 00:10", "4501-01-01 03:00", "1/1/0001", None, "2020-02-30 10:00"]
    )
    assert set(records.rows.select("time_s", "timed").rows()) == {(UNKNOWN_TIME_S, False)}
    assert records.notes == {
        "kept untimed: a wrong clock (before 1990 or in the future)": 3,
        "kept untimed: no time": 1,
        "kept untimed: an unreadable time": 1,
    }


def test_visits_with_trip_id_keep_order_when_times_are_out_of_range(tmp_path):
    content = "user,trip,place,arrived\n1,1,a,1980-01-01 00:10\n1,1,a,1980-01-01 00:40"
    rows = read_sample(tmp_path, content, places=[Place("a", "", Location(43.7, 10.4))]).rows
    assert (rows["timed"].all(), rows["arrive_s"].diff()[1]) == (True, 1800)


def test_reader_rejects_unparseable_time_column():
    with pytest.raises(InputError, match=r"'taken'.*'last summer'"):
        parse_times_s(["last summer"])
