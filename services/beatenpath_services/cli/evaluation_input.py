"""Options and input reading shared by the `evaluate` commands."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from beatenpath.evaluation.splits import Partition
from beatenpath.landmarks.settings import LandmarkSettings
from beatenpath.reading.files import combine, read_batches
from beatenpath.reading.options import ReadOptions
from beatenpath.reading.records import Place, Records
from beatenpath.training.pipeline import TrainingSettings, select_settings
from beatenpath_services.cli.input_report import (
    format_drop_reasons,
    read_and_report_pois,
    report_batches,
)
from beatenpath_services.cli.output import print_text

PartOption = Annotated[
    Partition, typer.Option(help="Data split: tune on development, and report on test.")
]
PlotsOption = Annotated[
    Path | None, typer.Option("--plots", file_okay=False, help="Output directory for plots.")
]


def read_input(
    files: Sequence[Path],
    poi_paths: Sequence[Path] | None,
    options: ReadOptions,
    osm_path: Path | None = None,
) -> tuple[Records, list[Place]]:
    """Read the records in `files` and the POIs in `poi_paths` and `osm_path`, using `options`.

    Notes and dropped row counts are printed to standard error. Invalid files raise `InputError`.
    """
    known_pois = read_known_pois(poi_paths, options, osm_path)
    batches = read_batches(files, options, known_pois)
    records = combine(report_batches(batches, _print_diagnostic, Counter()))
    if records.dropped:
        _print_diagnostic("\n".join(("Dropped rows:", *format_drop_reasons(records.dropped))))
    return records, known_pois


def read_known_pois(
    paths: Sequence[Path] | None, options: ReadOptions, osm_path: Path | None = None
) -> list[Place]:
    """Read the POIs in `paths` and `osm_path`, and print diagnostics to standard error."""
    return read_and_report_pois(paths, options, _print_diagnostic, osm_path)


def select_unmerged_settings(published: bool) -> TrainingSettings:
    """Return `select_settings(published)` without merging, to predict the data's own places."""
    return replace(select_settings(published), landmarks=LandmarkSettings(merge_places=False))


def _print_diagnostic(line: str) -> None:
    """Print `line` to standard error, so that `--json` output stays parseable."""
    print_text(line, err=True)
