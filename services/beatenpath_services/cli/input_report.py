"""Input diagnostics for `train` and `evaluate`. They may name files, so none is stored."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from beatenpath.landmarks.poi_hierarchy import check_places
from beatenpath.plurals import format_count
from beatenpath.reading.options import ReadOptions
from beatenpath.reading.places_reader import read_places
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import Place, Records
from beatenpath_services.cli.output import format_dropped_pois

LinePrinter = Callable[[str], object]


def read_and_report_pois(
    paths: Sequence[Path] | None,
    options: ReadOptions,
    print_line: LinePrinter,
    osm_path: Path | None = None,
) -> list[Place]:
    """Return the POIs in `paths` and `osm_path`, passing drop counts and notes to `print_line`."""
    dropped_counts: Counter[str] = Counter()
    notes: list[str] = []
    pois = read_places(paths or (), options, dropped_counts, notes, osm_path=osm_path)
    notes += check_places(pois)
    for line in (*format_dropped_pois(dropped_counts), *(f"Note: {note}" for note in notes)):
        print_line(line)
    return pois


def report_batches(
    batches: Iterable[Records], print_line: LinePrinter, dropped_counts: Counter[str]
) -> Iterator[Records]:
    """Yield `batches`, then pass a summary and their notes to `print_line`.

    The dropped row counts of each batch are added to `dropped_counts`.
    """
    kind, row_count = RecordKind.PHOTOS, 0
    person_hashes: set[int] = set()
    person_sources: set[str] = set()
    notes: Counter[str] = Counter()
    for batch in batches:
        dropped_counts.update(batch.dropped)
        notes.update(batch.notes)
        if not batch.rows.is_empty():
            kind, row_count = batch.kind, row_count + len(batch.rows)
            person_hashes.update(batch.rows["person"].hash().unique())
            column = batch.person_column
            person_sources.add(f"the column {column!r}" if column else "the files' paths")
        yield batch
    print_line(
        f"Read {format_count(row_count, 'row')} as {kind} of "
        f"{format_count(len(person_hashes), 'person', 'people')}, identified by "
        f"{' and '.join(sorted(person_sources))}."
    )
    if row_count == len(person_hashes) > 1:
        print_line(
            "Note: every row has a different person. If these ids identify rows, set the "
            "person column with --column person=NAME, or pass --column person= for one person."
        )
    for note, count in sorted(notes.items()):
        print_line(f"Note: {note} ({count:,})")


def format_drop_reasons(dropped_counts: Mapping[str, int]) -> list[str]:
    """Return one line per reason in `dropped_counts`, by descending row count."""
    return [f"  {count:>9,}  {reason}" for reason, count in Counter(dropped_counts).most_common()]
