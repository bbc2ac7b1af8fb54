import bz2
import gzip
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.errors import InputError
from beatenpath.reading.file_streams import CorruptFileError
from beatenpath.reading.files import read_records
from beatenpath.reading.options import PersonFrom, ReadOptions
from beatenpath.reading.places_reader import read_places
from beatenpath.reading.raw_table import NoRecordsError
from tests.reading.samples import build_gpx, write_file

START_S = 1_594_720_800
FIXES = [(round(43.7 + step / 1000, 3), 10.412, START_S + 60 * step) for step in range(40)]


def format_time(time_s):
    return datetime.fromtimestamp(time_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_fixes(template, separator=""):
    return separator.join(
        template
        % {
            "lat": latitude,
            "lon": longitude,
            "lat7": round(latitude * 1e7),
            "lon7": round(longitude * 1e7),
            "time": format_time(time_s),
            "unix": time_s,
            "days": f"{25_569 + time_s / 86_400:.7f}",
        }
        for latitude, longitude, time_s in FIXES
    )


JSON_ROW = '{"note": "città", "lat": %(lat)s, "lon": %(lon)s, "time": "%(time)s"}'
TRACKS = {
    "gpx": build_gpx(*((lat, lon, format_time(time_s)) for lat, lon, time_s in FIXES)),
    "tcx": "<TrainingCenterDatabase>"
    + format_fixes(
        "<Trackpoint><Time>%(time)s</Time><Position><LatitudeDegrees>%(lat)s</LatitudeDegrees>"
        "<LongitudeDegrees>%(lon)s</LongitudeDegrees></Position></Trackpoint>"
    )
    + "</TrainingCenterDatabase>",
    "kml track": "<kml><Placemark><gx:Track>"
    + format_fixes("<when>%(time)s</when>")
    + format_fixes("<gx:coord>%(lon)s %(lat)s 0</gx:coord>")
    + "</gx:Track></Placemark></kml>",
    "kml points": "<kml>"
    + format_fixes(
        "<Placemark><TimeStamp><when>%(time)s</when></TimeStamp>"
        "<Point><coordinates>%(lon)s, %(lat)s</coordinates></Point></Placemark>"
    )
    + "</kml>",
    "owntracks": f'{format_time(START_S)}\tlwt \t{{"_type":"lwt","tst":1}}\n'
    + format_fixes(
        '%(time)s\t* \t{"_type":"location","lat":%(lat)s,"lon":%(lon)s,"tst":%(unix)s}\n'
    ),
    "plt": "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n0,2,255\r\n0\r\n"
    + format_fixes("%(lat)s,%(lon)s,0,130,%(days)s,,\r\n"),
    "timeline edits": '{"timelineEdits": ['
    + format_fixes(
        '{"rawSignal": {"signal": {"position": {"point": {"latE7": %(lat7)s, "lngE7": %(lon7)s},'
        ' "timestamp": "%(time)s"}}}}',
        ",",
    )
    + "]}",
    "json": f"[{format_fixes(JSON_ROW, ',')}]",
    "json lines": format_fixes(JSON_ROW, "\n"),
    "csv": "time,lat,lon\n" + format_fixes("%(time)s,%(lat)s,%(lon)s\n"),
}


def read_content(directory, content):
    return read_records(write_file(directory, content), ReadOptions(person_from=PersonFrom.SINGLE))


def get_fixes(records):
    return records.rows.select("latitude", "longitude", "time_s").rows()


@pytest.mark.parametrize("name", TRACKS)
def test_track_formats_yield_identical_fixes(tmp_path, name):
    records = read_content(tmp_path, TRACKS[name])
    assert (get_fixes(records), records.dropped) == (FIXES, {})


@pytest.mark.parametrize("name", TRACKS)
@settings(max_examples=6)
@given(kept_fraction=st.floats(0.7, 0.97), is_compressed=st.booleans())
def test_reader_keeps_prefix_and_reports_truncated_file(
    tmp_path_factory, name, kept_fraction, is_compressed
):
    content = TRACKS[name].encode()
    # Truncation of an uncompressed line-based file is undetectable.
    if is_compressed or name in ("csv", "json lines", "owntracks", "plt"):
        content = gzip.compress(content, compresslevel=0)
    records = read_content(
        tmp_path_factory.mktemp("truncated"), content[: int(len(content) * kept_fraction)]
    )
    fixes = get_fixes(records)
    assert len(fixes) >= len(FIXES) * (2 * kept_fraction - 1) - 3
    assert fixes == FIXES[: len(fixes)]
    assert sum("truncated" in note for note in records.notes) == 1


def test_truncated_bzip2_keeps_its_complete_streams(tmp_path):
    stream = bz2.compress(TRACKS["csv"].encode())
    assert get_fixes(read_content(tmp_path, stream + stream[:40])) == FIXES


def test_json_reader_keeps_rows_when_truncated_inside_utf8_character(tmp_path):
    content = TRACKS["json"].encode()
    assert (
        get_fixes(read_content(tmp_path, content[: content.rindex("à".encode()) + 1])) == FIXES[:-1]
    )


def test_json_reader_keeps_rows_before_syntax_error(tmp_path):
    assert get_fixes(read_content(tmp_path, TRACKS["json"][:-1] + ", oops]")) == FIXES


def test_json_nan_drops_only_its_row_and_is_kept_in_strings(tmp_path):
    row = {"user": 'a" NaN', "lat": 43.7, "lon": 10.4, "speed": float("-inf")}
    rows = [row | {"time": START_S + step} for step in range(3_000)]
    records = read_content(tmp_path, json.dumps([rows[0] | {"lat": float("nan")}, *rows]))
    assert records.rows["person"].to_list() == [row["user"]] * len(rows)
    assert records.dropped.total() == 1


@pytest.mark.parametrize("name", ["json lines", "owntracks"])
def test_reader_rejects_line_above_nesting_limit(tmp_path, name):
    with pytest.raises(InputError, match=r"\b64\b"):
        read_content(tmp_path, TRACKS[name] + '\n{"a":' + "[" * 64 + "]" * 64 + "}")


def test_reader_rejects_track_with_identical_timestamps(tmp_path):
    with pytest.raises(CorruptFileError, match=rf"timestamps.* {len(FIXES)} "):
        read_content(
            tmp_path, build_gpx(*((lat, lon, format_time(START_S)) for lat, lon, _ in FIXES))
        )


START, END = format_time(START_S), format_time(START_S + 3_600)
EDITED_VISIT = {
    "startTime": START,
    "endTime": END,
    "segment": {"visit": {"topCandidate": {"placeLocation": {"latE7": 437e6, "lngE7": 104e6}}}},
}


@pytest.mark.parametrize(
    "content",
    [
        f"<kml><Placemark><Point><coordinates>10.4,43.7,0</coordinates></Point><TimeSpan>"
        f"<begin>{START}</begin><end>{END}</end></TimeSpan></Placemark></kml>",
        json.dumps({"timelineEdits": [{"inferredSemanticSegment": EDITED_VISIT}]}),
    ],
    ids=["kml", "timeline edits"],
)
def test_visit_interval_is_expanded_to_fixes(tmp_path, content):
    rows = read_content(tmp_path, content).rows
    assert (rows["time_s"].min(), rows["time_s"].max()) == (START_S, START_S + 3_600)
    assert rows["time_s"].sort().diff().max() <= 300
    assert set(rows["latitude"]) == {43.7}


TAGS = {"name": "Tower", "tourism": "museum"}
CORNERS = [{"lat": 43.699, "lon": 10.399}, {"lat": 43.701, "lon": 10.401}]
NODES = [{"type": "node", "id": index} | corner for index, corner in enumerate(CORNERS)]
WAY = {"type": "way", "id": 7, "nodes": [0, 1]}
RELATION = {"type": "relation", "id": 7, "members": [{"type": "way", "ref": 7}], "tags": TAGS}


@pytest.mark.parametrize(
    "content",
    [
        '<gpx><wpt lat="43.7" lon="10.4"><name>Tower</name><link><type>text/html</type></link>'
        '<type>museum</type></wpt><trk><trkpt lat="1" lon="2"/></trk></gpx>',
        '<kml><name>Map</name><Placemark><name>Tower</name><ExtendedData><Data name="category">'
        "<value>museum</value></Data></ExtendedData><Polygon><coordinates>10.399,43.699\n"
        "10.401,43.701</coordinates></Polygon></Placemark></kml>",
        [{"type": "node", "id": 7, "lat": 43.7, "lon": 10.4, "tags": TAGS}],
        [WAY | {"center": {"lat": 43.7, "lon": 10.4}, "tags": TAGS}],
        [WAY | {"geometry": CORNERS, "tags": TAGS}],
        [WAY | {"tags": TAGS}, *NODES],
        [RELATION, WAY, *NODES],
    ],
    ids=["gpx", "kml", "node", "out center", "out geom", "way with nodes", "relation"],
)
def test_place_keeps_name_category_and_position(tmp_path, content):
    if isinstance(content, list):
        content = json.dumps({"version": 0.6, "elements": content})
    (place,) = read_places(write_file(tmp_path, content))
    assert (place.name, place.categories) == ("Tower", ("museum",))
    assert place.location == pytest.approx((43.7, 10.4))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"\x0e\x10\0\0\0\0\0\0.FIT", "FIT.*gpsbabel"),
        (b"$GPGGA,100000,4342.0,N,01024.0,E,1,08,0.9,5,M,,,,*47\r\n", "NMEA.*gpsbabel"),
        (b"\0\0\x27\x0a\0\0", "shapefile.*ogr2ogr"),
        (b"SQLite format 3\0" + bytes(52) + b"GPKG", "GeoPackage.*ogr2ogr"),
        (b"\0\0\0\x0d\n\tOSMHeader", "--osm"),
        (b'<?xml version="1.0"?><osm version="0.6"/>', "--osm"),
        (b"PK\x03\x04" + bytes(26) + b"doc.kml", "KMZ.*unzip"),
    ],
)
def test_unsupported_format_error_names_format_and_converter(tmp_path, content, expected):
    with pytest.raises(NoRecordsError, match=expected):
        read_records(write_file(tmp_path, content))
