"""The `beatenpath evaluate next` and `beatenpath evaluate carry-over` commands."""

from pathlib import Path
from typing import Annotated

import typer

from beatenpath.errors import InputError
from beatenpath.evaluation import plots
from beatenpath.evaluation.cross_city_transfer import evaluate_transfer
from beatenpath.evaluation.leave_last_out import (
    MIN_LANDMARKS,
    TOPIC_COUNTS,
    LastLandmarkResult,
    evaluate_last_landmarks,
)
from beatenpath.evaluation.next_landmark import (
    NextLandmarkResult,
    RankingScores,
    evaluate_next_landmarks,
)
from beatenpath.evaluation.splits import Partition
from beatenpath.plurals import format_count
from beatenpath.reading.options import ReadOptions
from beatenpath_services.cli.evaluation_input import (
    PartOption,
    PlotsOption,
    read_input,
    select_unmerged_settings,
)
from beatenpath_services.cli.input_options import add_read_options
from beatenpath_services.cli.options import (
    FilesArgument,
    JsonOption,
    OsmOption,
    PlacesOption,
    PublishedOption,
)
from beatenpath_services.cli.output import print_json, print_table
from beatenpath_services.cli.progress import ProgressDisplay

app = typer.Typer()

METRIC_HEADERS = ("Reciprocal rank", "Precision at 1", "Precision at 5", "Perplexity")
COMPARISON_HEADERS = (
    "Reciprocal rank, ratio",
    "Precision at 1, difference",
    "Precision at 5, difference",
    "Perplexity, ratio",
)
# Gives confidence intervals of about 1%, and bounds the run time to a few minutes.
DEFAULT_MAX_PEOPLE = 15_000


