"""The `beatenpath evaluate photos` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beatenpath.evaluation.photos.guidebook_check import ItineraryResult, check_guidebook
from beatenpath.evaluation.plots import plot_lines, prepare_output_directory
from beatenpath.guide import Guide
from beatenpath.photos.encoder import EncoderKind
from beatenpath.photos.settings import LocateMethod
from beatenpath.plurals import format_count
from beatenpath.reading.options import ReadOptions
from beatenpath.store.model_store import ModelStore
from beatenpath_services.cli.evaluation_input import PlotsOption, read_known_pois
from beatenpath_services.cli.options import DEFAULT_STORE, JsonOption, PlacesOption, StoreOption
from beatenpath_services.cli.output import print_json, print_table
from beatenpath_services.cli.photo_options import DEFAULT_MODEL, EncoderOption, ModelOption
from beatenpath_services.cli.progress import ProgressDisplay

if TYPE_CHECKING:
    from beatenpath.evaluation.photos.experiment import (
        AbstentionResult,
        ExperimentResult,
        MethodComparison,
    )

app = typer.Typer()


@app.command("photos")
def evaluate_photos(
    references: Annotated[
        Path | None,
        typer.Argument(
            exists=True, file_okay=False, help="Images in directories named by place ID."
        ),
    ] = None,
    places: PlacesOption = None,
    others: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="Images that show none of the places. Repeatable."),
    ] = None,
    albums: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Albums with GPS, one per subdirectory."),
    ] = None,
    guidebook: Annotated[
        str | None, typer.Option(metavar="CITY", help="Score Rome guidebook routes with CITY.")
    ] = None,
    encoder: EncoderOption = EncoderKind.DINOV2,
    model: ModelOption = DEFAULT_MODEL,
    tune: Annotated[
        bool, typer.Option("--tune", help="Tune all settings on held-out images.")
    ] = False,
    cache: Annotated[
        Path | None, typer.Option(file_okay=False, help="Embedding cache directory.")
    ] = None,
    plots: PlotsOption = None,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Compare Burst-HMM with its baselines, or guidebook itineraries with random walks."""
    if not (references and places and others) and (references or albums or not guidebook):
        raise typer.BadParameter(
            "REFERENCES with --places and --others, or --guidebook, is required"
        )
    if plots:
        prepare_output_directory(plots)
    result = None
    with ProgressDisplay() as progress:
        checks = check_guidebook(Guide(ModelStore(store).load(guidebook).city)) if guidebook else {}
        if references and places and others:
            # Lazy imports: only this evaluation requires the `photos` extra.
            from beatenpath.evaluation.photos.experiment import run_experiment
            from beatenpath.evaluation.photos.image_dataset import EmbeddingCache, ImageDataset
            from beatenpath.photos.indexing import create_encoder

            known_pois = read_known_pois(places, ReadOptions())
            dataset = ImageDataset.from_directory(references, known_pois, others)
            reference_paths = {str(path): path for path in dataset.split_in_half()[0].paths}
            embeddings = EmbeddingCache(
                create_encoder(encoder, model, reference_paths), cache, progress.set_description
            )
            result = run_experiment(
                known_pois, dataset, embeddings, albums, tune, progress.set_description
            )
    if result and plots:
        sweep = result.simulated.sweep
        series = {"Burst-HMM": list(sweep.values())}
        bandwidths_min = [bandwidth_s / 60 for bandwidth_s in sweep]
        plot_lines(plots / "bandwidth.png", bandwidths_min, series, "Bandwidth (min)", "Accuracy")
    if as_json:
        print_json({"photos": result, "guidebook": checks})
        return
    if result:
        _print_experiment(result, tune)
    if checks:
        _print_guidebook_checks(checks)


def _print_experiment(result: "ExperimentResult", include_settings: bool) -> None:
    typer.echo(f"Encoder: {result.encoder}\n")
    if include_settings:
        typer.echo(
            "".join(f"{method}: {settings}\n" for method, settings in result.settings.items())
        )
    background_description = f"{result.share_showing_no_landmark:.0%} of photos show no landmark"
    _print_accuracy(
        f"{result.simulated.sequences} simulated albums; {background_description}",
        result.simulated,
    )
    for landmark_count, abstention in result.by_city_size.items():
        _print_abstention(f"Simulated albums with {landmark_count} indexed landmarks", abstention)
    for name, comparison in result.albums.items():
        _print_accuracy(f"Album {name}, with GPS masked", comparison)
    if result.half_hidden:
        print_table(
            "Position error with GPS masked on half of the photos",
            ("Album", "Method", "Coverage", "Median (m)", "Mean (m)"),
            [
                (
                    name,
                    method,
                    f"{errors.share:.0%}",
                    f"{errors.median_m:.0f}",
                    f"{errors.mean_m:.0f}",
                )
                for name, methods in result.half_hidden.items()
                for method, errors in methods.items()
            ],
        )


def _print_accuracy(title: str, comparison: "MethodComparison") -> None:
    abstention = comparison.abstention
    typer.echo(title)
    if comparison.accuracy:
        trials = (
            list(comparison.accuracy[LocateMethod.NN].by_trial) if comparison.sequences > 1 else []
        )
        print_table(
            f"Accuracy on the {format_count(abstention.at_landmark, 'photo')} taken at a landmark",
            ("Method", "Per sequence", "Overall", "Burst-HMM minus method", *trials),
            [
                (
                    method,
                    *(
                        f"{value:.3f}"
                        for value in (
                            method_accuracy.per_sequence,
                            method_accuracy.overall,
                            method_accuracy.lead_of_burst_hmm,
                        )
                    ),
                    *(f"{method_accuracy.by_trial[trial]:.3f}" for trial in trials),
                )
                for method, method_accuracy in comparison.accuracy.items()
            ],
        )
        row = ["Overall", *(f"{accuracy:.3f}" for accuracy in comparison.sweep.values())]
        print_table("Burst-HMM by bandwidth", ("Seconds", *map(str, comparison.sweep)), [row])
    _print_abstention("Default method with abstention", abstention)


def _print_abstention(title: str, abstention: "AbstentionResult") -> None:
    typer.echo(
        f"{title}. At a landmark: {abstention.named_rightly:,} of "
        f"{abstention.at_landmark:,} correct and {abstention.named_wrongly:,} incorrect. "
        "Elsewhere: "
        f"{abstention.rightly_unknown:,} of {abstention.elsewhere:,} unknown. "
        f"Calibration error: {abstention.calibration_error:.3f}.\n"
    )


def _print_guidebook_checks(checks: dict[str, ItineraryResult]) -> None:
    walk_kinds = next(iter(checks.values())).walks
    print_table(
        "Transition probability (in brackets: fraction of random walks with a lower probability)",
        ("Itinerary", "Stops", "Probability", *(kind.capitalize() for kind in walk_kinds)),
        [
            (
                name,
                str(len(check.stops)),
                f"{check.probability:.4f}",
                *(
                    f"{probability:.4f} ({outscored_fraction:.0%})"
                    for probability, outscored_fraction in check.walks.values()
                ),
            )
            for name, check in checks.items()
        ],
    )
