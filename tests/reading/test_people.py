import pytest

from beatenpath.errors import InputError
from beatenpath.reading.files import read_records
from beatenpath.reading.options import PersonFrom, ReadOptions
from beatenpath.reading.record_kind import RecordKind
from tests.reading.samples import build_gpx, build_image, read_sample, write_file


def build_track(day, start_latitude=43.7, end_latitude=43.7):
    stops = ((start_latitude, "10"), (43.75, "11"), (end_latitude, "12"))
    return build_gpx(
        *((latitude, 10.4, f"2020-07-{day}T{hour}:00:00Z") for latitude, hour in stops)
    )


def count_people(directory, files, **options):
    for name, content in files.items():
        write_file(directory, content, name)
    return read_records(directory, ReadOptions(**options)).rows["person"].n_unique()


@pytest.mark.parametrize(
    "names",
    [
        "ride.gpx,walk.gpx,Morning_Run (2).gpx",
        "ann-ride.gpx,ann_walk.gpx,ann copy 2.gpx,ann 14.07.2020.gpx",
        "3771234501.gpx,3771234977.gpx,activity_5212345678.gpx",
        "2019/a.gpx,2020/a.gpx,2021-03/a.gpx,2021_APRIL.gpx",
        "Records.gpx,Semantic Location History/2020/a.gpx,Timeline Edits.gpx",
        "100APPLE/a.gpx,101APPLE/a.gpx,Photos from 2019/a.gpx",
    ],
)
def test_generic_file_names_map_to_one_person(tmp_path, names):
    assert (
        count_people(tmp_path, dict.fromkeys(names.split(","), build_track(14, end_latitude=43.8)))
        == 1
    )


ROUND_TRIPS = {
    "lake.gpx": build_track(14),
    "grandma.gpx": build_track(15),
    "track7.gpx": build_track(16),
}


def test_round_trips_with_same_origin_map_to_one_person_by_default(tmp_path):
    assert count_people(tmp_path, ROUND_TRIPS) == 1
    assert any("--person-from" in note for note in read_records(tmp_path).notes)
    assert count_people(tmp_path, ROUND_TRIPS, person_from=PersonFrom.FILE) == 3


@pytest.mark.parametrize(
    "files",
    [
        {"ann.gpx": build_track(14), "bob.gpx": build_track(14)},
        {"ann.gpx": build_track(14), "bob.gpx": build_track(15, 43.71, 43.71)},
        {
            "ann.gpx": build_track(14, end_latitude=43.8),
            "bob.gpx": build_track(15, end_latitude=43.8),
        },
        {"ann/1.gpx": build_track(14), "bob/1.gpx": build_track(15)},
        {"user01.gpx": build_track(14), "user02.gpx": build_track(15)},
    ],
    ids=["concurrent", "two origins", "one way", "separate directories", "numbered"],
)
def test_person_inference_separates_distinct_people(tmp_path, files):
    assert count_people(tmp_path, files) == 2


START_LATITUDES = {"ann": 43.6, "bob": 43.65, "eve": 43.7}


def build_one_way_tracks(names, days):
    return {
        f"{name}.gpx": build_track(day, end_latitude=43.8)
        for name, day in zip(names.split(","), days, strict=True)
    }


@pytest.mark.parametrize(
    "files",
    [
        build_one_way_tracks("lake,hills,coast", (16, 14, 15)),
        build_one_way_tracks("lake1,lake2,lake3", (14, 15, 16)),
        build_one_way_tracks("1,2,3", (14, 15, 16)),
        build_one_way_tracks("lake,hills,coast,bob,eve", (14, 15, 16, 14, 15)),
        build_one_way_tracks("lake 2020-07-13,lake 2020-07-17,hills,coast", (13, 17, 14, 15)),
        build_one_way_tracks("hills,coast", (14, 15))
        | {"a.gpx": build_track(13), "b.gpx": build_track(16)},
        {f"{day}th.gpx": build_track(day, 43 + day / 100, 43 + day / 100) for day in (14, 15, 16)},
        build_one_way_tracks("phone,watch,logger", (14, 14, 14)),
    ],
    ids=[
        "one way",
        "series",
        "numbers",
        "among other people",
        "repeated",
        "between loops",
        "three origins",
        "three devices",
    ],
)
def test_person_inference_rejects_ambiguous_files(tmp_path, files):
    with pytest.raises(InputError, match="--person-from name"):
        count_people(tmp_path, files)


@pytest.mark.parametrize(
    ("files", "person_from"),
    [
        (
            {
                f"{name}.gpx": build_track(14, latitude, 43.8)
                for name, latitude in START_LATITUDES.items()
            },
            PersonFrom.AUTO,
        ),
        (build_one_way_tracks("user1,user2,user3 2020-07-16", (14, 15, 16)), PersonFrom.AUTO),
        (
            build_one_way_tracks("users/ann/a,users/bob/a,users/eve/a", (14, 15, 16)),
            PersonFrom.AUTO,
        ),
        (build_one_way_tracks("ann,bob,eve,eve 2020-07-17", (14, 15, 16, 17)), PersonFrom.NAME),
    ],
    ids=["concurrent", "numbered", "directory of users", "explicit option"],
)
def test_person_inference_counts_three_people_when_unambiguous(tmp_path, files, person_from):
    assert count_people(tmp_path, files, person_from=person_from) == 3


def test_reader_classifies_hourly_positions_as_tracks(tmp_path):
    rows = "".join(f"ann,43.7,10.4,2020-07-14 {hour:02}:10\n" for hour in range(24))
    assert read_sample(tmp_path, "user,lat,lon,time\n" + rows).kind is RecordKind.TRACKS


def test_reader_skips_google_photos_sidecar_files(tmp_path):
    sidecar = """{"creationTime": {"timestamp": "1594814500"}, "url": "x",
        "photoTakenTime": {"timestamp": "1594714500"}, "geoData": {"latitude": 1, "lon": 2}}"""
    files = {"a.jpg": build_image((43.7, 10.4), "2020:07:14 10:15:00"), "a.jpg.json": sidecar}
    assert count_people(tmp_path, files) == 1


@pytest.mark.parametrize("end_latitude", [43.7, 43.8], ids=["same origin", "one way"])
def test_person_column_takes_precedence_over_file_names(tmp_path, end_latitude):
    for day, name in enumerate(("ann", "bob", "117"), 14):
        stops = enumerate((43.7, 43.75, end_latitude), 10)
        rows = "".join(
            f"{name},{latitude},10.4,2020-07-{day} {hour}:10\n" for hour, latitude in stops
        )
        write_file(tmp_path, "user,lat,lon,time\n" + rows, f"{name}.csv")
    records = read_records(tmp_path, ReadOptions(kind=RecordKind.TRACKS))
    assert set(records.rows["person"]) == {"ann", "bob", "117"}
    assert not records.notes
