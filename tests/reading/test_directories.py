import pytest

from beatenpath.errors import InputError
from beatenpath.reading.files import read_records
from beatenpath.reading.options import PersonFrom, ReadOptions
from beatenpath.reading.person_inference import AmbiguousPeopleError
from tests.reading.samples import build_gpx, build_image, write_file

FIT = b"\x0e\x10\x00\x00\x00\x00\x00\x00.FIT\x00\x00"


def write_track(directory, name, day, latitude=43.7):
    points = [(latitude, 10.4, f"2020-07-{day}T10:{minute}:00Z") for minute in (10, 20, 30)]
    write_file(directory, build_gpx(*points), f"{name}/a.gpx")


def write_images(directory, name, day, latitude=43.7):
    for minute in (10, 20):
        content = build_image((latitude, 10.4), f"2020:07:{day} 10:{minute}:00")
        write_file(directory, content, f"{name}/{minute}.jpg")


def write_photo_table(directory, name, day, latitude=43.7):
    content = f"lat,lon,taken,tags\n{latitude},10.4,2020-07-{day} 10:10,tower"
    write_file(directory, content, f"{name}/a.csv")


def count_people(directory, person_from=PersonFrom.AUTO):
    return read_records(directory, ReadOptions(person_from=person_from)).rows["person"].n_unique()


WRITERS = pytest.mark.parametrize("write_album", [write_track, write_images, write_photo_table])


@WRITERS
@pytest.mark.parametrize("days", [(14, 15, 16), (14, 14, 14)], ids=["successive", "copies"])
def test_albums_are_ambiguous_until_person_from_is_given(tmp_path, write_album, days):
    for name, day in zip(("Rome", "Easter", "Xmas"), days, strict=True):
        write_album(tmp_path / "ann", name, day)
    for directory in (tmp_path, tmp_path / "ann"):
        with pytest.raises(AmbiguousPeopleError):
            count_people(directory)
    assert count_people(tmp_path, PersonFrom.SINGLE) == 1
    assert count_people(tmp_path, PersonFrom.NAME) == 3


def test_person_inference_is_ambiguous_for_two_albums_and_top_level_images(tmp_path):
    for day, name in enumerate(("Rome", "Easter", "."), 14):
        write_images(tmp_path, name, day)
    with pytest.raises(AmbiguousPeopleError):
        count_people(tmp_path)


@WRITERS
def test_directories_are_distinct_people_when_concurrent_positions_differ(tmp_path, write_album):
    for index, name in enumerate(("ann", "bob", "eve")):
        write_album(tmp_path, name, 14, 43.7 + index / 100)
    assert count_people(tmp_path) == 3


def test_numbered_directories_are_distinct_people_and_rule_is_reported(tmp_path):
    for day in (14, 15, 16):
        write_track(tmp_path, f"user{day}", day)
    notes = read_records(tmp_path).notes
    assert [count for note, count in notes.items() if "--person-from auto" in note] == [3]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("b.fit", FIT, "gpsbabel -i garmin_fit"),
        ("b.zip", b"PK\x03\x04", "unzip"),
        ("b.txt", "lat,lon,time", "its own path"),
        (".b.gpx", "<gpx/>", "hidden"),
        ("b.gpx", "", "empty"),
        ("b.gpx", "<gpx><trk", "truncated"),
        ("b.csv", bytes(range(256)), "binary"),
        ("b.csv.gz", b"\x1f\x8b\x08", "truncated"),
        ("b.json", '{"locat', "truncated"),
        ("b.parquet", b"PAR1\0\0", "truncated"),
        ("b.xlsx", b"PK\x03\x04", "truncated"),
    ],
)
def test_skipped_file_is_reported_when_many_files_are_skipped(tmp_path, name, content, expected):
    write_track(tmp_path, ".", 14)
    for index in range(7):
        write_file(tmp_path, '{"theme": 1}', f"a{index}.json")
    write_file(tmp_path, content, name)
    records = read_records(tmp_path)
    assert len(records.rows) == 3
    assert sum(name in note and expected in note for note in records.notes) == 1
    assert not records.dropped


def test_symlinked_directory_is_reported(tmp_path):
    write_track(tmp_path, "all", 14)
    (tmp_path / "all" / "linked").symlink_to(tmp_path)
    assert any("linked" in note for note in read_records(tmp_path / "all").notes)


def test_directory_of_unsupported_files_is_rejected_with_converter_hint(tmp_path):
    write_file(tmp_path, FIT, "a.fit")
    with pytest.raises(InputError, match="gpsbabel"):
        read_records(tmp_path)


def test_corrupt_file_among_explicit_paths_is_skipped(tmp_path):
    write_track(tmp_path, ".", 14)
    assert len(read_records([tmp_path / "a.gpx", write_file(tmp_path, "<gp", "b.gpx")]).rows) == 3


def test_file_with_invalid_encoding_is_skipped_unless_it_is_the_only_input(tmp_path):
    content = "user,lat,lon,taken,tags\nann,43.7,10.4,2020-07-14 10:10,café"
    (tmp_path / "a.csv").write_bytes(content.encode())
    (tmp_path / "b.csv").write_bytes(content.encode("cp1252") + b"\n")
    records = read_records(tmp_path)
    assert len(records.rows) == 1
    assert any("b.csv" in note and "--encoding" in note for note in records.notes)
    with pytest.raises(InputError, match="--encoding"):
        read_records(tmp_path / "b.csv")


@pytest.mark.parametrize("prefix", ["phone", "device-"])
def test_numbered_devices_are_ambiguous(tmp_path, prefix):
    for number in (1, 2, 3):
        write_photo_table(tmp_path, f"{prefix}{number}", 14 + number)
    with pytest.raises(AmbiguousPeopleError):
        count_people(tmp_path)
