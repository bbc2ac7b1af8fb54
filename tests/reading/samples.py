"""Sample photo records and helpers that serialise them."""

import io
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from beatenpath.reading.files import read_records
from beatenpath.reading.options import ReadOptions

VALID_CSV = """\
user,latitude,longitude,taken,tags
ann,43.723,10.3966,2020-07-14 10:15:00,"tower,città vecchia"
bob,43.7159,10.4017,2020-01-04 18:30:00,
cy,43.711,10.3844,2021-03-25 00:05:00,arno
"""


def parse_rome_time(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Europe/Rome")).timestamp())


def parse_utc_time(text):
    return int(datetime.fromisoformat(text + "Z").timestamp())


EXPECTED_ROWS = [
    ("ann", 43.723, 10.3966, parse_rome_time("2020-07-14 10:15"), True, ["tower", "città vecchia"]),
    ("bob", 43.7159, 10.4017, parse_rome_time("2020-01-04 18:30"), True, []),
    ("cy", 43.711, 10.3844, parse_rome_time("2021-03-25 00:05"), True, ["arno"]),
]


def build_valid_frame():
    return pl.read_csv(VALID_CSV.encode(), try_parse_dates=True)


def write_file(directory, content, name="input"):
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_sample(directory, content, name="input", places=(), **options):
    return read_records([write_file(directory, content, name)], ReadOptions(**options), places)


def build_gpx(*points):
    """Build a GPX track from `points`, which are (latitude, longitude, time) tuples."""
    body = "".join(
        f'<trkpt lat="{latitude}" lon="{longitude}"><time>{time}</time></trkpt>'
        for latitude, longitude, time in points
    )
    return (
        f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{body}</trkseg></trk></gpx>'
    )


def build_exif(location=None, taken=None, offset=None):
    exif = Image.Exif()
    times = {Base.DateTimeOriginal: taken, Base.OffsetTimeOriginal: offset}
    exif[IFD.Exif] = {tag: value for tag, value in times.items() if value}
    if location:
        latitude, longitude = location
        exif[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "NS"[latitude < 0],
            GPS.GPSLatitude: (abs(latitude) // 1, round(abs(latitude) % 1 * 60, 6), 0.0),
            GPS.GPSLongitudeRef: "EW"[longitude < 0],
            GPS.GPSLongitude: (abs(longitude) // 1, round(abs(longitude) % 1 * 60, 6), 0.0),
            GPS.GPSHPositioningError: 12.5,
        }
    return exif


def build_image(location=None, taken=None, offset=None, image_format="JPEG"):
    content = io.BytesIO()
    exif = build_exif(location, taken, offset).tobytes()
    Image.new("RGB", (8, 8)).save(content, image_format, exif=exif)
    return content.getvalue()
