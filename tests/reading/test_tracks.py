import json

import pytest

from beatenpath.errors import InputError
from beatenpath.reading.files import read_records
from beatenpath.reading.formats.exif import Exif, read_exif
from beatenpath.reading.options import PersonFrom, ReadOptions
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import SCHEMAS
from tests.reading.samples import (
    build_exif,
    build_gpx,
    build_image,
    parse_rome_time,
    parse_utc_time,
    read_sample,
    write_file,
)

START, END = "2020-07-14T10:00:00Z", "2020-07-14T12:03:00.000+02:00"
START_S = parse_utc_time("2020-07-14 10:00")
TRACK = build_gpx((43.7, -10.4, START), (43.8, -10.5, END))


def build_point_feature(longitude, latitude, time):
    geometry = {"type": "Point", "coordinates": [longitude, latitude]}
    return {"type": "Feature", "geometry": geometry, "properties": {"timestamp": time}}


FORMATS = {
    "takeout": {
        "locations": [
            {"latitudeE7": 437000000, "longitudeE7": -104000000, "timestamp": START},
            {
                "latitudeE7": 438000000,
                "longitudeE7": 2**32 - 105000000,
                "timestampMs": f"{START_S + 180}000",
            },
        ]
    },
    "android": {
        "semanticSegments": [{"timelinePath": [{"point": "43.7°, -10.4°", "time": START}]}],
        "rawSignals": [
            {"wifiScan": {}},
            {"position": {"LatLng": "43.8°, -10.5°", "timestamp": END}},
        ],
    },
    "ios path": [
        {
            "startTime": START,
            "timelinePath": [
                {"point": "geo:43.7,-10.4", "durationMinutesOffsetFromStartTime": "0"},
                {"point": "geo:43.8,-10.5", "durationMinutesOffsetFromStartTime": "3"},
            ],
        }
    ],
    "ios activity": [
        {
            "startTime": START,
            "endTime": END,
            "activity": {"start": "geo:43.7,-10.4", "end": "geo:43.8,-10.5"},
        }
    ],
    "geojson points": {
        "type": "FeatureCollection",
        "features": [
            build_point_feature(-10.4, 43.7, START),
            build_point_feature(-10.5, 43.8, END),
        ],
    },
    "geojson line": {
        "type": "Feature",
        "properties": {"time": START, "coordTimes": [[START], [END]]},
        "geometry": {"type": "MultiLineString", "coordinates": [[[-10.4, 43.7]], [[-10.5, 43.8]]]},
    },
    "geojson with four coordinates": {
        "type": "LineString",
        "coordinates": [[-10.4, 43.7, 5, START_S], [-10.5, 43.8, 5, START_S + 180]],
    },
}


@pytest.mark.parametrize("name", ["gpx", *FORMATS])
def test_gpx_and_json_formats_yield_identical_track(tmp_path, name):
    content = json.dumps(FORMATS[name], indent=1) if name in FORMATS else TRACK
    records = read_sample(tmp_path, "\ufeff" + content, "ann")
    assert (records.rows.schema, records.dropped) == (SCHEMAS[RecordKind.TRACKS], {})
    assert records.rows.rows() == [
        ("ann", 43.7, -10.4, START_S, None),
        ("ann", 43.8, -10.5, START_S + 180, None),
    ]


@pytest.mark.parametrize("location", ["geo:43.7,10.4", {"latLng": "43.7°, 10.4°"}])
def test_timeline_visit_expansion_prefers_nested_visit(tmp_path, location):
    def build_visit(level, place, end):
        details = {"hierarchyLevel": level, "topCandidate": {"placeLocation": place}}
        return {"startTime": START, "endTime": f"2020-07-14T{end}:00Z", "visit": details}

    entries = [build_visit("1", "geo:43.71,10.4", "12:00"), build_visit("0", location, "11:00")]
    rows = read_sample(tmp_path, json.dumps(entries)).rows.sort("time_s")
    assert (rows["time_s"][0], rows["time_s"][-1]) == (START_S, START_S + 7200)
    assert rows["time_s"].diff().max() <= 600
    inner = rows.filter(rows["time_s"].is_between(START_S + 1, START_S + 3599))
    assert set(inner["latitude"]) == {43.7}


