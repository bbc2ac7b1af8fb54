"""Entry point of the `beatenpath` CLI."""

import sys


def main() -> None:
    """Run the CLI. On `BeatenPathError` or `OSError`, print the message and exit with 1."""
    from beatenpath.errors import BeatenPathError
    from beatenpath_services.cli.commands import app

    try:
        app()
    except (BeatenPathError, OSError) as error:
        # Lazy import: keeps `--help` fast.
        from beatenpath_services.cli.output import sanitise_line

        # The message may contain control characters from a file or a landmark name.
        sys.exit("\n".join(map(sanitise_line, f"Error: {error}".splitlines())))
