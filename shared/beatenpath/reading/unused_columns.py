"""Reports the non-empty columns of a table that are not read."""

from beatenpath.reading.column_detection import is_data_row
from beatenpath.reading.column_mapping import MappedBatch
from beatenpath.reading.coordinate_parsing import list_hemisphere_columns
from beatenpath.reading.raw_table import PROBLEM_COLUMN
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import IMAGE_COLUMNS

_VISIT_FIELDS = {"place", "place_name", "category", "segment_type", "trip", "leave", "duration"}
_PHOTO_FIELDS = {"tags", *IMAGE_COLUMNS}
_UNUSED_FIELDS = {
    RecordKind.PHOTOS: _VISIT_FIELDS,
    RecordKind.VISITS: _PHOTO_FIELDS,
    RecordKind.TRACKS: _VISIT_FIELDS | _PHOTO_FIELDS,
}
_MAX_LISTED_COLUMNS = 12
_MAX_NAME_LENGTH = 40


def describe_unused_columns(batch: MappedBatch, kind: RecordKind) -> list[str]:
    """Return at most one note, listing the columns of `batch` that `kind` does not use."""
    if batch.table.has_fixed_schema or batch.table.kind is not None:
        return []
    used = {PROBLEM_COLUMN, *list_hemisphere_columns(batch, "latitude")}
    used.update(list_hemisphere_columns(batch, "longitude"))
    names = [
        repr(cells.name[:_MAX_NAME_LENGTH])
        for cells in batch.frame
        if cells.name not in used
        and cells.count()
        and _UNUSED_FIELDS[kind].issuperset(batch.resolver.list_matching_fields(cells.name))
    ]
    if not names or is_data_row(names):
        return []
    omitted_count = len(names) - _MAX_LISTED_COLUMNS
    listed = ", ".join(names[:_MAX_LISTED_COLUMNS])
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return [f"columns not read for {kind} (see --column and --kind): {listed}{suffix}"]
