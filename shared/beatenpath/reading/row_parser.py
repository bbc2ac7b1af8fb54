"""Parses raw table rows into `Records`, counting dropped rows by reason."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from beatenpath.durations import DAY_S, HOUR_S
from beatenpath.geo import Location
from beatenpath.privacy import MIN_PEOPLE
from beatenpath.reading.column_detection import ColumnResolver, normalise_column_name
from beatenpath.reading.column_mapping import MappedBatch, iter_mapped_batches
from beatenpath.reading.coordinate_parsing import (
    POSITION_DROP_REASON,
    check_axis_order,
    has_position,
    read_positions,
)
from beatenpath.reading.options import ReadOptions
from beatenpath.reading.person_column import resolve_person_column
from beatenpath.reading.quality_flags import (
    find_coarse_photos,
    has_flickr_accuracy,
    read_flag_columns,
)
from beatenpath.reading.raw_table import RawTable
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.record_kind_detection import (
    detect_kind_from_columns,
    detect_kind_from_intervals,
    has_image_names,
)
from beatenpath.reading.records import (
    IMAGE_COLUMNS,
    PHOTO_COLUMN,
    SCHEMAS,
    UNKNOWN_TIME_S,
    Place,
    Records,
)
from beatenpath.reading.time_columns import TimeColumnParser, get_time_column
from beatenpath.reading.time_zones import get_time_zones
from beatenpath.reading.timestamp_parsing import is_time_of_day_column
from beatenpath.reading.unused_columns import describe_unused_columns
from beatenpath.reading.value_parsing import (
    is_space_separated,
    to_booleans,
    to_ids,
    to_numbers,
    to_string_lists,
    to_text,
)
from beatenpath.reading.visit_columns import add_places, has_visit_positions, read_durations_s

# Present only in batches; distinguishes the photos of a burst from duplicate rows.
PHOTO_KEY_COLUMN = "photo_key"
_DATE_ONLY_REASON = "a date but no time of day"
# Flickr allows 75 tags a photo, and Instagram 30.
MAX_TAGS_PER_PHOTO = 500
_UPLOAD_COLUMN = re.compile(r"(?<!file)created(at)?$")


@dataclass(frozen=True)
class RecordParser:
    """Parses tables into `Records`, with the settings shared by all input files."""

    options: ReadOptions
    places: Sequence[Place] = ()
    # The input is one traveller's history: no person id is required, and invalid fixes are kept for
    # matching to drop.
    is_history: bool = False
    # Time zone for visits that have neither a position nor a known place.
    city_zone: str = "UTC"

    @cached_property
    def resolver(self) -> ColumnResolver:
        return ColumnResolver.create_for_records(self.options.columns)

    @cached_property
    def locations(self) -> dict[str, Location]:
        return {place.id: place.location for place in self.places}

    @cached_property
    def zone_by_place_id(self) -> dict[str, str]:
        degrees = pl.DataFrame([tuple(place.location) for place in self.places], orient="row")
        return dict(zip((place.id for place in self.places), get_time_zones(*degrees), strict=True))

    def parse_table(
        self, table: RawTable, person: str, require_person_column: bool = False
    ) -> Iterator[Records]:
        """Yield one `Records` per batch of `table`.

        Without a person column, rows get the id `person`, or `NoRecordsError` is raised if
        `require_person_column` is true.
        """
        table_parser = None
        for batch in iter_mapped_batches(table, self.resolver):
            table_parser = table_parser or _TableParser(self, batch, person, require_person_column)
            yield table_parser.parse_batch(batch)


class _TableParser:
    """Parses the batches of one table, using the columns and kind detected in the first."""

    def __init__(
        self,
        parser: RecordParser,
        first_batch: MappedBatch,
        person: str,
        require_person_column: bool,
    ) -> None:
        self._notes: Counter[str] = Counter()
        person_column = first_batch.get_column_name("person")
        first_batch = resolve_person_column(first_batch, parser.is_history)
        if person_column and not first_batch.has_field("person"):
            require_person_column = False
            self._notes[f"file assigned to one person: {person_column!r} is not a person id"] += 1
        self._parser, self._first_batch, self._default_person = parser, first_batch, person
        self._kind = parser.options.kind or detect_kind_from_columns(first_batch)
        is_visits = self._kind is RecordKind.VISITS
        self._has_positions = not is_visits or has_visit_positions(first_batch)
        if not self._has_positions:
            first_batch.require_field("place")
        elif not has_position(first_batch):
            first_batch.require_field(
                "latitude", ", or --column position=NAME for a combined coordinate column"
            )
        start_field = (
            "arrive"
            if first_batch.has_field("arrive") and (is_visits or not first_batch.has_field("time"))
            else "time"
        )
        is_time_optional = parser.is_history and is_visits
        if get_time_column(first_batch, start_field) is None and not is_time_optional:
            self._require_field("time", ", or pass --column time= if there are no times")
        if require_person_column and not (first_batch.table.kind or first_batch.table.default_kind):
            self._require_field(
                "person", ", or pass --column person= if all rows belong to one person"
            )
        self._start_time_parser = TimeColumnParser(first_batch, start_field, parser.options)
        self._leave_time_parser = TimeColumnParser(first_batch, "leave", parser.options)

    def _require_field(self, field: str, hint_suffix: str) -> None:
        if field not in self._first_batch.resolver.overrides:
            self._first_batch.require_field(field, hint_suffix)

    @cached_property
    def _has_space_separated_tags(self) -> bool:
        return is_space_separated(self._first_batch["tags"])

    @cached_property
    def _has_flickr_accuracy(self) -> bool:
        return has_flickr_accuracy(self._first_batch)

    def parse_batch(self, batch: MappedBatch) -> Records:
        batch = replace(batch, resolver=self._first_batch.resolver)
        is_first_batch = batch.frame is self._first_batch.frame
        dropped: Counter[str] = Counter()
        notes, self._notes = self._notes, Counter()
        is_visits = self._kind is RecordKind.VISITS
        rows, batch = _drop_invalid_rows(
            self._parse_person_and_location(batch, is_visits), batch, dropped
        )
        if rows.is_empty():
            kind = self._kind or RecordKind.PHOTOS
            return Records(kind, SCHEMAS[kind].to_frame(), dropped, notes)
        untimed_rows = rows
        rows = (
            self._add_visit_times(rows, batch, notes)
            if is_visits
            else self._add_point_times(rows, batch)
        )
        if self._kind is None:
            self._kind = detect_kind_from_intervals(rows, has_image_names(batch))
            if self._kind is RecordKind.TRACKS and not rows["timed"].all():
                rows = self._add_point_times(untimed_rows, batch)  # In a track, 00:00:00 is a time.
            if self._kind is RecordKind.TRACKS and not self._parser.is_history:
                notes["file classified as GPS tracks by its sampling rate (see --kind)"] += 1
        if is_first_batch:
            notes.update(describe_unused_columns(self._first_batch, self._kind))
            column = batch.get_first_candidate("time").name
            if self._kind is RecordKind.PHOTOS and _UPLOAD_COLUMN.search(
                normalise_column_name(column)
            ):
                notes[f"times read from {column!r}, which may contain upload times"] += 1
        if self._kind is RecordKind.PHOTOS and batch.has_field("accuracy"):
            rows = rows.with_columns(problem=find_coarse_photos(batch, self._has_flickr_accuracy))
        rows = rows.with_columns(
            time_error=pl.col("time_error").fill_null(
                pl.when(~pl.col("timed")).then(pl.lit(_DATE_ONLY_REASON))
            )
        )
        if self._kind is RecordKind.TRACKS and not self._parser.is_history:
            rows = rows.with_columns(problem="time_error")
        rows, batch = _drop_invalid_rows(rows, batch, dropped)
        notes.update(
            {
                f"kept untimed: {reason}": row_count
                for reason, row_count in _count_reasons(rows["time_error"]).items()
            }
        )
        output_rows = self._select_output_columns(self._kind, rows, batch)
        if "tags" in output_rows and (
            truncated_count := (output_rows["tags"].list.len() > MAX_TAGS_PER_PHOTO).sum()
        ):
            notes[f"photos truncated to their first {MAX_TAGS_PER_PHOTO} tags"] += int(
                truncated_count
            )
            output_rows = output_rows.with_columns(pl.col("tags").list.head(MAX_TAGS_PER_PHOTO))
        credits = _extract_source_credits(rows, batch)
        return Records(
            self._kind, output_rows, dropped, notes, credits, batch.get_column_name("person")
        )

    def _parse_person_and_location(self, batch: MappedBatch, is_visits: bool) -> pl.DataFrame:
        if not self._has_positions:
            rows = to_ids(batch["place"]).to_frame("place")
            problem = pl.when(pl.col("place").is_null()).then(pl.lit("no place")).otherwise(None)
            if self._parser.places:
                is_known = pl.col("place").is_in(list(self._parser.zone_by_place_id))
                unknown_place_reason = pl.when(~is_known).then(
                    pl.lit("place not in the places file")
                )
                problem = problem.fill_null(unknown_place_reason)
        else:
            rows = read_positions(batch)
            problem = pl.lit(None) if self._parser.is_history else POSITION_DROP_REASON
            if batch.frame is self._first_batch.frame:
                check_axis_order(rows, batch, self._parser.places)
            if is_visits:
                rows = add_places(rows, batch, self._parser.locations, self._parser.is_history)
                problem = pl.col("problem")
            if batch.has_field("position_coarse"):
                is_coarse = pl.when(read_flag_columns(batch, "position_coarse"))
                problem = pl.coalesce(problem, is_coarse.then(pl.lit("position marked as coarse")))
        person = (
            to_ids(batch["person"]) if batch.has_field("person") else pl.lit(self._default_person)
        )
        when_person_missing = pl.when(pl.col("person").is_null() & (not self._parser.is_history))
        return rows.with_columns(person=person).with_columns(
            problem=pl.coalesce(
                batch.problems, problem, when_person_missing.then(pl.lit("no person"))
            )
        )

    def _add_point_times(self, rows: pl.DataFrame, batch: MappedBatch) -> pl.DataFrame:
        # Workbooks and Flickr store date-only values as midnight, mixed with full timestamps.
        times = self._start_time_parser.parse_times(
            batch,
            lambda: get_time_zones(rows["latitude"], rows["longitude"]),
            midnight_is_date=self._kind is not RecordKind.TRACKS,
        )
        return rows.hstack(times)

    def _add_visit_times(
        self, rows: pl.DataFrame, batch: MappedBatch, notes: Counter[str]
    ) -> pl.DataFrame:
        def get_zones() -> pl.Series | str:
            if not (self._has_positions or self._parser.places):
                return self._parser.city_zone
            zone = pl.lit(self._parser.city_zone)
            if self._has_positions:
                position_zone = pl.lit(get_time_zones(rows["latitude"], rows["longitude"]))
                zone = pl.when(pl.col("latitude").is_null()).then(zone).otherwise(position_zone)
            if self._parser.places:
                zone = pl.col("place").replace_strict(self._parser.zone_by_place_id, default=zone)
            return rows.with_columns(zone=zone)["zone"]

        # A constant clock offset preserves order, so any year is accepted within an explicit trip.
        arrivals, departures = (
            time_parser.parse_times(batch, get_zones, allow_any_year=batch.has_field("trip"))
            for time_parser in (self._start_time_parser, self._leave_time_parser)
        )
        arrive_s, leave_s = pl.col("arrive_s"), pl.col("leave_s")
        rows = rows.hstack(arrivals.rename({"time_s": "arrive_s"})).with_columns(
            leave_s=pl.when(departures["timed"]).then(departures["time_s"])
        )
        if batch.has_field("duration"):
            cells = batch.get_first_candidate("duration")
            rows = rows.with_columns(leave_s.fill_null(arrive_s + read_durations_s(cells)))
            if invalid_count := (to_text(cells).is_not_null() & rows["leave_s"].is_null()).sum():
                notes["invalid duration: add a unit (45m), or name the column duration_min"] += int(
                    invalid_count
                )
        # Handle visits that cross midnight (23:30 to 00:15), unless there is a departure date
        # column.
        if len(batch.list_candidates("leave")) == 1 and is_time_of_day_column(batch["leave"]):
            rows = rows.with_columns(leave_s + DAY_S * (leave_s < arrive_s - DAY_S // 2))
        # A daylight saving transition can make a valid duration negative by up to an hour.
        has_negative_duration = leave_s < arrive_s - HOUR_S
        return rows.with_columns(
            problem=pl.when(has_negative_duration & pl.col("timed")).then(
                pl.lit("leaves before arriving")
            ),
            leave_s=pl.when("timed").then(
                pl.when(leave_s < arrive_s).then(arrive_s).otherwise(leave_s)
            ),
        )

    def _select_output_columns(
        self, kind: RecordKind, rows: pl.DataFrame, batch: MappedBatch
    ) -> pl.DataFrame:
        is_history = self._parser.is_history
        extra_columns = []
        if kind is RecordKind.VISITS:
            rows = rows.with_columns(trip=to_ids(batch["trip"]))
            if is_history:
                extra_columns = [
                    to_booleans(batch["open"]).alias("open"),
                    to_text(batch["city"]).alias("city"),
                ]
            else:
                arrive_s = pl.col("arrive_s").fill_null(UNKNOWN_TIME_S)
                rows = rows.with_columns(arrive_s, pl.col("leave_s").fill_null(arrive_s))
            if self._has_positions:
                extra_columns += [rows["latitude"], rows["longitude"]]
                extra_columns += [
                    to_text(batch.get_first_candidate(field)).alias(field)
                    for field in ("place_name", "category")
                ]
        elif kind is RecordKind.TRACKS:
            accuracy_m = to_numbers(batch["accuracy"])
            rows = rows.with_columns(
                time_s=pl.when("timed").then("time_s"),
                accuracy_m=pl.when(accuracy_m > 0).then(accuracy_m),
            )
            if batch.has_field("photo"):
                extra_columns = [to_booleans(batch["photo"]).fill_null(True).alias(PHOTO_COLUMN)]
        else:
            rows = rows.with_columns(
                pl.col("time_s").fill_null(UNKNOWN_TIME_S),
                tags=to_string_lists(batch["tags"], self._has_space_separated_tags),
            )
            if batch.has_field("url"):
                extra_columns = [to_text(batch[name]).alias(name) for name in IMAGE_COLUMNS]
            if batch.has_field("photo_id"):
                extra_columns.append(
                    to_ids(batch.get_first_candidate("photo_id")).hash().alias(PHOTO_KEY_COLUMN)
                )
        return rows.select(*SCHEMAS[kind], *extra_columns)


def _extract_source_credits(rows: pl.DataFrame, batch: MappedBatch) -> frozenset[str]:
    """Return the credits shared by at least `MIN_PEOPLE` people; rarer ones are personal names."""
    if not batch.has_field("credit"):
        return frozenset()
    credited = rows.select("person", credit=to_text(batch["credit"])).drop_nulls()
    person_counts = credited.group_by("credit").agg(pl.col("person").n_unique())
    return frozenset(person_counts.filter(pl.col("person") >= MIN_PEOPLE)["credit"])


def _count_reasons(reasons: pl.Series) -> dict[str, int]:
    return dict(reasons.drop_nulls().value_counts().sort(reasons.name).iter_rows())


def _drop_invalid_rows(
    rows: pl.DataFrame, batch: MappedBatch, dropped: Counter[str]
) -> tuple[pl.DataFrame, MappedBatch]:
    """Filter out the rows with a non-null `problem`, and count them in `dropped`."""
    is_valid = rows["problem"].is_null()
    if is_valid.all():
        return rows, batch
    dropped.update(_count_reasons(rows["problem"]))
    valid_batch = MappedBatch(batch.frame.filter(is_valid), batch.table, batch.resolver)
    return rows.filter(is_valid), valid_batch