@app.command("next")
@add_read_options
def evaluate_next(
    files: FilesArgument,
    places: PlacesOption = None,
    osm: OsmOption = None,
    part: PartOption = Partition.ALL,
    max_people: Annotated[
        int,
        typer.Option(
            "--most-people",
            min=1,
            help="Maximum test sample size. All other people are training data.",
        ),
    ] = DEFAULT_MAX_PEOPLE,
    sweep: Annotated[bool, typer.Option(help="Sweep the paper's range of topic counts.")] = True,
    plots_directory: PlotsOption = None,
    as_json: JsonOption = False,
    published: PublishedOption = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Evaluate next-landmark prediction, by leave-last-out and on held-out people."""
    if plots_directory:
        plots.prepare_output_directory(plots_directory)
    with ProgressDisplay() as progress:
        records, known_pois = read_input(files, places, read_options, osm)
        settings = select_unmerged_settings(published)
        topic_counts = TOPIC_COUNTS if sweep else ()
        last_landmark_result = evaluate_last_landmarks(
            records, known_pois, part, max_people, topic_counts, progress.set_description, settings
        )
        new_landmark_result = evaluate_next_landmarks(
            records, known_pois, part, max_people, progress.set_description, settings
        )
    if last_landmark_result is None and new_landmark_result is None:
        raise InputError(
            "FILES contain no transitions between landmarks to evaluate. "
            "Ordering visits requires timestamps with times of day, not only dates."
        )
    if plots_directory:
        _write_plots(plots_directory, last_landmark_result, new_landmark_result)
    if as_json:
        print_json({"last_landmark": last_landmark_result, "new_landmark": new_landmark_result})
    else:
        _print_last_landmark_result(last_landmark_result)
        _print_new_landmark_result(new_landmark_result)


@app.command("carry-over")
@add_read_options
def run_transfer_evaluation(
    files: FilesArgument,
    sources: Annotated[
        list[Path],
        typer.Option("--from", exists=True, help="Source city's input file. Repeatable."),
    ],
    places: PlacesOption = None,
    osm: OsmOption = None,
    from_places: PlacesOption = None,
    part: PartOption = Partition.ALL,
    as_json: JsonOption = False,
    published: PublishedOption = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Evaluate interest transfer between two cities. Person IDs must match in both."""
    with ProgressDisplay() as progress:
        source = read_input(sources, from_places, read_options)
        target = read_input(files, places, read_options, osm)
        progress.set_description("Training both cities")
        results = evaluate_transfer(*source, *target, part, select_unmerged_settings(published))
    if as_json:
        print_json(results)
        return
    print_table(
        "New visitors with versus without transferred weights (95% intervals)",
        ("Task", "People", "Cases", *COMPARISON_HEADERS),
        [
            (
                task,
                f"{result.people:,}",
                f"{result.cases:,}",
                *_format_score_cells(result.carried_against_without),
            )
            for task, result in results.items()
        ],
    )


def _print_last_landmark_result(result: LastLandmarkResult | None) -> None:
    if result is None:
        typer.echo(
            f"Leave-last-out evaluation requires people with {MIN_LANDMARKS} or more landmarks."
        )
        return
    print_table(
        "Leave-last-out (the paper's protocol): the last landmark of "
        f"{format_count(result.people, 'person', 'people')}, "
        f"of which {result.share_of_returns:.0%} are revisits (95% intervals; sign test)",
        ("Model", "Precision", "Default minus model", "p vs default", "p vs markov-topic"),
        [
            (
                name,
                f"{model.precision:.3f}",
                f"{model.default_ahead_by:.3f}" if model.default_ahead_by else "",
                f"{model.p_against_default:.2g}",
                f"{model.p_against_markov_topic:.2g}",
            )
            for name, model in result.models.items()
        ],
    )
    if result.topic_sweep:
        print_table(
            "Precision by topic count",
            ("Topics", *map(str, result.topic_sweep)),
            [
                (name, *(f"{precision:.3f}" for precision in row))
                for name, row in _get_sweep_series(result).items()
            ],
        )


def _print_new_landmark_result(result: NextLandmarkResult | None) -> None:
    if result is None:
        typer.echo("No held-out trip has a transition to an unvisited landmark.")
        return
    print_table(
        f"Next unvisited landmark: {format_count(result.steps, 'transition')} by "
        f"{format_count(result.people, 'held-out person', 'held-out people')}",
        ("Model", *METRIC_HEADERS),
        [
            (name, *(f"{estimate.value:.3f}" for estimate in vars(scores).values()))
            for name, scores in result.scores.items()
        ],
    )
    print_table(
        "Default model versus each baseline (paired 95% intervals)",
        ("Model", *COMPARISON_HEADERS),
        [(name, *_format_score_cells(scores)) for name, scores in result.default_against.items()],
    )


def _format_score_cells(scores: RankingScores) -> list[str]:
    return [f"{estimate:.3f}" for estimate in vars(scores).values()]


def _get_sweep_series(result: LastLandmarkResult) -> dict[str, list[float]]:
    rows = list(result.topic_sweep.values())
    return {name: [row[name] for row in rows] for name in rows[0]}


def _write_plots(
    output_directory: Path,
    last_landmark_result: LastLandmarkResult | None,
    new_landmark_result: NextLandmarkResult | None,
) -> None:
    if last_landmark_result and last_landmark_result.topic_sweep:
        topic_counts, series = (
            list(last_landmark_result.topic_sweep),
            _get_sweep_series(last_landmark_result),
        )
        plots.plot_lines(
            output_directory / "topics.png", topic_counts, series, "Number of topics", "Precision"
        )
    if last_landmark_result:
        bars = {name: model.precision for name, model in last_landmark_result.models.items()}
        plots.plot_bars(output_directory / "precision.png", bars, "Precision")
    if new_landmark_result:
        reciprocal_ranks = {
            name: scores.reciprocal_rank
            for name, scores in new_landmark_result.scores.items()
            if "," not in name
        }
        plots.plot_bars(output_directory / "new-landmark.png", reciprocal_ranks, "Reciprocal rank")
