"""YFCC100M parser: headerless TSV with URL-encoded text."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from beatenpath.reading.file_streams import iter_line_blocks, open_text
from beatenpath.reading.quality_flags import COARSE_POSITION_REASON, FLICKR_CITY_LEVEL
from beatenpath.reading.raw_table import PROBLEM_COLUMN, RawTable
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.value_parsing import map_matching_values

# Relative to the photo id. One edition adds a line number before the id and a hash after it.
_COLUMN_INDICES = {
    "photo_id": 0,
    "person": 1,
    "author": 2,
    "taken": 3,
    "tags": 8,
    "longitude": 10,
    "latitude": 11,
    "level": 12,
    "page_url": 13,
    "url": 14,
    "licence": 15,
    "is_video": 22,
}
_FIELD_COUNT = 23
_FIRST_LINE = re.compile(r"\d+\t(\d+\t\w*\t)?\d+@N\d+(\t[^\t\n]*){21}(\n|$)")


def read_yfcc_table(path: Path, head: str) -> RawTable | None:
    """Return the photos at `path`, or None if `head`, its first characters, is not YFCC100M."""
    match = _FIRST_LINE.match(head)
    if match is None:
        return None
    column_offset = 2 if match[1] else 0

    def read_frames() -> Iterator[pl.DataFrame]:
        with open_text(path, "utf-8-sig") as text:
            for block in iter_line_blocks(text):
                yield _parse_block(block, column_offset)

    return RawTable(read_frames, kind=RecordKind.PHOTOS, has_fixed_schema=True)


def _parse_block(block: str, column_offset: int) -> pl.DataFrame:
    lines = pl.Series("cells", [block]).str.split("\n").explode()
    cells = lines.filter(lines != "").str.split("\t")
    level = pl.col("level").cast(pl.Int64, strict=False)
    frame = cells.to_frame().select(
        *(
            pl.col("cells").list.get(index + column_offset, null_on_oob=True).alias(name)
            for name, index in _COLUMN_INDICES.items()
        ),
        width=pl.col("cells").list.len(),
    )
    problem = (
        pl.when(pl.col("width") < _FIELD_COUNT + column_offset)
        .then(pl.lit("line cut short"))
        .when(level.is_between(1, FLICKR_CITY_LEVEL))
        .then(pl.lit(COARSE_POSITION_REASON))
    )
    return frame.with_columns(
        problem.alias(PROBLEM_COLUMN),
        _decode_url_text(frame["author"]),
        _decode_url_text(frame["tags"]).str.split(","),
        # A video's position is valid, but its URL is not an image URL.
        url=pl.when(pl.col("is_video").str.strip_chars() != "1").then("url"),
    ).drop("level", "width", "is_video")


def _decode_url_text(text: pl.Series) -> pl.Series:
    return map_matching_values(
        text.str.replace_all("+", " ", literal=True),
        "%",
        lambda encoded: pl.Series([unquote(value) for value in encoded]),
    )
