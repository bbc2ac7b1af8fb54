import json
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.errors import InputError
from beatenpath.geo import Location
from beatenpath.reading.options import ReadOptions
from beatenpath.reading.places_reader import places_from_frame, read_places
from beatenpath.reading.records import Place
from tests.reading.samples import write_file

POI_FIELDS = {
    "id": "7",
    "name": "Torre",
    "name:en": "Tower",
    "categories": "tower;bell tower",
    "opening_hours": "Mo-Su 09:00-18:00",
    "stay": "1h30m",
    "barred": "yes",
    "part_of": "2",
    "credit": "© Us",
}
TOWER = Place(
    *("7", "Torre", Location(43.7, 10.4), ("tower", "bell tower"), {"en": "Tower"}),
    *("Mo-Su 09:00-18:00", 5400, True, "2", "© Us"),
)


def build_feature_collection(geometry_type, coordinates, properties, **members):
    geometry = {"type": geometry_type, "coordinates": coordinates}
    features = [{"type": "Feature", "geometry": geometry, "properties": properties, **members}]
    return json.dumps({"type": "FeatureCollection", "features": features})


def test_csv_and_geojson_yield_identical_poi(tmp_path):
    table = f"{','.join(POI_FIELDS)},lat,lon\n{','.join(POI_FIELDS.values())},43.7,10.4"
    typed_properties = POI_FIELDS | {
        "id": 7,
        "barred": True,
        "categories": ["tower", "bell tower"],
        "lat": 1,
    }
    for content in (table, build_feature_collection("Point", [10.4, 43.7], typed_properties)):
        assert read_places(write_file(tmp_path, content)) == [TOWER]


def test_osm_polygon_is_read_at_centre_across_antimeridian(tmp_path):
    ring = [[179.99, -16.8], [-179.97, -16.8], [-179.97, -16.82], [179.99, -16.82]]
    tags = {"name": "Reef", "tourism": "viewpoint", "historic": "yes"}
    (poi,) = read_places(
        write_file(tmp_path, build_feature_collection("Polygon", [ring], tags, id="way/5"))
    )
    assert (poi.id, poi.categories) == ("way/5", ("viewpoint",))
    assert poi.location == pytest.approx((-16.81, -179.99), abs=1e-4)


@pytest.mark.parametrize(
    ("column", "duration"),
    [
        *(("stay", text) for text in ("90", "90 min", "1.5h", "1h30", "1:30", "5400s", "PT1H30M")),
        *(("stay_s", "5400"), ("Stay (hours)", "1.5"), ("stay_minutes", "90")),
    ],
)
def test_read_places_parses_visit_duration_formats(tmp_path, column, duration):
    path = write_file(tmp_path, f"lat,lon,{column}\n43.7,10.4,{duration}")
    assert read_places(path)[0].stay_s == 5400


def test_read_places_generates_order_independent_ids_and_counts_dropped_rows(tmp_path):
    rows = ["Tower,43.7,10.4", "Bridge,43.71,10.4", "Tower,43.7,10.4", "Lost,,"]
    dropped = Counter()
    forward = read_places(write_file(tmp_path, "\n".join(["name,lat,lon", *rows])), dropped=dropped)
    backward = read_places(write_file(tmp_path, "\n".join(["name,lat,lon", *rows[1::-1]])))
    assert forward == backward[::-1]
    assert dropped == {"duplicate": 1, "no readable position": 1}


def test_read_places_uses_places_prefixed_column_options(tmp_path):
    options = ReadOptions({"latitude": "east", "places.lat": "north", "places.lon": "east"})
    (poi,) = read_places(write_file(tmp_path, "north,east\n43.7,10.4"), options)
    assert poi.location == (43.7, 10.4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,lat,lon\n1,139.77,35.68", "--column places.latitude=lon"),
        ("id,lat,lon\n1,4841000,612000", "position out of the range of degrees"),
    ],
)
def test_read_places_rejects_swapped_or_projected_coordinates(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_places(write_file(tmp_path, content))


def read_files(tmp_path, *contents):
    paths, notes = [tmp_path / f"{index}.csv" for index in range(len(contents))], []
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content)
    return read_places(paths, notes=notes), notes


