"""Reads one traveller's history from fixes, photos, visits or `match --json` output."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from beatenpath.durations import MINUTE_S
from beatenpath.errors import InputError
from beatenpath.fixes import Fixes
from beatenpath.geo import Location
from beatenpath.reading.file_discovery import list_input_files
from beatenpath.reading.files import create_no_rows_error, read_source_batches
from beatenpath.reading.format_detection import is_match_output
from beatenpath.reading.limits import MAX_HISTORY_ROWS
from beatenpath.reading.options import DEFAULT_OPTIONS, ReadOptions
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import Records
from beatenpath.reading.row_parser import RecordParser
from beatenpath.reading.venues import is_at_known_place
from beatenpath.traveller import Visit

# Interval of the synthetic fixes in a visit; matching ignores gaps over 20 minutes.
_STAY_STEP_S = 15 * MINUTE_S
# 24 hours of steps. Longer visits are at a home or hotel.
_MAX_STAY_STEPS = 96


@dataclass(frozen=True)
class History:
    """One traveller's fixes and visits, with the drop counts and notes from parsing."""

    # Includes invalid fixes, which matching drops and counts by reason.
    fixes: Fixes
    visits: tuple[Visit, ...]
    # The city id of each visit, or "".
    visit_cities: tuple[str, ...]
    dropped: Counter[str]
    notes: Counter[str]
    # Departure times of the visits converted to `fixes`. A visit that ends at one is closed.
    departures_s: frozenset[int]


def read_history(
    path: Path | str,
    options: ReadOptions = DEFAULT_OPTIONS,
    city_zone: str = "UTC",
    landmark_locations: Mapping[str, Location] | None = None,
) -> History:
    """Read one traveller's history from the file or directory `path`.

    Args:
        path: The file or directory to read.
        options: Column overrides and parsing options.
        city_zone: Time zone for visit times that have none.
        landmark_locations: Locations by landmark id. A visit with a position is converted to fixes
            unless its id is a key.

    Raises:
        InputError: If the input has several person ids, over `MAX_HISTORY_ROWS` rows or no valid
            row.
    """
    sources = [
        source._replace(person="") for source in list_input_files([Path(path)], options.person_from)
    ]
    fixes: list[Fixes] = []
    visits: list[tuple[Visit, str]] = []
    people: set[str] = set()
    dropped: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    departures_s: set[int] = set()
    row_count = 0
    for _, batch in read_source_batches(
        sources, RecordParser(options, is_history=True, city_zone=city_zone)
    ):
        dropped += batch.dropped
        notes += batch.notes
        people.update(batch.rows["person"].drop_nulls().unique())
        row_count += len(batch.rows)
        if len(people - {""}) > 1:
            raise InputError(
                f"{path}: contains records of several people; a history must have one person id."
                " Filter the rows, or pass --column person= to ignore the person column"
            )
        if row_count > MAX_HISTORY_ROWS:
            raise InputError(f"{path}: row count exceeds the limit of {MAX_HISTORY_ROWS:,} rows")
        if batch.kind is RecordKind.VISITS:
            rows = batch.rows
            if "latitude" in rows:
                has_id = is_at_known_place(rows, landmark_locations or {})
                has_id |= rows["latitude"].is_null()
                fixes.append(_convert_visits_to_fixes(rows.filter(~has_id)))
                departures_s.update(rows.filter(~has_id)["leave_s"].drop_nulls())
                rows = rows.filter(has_id)
            visits.extend(_to_visits(rows))
        else:
            fixes.append(_to_fixes(batch))
    unique_visits = dict.fromkeys(visits)
    dropped += Counter(duplicate=len(visits) - len(unique_visits))
    history = History(
        Fixes.from_parts(fixes),
        tuple(visit for visit, _ in unique_visits),
        tuple(city for _, city in unique_visits),
        dropped,
        notes,
        frozenset(departures_s),
    )
    # `match --json` output without visits is a valid, empty history.
    if row_count or not is_match_output(Path(path), options):
        _check_has_valid_rows(history, path, notes)
    return history


def _to_visits(rows: pl.DataFrame) -> list[tuple[Visit, str]]:
    return [
        (Visit(row["place"], row["arrive_s"], row["leave_s"], bool(row["open"])), row["city"] or "")
        for row in rows.iter_rows(named=True)
    ]


def _convert_visits_to_fixes(rows: pl.DataFrame) -> Fixes:
    """Interpolate fixes over each visit in `rows`, flagged as photos to count as stops."""
    arrive_s, leave_s = pl.col("arrive_s"), pl.col("leave_s")
    # Matching keeps one fix per second, so a departure must precede the next arrival.
    duration_s = (leave_s - arrive_s - leave_s.is_in(arrive_s.implode())).fill_null(0).clip(0)
    step_count = (duration_s / _STAY_STEP_S).ceil().clip(0, _MAX_STAY_STEPS).cast(pl.Int64)
    rows = rows.with_columns(step=pl.int_ranges(step_count + 1)).explode("step")
    time_s = arrive_s + duration_s * pl.col("step") // step_count.clip(1)
    return _to_fixes(Records(RecordKind.PHOTOS, rows.with_columns(time_s=time_s)))


def _to_fixes(batch: Records) -> Fixes:
    is_photos = batch.kind is RecordKind.PHOTOS
    defaults = {"accuracy_m": None, "photo": is_photos}
    rows = batch.rows.with_columns(
        pl.lit(value).alias(name) for name, value in defaults.items() if name not in batch.rows
    )
    if is_photos:
        rows = rows.with_columns(time_s=pl.when("timed").then("time_s"))
    latitude, longitude, time_s, accuracy_m = (
        rows[name].cast(pl.Float64).to_numpy()
        for name in ("latitude", "longitude", "time_s", "accuracy_m")
    )
    return Fixes(latitude, longitude, time_s, accuracy_m, rows["photo"].to_numpy())


def _check_has_valid_rows(history: History, path: Path | str, notes: Counter[str]) -> None:
    fixes = history.fixes
    has_valid_position = (abs(fixes.latitude) <= 90) & (abs(fixes.longitude) <= 180)
    has_valid_position &= (fixes.latitude != 0) | (fixes.longitude != 0)
    has_valid_time = np.isfinite(fixes.time_s) | fixes.photo
    if history.visits or (has_valid_position & has_valid_time).any():
        return
    reasons = {
        "no position in WGS 84 degrees": int((~has_valid_position).sum()),
        "no valid time of day": int(has_valid_position.sum()),
    }
    skip_notes = Counter(note for note in notes if "skipped" in note)
    raise create_no_rows_error(path, history.dropped + Counter(reasons), skip_notes)
