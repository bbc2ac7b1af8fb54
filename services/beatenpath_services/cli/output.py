"""Text, table and JSON output with control characters removed or escaped."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import typer
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Column, Table

from beatenpath.characters import BIDI_CONTROLS, CONTROLS
from beatenpath.plurals import format_count

# Wide enough that numbers and version IDs are never truncated or wrapped.
TABLE_WIDTH = 500


def sanitise_line(line: str) -> str:
    """Remove bidirectional controls from `line`, and replace other controls with spaces."""
    return re.sub(f"[{CONTROLS}]", " ", re.sub(f"[{BIDI_CONTROLS}]", "", line))


def print_text(text: str = "", err: bool = False) -> None:
    """Print each line of `text` through `sanitise_line`, to standard error if `err` is set."""
    # A progress display replaces sys.stderr in order to print above its bar.
    typer.echo("\n".join(map(sanitise_line, text.split("\n"))), file=sys.stderr if err else None)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print `title`, then `headers` and `rows`, right-aligning all columns but the first."""
    first_header, *other_headers = headers
    columns = (Column(sanitise_line(header), justify="right") for header in other_headers)
    print_text(title)
    _print_rows(
        Table(sanitise_line(first_header), *columns, box=box.SIMPLE_HEAD, pad_edge=False), rows
    )


def print_columns(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print `headers` and `rows` as left-aligned columns without borders."""
    _print_rows(Table(*map(sanitise_line, headers), box=None, pad_edge=False), rows)


def print_json(result: object) -> None:
    """Print `result`, a protobuf message, dataclass, dict or list, as JSON.

    Outside protobuf messages, NaN and infinity become null.
    """
    if isinstance(result, Message):
        text = MessageToJson(result, ensure_ascii=False)
    else:
        text = to_json(result, indent=2, inf_nan_mode="null").decode()
    # Escaping preserves the values. Raw newlines occur only between JSON tokens.
    pattern = f"(?!\n)[{CONTROLS}{BIDI_CONTROLS}]"
    typer.echo(re.sub(pattern, lambda match: f"\\u{ord(match[0]):04x}", text))


def format_dropped_pois(dropped_counts: Mapping[str, int]) -> list[str]:
    """Return one line for each reason and POI count in `dropped_counts`."""
    return [
        f"Dropped {format_count(count, 'place')}: {reason}"
        for reason, count in dropped_counts.items()
    ]


def _print_rows(table: Table, rows: Iterable[Sequence[str]]) -> None:
    for row in rows:
        table.add_row(*map(sanitise_line, row))
    Console(width=TABLE_WIDTH, markup=False, emoji=False, highlight=False).print(table)