def test_read_places_preserves_hierarchy_when_ids_collide_between_files(tmp_path):
    (tower, dome, crypt), (note,) = read_files(
        tmp_path,
        "id,name,lat,lon\n1,Tower,43.7,10.4",
        "id,name,lat,lon,part_of\n1,Dome,43.8,10.4,\n2,Crypt,43.8,10.4,1",
    )
    assert (tower.id, dome.name, crypt.part_of) == ("1", "Dome", dome.id)
    assert dome.id != "1"
    assert dome.id in note


def test_fields_merge_when_two_files_describe_same_poi(tmp_path):
    (tower,), (note,) = read_files(
        tmp_path,
        "id,name,lat,lon,stay\n1,Tower,43.7,10.4,30",
        "id,lat,lon,stay,opening_hours,barred\n1,43.7001,10.4,45,24/7,yes",
    )
    assert tower == Place("1", "Tower", Location(43.7, 10.4), (), {}, "24/7", 1800, True)
    assert "stay" in note


def test_invalid_values_and_unused_columns_are_reported(tmp_path):
    content = "id,lat,lon,stay,barred,Nome\nx1,43.7,10.4,5400,,Torre\nx2,43.8,10.4,,maybe,"
    pois, notes = read_files(tmp_path, content)
    assert [(poi.stay_s, poi.barred) for poi in pois] == [(None, False), (None, True)]
    assert [note.rpartition(": ")[2] for note in notes] == ["Nome", "x1 ('5400')", "x2"]


@pytest.mark.parametrize(
    "wkt",
    [
        "POLYGON ((10.3 43.6, 10.5 43.6, 10.5 43.8, 10.3 43.8, 10.3 43.6))",
        "SRID=4326;MULTIPOLYGON(((10.3 43.6,10.5 43.6,10.3 43.6)),((10.5 43.8,10.3 43.8)))",
        "LineString Z (10.3 43.6 5, 10.5 43.8 7)",
        "GEOMETRYCOLLECTION (POINT (10.3 43.6), POINT (10.5 43.8))",
    ],
)
def test_wkt_shape_is_read_at_its_centre(tmp_path, wkt):
    rows = [wkt, "POLYGON EMPTY", "LINESTRING (1 x, 2 y)", "LINESTRING (6e5 4e6, 7e5 4e6)"]
    (poi,), _ = read_files(tmp_path, "WKT,name\n" + "".join(f'"{row}",A\n' for row in rows))
    assert poi.location == pytest.approx((43.7, 10.4), abs=1e-3)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    column=st.sampled_from([*POI_FIELDS, "lat", "lon"]),
    value=st.text(max_size=8) | st.sampled_from(["7", "-1", "1e999", "9" * 400, "9" * 400 + "h"]),
)
def test_other_rows_are_read_when_cell_contains_arbitrary_text(column, value):
    row = POI_FIELDS | {"lat": "43.7", "lon": "10.4"}
    frame = pl.DataFrame([row, row | {"id": "8", "name": "Other", column: value}])
    assert places_from_frame(frame)[0].location == TOWER.location


def test_id_is_truncated_to_api_length_limit(tmp_path):
    content = (
        f"id,name,lat,lon,part_of\n{'x' * 201},A,43.7,10.4,\n,{'y' * 201},43.8,10.4,{'x' * 201}"
    )
    (parent, child), _ = read_files(tmp_path, content)
    assert (len(parent.id), len(child.id), child.part_of) == (200, 200, parent.id)


def test_complete_places_are_kept_when_file_is_truncated(tmp_path):
    content = '<gpx><wpt lat="43.7" lon="10.4"><name>Tower</name></wpt><wpt lat="4'
    pois, notes = read_files(tmp_path, content)
    assert ([poi.name for poi in pois], len(notes)) == (["Tower"], 1)


def test_place_is_barred_when_access_is_private(tmp_path):
    pois, _ = read_files(tmp_path, "lat,lon,access\n43.7,10.4,private\n43.8,10.4,customers")
    assert [poi.barred for poi in pois] == [True, False]
