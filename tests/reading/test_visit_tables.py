"""Reading of stay-point tables and check-ins, whose visits include coordinates."""

import pytest

from beatenpath.geo import Location
from beatenpath.histories.matching import match_history
from beatenpath.landmarks.landmark import Landmark, Landmarks
from beatenpath.landmarks.lookup import LandmarkLookup
from beatenpath.reading.history_reader import read_history
from beatenpath.reading.records import Place
from beatenpath.reading.venues import extract_venues
from beatenpath.traveller import Visit
from tests.reading.samples import parse_rome_time, read_sample, write_file

TOWER, BRIDGE = Location(43.723, 10.3966), Location(43.7159, 10.4017)
LOCATIONS = {"tower": TOWER, "bridge": BRIDGE}
START, END = "2020-07-14 10:00", "2020-07-14 10:45"
START_S, END_S = parse_rome_time(START), parse_rome_time(END)
STAY_TABLES = [
    f"user,lat,lon,Start Time,End Time,PlaceId\nann,43.723,10.3966,{START},{END},ChIJ",
    f"id;user_id;started_at;finished_at;geom\n0;1;{START};{END};POINT (10.3966 43.723)",
    f"uid,lat,lng,datetime,leaving_datetime\n1,43.723,10.3966,{START},{END}",
    "user,lat,lon,date,from,to\nann,43.723,10.3966,2020-07-14,10:00,10:45",
    "user,lat,lon,start_date,start_time,end_time\nann,43.723,10.3966,2020-07-14,10:00,10:45",
    "user,lat,lon,arrival_date,arrival_time,departure_date,departure_time\n"
    "ann,43.723,10.3966,2020-07-14,10:00,2020-07-14,10:45",
    f"user,lat,lon,arrival,duration_min\nann,43.723,10.3966,{START},45",
    f"user,lat,lon,arrival,duration\nann,43.723,10.3966,{START},0:45:00",
]


def match_table(tmp_path, content):
    history = read_history(write_file(tmp_path, content), landmark_locations=LOCATIONS)
    items = (Landmark(name, name, location, 60.0) for name, location in LOCATIONS.items())
    lookup = LandmarkLookup(Landmarks(tuple(items)))
    visits = match_history(lookup, history.fixes, history.visits).visits
    return [(visit.landmark_id, visit.arrive_s, visit.leave_s) for visit in visits]


@pytest.mark.parametrize("content", STAY_TABLES)
def test_stay_table_is_read_and_matched_as_visits(tmp_path, content):
    records = read_sample(tmp_path, content)
    assert records.kind == "visits"
    row = records.rows.select("latitude", "longitude", "arrive_s", "leave_s").row(0)
    assert row == (*TOWER, START_S, END_S)
    assert match_table(tmp_path, content) == [("tower", START_S, END_S)]


@pytest.mark.parametrize(("gap_s", "length_s"), [(0, 1200), (60, 0), (1500, 120), (0, 4 * 3600)])
def test_match_keeps_times_of_consecutive_stays(tmp_path, gap_s, length_s):
    expected = [("tower", START_S, END_S), ("bridge", END_S + gap_s, END_S + gap_s + length_s)]
    lines = ["{},{},{},{}\n".format(*LOCATIONS[name], *times) for name, *times in expected]
    first, second = match_table(tmp_path, "lat,lon,start,end\n" + "".join(lines))
    assert (first, second) == (pytest.approx(expected[0], abs=1), expected[1])


def test_match_ignores_overnight_stay_point_near_landmark(tmp_path):
    content = "lat,lon,start,end\n43.723,10.3966,2020-07-14 21:00,2020-07-15 08:00"
    assert match_table(tmp_path, content) == []


def test_history_uses_landmark_id_only_near_that_landmark(tmp_path):
    content = f"place,lat,lon,start\ntower,43.7235,10.3966,{START}\ntower,43.7159,10.4017,{END}"
    history = read_history(write_file(tmp_path, content), landmark_locations=LOCATIONS)
    assert history.visits == (Visit("tower", START_S),)
    assert history.fixes.time_s.tolist() == [END_S]


def test_history_lists_explicit_departure_times(tmp_path):
    assert read_history(write_file(tmp_path, STAY_TABLES[0])).departures_s == {END_S}


def test_reader_drops_movements_between_stays(tmp_path):
    lines = [f"ann,{kind},43.7,10.4,{START},{END}\n" for kind in ("Visit", "Activity")]
    records = read_sample(tmp_path, "user,type,lat,lon,start,end\n" + "".join(lines))
    assert (len(records.rows), records.dropped.total()) == (1, 1)


def test_reader_classifies_log_as_tracks_when_start_and_end_are_constant(tmp_path):
    lines = [f"ann,43.7,10.4,{START_S + 60 * step},{START},{END}\n" for step in range(10)]
    assert read_sample(tmp_path, "user,lat,lon,time,start,end\n" + "".join(lines)).kind == "tracks"


def build_checkins():
    lines = [f"{user},v1,Tower,Monument,43.723,10.3966,{START_S}\n" for user in "abc"]
    lines += [f"{user},v2,Flat,Home,43.7159,10.4017,{END_S}\n" for user in "aab"]
    return "userId,venueId,venueName,venueCategory,latitude,longitude,utcTimestamp\n" + "".join(
        lines
    )


def test_extract_venues_requires_three_visitors(tmp_path):
    records = read_sample(tmp_path, build_checkins())
    assert records.kind == "visits"
    assert extract_venues(records) == [Place("v1", "Tower", TOWER, ("Monument",))]


def test_extract_venues_uses_names_of_stays_without_ids(tmp_path):
    lines = [f"{user},Tower,43.723,10.3966,{START},{END}\n" for user in "abc"]
    records = read_sample(tmp_path, "user,name,lat,lon,start,end\n" + "".join(lines))
    assert extract_venues(records) == [Place("Tower", "Tower", TOWER)]


def test_reader_clears_place_ids_that_are_not_in_places_file(tmp_path):
    records = read_sample(tmp_path, build_checkins(), places=[Place("v1", "Tower", TOWER)])
    assert records.rows["place"].to_list() == ["v1"] * 3 + [None] * 2


def test_reader_classifies_rows_as_photos_when_place_column_is_city_name(tmp_path):
    lines = [f"{user},Pisa,43.7{user},10.4,{START}\n" for user in range(4)]
    assert read_sample(tmp_path, "user,place,lat,lon,time\n" + "".join(lines)).kind == "photos"
