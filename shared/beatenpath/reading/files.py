"""Entry points for reading photo, visit and track records, used by every command."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from beatenpath.errors import InputError
from beatenpath.reading.file_discovery import InputFile, list_input_files
from beatenpath.reading.file_streams import CorruptFileError, translate_read_errors
from beatenpath.reading.format_detection import read_image_table, read_tables
from beatenpath.reading.formats.dataframe import read_frame_table
from beatenpath.reading.options import DEFAULT_OPTIONS, PersonFrom, ReadOptions
from beatenpath.reading.person_inference import AmbiguousTrackMerger
from beatenpath.reading.person_verification import DistinctPersonVerifier
from beatenpath.reading.raw_table import NoRecordsError
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import PHOTO_COLUMN, SCHEMAS, Place, Records
from beatenpath.reading.row_parser import PHOTO_KEY_COLUMN, RecordParser
from beatenpath.reading.skipped_files import SkippedFileReport

Paths = Sequence[Path | str] | Path | str

_PERSON_FROM_DESCRIPTIONS = {
    PersonFrom.AUTO: "the name of each top-level file or directory",
    PersonFrom.NAME: "the name of each top-level file or directory",
    PersonFrom.FOLDER: "the directory of each file",
    PersonFrom.FILE: "each file, or each directory of images",
    PersonFrom.SINGLE: "all files belong to one person",
}
_MERGED_PERSON_NOTE = "round trips with the same origin assigned to one person (see --person-from)"
# Two fixes can have the same timestamp if two location providers report simultaneously.
_MIN_ROUTE_POINTS = 3


def read_records(
    paths: Paths,
    options: ReadOptions = DEFAULT_OPTIONS,
    places: Sequence[Place] = (),
) -> Records:
    """Read the valid rows of the files and directories in `paths`, without duplicates.

    Args:
        paths: One path or a sequence of paths.
        options: Column overrides and parsing options.
        places: Used to resolve the place ids of visits and to detect swapped axes.

    Raises:
        InputError: If the input is unreadable, mixes record kinds or has no valid row.
    """
    return combine(read_batches(paths, options, places))


def read_batches(
    paths: Paths,
    options: ReadOptions = DEFAULT_OPTIONS,
    places: Sequence[Place] = (),
) -> Iterator[Records]:
    """Yield the rows of `read_records` in bounded memory; `combine` removes the duplicates.

    `paths`, `options` and `places` are as for `read_records`. All non-empty batches have the same
    kind. Raises `InputError` if the kinds differ, or after the last batch if all were empty.
    """
    paths = [paths] if isinstance(paths, Path | str) else paths
    sources = list_input_files([Path(path) for path in paths], options.person_from)
    rule = options.person_from
    path_note = (
        f"people identified by path, --person-from {rule}: {_PERSON_FROM_DESCRIPTIONS[rule]}"
    )
    seen_people: set[str] = set()
    first_source_by_kind: dict[RecordKind, str] = {}
    dropped: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    for name, batch in read_source_batches(sources, RecordParser(options, places)):
        dropped += batch.dropped
        notes += batch.notes
        if not batch.rows.is_empty():
            first_source_by_kind.setdefault(batch.kind, name)
            if not batch.person_column:
                new_people = set(batch.rows["person"].unique()) - seen_people
                seen_people |= new_people
                batch.notes.update([path_note] * len(new_people))
        if len(first_source_by_kind) > 1:
            description = " but ".join(
                f"{name} contains {kind}" for kind, name in first_source_by_kind.items()
            )
            raise InputError(f"{description}. Pass files of one record kind, or set --kind")
        yield batch
    if not first_source_by_kind:
        raise create_no_rows_error(paths[0] if len(paths) == 1 else "input files", dropped, notes)


def records_from_frame(
    frame: Any, options: ReadOptions = DEFAULT_OPTIONS, places: Sequence[Place] = ()
) -> Records:
    """Parse a polars or pandas `frame`; `options`, `places` and errors follow `read_records`."""
    with translate_read_errors("data frame"):
        return combine(
            RecordParser(options, places).parse_table(
                read_frame_table(frame), "", require_person_column=True
            )
        )


def combine(batches: Iterable[Records]) -> Records:
    """Concatenate `batches` of one kind and drop rows that equal an earlier row.

    Raises `InputError` if all batches are empty.
    """
    non_empty_batches, hashes = [], []
    dropped: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    for batch in batches:
        dropped += batch.dropped
        notes += batch.notes
        if not batch.rows.is_empty():
            non_empty_batches.append(batch)
            hashes.append(_hash_rows(batch.rows))
    if not non_empty_batches:
        raise create_no_rows_error(None, dropped, notes)
    # Deduplicating by 64-bit hash uses far less memory than comparing rows. At 20 million rows, the
    # probability of any collision is 1e-5.
    is_first = pl.concat(hashes).is_first_distinct()
    frames = [batch.rows.drop(PHOTO_KEY_COLUMN, strict=False) for batch in non_empty_batches]
    rows = pl.concat(frames, how="diagonal", rechunk=False)
    if duplicate_count := len(rows) - int(is_first.sum()):
        dropped["duplicate"] += duplicate_count
        rows = rows.filter(is_first)
    credits = frozenset(credit for batch in non_empty_batches for credit in batch.credits)
    return Records(non_empty_batches[0].kind, rows, dropped, notes, credits)


def _hash_rows(rows: pl.DataFrame) -> pl.Series:
    return rows.with_columns(pl.col(pl.List(pl.String)).list.join(",")).hash_rows()


def read_source_batches(
    sources: Sequence[InputFile], parser: RecordParser
) -> Iterator[tuple[str, Records]]:
    """Yield (source path, batch) for `sources`, parsed by `parser`. Record kinds may differ.

    A final empty batch carries the notes on skipped and truncated files, if there are any.
    """
    files = [source for source in sources if not source.skip_reason]
    # If a single table has no person column, that column most likely has an unrecognised name.
    has_person_ids = parser.is_history or len({source.person for source in files}) > 1
    require_person_column = (
        not has_person_ids and parser.options.person_from is not PersonFrom.SINGLE
    )
    skipped_files, person_resolver = (
        SkippedFileReport(),
        _PathPersonResolver(is_enabled=not parser.is_history),
    )
    notes: Counter[str] = Counter()

    for source in sources:
        if source.skip_reason:
            skipped_files.add_file(source.path, source.skip_reason)
        elif not source.is_image:
            has_rows = False
            try:
                for batch in _read_file(source, parser, require_person_column, notes):
                    has_rows = has_rows or not batch.rows.is_empty()
                    yield str(source.path), person_resolver.assign_batch(batch, source)
            except (NoRecordsError, CorruptFileError) as error:
                is_skippable = isinstance(error, CorruptFileError) and len(files) > 1
                if has_rows or not (source.is_discovered or is_skippable):
                    raise
                skipped_files.add_file(source.path, str(error).removeprefix(f"{source.path}: "))
    for source, batch in _read_images(files, parser):
        yield str(source.path), person_resolver.assign_batch(batch, source)
    person_resolver.check_people()
    if notes := notes + skipped_files.format_notes():
        yield "", Records(RecordKind.TRACKS, SCHEMAS[RecordKind.TRACKS].to_frame(), notes=notes)


def _read_file(
    source: InputFile, parser: RecordParser, require_person_column: bool, notes: Counter[str]
) -> Iterator[Records]:
    with translate_read_errors(source.path):
        for table in read_tables(source.path, parser.options, parser.resolver, notes):
            for index, batch in enumerate(
                parser.parse_table(table, source.person, require_person_column)
            ):
                if index == 0:
                    _check_times_differ(batch)
                yield batch


def _read_images(
    sources: Sequence[InputFile], parser: RecordParser
) -> Iterator[tuple[InputFile, Records]]:
    """Yield (first source, batch) per group of images with equal person ambiguity flags."""
    groups: dict[tuple[bool, bool], list[InputFile]] = defaultdict(list)
    for source in sources:
        if source.is_image:
            groups[source.has_ambiguous_name, source.has_ambiguous_directory].append(source)
    for group in groups.values():
        table = read_image_table([(source.path, source.person) for source in group])
        with translate_read_errors("images"):
            for batch in parser.parse_table(table, ""):
                # The ids come from paths.
                yield group[0], replace(batch, person_column=None)


def _check_times_differ(batch: Records) -> None:
    """Raise `CorruptFileError` if `batch` is a track whose fixes all have one timestamp.

    Route planners write the export time on every point.
    """
    if batch.kind is not RecordKind.TRACKS or PHOTO_COLUMN in batch.rows:
        return
    fixes = batch.rows.select("person", "time_s", "latitude", "longitude")
    fixes = fixes.drop_nulls(["time_s", "latitude", "longitude"])
    has_single_timestamp = fixes["time_s"].n_unique() == fixes["person"].n_unique() == 1
    if has_single_timestamp and fixes.n_unique() >= _MIN_ROUTE_POINTS:
        raise CorruptFileError(
            f"the timestamps of the {len(fixes):,} points are all equal: this is a planned route,"
            " or the timestamps were lost. Export the recorded track with timestamps"
        )


class _PathPersonResolver:
    """Merges and verifies person ids that were derived from ambiguous paths."""

    def __init__(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled
        self._track_merger, self._verifier = AmbiguousTrackMerger(), DistinctPersonVerifier()

    def assign_batch(self, batch: Records, source: InputFile) -> Records:
        is_ambiguous = source.has_ambiguous_name or source.has_ambiguous_directory
        if not (self._is_enabled and is_ambiguous) or batch.person_column or batch.rows.is_empty():
            return batch
        if source.has_ambiguous_name and batch.kind is RecordKind.TRACKS and not source.is_image:
            person = self._track_merger.assign_person(str(source.path), source.person, batch.rows)
            if person != source.person:
                rows = batch.rows.with_columns(person=pl.lit(person))
                batch = replace(
                    batch, rows=rows, notes=batch.notes + Counter([_MERGED_PERSON_NOTE])
                )
        self._verifier.add_rows(batch.rows)
        return batch

    def check_people(self) -> None:
        self._track_merger.check_people()
        self._verifier.check_people()


def create_no_rows_error(source: object, dropped: Counter[str], notes: Counter[str]) -> InputError:
    """Return the error for a `source` without valid rows, listing `dropped` and `notes`."""
    reasons = [f"{reason} ({count:,})" for reason, count in dropped.most_common()] + list(notes)
    problem = f"no usable row: {'; '.join(reasons) or 'there are no rows'}"
    return InputError(problem if source is None else f"{source}: {problem}")
