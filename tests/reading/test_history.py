import json

import numpy as np
import pytest

from beatenpath.errors import InputError
from beatenpath.reading.history_reader import read_history
from beatenpath.reading.options import ReadOptions
from beatenpath.traveller import Visit
from tests.reading.samples import (
    VALID_CSV,
    build_gpx,
    build_image,
    parse_rome_time,
    parse_utc_time,
    write_file,
)

TIME, TIME_S = "2020-07-14T00:00:00Z", parse_utc_time("2020-07-14 00:00")


def test_read_history_parses_match_output(tmp_path):
    visits = [
        {"landmarkId": "7", "landmarkName": "Tower", "arriveTime": TIME, "city": "pisa"},
        {"landmarkId": "8", "arriveTime": TIME, "leaveTime": TIME, "open": True},
    ]
    history = read_history(write_file(tmp_path, json.dumps({"visits": visits, "fixesRead": 9})))
    assert history.visits == (Visit("7", TIME_S), Visit("8", TIME_S, TIME_S, open=True))
    assert (history.visit_cities, len(history.fixes)) == (("pisa", ""), 0)


@pytest.mark.parametrize("content", ['{"fixesRead": 9}', '{"visits": [], "fixesRead": 9}'])
def test_read_history_is_empty_when_match_output_has_no_visits(tmp_path, content):
    assert read_history(write_file(tmp_path, content)).visits == ()


def test_read_history_parses_fixes_and_visits_from_request(tmp_path):
    fix = {"location": {"latitude": 43.7, "longitude": 10.4}, "time": TIME, "accuracyMeters": 12}
    request = {"history": {"fixes": [fix, fix | {"photo": True}], "visits": [{"landmarkId": "7"}]}}
    history = read_history(write_file(tmp_path, json.dumps(request)))
    assert history.visits == (Visit("7"),)
    assert [column[0] for column in vars(history.fixes).values()] == [43.7, 10.4, TIME_S, 12, False]
    assert history.fixes.photo[1]


def test_read_history_parses_visit_times_in_city_time_zone(tmp_path):
    path = write_file(tmp_path, "place,arrived\n7,2020-07-14 10:15")
    assert read_history(path, city_zone="Europe/Rome").visits == (
        Visit("7", parse_rome_time("2020-07-14 10:15")),
    )


def test_read_history_retains_invalid_fixes(tmp_path):
    track = build_gpx((43.7, 10.4, TIME), (0, 0, TIME), ("?", 10.4, TIME), (43.7, 10.4, ""))
    fixes = read_history(write_file(tmp_path, track)).fixes
    np.testing.assert_equal(fixes.latitude, [43.7, 0, np.nan, 43.7])
    np.testing.assert_equal(fixes.time_s, [TIME_S] * 3 + [np.nan])


def test_read_history_treats_directory_as_one_person(tmp_path):
    write_file(tmp_path, build_gpx((43.7, 10.4, TIME)), "walks/1.gpx")
    write_file(tmp_path, build_image((43.7, 10.4), "2020:07:14 10:15:00"), "pictures/1.jpg")
    assert read_history(tmp_path).fixes.photo.tolist() == [False, True]


def test_read_history_rejects_multiple_people_unless_column_is_disabled(tmp_path):
    path = write_file(tmp_path, VALID_CSV)
    with pytest.raises(InputError, match="--column person= "):
        read_history(path)
    assert read_history(path, ReadOptions({"person": ""})).fixes.photo.tolist() == [True] * 3


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (build_gpx((43.7, 10.4, "")), "time of day"),
        (build_gpx((0, 0, TIME)), "WGS 84"),
        (build_gpx(), "no rows"),
        ("[]", "no rows"),
    ],
)
def test_read_history_fails_without_valid_fix(tmp_path, content, reason):
    with pytest.raises(InputError, match=reason):
        read_history(write_file(tmp_path, content))
