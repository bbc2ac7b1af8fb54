import errno
import io
import tempfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.errors import BeatenPathError, InputError
from beatenpath.geo import Location, offset_coordinates
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import Place, Records
from beatenpath.simulation.cities import DEFAULT_CENTRE, generate_city
from beatenpath.simulation.people import simulate_visits
from beatenpath.training import spill
from beatenpath.training.city_partitioning import open_partitioned_input
from tests.training.synthetic_inputs import LYON, PISA, make_city_photos


def make_batches(*frames, batch_size=700):
    rows = pl.concat(frames, how="diagonal").sample(fraction=1, shuffle=True, seed=0)
    return [Records(RecordKind.PHOTOS, part) for part in rows.iter_slices(batch_size)]


def detect_cities(*frames, **options):
    with open_partitioned_input(make_batches(*frames), **options) as partitioned:
        return partitioned.cities


def detect_city_ids(*frames, **options):
    return [city.name.id for city in detect_cities(*frames, **options)]


def offset_east(centre, distance_m):
    return Location(*map(float, offset_coordinates(*centre, 0, distance_m)))


def make_offset_photos(centre, north_m, east_m, person_prefix):
    """Return one photo per person, at the offsets `north_m` and `east_m` from `centre`."""
    latitude, longitude = offset_coordinates(*centre, north_m, east_m)
    people = [f"{person_prefix}{number}" for number in range(len(latitude))]
    return pl.DataFrame({"person": people, "latitude": latitude, "longitude": longitude})


def make_manifest(city, centre, radius_m=2000):
    live = SimpleNamespace(centre=centre, radius_m=radius_m)
    return SimpleNamespace(city=city, name=f"Our {city}", live_version_info=live)


def test_each_row_is_assigned_to_city_or_counted_as_dropped(monkeypatch):
    monkeypatch.setattr(spill, "BUFFER_ROWS", 1000)
    pisa, lyon, hamlet = (
        make_city_photos(PISA, 150),
        make_city_photos(LYON, 120, 1),
        make_city_photos(DEFAULT_CENTRE, 20, 2),
    )
    with open_partitioned_input(make_batches(pisa, lyon, hamlet)) as partitioned:
        assert [city.name.name for city in partitioned.cities] == ["Pisa", "Lyon"]
        assert partitioned.metadata.dropped == Counter({"in no city": len(hamlet)})
        for city, rows in zip(partitioned.cities, (pisa, lyon), strict=True):
            actual_rows = pl.concat(map(spill.deserialise_rows, city.read_chunks()))
            assert actual_rows.sort(pl.exclude("tags")).equals(rows.sort(pl.exclude("tags")))
            assert (city.row_count, city.area.people) == (len(rows), rows["person"].n_unique())


@settings(max_examples=15)
@given(
    st.sampled_from([0.0, 89.9, -78.0]) | st.floats(-85, 85),
    st.sampled_from([180.0, 0.0, 90.0]) | st.floats(-180, 180),
)
def test_city_is_not_split_by_cell_boundaries_or_antimeridian(latitude, longitude):
    spread_m = np.random.default_rng(0).normal(0, 2000, (2, 400))
    [city] = detect_cities(
        make_offset_photos(Location(latitude, longitude), *spread_m, "p"), min_people=400 - 80
    )
    assert city.row_count == 400


def test_uniform_density_area_yields_one_city():
    spread_m = np.random.default_rng(0).uniform(-25_000, 25_000, (2, 40_000))
    [city] = detect_cities(make_offset_photos(DEFAULT_CENTRE, *spread_m, "p"))
    assert city.row_count == 40_000


def test_suburb_is_merged_but_cities_linked_by_road_are_not():
    along_m = np.linspace(0, 60_000, 300)
    frames = (
        make_city_photos(DEFAULT_CENTRE, 400),
        make_city_photos(offset_east(DEFAULT_CENTRE, -15_000), 120, seed=1),
        make_city_photos(offset_east(DEFAULT_CENTRE, 60_000), 300, seed=2),
        make_offset_photos(DEFAULT_CENTRE, 0 * along_m, along_m, "driver"),
    )
    first, second = detect_cities(*frames)
    # Each city gets at least the third of the road that is within 20 km of it.
    assert first.row_count >= 5200 + 90
    assert second.row_count >= 3000 + 90
    assert first.row_count + second.row_count == sum(map(len, frames))


