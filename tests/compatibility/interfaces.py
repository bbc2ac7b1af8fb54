"""Lists the names that other programs depend on, one per line, as the current code defines them.

`released/interfaces/` holds the same lists for the first release.
"""

import json
from dataclasses import fields, is_dataclass
from enum import EnumType
from pathlib import Path
from typing import get_args, get_type_hints
from zoneinfo import ZoneInfo

import polars as pl
import typer
import yaml
from typer.testing import CliRunner

import beatenpath as bp
from beatenpath.behaviour.interface import ModelName, ReasonKind
from beatenpath.download.query import PhotoRecord
from beatenpath.evaluation.cross_city_transfer import TransferResult
from beatenpath.evaluation.day_routes import DayEvaluation, PlanningMethod
from beatenpath.evaluation.leave_last_out import LastLandmarkResult
from beatenpath.evaluation.next_landmark import NextLandmarkResult
from beatenpath.evaluation.photos.experiment import ExperimentResult
from beatenpath.evaluation.photos.guidebook_check import ItineraryResult
from beatenpath.evaluation.sequence_completion import CompletionResult
from beatenpath.evaluation.trip_recommendation import TripResults
from beatenpath.histories.drop_reasons import DropReason
from beatenpath.landmarks.landmark import Category
from beatenpath.photos import export as photo_export
from beatenpath.photos.album import LocatedAlbum, LocatedPhoto, Photo
from beatenpath.photos.encoder import EncoderKind
from beatenpath.photos.settings import LocateMethod, TransitionKind
from beatenpath.reading.record_kind import RecordKind
from beatenpath.routes.export import to_geojson
from beatenpath.routes.request import Ranking
from beatenpath.routes.route import ObstacleKind
from beatenpath.timing.travel import Pace, TravelMode
from beatenpath_services.cli.commands import app
from beatenpath_services.cli.training_run import ExitCode
from beatenpath_services.errors import ErrorReason

RELEASED = Path(__file__).with_name("released")
STORE = RELEASED / "store"
ALERT_RULES = Path(__file__).parents[2] / "k8s/alerts/rules.yaml"
# 1 May 2026, 09:00 UTC.
MORNING_S = 1_777_626_000


