import gzip
import io
import json
import struct
import zipfile

import polars as pl
import pytest
import xlsxwriter

from beatenpath.errors import InputError
from beatenpath.reading.formats.exif import Exif, read_exif
from beatenpath.reading.limits import MAX_LINE_CHARACTERS, MAX_UNCHECKED_BYTES
from tests.reading.samples import VALID_CSV, read_sample


def build_gzip_bomb():
    return gzip.compress(b"<gpx>") + gzip.compress(b" " * (1 << 20)) * 2_000


def build_zip_bomb():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * (MAX_UNCHECKED_BYTES + 1))
    return content.getvalue()


def build_sparse_workbook():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "user")
        sheet.write("XFD20000", "far")
    return content.getvalue()


def build_parquet_bomb():
    content = io.BytesIO()
    pl.select(lat=pl.repeat(True, 2_000_000)).write_parquet(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("build_content", "expected_limit"),
    [
        (build_gzip_bomb, "200:1"),
        (build_zip_bomb, "200:1"),
        (build_parquet_bomb, "200:1"),
        (build_sparse_workbook, "20,000,000 cells"),
        (lambda: '<!DOCTYPE gpx [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><gpx>&b;</gpx>', "entities"),
        (lambda: "<gpx>" + "<a>" * 100_000, "64 levels"),
        (lambda: "[" * 100_000, "64 levels"),
        (lambda: '{"locations":' * 100_000, "64 levels"),
        (
            lambda: VALID_CSV + "x" * (10 * MAX_LINE_CHARACTERS),
            f"{MAX_LINE_CHARACTERS:,} characters",
        ),
        (lambda: "a," * 5_000, "2,000 columns"),
    ],
)
def test_reader_rejects_input_above_limit(tmp_path, build_content, expected_limit):
    with pytest.raises(InputError, match=expected_limit):
        read_sample(tmp_path, build_content())


def test_read_exif_returns_empty_when_read_limit_is_exceeded():
    entry = struct.pack("<HHII", 0x0112, 3, 999, 8)
    assert read_exif(b"II*\0\x08\0\0\0\xff\xff" + entry * 0xFFFF + bytes(4)) == Exif()


def test_column_limit_ignores_other_delimiters_in_cell(tmp_path):
    assert len(read_sample(tmp_path, VALID_CSV.replace("arno", "a;" * 5_000)).rows) == 3


def test_nesting_limit_ignores_brackets_in_strings(tmp_path):
    photo = {"title": '\\"[{' * 40_000 + "\\", "user": "a", "lat": 43.7, "lon": 10.4, "taken": None}
    assert len(read_sample(tmp_path, json.dumps([photo, photo | {"user": "b"}])).rows) == 2
