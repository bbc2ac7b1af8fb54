"""Read-only listing and parallel decoding of the images in a directory."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from beatenpath.errors import InputError
from beatenpath.photos.album import Photo, SkippedPhoto, get_capture_time_s
from beatenpath.photos.encoder import Encoder
from beatenpath.photos.image_decoding import UnusableImageError, decode_image
from beatenpath.reading.file_discovery import list_input_files
from beatenpath.reading.formats.exif import Exif, read_exif
from beatenpath.reading.options import PersonFrom

Result = TypeVar("Result")
# Called with the completed and total image counts.
ProgressCallback = Callable[[int, int], object]

# Android camera file names encode the capture time. Messaging apps' names encode the send time, so
# they must not match.
CAMERA_FILE_NAME_PATTERN = re.compile(r"(?:IMG_?)?(20\d{6})_?(\d{6})(?!\d{4})", re.IGNORECASE)
# Bounds memory: each thread may hold a fully decoded image.
MAX_THREADS = 8


def ignore_progress(completed_count: int, total_count: int) -> None:
    """Do nothing; the default `ProgressCallback`."""


def list_images(directory: Path) -> dict[str, Path]:
    """List the images under `directory` recursively, keyed by relative POSIX path.

    Raises `InputError` if there are none.
    """
    paths = [
        source.path for source in list_input_files([directory], PersonFrom.AUTO) if source.is_image
    ]
    if not paths:
        raise InputError(f"{directory}: directory contains no image files")
    root = directory if directory.is_dir() else directory.parent
    # File names may contain undecodable bytes.
    return {
        path.relative_to(root).as_posix().encode(errors="backslashreplace").decode(): path
        for path in paths
    }


def read_image_metadata(path: Path) -> Exif:
    """Read the EXIF data of `path`, taking a missing capture time from the file name.

    Raises `UnusableImageError` if the file cannot be read.
    """
    try:
        exif = read_exif(path)
    except OSError as error:
        raise UnusableImageError(f"unreadable: {error.strerror}") from error
    if exif.taken is None and (name_match := CAMERA_FILE_NAME_PATTERN.match(path.name)):
        with suppress(ValueError):
            return replace(exif, taken=datetime.fromisoformat(f"{name_match[1]}T{name_match[2]}"))
    return exif


def map_images(
    image_paths: dict[str, Path],
    read_image: Callable[[str, Path], Result],
    skipped: list[SkippedPhoto],
    on_progress: ProgressCallback = ignore_progress,
) -> Iterator[Result]:
    """Yield `read_image(name, path)` for `image_paths` in order, using a thread pool.

    Images that raise `UnusableImageError` are appended to `skipped`. `on_progress` is called after
    each image.
    """

    def read_or_skip(name: str) -> Result | SkippedPhoto:
        try:
            return read_image(name, image_paths[name])
        except UnusableImageError as error:
            return SkippedPhoto(name, str(error))

    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        for completed_count, result in enumerate(pool.map(read_or_skip, image_paths), start=1):
            on_progress(completed_count, len(image_paths))
            if isinstance(result, SkippedPhoto):
                skipped.append(result)
            else:
                yield result


def read_album(
    directory: Path,
    encoder: Encoder,
    time_zone: str,
    on_progress: ProgressCallback = ignore_progress,
) -> tuple[Sequence[Photo], Sequence[SkippedPhoto]]:
    """Return the usable and the skipped photos under `directory`.

    `encoder` embeds only photos without GPS; their timestamps default to `time_zone`. Raises
    `InputError` if `directory` contains no images.
    """

    def read_photo(name: str, path: Path) -> Photo:
        exif, image = read_image_metadata(path), decode_image(path)
        vector = None if exif.location else encoder.encode(image)
        return Photo(name, vector, get_capture_time_s(exif, time_zone), exif.location)

    skipped: list[SkippedPhoto] = []
    return list(map_images(list_images(directory), read_photo, skipped, on_progress)), skipped