def run_cli(*arguments):
    """Run a command that must succeed, and return its standard output."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def load_guide():
    return bp.Guide(bp.ModelStore(STORE).load("town").city)


def assert_contains(actual, expected):
    """Assert that two JSON values are equal, except for additional keys in `actual`."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def list_key_paths(value, path):
    """Yield the dotted path of each key in a JSON value. List indices are omitted."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield f"{path}.{key}"
            yield from list_key_paths(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from list_key_paths(child, path)


def list_field_paths(annotation, path):
    """Yield the dotted path of each dataclass field that is reachable from `annotation`."""
    if is_dataclass(annotation):
        hints = get_type_hints(annotation)
        for field in fields(annotation):
            yield f"{path}.{field.name}"
            yield from list_field_paths(hints[field.name], f"{path}.{field.name}")
    for argument in get_args(annotation):
        yield from list_field_paths(argument, path)


def list_choices(annotation):
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    return [choice for argument in get_args(annotation) for choice in list_choices(argument)]


def list_command_line(command=None, path="beatenpath"):
    """Yield each command, flag, choice, positional argument and environment variable."""
    command = command or typer.main.get_command(app)
    yield path
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    yield from (f"{path} <argument {number}>" for number in range(1, len(arguments) + 1))
    for option in (param for param in command.params if param not in arguments):
        for flag in [*option.opts, *option.secondary_opts]:
            yield f"{path} {flag}" if option.is_flag else f"{path} {flag} VALUE"
            choices = list_choices(option.type_descriptor.annotation)
            yield from (f"{path} {flag}={choice}" for choice in choices)
            if option.multiple:
                yield f"{path} {flag} VALUE..."
            if option.envvar:
                yield f"{path} {flag}=${option.envvar}"
    if hasattr(command, "list_commands"):
        context = typer.Context(command)
        for name in command.list_commands(context):
            _, subcommand, _ = command.resolve_command(context, [name])
            yield from list_command_line(subcommand, f"{path} {name}")


def list_error_reasons():
    return [f"{reason.name} {reason.code.name}" for reason in ErrorReason]


def list_enum_values():
    """Yield the values that are stored, printed or accepted as strings."""
    enums = {
        "category": Category,
        "drop reason": DropReason,
        "encoder": EncoderKind,
        "exit code": ExitCode,
        "mode": TravelMode,
        "model": ModelName,
        "obstacle": ObstacleKind,
        "pace": Pace,
        "photo method": LocateMethod,
        "photo transition model": TransitionKind,
        "planning method": PlanningMethod,
        "ranking": Ranking,
        "reason": ReasonKind,
        "record kind": RecordKind,
    }
    for label, enum in enums.items():
        yield from (f"{label}: {member.value}" for member in enum)


def list_alerts():
    groups = yaml.safe_load(ALERT_RULES.read_text())["groups"]
    return [rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule]


def list_evaluation_fields():
    """Yield the fields of the results that `beatenpath evaluate --json` serialises."""
    result_types = {
        "carry-over": TransferResult,
        "next.last_landmark": LastLandmarkResult,
        "next.new_landmark": NextLandmarkResult,
        "photos.guidebook": ItineraryResult,
        "photos.photos": ExperimentResult,
        "routes.last_hours": CompletionResult,
        "routes.real_days": DayEvaluation,
        "trips": TripResults,
    }
    for path, result_type in result_types.items():
        yield from list_field_paths(result_type, path)


def list_output_keys():
    """Yield the keys of JSON and GeoJSON output, and the columns of data frames."""
    for command in (["list"], ["show", "town"]):
        output = json.loads(run_cli("models", *command, "--store", STORE, "--json"))
        yield from list_key_paths(output, f"models {command[0]}")

    guide = load_guide()
    traveller, landmark = guide.traveller(), guide.city.landmarks[0]
    request = bp.RouteRequest(
        start=landmark.location, budget_s=6 * 3600, departure_s=MORNING_S, meal=bp.MealBreak()
    )
    routes = guide.recommend_routes(traveller, request).routes
    yield from list_key_paths(to_geojson(routes), "routes GeoJSON")
    album = LocatedAlbum((LocatedPhoto("a.jpg", landmark, 1.0, landmark.location, True),), ())
    collection = photo_export.to_geojson([Photo("a.jpg", None)], album, ZoneInfo("UTC"))
    yield from list_key_paths(collection, "photos GeoJSON")
    yield from list_field_paths(PhotoRecord, "photos.jsonl")

    frames = {
        "landmarks_table": bp.landmarks_table(guide.city),
        "predictions_table": bp.predictions_table(guide.predict_next(traveller)),
        "routes_table": bp.routes_table(routes),
    }
    for kind in ("photos", "tracks", "visits"):
        frames[f"{kind} rows"] = read_sample_records(kind, landmark).rows
    for label, frame in frames.items():
        yield from (f"{label}: {column}" for column in frame.columns)


def read_sample_records(kind, landmark):
    row = {"user": "a", "time": "2026-05-01T09:00Z", "name": "Tower"}
    row["latitude"], row["longitude"] = landmark.location
    places = bp.places_from_frame(pl.DataFrame([row | {"id": "tower"}]))
    if kind == "visits":
        row = {"user": "a", "time": row["time"], "place": "tower"}
    return bp.records_from_frame(pl.DataFrame([row]), bp.ReadOptions(kind=RecordKind(kind)), places)


INTERFACES = {
    "alerts": list_alerts,
    "command_line": list_command_line,
    "enum_values": list_enum_values,
    "error_reasons": list_error_reasons,
    "evaluation_fields": list_evaluation_fields,
    "output_keys": list_output_keys,
}
