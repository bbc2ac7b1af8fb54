import bz2
import gzip
import io

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from beatenpath.errors import InputError
from beatenpath.geo import Location
from beatenpath.reading import file_streams
from beatenpath.reading.files import combine, read_batches, read_records, records_from_frame
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import IMAGE_COLUMNS, SCHEMAS, Place
from tests.reading.samples import (
    EXPECTED_ROWS,
    VALID_CSV,
    build_valid_frame,
    parse_rome_time,
    read_sample,
    write_file,
)

HEADER, BODY = VALID_CSV.split("\n", 1)
TOWER = Place("7", "Tower", Location(43.723, 10.3966))


def serialise_frame(method, frame=None, **options):
    content = io.BytesIO()
    getattr(build_valid_frame() if frame is None else frame, method)(content, **options)
    return content.getvalue()


def build_frame_with_tag_lists():
    return build_valid_frame().with_columns(pl.col("tags").str.split(","))


FORMAT_VARIANTS = {
    "clean": VALID_CSV,
    "byte-order mark": "\ufeff" + VALID_CSV,
    "windows lines": VALID_CSV.replace("\n", "\r\n"),
    "old mac lines": VALID_CSV.replace("\n", "\r"),
    "blank rows": f"\n{HEADER}\n\n  \n{BODY},,,,\n\n",
    "title": f'Photos of "Pisa, by user\n# time: today\n\n{VALID_CSV}',
    "other names": f"OWNER, Lat (deg) ,LNG,Date Taken,user_tags\n{BODY}",
    "spaces": VALID_CSV.replace(",4", ", 4").replace(',"', ', "'),
    "trailing separators": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "decomposed accents": VALID_CSV.replace("à", "a\u0300"),
    "degrees and minutes": VALID_CSV.replace("43.723", "43°43.38'N"),
    "python list": VALID_CSV.replace("tower,città vecchia", "['tower', 'città vecchia']"),
    "decimal commas": b"sep=;\n" + serialise_frame("write_csv", separator=";", decimal_comma=True),
    "tabs": serialise_frame("write_csv", separator="\t"),
    "reversed": serialise_frame("write_csv", build_valid_frame()[:, ::-1]),
    "parquet": serialise_frame("write_parquet", build_frame_with_tag_lists()),
    "json lines": serialise_frame("write_ndjson", build_frame_with_tag_lists()),
    "json": serialise_frame("write_json"),
    "nested json": serialise_frame(
        "write_ndjson",
        build_valid_frame().select(
            "user", "taken", "tags", where=pl.struct("latitude", "longitude")
        ),
    ),
    "xlsx": serialise_frame("write_excel", position="B3"),
}


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_format_variants_yield_identical_rows(tmp_path, variant, compress):
    content = FORMAT_VARIANTS[variant]
    records = read_sample(
        tmp_path, compress(content if isinstance(content, bytes) else content.encode())
    )
    assert records.rows.schema == SCHEMAS[RecordKind.PHOTOS]
    assert (records.rows.rows(), records.dropped, records.notes) == (EXPECTED_ROWS, {}, {})


def test_records_from_frame_matches_file_reader():
    table = pd.read_csv(io.StringIO(VALID_CSV), parse_dates=["taken"])
    time_zone_aware = table.assign(
        taken=table.taken.dt.tz_localize("Europe/Rome"), tags=[row[-1] for row in EXPECTED_ROWS]
    )
    for frame in (
        build_valid_frame(),
        build_frame_with_tag_lists().lazy(),
        table,
        time_zone_aware.set_index("user"),
    ):
        assert records_from_frame(frame).rows.rows() == EXPECTED_ROWS


def test_invalid_rows_are_counted_by_reason(tmp_path):
    invalid_rows = "dan,n/a,10,,\ndan,0,0,,\ndan,143,210,,\n,43,10,,\ndan,43,10,,a,b\n"
    records = read_sample(tmp_path, VALID_CSV + invalid_rows + BODY)
    assert records.rows.rows() == EXPECTED_ROWS
    assert records.dropped == {
        "no readable position": 1,
        "position at 0,0": 1,
        "position out of the range of degrees": 1,
        "no person": 1,
        "more cells than the header has": 1,
        "duplicate": 3,
    }


def test_deduplication_keeps_photos_with_distinct_ids(tmp_path):
    rows = "".join(f"{photo_id},ann,43.7,10.4,2020-07-14 10:15\n" for photo_id in (1, 2, 2))
    records = read_sample(tmp_path, "photo_id,user,lat,lon,taken\n" + rows)
    assert records.rows.schema == SCHEMAS[RecordKind.PHOTOS]
    assert (len(records.rows), records.dropped) == (2, {"duplicate": 1})