def test_city_threshold_counts_distinct_people():
    rows = make_city_photos(PISA, 500).with_columns(person=pl.col("person").str.tail(1))
    with pytest.raises(InputError, match="--min-people"):
        detect_cities(rows)
    assert detect_city_ids(rows, min_people=10) == ["pisa"]
    with pytest.raises(InputError, match="--min-people"):
        detect_cities(rows.with_columns(person=pl.lit("me")), min_people=3)


def test_places_and_visits_are_partitioned_by_city():
    towns = generate_city(8, 0, PISA), generate_city(8, 1, LYON)
    places = [Place("far", "Far", DEFAULT_CENTRE)]
    visits = []
    for name, town in zip(("pisa", "lyon"), towns, strict=True):
        places += [Place(name + place.id, place.name, place.location) for place in town.places]
        rows = simulate_visits(town, 110).rows.with_columns(place=name + pl.col("place"))
        visits.append(Records(RecordKind.VISITS, rows))
    with open_partitioned_input(visits, places) as partitioned:
        assert partitioned.unassigned_place_count == 1
        assert len(partitioned.cities) == 2
        for city in partitioned.cities:
            expected_ids = {f"{city.name.id}p{number}" for number in range(8)}
            assert {place.id for place in city.places} == expected_ids
            assert (
                set(pl.concat(map(spill.deserialise_rows, city.read_chunks()))["place"])
                == expected_ids
            )
    with pytest.raises(InputError, match="--places"), open_partitioned_input(visits):
        pass


@pytest.mark.parametrize(
    ("centre", "tag", "id_", "name"),
    [
        (Location(48.858, 2.32), "france", "paris", "Paris"),
        (Location(45.435, 12.335), "italy", "venice", "Venice"),
        (Location(50.06, 19.94), "poland", "krakow", "Kraków"),
        (Location(37.74, -119.59), "yosemite valley", "yosemite-valley", "Yosemite Valley"),
        (Location(37.74, -119.59), "优胜美地", "37_7n-119_6w", "优胜美地"),
        (Location(37.74, -119.59), "geo:lat=37", "37_7n-119_6w", "37.7N 119.6W"),
    ],
)
def test_city_name_falls_back_from_gazetteer_to_tag_to_coordinates(centre, tag, id_, name):
    rows = make_city_photos(centre).with_columns(tags=pl.lit([tag, "nikon"]))
    [city] = detect_cities(rows)
    assert (city.name.id, city.name.name) == (id_, name)


def test_cities_with_same_name_get_distinct_ids():
    england, massachusetts = Location(52.205, 0.119), Location(42.37, -71.11)
    assert detect_city_ids(
        make_city_photos(england), stored=[make_manifest("cambridge", massachusetts)]
    ) == ["cambridge-gb"]
    islands = (
        make_city_photos(DEFAULT_CENTRE, 130, 0, "atlantis"),
        make_city_photos(Location(0, -30), 120, 1, "atlantis"),
    )
    assert detect_city_ids(*islands) == ["atlantis", "atlantis-2"]


def test_stored_id_and_name_are_reused_for_city_but_not_region():
    manifests = [
        make_manifest("tuscany", PISA, radius_m=150_000),
        make_manifest("tower", offset_east(PISA, 1500)),
    ]
    [city] = detect_cities(make_city_photos(PISA), stored=manifests)
    assert (city.name.id, city.name.name, city.name.is_new) == ("tower", "Our tower", False)
    assert detect_city_ids(make_city_photos(PISA), stored=manifests[:1]) == ["pisa"]


def test_stored_cities_remain_separate_unless_within_same_city_radius():
    lucca = offset_east(PISA, 16_000)
    frames = make_city_photos(PISA, 200), make_city_photos(lucca, 120, seed=1)
    assert detect_city_ids(*frames) == ["pisa"]
    assert detect_city_ids(
        *frames, stored=[make_manifest("a", PISA), make_manifest("b", lucca)]
    ) == ["a", "b"]
    assert detect_city_ids(
        *frames, stored=[make_manifest("a", PISA), make_manifest("b", offset_east(PISA, 3000))]
    ) == ["a"]


def test_spill_file_is_anonymous_and_closed_on_exit(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with open_partitioned_input(make_batches(make_city_photos(PISA))) as partitioned:
        assert list(partitioned.cities[0].read_chunks())
        assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="closed file"):
        list(partitioned.cities[0].read_chunks())


def test_spill_error_names_tmpdir_when_disk_is_full(monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda prefix: FullDisk())
    with pytest.raises(BeatenPathError, match=r"No space left on device.*TMPDIR"):
        detect_cities(make_city_photos(PISA))
