"""Discovers input files and derives a person id from each path."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from beatenpath.errors import InputError
from beatenpath.reading.formats.exif import IMAGE_SUFFIXES
from beatenpath.reading.options import PersonFrom
from beatenpath.reading.person_inference import extract_person_id, is_numbered_person

_DATA_FILE_PATTERN = re.compile(
    r"(?i)(\.(csv|tsv|parquet|xlsx|jsonl?|ndjson|geojsonl?|gpx|tcx|kml|rec|plt)"
    r"|^yfcc100m_dataset(-\d+)?)(\.gz|\.bz2)?$"
)
# Excel lock files, and macOS and NAS metadata. None contains user data.
_IGNORED_PREFIXES = ("._", ".DS_Store", "~$", "__MACOSX", "@eaDir")
# Names of directories that have one subdirectory per person.
_PEOPLE_DIRECTORY = re.compile(
    r"(?i)users|people|persons|participants|volunteers|tourists|visitors|travell?ers"
)
_GEOLIFE_PATH = re.compile(r"\d+/Trajectory/\d+\.plt")
_EXPLICIT_PATH_HINT = "To read it, pass its own path as an argument"
UNKNOWN_SUFFIX_REASON = f"unsupported file extension. {_EXPLICIT_PATH_HINT}"


class InputFile(NamedTuple):
    """An input file and the person id derived from its path."""

    path: Path
    person: str
    # Discovered by directory traversal, not passed explicitly.
    is_discovered: bool
    # The file name could identify a trip instead of a person.
    has_ambiguous_name: bool
    # `person` is a directory name that could identify an album instead of a person.
    has_ambiguous_directory: bool = False
    # Why the directory entry is skipped; empty if it is read.
    skip_reason: str = ""

    @property
    def is_image(self) -> bool:
        return not self.skip_reason and self.path.suffix.lower() in IMAGE_SUFFIXES


def list_input_files(paths: Sequence[Path], person_from: PersonFrom) -> list[InputFile]:
    """Return the files at or under `paths`, followed by the entries with a `skip_reason`.

    `person_from` selects how person ids are derived. Raises `InputError` if a path is missing, or a
    directory is unreadable or contains no data file.
    """
    is_discovered: dict[Path, bool] = {}
    skip_reasons: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        if not path.is_dir():
            is_discovered[path] = False
            continue
        entries = dict(_walk_directory(path))
        if not entries:
            raise InputError(f"{path}: directory contains no table, track or image files")
        skip_reasons |= {entry: reason for entry, reason in entries.items() if reason}
        is_discovered |= {
            entry: True for entry in entries if not entries[entry] and entry not in is_discovered
        }
    skipped = [
        InputFile(
            path, "", is_discovered=True, has_ambiguous_name=False, skip_reason=skip_reasons[path]
        )
        for path in sorted(skip_reasons.keys() - is_discovered.keys())
    ]
    if skipped and not is_discovered:
        return skipped
    if not is_discovered:
        raise InputError("paths must contain at least one file or directory")
    absolute_paths = {path: Path(os.path.abspath(path)) for path in is_discovered}  # noqa: PTH100 (keeps links)
    root = Path(os.path.commonpath({path.parent for path in absolute_paths.values()}))

    def create_input_file(path: Path) -> InputFile:
        relative_path = absolute_paths[path].relative_to(root)
        person = _derive_person_id(relative_path, root, person_from)
        is_ambiguous = person_from is PersonFrom.AUTO and not is_numbered_person(person)
        if len(relative_path.parts) == 1:
            return InputFile(path, person, is_discovered[path], is_ambiguous)
        is_ambiguous = is_ambiguous and not _is_directory_per_person(relative_path, root)
        return InputFile(path, person, is_discovered[path], False, is_ambiguous)

    return [create_input_file(path) for path in sorted(is_discovered)] + skipped


def _is_directory_per_person(relative_path: Path, root: Path) -> bool:
    # In a photo library, People/ contains one photographer's images of other people.
    if relative_path.suffix.lower() in IMAGE_SUFFIXES and root.name.lower() in (
        "people",
        "persons",
    ):
        return False
    return bool(
        _PEOPLE_DIRECTORY.fullmatch(root.name) or _GEOLIFE_PATH.match(relative_path.as_posix())
    )


def _walk_directory(directory: Path) -> Iterator[tuple[Path, str]]:
    """Yield (path, skip reason) for each entry under `directory`; "" for a data file."""

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot list directory: {error.strerror}")

    for parent, subdirectories, names in os.walk(directory, onerror=raise_input_error):
        paths = [
            Path(parent, name)
            for name in subdirectories + names
            if not name.startswith(_IGNORED_PREFIXES)
        ]
        subdirectories.clear()
        for path in paths:
            if path.name.startswith("."):
                yield path, f"is hidden. {_EXPLICIT_PATH_HINT}"
            elif path.is_dir() and not path.is_symlink():
                subdirectories.append(path.name)
            elif not path.is_file():
                yield path, f"is a link or a special file. {_EXPLICIT_PATH_HINT}"
            elif _DATA_FILE_PATTERN.search(path.name) or path.suffix.lower() in IMAGE_SUFFIXES:
                yield path, ""
            else:
                yield path, UNKNOWN_SUFFIX_REASON


def _derive_person_id(relative_path: Path, root: Path, person_from: PersonFrom) -> str:
    is_image = relative_path.suffix.lower() in IMAGE_SUFFIXES
    if person_from is PersonFrom.SINGLE:
        name = ""
    elif person_from is PersonFrom.FILE and not is_image:
        name = relative_path.as_posix()
    elif person_from in (PersonFrom.FILE, PersonFrom.FOLDER):
        name = "/".join(relative_path.parent.parts)
    elif len(relative_path.parts) > 1:
        name = extract_person_id(relative_path.parts[0])
    else:
        name = "" if is_image else extract_person_id(_DATA_FILE_PATTERN.sub("", relative_path.name))
    # File names may contain bytes that are invalid UTF-8.
    return (name or root.name).encode(errors="backslashreplace").decode()