@pytest.mark.parametrize("tag", ['5" nail', '"open', '"Big" Ben'])
def test_unbalanced_quote_does_not_affect_following_rows(tmp_path, tag):
    records = read_sample(tmp_path, f"{HEADER}\ndan,43.7,10.4,2020-07-14 10:15,{tag}\n{BODY}")
    assert records.rows.rows()[1:] == EXPECTED_ROWS


@pytest.mark.parametrize("block_characters", [30, 75, 200])
def test_rows_are_independent_of_batch_boundaries(tmp_path, monkeypatch, block_characters):
    monkeypatch.setattr(file_streams, "_BLOCK_CHARACTERS", block_characters)
    path = write_file(tmp_path, (VALID_CSV + BODY).replace("città vecchia", "città\n\nvecchia"))
    batches = list(read_batches([path]))
    assert len(batches) > 1
    assert (combine(batches).rows.rows(), combine(batches).dropped) == (
        EXPECTED_ROWS,
        {"duplicate": 3},
    )


@pytest.mark.parametrize("tags", ["a b", "#a #b", "a; b;", "a|b", '"[""a"", ""b""]"'])
def test_reader_splits_tags_on_each_supported_delimiter(tmp_path, tags):
    records = read_sample(tmp_path, f"{HEADER}\nann,43.7,10.4,2020-07-14 10:15,{tags}")
    assert records.rows["tags"].to_list() == [["a", "b"]]


@pytest.mark.parametrize("position", ['"43.7, 10.4"', "POINT (10.4 43.7)", '"[10.4, 43.7]"'])
def test_reader_parses_position_from_single_column(tmp_path, position):
    records = read_sample(tmp_path, f"user,coordinates,taken\nann,{position},2020-07-14 10:15")
    assert records.rows.row(0)[1:3] == (43.7, 10.4)


def test_reader_keeps_image_columns_and_source_credit(tmp_path):
    frame = build_valid_frame().with_columns(
        url=pl.lit("u"), license=pl.lit("CC0"), credit=pl.lit("Us")
    )
    self_credited_row = frame.head(1).with_columns(user=pl.lit("dan"), credit=pl.lit("Dan"))
    records = records_from_frame(pl.concat([frame, self_credited_row]))
    assert records.rows.select(IMAGE_COLUMNS).row(0) == ("u", None, "CC0", None)
    assert records.credits == {"Us"}


SWAPPED_HEADER = "user,longitude,latitude,taken,tags\n"


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            f"lat,{HEADER}\n" + "".join(f"1,{line}\n" for line in BODY.splitlines()),
            "'lat'.*'latitude'.*--column 'latitude=",
            {"columns": {"lat": "latitude"}},
        ),
        (VALID_CSV.replace("user", "who"), "field person", {"columns": {"user": "WHO"}}),
        (VALID_CSV.replace("taken", "shot"), "--column time=NAME", {"columns": {"time": "shot"}}),
        (VALID_CSV.encode("cp1252"), "UTF-8.*--encoding", {"encoding": "cp1252"}),
        (VALID_CSV.encode("utf-16"), "UTF-8.*--encoding", {"encoding": "utf-16"}),
        (
            SWAPPED_HEADER + BODY,
            "--column latitude=longitude --column longitude=latitude",
            {"columns": {"latitude": "longitude", "longitude": "latitude"}},
        ),
    ],
)
def test_input_error_names_option_that_resolves_it(tmp_path, content, message, options):
    with pytest.raises(InputError, match=message):
        read_sample(tmp_path, content, places=[TOWER])
    assert read_sample(tmp_path, content, places=[TOWER], **options).rows.rows() == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("position", "expected_reason"),
    [("35.68,139.77", "90 degrees"), ("40.75,-73.98", "Antarctica"), ("51.5,-0.12", "at sea")],
)
def test_swapped_axes_are_detected_without_places_file(tmp_path, position, expected_reason):
    with pytest.raises(InputError, match=f"{expected_reason}.*--column latitude=longitude"):
        read_sample(tmp_path, f"{SWAPPED_HEADER}ann,{position},2020-07-14 10:15,")


