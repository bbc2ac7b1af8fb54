"""Parsing of positions and times that span columns or depend on the header."""

import pytest

from beatenpath.errors import InputError
from tests.reading.samples import parse_utc_time, read_sample


def read_first_row(directory, header, cells):
    return read_sample(directory, f"user;{header}\nann;{cells}\n").rows.row(0, named=True)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("lat;N/S;lon;E/W", "33.45;S;70.66;W"),
        ("GPSLatitude;GPSLatitudeRef;GPSLongitude;GPSLongitudeRef", "33.45;South;-70.66;West"),
        ("coordinates", "-33,45, -70,66"),
        ("coordinates", "33.45 S, 70.66W"),
        ("coordinates", "S33.45 W70.66"),
        ("coordinates", "33°27'S 70°39.6'W"),
        ("coordinates", "(\N{MINUS SIGN}33.45, \N{MINUS SIGN}70.66)"),
        ("coordinates", "[-70.66, -33.45, 520]"),
    ],
)
def test_reader_parses_southern_and_western_coordinate_formats(tmp_path, header, cells):
    row = read_first_row(tmp_path, f"taken;{header}", f"2020-07-14 10:15;{cells}")
    assert (row["latitude"], row["longitude"]) == (-33.45, -70.66)


@pytest.mark.parametrize("cell", ["40.7, 74.0W", "41 54 10 N 12 29 47 E", "Via Roma 12, 56100"])
def test_reader_rejects_malformed_coordinate_text(tmp_path, cell):
    with pytest.raises(InputError, match="no readable position"):
        read_first_row(tmp_path, "taken;location", f"2020-07-14 10:15;{cell}")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Time (UTC+1)", "2020-07-14 09:15"),
        ("Date Time (GMT-04:30)", "2020-07-14 03:45"),
        ("Date (UTC);Time", "2020-07-14;08:15"),
        ("taken;timezone", "2020-07-14 08:15;UTC"),
        ("taken;timezone", "2020-07-14 04:15;America/New_York"),
        ("taken;timezone", "2020-07-14 10:15;"),
        ("DateTimeOriginal;OffsetTimeOriginal", "2020:07:14 03:15:00;-05:00"),
        ("taken;timezone", "2020-07-14 10:15;+120"),
        ("taken;timezone", "2020-07-14 10:15;+7200"),
        ("date;hour", "2020-07-14;10:15"),
        ("date;time", "20200714;101500"),
        ("taken", "202007141015"),
    ],
)
def test_reader_parses_time_zone_and_split_time_columns(tmp_path, header, cells):
    row = read_first_row(tmp_path, f"lat;lon;{header}", f"43.7;10.4;{cells}")
    assert (row["time_s"], row["timed"]) == (parse_utc_time("2020-07-14 08:15"), True)


@pytest.mark.parametrize("cell", ["1.59471E+12", "10.15", "0.427", "616407300.5"])
def test_reader_rejects_numbers_that_are_not_unix_timestamps(tmp_path, cell):
    with pytest.raises(InputError, match="column 'time'"):
        read_first_row(tmp_path, "lat;lon;time", f"43.7;10.4;{cell}")


def test_midnight_is_untimed_for_photo_and_timed_for_fix(tmp_path):
    rows = "\nann,43.7,10.4,2020-07-14 00:00:00,5\nann,43.7,10.4,2020-07-14 00:00:01,5\n"
    assert list(read_sample(tmp_path, "user,lat,lon,time,tags" + rows).rows["timed"]) == [
        False,
        True,
    ]
    assert len(read_sample(tmp_path, "user,lat,lon,time,accuracy" + rows).rows) == 2
