"""Output formatting for `beatenpath models`."""

from typing import Any

from rich.filesize import decimal

from beatenpath.store.edit_commands import EditResult
from beatenpath.store.edits import ALWAYS_CLOSED
from beatenpath.store.manifest import Manifest, ModelVersionInfo
from beatenpath_services.cli.output import print_columns, print_text, sanitise_line


def print_cities(manifests: list[Manifest]) -> None:
    """Print one row per city in `manifests`, describing its live version."""
    print_columns(
        ("City", "Version", "Published (UTC)", "People", "Landmarks", "Note"),
        (
            (
                manifest.city,
                str(manifest.version),
                *_format_version_cells(manifest.live_version_info),
                _format_status_note(manifest),
            )
            for manifest in manifests
        ),
    )


def print_city(manifest: Manifest) -> None:
    """Print the extent, versions, quality gate failures and edits in `manifest`."""
    live_info = manifest.live_version_info
    print_text(
        f"{sanitise_line(manifest.name)}: {live_info.radius_m / 1000:.1f} km around "
        f"{live_info.centre.latitude:.4f},{live_info.centre.longitude:.4f}, {live_info.time_zone}"
    )
    print_live_version(manifest)
    print_text()
    print_columns(
        ("Version", "Published (UTC)", "People", "Landmarks", "Score", "Size", "State"),
        (
            (
                version_info.digest,
                *_format_version_cells(version_info),
                f"{version_info.score.gain:.2f}" if version_info.score else "",
                decimal(version_info.size_bytes),
                manifest.get_version_state(version_info),
            )
            for version_info in reversed(manifest.trainings)
        ),
    )
    for version_info in reversed(manifest.trainings):
        if version_info.held_back:
            print_text(
                f"\n{version_info.digest} is held back: {'; '.join(version_info.held_back)}."
            )
    if manifest.edits:
        print_text()
        print_columns(
            ("Landmark", "Edit"),
            ((landmark_id, str(edit)) for landmark_id, edit in manifest.edits.items()),
        )


def print_live_version(manifest: Manifest) -> None:
    """Print the live version in `manifest`, and how to unpin it if it is pinned."""
    line = f"Version {manifest.version} of {manifest.city} is live."
    if manifest.pinned:
        line += f" New versions wait for `beatenpath models lift {manifest.city}`."
    print_text(line)


def print_edit_result(result: EditResult) -> None:
    """Print the edited landmark's state and the live version from `result`."""
    version, landmark = result.version, result.landmark
    if landmark is None:
        line = f"Changed the edit. Version {version} has no landmark {result.landmark_id}."
    else:
        state = "may be suggested"
        if landmark.barred:
            state = "is closed" if landmark.opening_hours == ALWAYS_CLOSED else "is barred"
        line = f"{landmark.name} ({landmark.id}) {state}. Version {version} is live."
    print_text(sanitise_line(line))


def _format_version_cells(version_info: ModelVersionInfo) -> tuple[str, str, str]:
    publish_time = f"{version_info.published_at:%Y-%m-%d %H:%M}"
    return publish_time, f"{version_info.people:,}", f"{version_info.landmarks:,}"


def _format_status_note(manifest: Manifest) -> str:
    notes = ["rolled back"] if manifest.pinned else []
    if manifest.waiting:
        notes.append("a version is waiting")
    if manifest.trainings[-1].held_back:
        notes.append("the newest version is held back")
    return "; ".join(notes)


def to_json_dict(manifest: Manifest) -> dict[str, Any]:
    """Convert `manifest` to the dictionary that `--json` prints, newest version first."""
    return {
        "city": manifest.city,
        "name": manifest.name,
        "version": str(manifest.version),
        "pinned": manifest.pinned,
        "trainings": [
            {"state": manifest.get_version_state(version_info), **version_info.model_dump()}
            for version_info in reversed(manifest.trainings)
        ],
        "edits": manifest.edits,
    }