def test_offshore_position_is_not_reported_as_swapped(tmp_path):
    assert len(read_sample(tmp_path, f"{HEADER}\nann,40,12,2020-07-14 10:15,").rows) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (f"{HEADER}\nann,0,0,,", r"position at 0,0 \(1\)"),
        (BODY, "header"),
        (gzip.compress(VALID_CSV.encode())[:30], "truncated"),
        ('{"locations": [{"latitudeE7": 437230000,', "not valid JSON"),
    ],
)
def test_invalid_file_error_states_cause_without_coordinates(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as exc_info:
        read_sample(tmp_path, content)
    assert "723" not in str(exc_info.value).replace(str(tmp_path), "")


def test_json_lines_reader_drops_only_corrupt_line(tmp_path):
    records = read_sample(
        tmp_path, b'{"user": \n' + serialise_frame("write_ndjson"), "photos.jsonl"
    )
    assert (records.rows.rows(), records.dropped) == (EXPECTED_ROWS, {"not a JSON object": 1})


def test_xlsx_reader_selects_unique_matching_sheet(tmp_path):
    def build_workbook(*names):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            book.add_worksheet("Notes").write(0, 0, "Read me")
            for name in names:
                build_valid_frame().write_excel(book, name)
        return (tmp_path / "book.xlsx").read_bytes()

    assert read_sample(tmp_path, build_workbook("May")).rows.rows() == EXPECTED_ROWS
    with pytest.raises(InputError, match=r"'May'.*'June'.*--sheet"):
        read_sample(tmp_path, build_workbook("May", "June"))
    assert (
        read_sample(tmp_path, build_workbook("May", "June"), sheet="June").rows.rows()
        == EXPECTED_ROWS
    )


@pytest.mark.parametrize("prefix_template", ["{id}", "0\t{id}\tabc123"])
def test_reader_parses_yfcc_rows(tmp_path, prefix_template):
    def build_line(photo_id, position):
        cells = [
            prefix_template.format(id=photo_id),
            "12@N00",
            "Ann+B",
            "2020-07-14 10:15:00.0",
            "1",
            "Canon",
        ]
        cells += ['"title', "", "leaning+tower,citt%C3%A0", "", *position, "page", "image", "CC BY"]
        return "\t".join([*cells, *"xxxxxx", "0"]) + "\n"

    positions = [("", "", ""), ("10.4", "43.7", "16"), ("10", "43", "6")]
    content = "".join(build_line(*numbered) for numbered in enumerate(positions))
    records = read_sample(tmp_path, bz2.compress(content.encode()))
    photo = (
        "12@N00",
        43.7,
        10.4,
        parse_rome_time("2020-07-14 10:15"),
        True,
        ["leaning tower", "città"],
    )
    assert records.rows.rows() == [(*photo, "image", "Ann B", "CC BY", "page")]
    assert records.dropped == {"no readable position": 1, "position no finer than a city": 1}


def test_reader_parses_visits_and_drops_invalid_rows(tmp_path):
    records = read_sample(
        tmp_path,
        "user,trip,place,arrived,left\n"
        "1,,7.0,2020-07-14 10:15,2020-07-14 10:45\n"
        "2,5,7,2020-07-14 10:15,\n"
        "3,6,7,2020-07-14 10:15,2020-07-13 10:15\n"
        "4,7,8,2020-07-14 10:15,2020-07-14 10:45\n",
        places=[TOWER],
    )
    start_s = parse_rome_time("2020-07-14 10:15")
    assert records.rows.schema == SCHEMAS[RecordKind.VISITS]
    assert records.rows.rows() == [
        ("1", None, "7", start_s, start_s + 1800, True),
        ("2", "5", "7", start_s, start_s, True),
    ]
    assert records.dropped == {"leaves before arriving": 1, "place not in the places file": 1}


def test_visit_departure_rolls_over_midnight(tmp_path):
    content = "user,place,date,from,to\n1,7,14.07.2020,23:30,00:15"
    visit = read_sample(tmp_path, content, places=[TOWER]).rows.row(0)
    assert visit[3:5] == (parse_rome_time("2020-07-14 23:30"), parse_rome_time("2020-07-15 00:15"))


@pytest.mark.parametrize(
    ("extra_column", "row_count", "kind"),
    [("x1", 5, "photos"), ("x1", 100, "tracks"), ("speed", 5, "tracks"), ("tags", 100, "photos")],
)
def test_record_kind_is_detected_from_columns_then_sampling_rate(
    tmp_path, extra_column, row_count, kind
):
    rows = "".join(f"ann,43.7,10.4,{1_600_000_000 + step},\n" for step in range(row_count))
    assert read_sample(tmp_path, f"user,lat,lon,time,{extra_column}\n{rows}").kind == kind


def test_reader_rejects_files_of_different_record_kinds(tmp_path):
    track = write_file(tmp_path, "lat,lon,time\n43.7,10.4,1600000000", "track.csv")
    with pytest.raises(InputError, match=r"photos.*tracks.*--kind"):
        read_records([write_file(tmp_path, VALID_CSV), track])
