"""The `beatenpath evaluate routes` and `beatenpath evaluate trips` commands."""

from pathlib import Path
from typing import Annotated

import typer

from beatenpath.behaviour.interface import ModelName
from beatenpath.errors import InputError
from beatenpath.evaluation.day_routes import DayResults, evaluate_days
from beatenpath.evaluation.plots import plot_bars, plot_lines, prepare_output_directory
from beatenpath.evaluation.sequence_completion import CompletionResult, evaluate_sequence_completion
from beatenpath.evaluation.splits import Partition
from beatenpath.evaluation.trip_recommendation import evaluate_trips
from beatenpath.plurals import format_count
from beatenpath.reading.options import ReadOptions
from beatenpath.training.pipeline import select_settings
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


@app.command()
@add_read_options
def routes(
    files: FilesArgument,
    places: PlacesOption = None,
    osm: OsmOption = None,
    part: PartOption = Partition.ALL,
    max_people: Annotated[
        int,
        typer.Option("--most-people", min=1, help="Maximum sample size for last-hours prediction."),
    ] = 500,
    plots: PlotsOption = None,
    as_json: JsonOption = False,
    published: PublishedOption = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Evaluate routes against the last hours of histories and held-out people's trips."""
    if plots:
        prepare_output_directory(plots)
    with ProgressDisplay() as progress:
        records, known_pois = read_input(files, places, read_options, osm)
        progress.set_description("Predicting the last hours of histories")
        completion_results = list(
            evaluate_sequence_completion(
                records, known_pois, part, max_people, select_unmerged_settings(published)
            )
        )
        progress.set_description("Planning routes for held-out trips")
        day_results = evaluate_days(records, known_pois, part, select_settings(published))
    if not completion_results and day_results.everyone is None:
        raise InputError("FILES have no history with enough timestamped visits and hours to test.")
    if plots:
        _write_plots(plots, completion_results, day_results.everyone)
    if as_json:
        print_json({"last_hours": completion_results, "real_days": day_results})
        return
    _print_completion_results(completion_results)
    _print_day_results("Held-out trips", day_results.everyone)
    _print_day_results(
        "Held-out trips of people with earlier trips", day_results.with_earlier_trips
    )


@app.command()
@add_read_options
def trips(
    files: FilesArgument,
    places: PlacesOption = None,
    osm: OsmOption = None,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Number of folds. Default: one per trip.")
    ] = None,
    as_json: JsonOption = False,
    published: PublishedOption = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Evaluate the stops predicted from a held-out trip's start, end and length."""
    with ProgressDisplay() as progress:
        results = evaluate_trips(
            *read_input(files, places, read_options, osm),
            folds,
            progress.make_count_callback("Trained {} of {} folds"),
            select_unmerged_settings(published),
        )
    if as_json:
        print_json(results)
        return
    print_table(
        f"{format_count(results.trips, 'trip')}, in {format_count(results.trainings, 'fold')}",
        ["Metric", "Mean (95% interval)"],
        ([name, f"{estimate:.3f}"] for name, estimate in results.measures.items()),
    )


def _print_completion_results(completion_results: list[CompletionResult]) -> None:
    def format_cell(result: CompletionResult, model: ModelName) -> str:
        p_value = f" (p {result.wilcoxon_p[model]:.1g})" if model in result.wilcoxon_p else ""
        return f"{result.edit_distance[model].value:.2f}{p_value}"

    print_table(
        "Edit distance to the last hours of histories (Wilcoxon test against the default model)",
        ["Hours", "People", *ModelName],
        (
            [
                str(result.hours),
                f"{result.people:,}",
                *(format_cell(result, model) for model in ModelName),
            ]
            for result in completion_results
        ),
    )


def _print_day_results(title: str, results: DayResults | None) -> None:
    if results is None:
        typer.echo(f"{title}: none.")
        return
    print_table(
        f"{title}: {results.days:,}, with {results.real_stops:.1f} stops on average",
        [
            "Method",
            "F1",
            "Default minus method (95% interval)",
            "Default / method",
            "Stops",
            "Travel time",
        ],
        (
            [
                method,
                f"{result.f1.value:.3f}",
                f"{result.ours_ahead_by:+.3f}",
                f"{result.ours_over_this.value:.2f}" if result.ours_over_this else "",
                f"{result.stops:.1f}",
                f"{result.travel_share:.0%}",
            ]
            for method, result in results.methods.items()
        ),
    )


def _write_plots(
    output_directory: Path,
    completion_results: list[CompletionResult],
    day_results: DayResults | None,
) -> None:
    series = {
        str(model): [result.edit_distance[model].value for result in completion_results]
        for model in ModelName
    }
    hours = [result.hours for result in completion_results]
    plot_lines(
        output_directory / "edit-distance.png",
        hours,
        series,
        "Time budget (hours)",
        "Edit distance",
    )
    if day_results:
        bars = {
            method.replace(" ", "\n"): result.f1 for method, result in day_results.methods.items()
        }
        plot_bars(output_directory / "real-days.png", bars, "F1 of the stops")
