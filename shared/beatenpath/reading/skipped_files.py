"""Reports skipped files, with one note per file extension and reason."""

from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from beatenpath.errors import InputError
from beatenpath.reading.file_discovery import UNKNOWN_SUFFIX_REASON
from beatenpath.reading.unsupported_formats import describe_unsupported_format, read_magic

# A photo export can contain one JSON sidecar file per image.
_MAX_PATHS_PER_NOTE = 5


class SkippedFileReport:
    """Groups skipped files by suffix and reason, so that a common cause cannot hide a rare one."""

    def __init__(self) -> None:
        self._paths: dict[tuple[str, str], list[Path]] = defaultdict(list)

    def add_file(self, path: Path, reason: str) -> None:
        """Record `path` as skipped for `reason`, naming its format if the magic bytes identify
        it.
        """
        if reason == UNKNOWN_SUFFIX_REASON:
            with suppress(OSError, InputError):
                reason = describe_unsupported_format(read_magic(path)) or reason
        if reason == UNKNOWN_SUFFIX_REASON and path.suffix.lower() == ".zip":
            reason = "is a zip archive, which is not supported. Extract it with: unzip FILE"
        self._paths[path.suffix.lower(), reason].append(path)

    def format_notes(self) -> Counter[str]:
        """Return the file count per note. The notes contain paths."""
        notes: Counter[str] = Counter()
        for (_, reason), paths in self._paths.items():
            names = ", ".join(map(str, paths[:_MAX_PATHS_PER_NOTE]))
            if omitted_count := len(paths[_MAX_PATHS_PER_NOTE:]):
                names += f" and {omitted_count:,} more"
            # File names may contain bytes that are invalid UTF-8.
            note = f"skipped {names}: {reason}".encode(errors="backslashreplace").decode()
            notes[note] = len(paths)
        return notes
