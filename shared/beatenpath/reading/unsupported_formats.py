"""Detects unsupported file formats and provides conversion hints."""

import re
from pathlib import Path

from beatenpath.reading.file_streams import open_bytes
from beatenpath.reading.raw_table import NoRecordsError

OSM_EXTRACT_MESSAGE = "is an OpenStreetMap extract. Pass it with --osm"
_GPSBABEL_HINT = "Convert it with: gpsbabel -i {} -f FILE -o gpx -F out.gpx"
_OGR2OGR_HINT = "Convert it with: ogr2ogr -t_srs EPSG:4326 out.geojson FILE"
_SAVE_AS_HINT = "Save it as xlsx or CSV"
_EXTRACT_HINT = "Extract it, and pass the extracted files"
# (magic byte pattern, format name, conversion hint)
_FORMATS = (
    (rb".{8}\.FIT", "a Garmin FIT file", _GPSBABEL_HINT.format("garmin_fit")),
    (rb"([^\n]*\n){0,5}\$G[A-Z]{4},", "an NMEA log", _GPSBABEL_HINT.format("nmea")),
    (rb"A\w{3}[^\n]*\n(H[^\n]*\n)*HFDTE", "an IGC flight log", _GPSBABEL_HINT.format("igc")),
    (rb"\0\0\x27\x0a", "a shapefile", _OGR2OGR_HINT),
    (rb"fgb\x03", "a FlatGeobuf file", _OGR2OGR_HINT),
    (rb"SQLite format 3\0.{52}GP", "a GeoPackage", f"{_OGR2OGR_HINT} LAYER"),
    (rb"SQLite format 3\0", "an SQLite database", "Convert it with: ogr2ogr out.csv FILE TABLE"),
    (rb"\xd0\xcf\x11\xe0", "an xls or password-protected workbook", _SAVE_AS_HINT),
    (rb"PK\x03\x04.*opendocument\.spreadsheet", "an ods workbook", _SAVE_AS_HINT),
    (rb"PK\x03\x04.{26}[^\0]{1,99}\.kml", "a KMZ archive", "Extract its KML file with: unzip FILE"),
    (rb".{257}ustar", "a tar archive", "Extract it with: tar -xf FILE"),
    (rb"\xfd7zXZ", "compressed with xz", "Decompress it with: xz -dk FILE"),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", "Decompress it with: zstd -d FILE"),
    (rb"7z\xbc\xaf", "a 7z archive", _EXTRACT_HINT),
    (rb"Rar!\x1a", "a RAR archive", _EXTRACT_HINT),
    (rb"%PDF-", "a PDF document", "Export the data as CSV"),
    (rb"ARROW1", "an Arrow or Feather file", "Save it as Parquet or CSV"),
)
_MAGIC_BYTES = 512
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x19]")
_UTF_16_START = re.compile(rb"\xff\xfe|\xfe\xff|\0?([\t-~]\0){2}")
# Text may contain a few control bytes; about 1/12 of random bytes match.
_MAX_CONTROL_BYTE_FRACTION = 0.03


def read_magic(path: Path) -> bytes:
    """Return the first bytes of the file at `path`, after decompression."""
    with open_bytes(path) as file:
        return file.read(_MAGIC_BYTES)


def is_osm_pbf(magic: bytes) -> bool:
    """Return whether `magic` starts with the header block of an OpenStreetMap PBF file."""
    return magic[6:].startswith(b"OSMHeader")


def describe_unsupported_format(magic: bytes) -> str | None:
    """Return an error message with a conversion hint if `magic` matches `_FORMATS`, else None."""
    if is_osm_pbf(magic):
        return OSM_EXTRACT_MESSAGE
    for pattern, name, hint in _FORMATS:
        if re.match(pattern, magic, re.DOTALL):
            return f"is {name}, which is not supported. {hint}"
    return None


def check_is_text(magic: bytes, encoding: str) -> None:
    """Raise `NoRecordsError` if `magic` is binary data, unless `encoding` is UTF-16 or UTF-32."""
    if "\n".encode(encoding).count(0) or _UTF_16_START.match(magic):
        return
    text = magic.rstrip(b"\0") or magic  # An interrupted write can leave a zero-filled tail.
    if len(_CONTROL_BYTE.findall(text)) > _MAX_CONTROL_BYTE_FRACTION * len(text):
        raise NoRecordsError("is corrupt, or in an unknown binary format. Export it as CSV or GPX")
