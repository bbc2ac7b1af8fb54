"""The `beatenpath photos` command group."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from beatenpath.guide import Guide
from beatenpath.photos.album import LocatedAlbum, Photo, SkippedPhoto
from beatenpath.photos.encoder import EncoderKind
from beatenpath.photos.encoder_loading import load_encoder
from beatenpath.photos.export import to_geojson
from beatenpath.photos.image_directory import read_album
from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.photos.indexing import index_directory
from beatenpath.photos.locator import PhotoLocator
from beatenpath.plurals import format_count
from beatenpath.store.artifact_commands import delete_artifact, replace_artifact
from beatenpath.store.model_store import ModelStore
from beatenpath_services.cli.options import (
    DEFAULT_STORE,
    CityOption,
    JsonResponseOption,
    StoreOption,
)
from beatenpath_services.cli.output import print_json, print_table, sanitise_line
from beatenpath_services.cli.photo_options import DEFAULT_MODEL, EncoderOption, ModelOption
from beatenpath_services.cli.progress import ProgressDisplay
from beatenpath_services.converters.photos import write_album, write_skipped_photo
from beatenpath_services.registry.loader import LoadedModel

app = typer.Typer(no_args_is_help=True, help="Locate photos that have no GPS.")

READ_PROGRESS_TEMPLATE = "Read {} of {} images"


@app.command("index")
def index_photos(
    photo_directory: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            exists=True,
            help="Photos with GPS, or in directories named by landmark ID.",
        ),
    ],
    city: CityOption,
    encoder: EncoderOption = EncoderKind.DINOV2,
    model: ModelOption = DEFAULT_MODEL,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Index a city's reference photos, replacing any existing index."""
    model_store = ModelStore(store)
    guide = Guide(model_store.load(city).city)
    with ProgressDisplay(log_lines=True) as progress:
        result = index_directory(
            photo_directory,
            guide.lookup,
            encoder,
            model,
            progress.make_count_callback(READ_PROGRESS_TEMPLATE),
        )
    _print_skipped_photos(result.skipped)
    version = replace_artifact(model_store, city, PHOTO_INDEX, result.index)
    covered_landmark_count = len(set(result.index.resolve_landmarks(guide.lookup).tolist()))
    typer.echo(
        f"Indexed {format_count(len(result.index.vectors), 'photo')} at {covered_landmark_count:,} "
        f"of the {format_count(len(guide.city.landmarks), 'landmark')} of {guide.city.id}; "
        f"skipped {len(result.skipped):,}.\n"
        f"Version: {version}\nEncoder: {result.index.encoder.version}"
    )


@app.command("locate")
def locate_photos(
    photo_directory: Annotated[
        Path, typer.Argument(metavar="DIR", exists=True, help="One person's photos.")
    ],
    city: CityOption,
    as_json: JsonResponseOption = False,
    geojson: Annotated[bool, typer.Option("--geojson", help="Print GeoJSON points.")] = False,
    language: Annotated[str, typer.Option(metavar="TAG", help="Language of names in JSON.")] = "",
    model: ModelOption = DEFAULT_MODEL,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Estimate each photo's landmark. Does not modify the files or require a server."""
    if as_json and geojson:
        raise typer.BadParameter("--json and --geojson are mutually exclusive")
    model_store = ModelStore(store)
    live_model, stored_index = model_store.load(city), model_store.load_artifact(city, PHOTO_INDEX)
    guide, time_zone = Guide(live_model.city), ZoneInfo(live_model.city.time_zone)
    locator, encoder = (
        PhotoLocator(guide, stored_index.value),
        load_encoder(stored_index.value.encoder, model),
    )
    with ProgressDisplay(log_lines=True) as progress:
        photos, skipped = read_album(
            photo_directory,
            encoder,
            time_zone.key,
            progress.make_count_callback(READ_PROGRESS_TEMPLATE),
        )
    _print_skipped_photos(skipped)
    album = locator.locate_photos(photos)
    if as_json:
        response = write_album(
            album,
            LoadedModel(live_model.version, guide),
            stored_index.digest,
            locator.encoder,
            language,
        )
        response.skipped.extend(map(write_skipped_photo, skipped))
        print_json(response)
    elif geojson:
        print_json(to_geojson(photos, album, time_zone))
    else:
        _print_album(photos, album, time_zone)


@app.command("drop")
def drop_index(city: CityOption, store: StoreOption = DEFAULT_STORE) -> None:
    """Delete a city's photo index."""
    delete_artifact(ModelStore(store), city, PHOTO_INDEX)
    typer.echo(f"Deleted the photo index of {city}.")


def _print_skipped_photos(skipped: Sequence[SkippedPhoto]) -> None:
    for photo in skipped:
        typer.echo(sanitise_line(f"Skipped {photo.name}: {photo.reason}"), err=True)


def _print_album(photos: Sequence[Photo], album: LocatedAlbum, time_zone: ZoneInfo) -> None:
    rows = []
    for photo, located in zip(photos, album.photos, strict=True):
        landmark, time_s = located.landmark, photo.time_s
        fallback_label = "at no landmark" if located.has_gps else "unknown"
        confidence = f"{located.confidence:.2f}" if landmark else ""
        cells = (
            photo.name,
            "" if time_s is None else f"{datetime.fromtimestamp(time_s, time_zone):%Y-%m-%d %H:%M}",
            f"{landmark.name} [{landmark.id}]" if landmark else fallback_label,
            "GPS" if located.has_gps else confidence,
        )
        rows.append(cells)
    rows.sort(key=lambda row: (not row[1], row[1]))
    located_count = sum(result.landmark is not None for result in album.photos)
    title = (
        f"Placed {located_count:,} of {format_count(len(photos), 'photo')}. Visits: "
        f"{len(album.visits):,}."
    )
    print_table(title, ("Photo", f"Taken ({time_zone})", "Landmark", "Confidence"), rows)