def test_gpx_waypoints_are_read_only_when_track_is_absent(tmp_path):
    waypoint = f'<wpt lat="1" lon="2"><time>{START}</time></wpt>'
    assert len(read_sample(tmp_path, TRACK.replace("<trk>", waypoint + "<trk>")).rows) == 2
    assert len(read_sample(tmp_path, f"<gpx>{waypoint}</gpx>").rows) == 1


def test_gpx_naive_timestamps_are_utc(tmp_path):
    assert read_sample(tmp_path, build_gpx((43.7, 10.4, START[:-1]))).rows["time_s"][0] == START_S


def test_reader_rejects_track_without_timestamps(tmp_path):
    with pytest.raises(InputError, match=r"no time \(1\)"):
        read_sample(tmp_path, build_gpx((43.7, 10.4, "")))


@pytest.mark.parametrize(
    ("files", "person_from", "expected_ids"),
    [
        ("ann.gpx bob.gpx", "auto", "ann bob"),
        ("ann/1.gpx ann/old/2.gpx bob/1.gpx cy.gpx", "name", "ann bob cy"),
        ("ann-2020-07-14.gpx ann_20200715_0900.gpx bob.gpx", "auto", "ann bob"),
        ("2020-07-14.gpx 2020-07-15.gpx 2020-07-16/walk.gpx", "auto", "all"),
        ("ann/1.gpx bob.gpx", "single", "all"),
        ("ride.gpx walk.gpx", "folder", "all"),
        ("may/ann.gpx june/bob.gpx", "file", "may/ann.gpx june/bob.gpx"),
    ],
)
def test_person_id_is_derived_from_path_per_person_from(tmp_path, files, person_from, expected_ids):
    paths = [write_file(tmp_path / "all", TRACK, name) for name in files.split()]
    options = ReadOptions(person_from=PersonFrom(person_from))
    for input_paths in ([tmp_path / "all"], paths):
        assert set(read_records(input_paths, options).rows["person"]) == set(expected_ids.split())


def test_reader_skips_unrelated_files_in_directory(tmp_path):
    files = {"a.gpx": TRACK, "._a.gpx": "?", "notes.txt": "?", "Settings.json": '{"theme": 1}'}
    for name, content in files.items():
        write_file(tmp_path / "ann", content, name)
    records = read_records(tmp_path / "ann")
    assert len(records.rows) == 2
    assert sum("Settings.json" in note for note in records.notes) == 1


def test_reader_classifies_image_directories_as_tracks(tmp_path):
    write_file(tmp_path, build_image((43.7, 10.4), "2020:07:14 10:15:00"), "ann/1.JPG")
    write_file(tmp_path, build_image((43.7, 10.4), "2020:07:14 10:15:00", "+00:00"), "bob/1.jpg")
    write_file(tmp_path, build_image(None, "2020:07:14 10:15:00"), "bob/2.jpg")
    write_file(tmp_path, b"", "bob/3.jpg")
    records = read_records(tmp_path)
    assert records.kind is RecordKind.TRACKS
    assert records.rows.rows() == [
        ("ann", 43.7, 10.4, parse_rome_time("2020-07-14 10:15"), 12.5, True),
        ("bob", 43.7, 10.4, parse_utc_time("2020-07-14 10:15"), 12.5, True),
    ]
    assert records.dropped == {"picture without a GPS position": 2}


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "HEIC"])
def test_read_exif_supports_each_image_format(image_format):
    exif_values = ((-33.45, -70.66), "2020:07:14 10:15:00")
    if image_format == "HEIC":
        content = b"\0\0\0\x10ftypheic\0\0\0\0mdat\0\0\0\x06" + build_exif(*exif_values).tobytes()
    else:
        content = build_image(*exif_values, image_format=image_format)
    exif = read_exif(content)
    assert exif.location == pytest.approx(exif_values[0])
    assert exif.get_unix_time_s() == parse_utc_time("2020-07-14 14:15")  # Santiago is at UTC-4.


def test_read_exif_ignores_zero_position_and_zero_timestamp():
    assert read_exif(build_image((0, 0), "0000:00:00 00:00:00")) == Exif(accuracy_m=12.5)
