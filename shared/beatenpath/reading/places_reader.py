"""Reads places (POIs) from files or a data frame."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from beatenpath.errors import InputError
from beatenpath.geo import compute_distance_m
from beatenpath.plurals import format_count
from beatenpath.reading.column_detection import ColumnResolver
from beatenpath.reading.column_mapping import iter_mapped_batches
from beatenpath.reading.file_streams import translate_read_errors
from beatenpath.reading.files import create_no_rows_error
from beatenpath.reading.format_detection import read_tables
from beatenpath.reading.formats.dataframe import read_frame_table
from beatenpath.reading.limits import MAX_PLACES
from beatenpath.reading.options import DEFAULT_OPTIONS, ReadOptions
from beatenpath.reading.osm_places import read_osm_places
from beatenpath.reading.place_fields import Warnings, parse_places
from beatenpath.reading.raw_table import RawTable
from beatenpath.reading.records import Place

# Rows with equal id and name are duplicates within this distance, about a building's width.
_MAX_DUPLICATE_DISTANCE_M = 60.0
_OSM_ID = re.compile(r"(?:node|way|relation)/[0-9]+")
_MAX_LISTED_ITEMS = 20
# The API rejects longer ids in requests.
_MAX_ID_LENGTH = 200
# When rows merge, the first non-empty value of each of these fields is kept.
_SCALAR_FIELDS = tuple(
    field.name
    for field in fields(Place)
    if field.name
    not in (
        "id",
        "location",
        "categories",
        "names_by_language",
        "outline",
        "osm_tags",
        "source_index",
    )
)


def read_places(
    path: Path | str | Sequence[Path | str],
    options: ReadOptions = DEFAULT_OPTIONS,
    dropped: Counter[str] | None = None,
    notes: list[str] | None = None,
    *,
    osm_path: Path | str | None = None,
) -> list[Place]:
    """Read the places in one or several files, in order.

    Args:
        path: One path or a sequence of paths.
        options: Column overrides and parsing options.
        dropped: If given, incremented per skipped row, by reason.
        notes: If given, extended with warnings on ignored values and changed ids. They contain file
            names and must not be stored.
        osm_path: An OpenStreetMap extract, which is read last, so that the files override it.

    Raises:
        InputError: If a file has no valid row, or is truncated and `notes` is None.
    """
    resolver = ColumnResolver.create_for_places(options.columns)
    places_by_id: dict[str, Place] = {}
    paths = [path] if isinstance(path, str | PathLike) else path
    for source_index, source in enumerate(paths):
        corruption_notes: Counter[str] | None = None if notes is None else Counter()
        with translate_read_errors(source):
            tables = read_tables(Path(source), options, resolver, corruption_notes)
            file_notes = _add_places(places_by_id, tables, resolver, dropped, source_index)
        if notes is not None:
            notes += [*(corruption_notes or ()), *(f"{source}: {note}" for note in file_notes)]
    for place in read_osm_places(osm_path) if osm_path is not None else ():
        places_by_id[place.id] = _merge_places(
            places_by_id.get(place.id), replace(place, source_index=len(paths)), defaultdict(dict)
        )
    return list(places_by_id.values())


def places_from_frame(
    frame: Any,
    options: ReadOptions = DEFAULT_OPTIONS,
    dropped: Counter[str] | None = None,
    notes: list[str] | None = None,
) -> list[Place]:
    """Parse the places in a polars or pandas `frame`.

    `options`, `dropped`, `notes` and errors are as for `read_places`.
    """
    places_by_id: dict[str, Place] = {}
    with translate_read_errors("data frame"):
        resolver = ColumnResolver.create_for_places(options.columns)
        frame_notes = _add_places(places_by_id, [read_frame_table(frame)], resolver, dropped)
    if notes is not None:
        notes += frame_notes
    return list(places_by_id.values())


def _add_places(
    places_by_id: dict[str, Place],
    tables: Iterable[RawTable],
    resolver: ColumnResolver,
    dropped: Counter[str] | None,
    source_index: int = 0,
) -> list[str]:
    """Add the places in `tables` to `places_by_id`; return warnings on ignored or changed
    values.
    """
    skipped: Counter[str] = Counter()
    warnings: Warnings = defaultdict(dict)
    new_ids: dict[str, str] = {}
    parent_links: list[tuple[str, str]] = []
    for table in tables:
        for batch in iter_mapped_batches(table, resolver):
            for row_place in parse_places(batch, skipped, warnings):
                place = replace(row_place, source_index=source_index)
                place_id = _make_unique_id(places_by_id, place)
                new_ids.setdefault(place.id, place_id)
                if place_id != place.id:
                    warnings["duplicate or overlong id was replaced with"][place_id] = None
                if place_id in places_by_id:
                    skipped["duplicate"] += 1
                if place.part_of and not (
                    place_id in places_by_id and places_by_id[place_id].part_of
                ):
                    parent_links.append((place_id, place.part_of))
                places_by_id[place_id] = _merge_places(
                    places_by_id.get(place_id),
                    replace(place, id=place_id),
                    warnings,
                )
            if len(places_by_id) > MAX_PLACES:
                raise InputError(f"place count exceeds the limit of {MAX_PLACES:,} places")
    if not new_ids:
        raise create_no_rows_error(None, skipped, Counter())
    # `part_of` resolves to an id in the same file before an id in another file.
    for place_id, parent_id in parent_links:
        places_by_id[place_id] = replace(
            places_by_id[place_id], part_of=new_ids.get(parent_id, parent_id)
        )
    if dropped is not None:
        dropped.update(skipped)
    return [
        f"{problem}: {_format_items(list(items))}" for problem, items in warnings.items() if items
    ]


def _format_items(items: list[str]) -> str:
    listed = ", ".join(item[:80] for item in items[:_MAX_LISTED_ITEMS])
    other_count = len(items) - _MAX_LISTED_ITEMS
    return listed + (f" and {format_count(other_count, 'other')}" if other_count > 0 else "")


def _make_unique_id(places_by_id: dict[str, Place], place: Place) -> str:
    """Return an id within `_MAX_ID_LENGTH` that is unused or already maps to `place`."""
    place_id = place.id
    while len(place_id) > _MAX_ID_LENGTH or not _is_same_place(
        places_by_id.get(place_id, place), place
    ):
        suffix = f"-{zlib.crc32(f'{place_id} {place.name} {place.location}'.encode()):08x}"
        place_id = place.id[: _MAX_ID_LENGTH - len(suffix)] + suffix
    return place_id


def _is_same_place(first: Place, second: Place) -> bool:
    names = {first.name.casefold(), second.name.casefold()} - {""}
    # An OpenStreetMap id is global, whereas any two files may number their rows from 1.
    is_same_element = first.source_index != second.source_index and _OSM_ID.fullmatch(first.id)
    return (
        first is second
        or bool(is_same_element)
        or bool(
            len(names) < 2
            and compute_distance_m(first.location.point, second.location.point)
            < _MAX_DUPLICATE_DISTANCE_M
        )
    )


def _merge_places(first: Place | None, second: Place, warnings: Warnings) -> Place:
    """Fill the empty fields of `first` from `second`."""
    if first is None:
        return second
    values = {}
    for field in _SCALAR_FIELDS:
        old, new = getattr(first, field), getattr(second, field)
        values[field] = new if old in (None, "") or (field == "barred" and new) else old
        if new and new != values[field]:
            warnings[f"conflicting {field} for duplicate id; kept the first value"][first.id] = None
    tags = second.osm_tags | first.osm_tags
    if tags and second.name not in ("", values["name"]):
        # The other name remains available for matching and search.
        names = [*tags.get("alt_name", "").split(";"), second.name]
        tags["alt_name"] = ";".join(dict.fromkeys(filter(None, names)))
    return replace(
        first,
        categories=tuple(dict.fromkeys(first.categories + second.categories)),
        names_by_language=second.names_by_language | first.names_by_language,
        outline=first.outline or second.outline,
        osm_tags=tags,
        **values,
    )
