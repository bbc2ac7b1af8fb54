"""Progress reporting on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import rich.progress
from rich.console import Console

from beatenpath_services.cli.output import print_text, sanitise_line

# Number of items between log lines when standard error is not a terminal.
LOG_INTERVAL_ITEMS = 200


class ProgressDisplay:
    """A transient progress bar on a terminal; otherwise log lines, if `log_lines` is set."""

    def __init__(self, description: str = "Reading", log_lines: bool = False) -> None:
        console = Console(stderr=True)
        self._should_log = log_lines and not console.is_terminal
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description:<26}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(sanitise_line(description), total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._bar.stop()

    def set_description(self, description: str) -> None:
        """Show `description` on the bar, or print it if log lines are enabled."""
        self._bar.update(self._task, description=sanitise_line(description))
        if self._should_log:
            print_text(description, err=True)

    def make_count_callback(self, template: str) -> Callable[[int, int], None]:
        """Return a `(completed, total)` callback that formats `template`, e.g. "Read {} of {}"."""

        def update_count(completed: int, total: int) -> None:
            self._bar.update(self._task, completed=completed, total=total)
            if not self._should_log or completed % LOG_INTERVAL_ITEMS == 0 or completed == total:
                self.set_description(template.format(f"{completed:,}", f"{total:,}"))

        return update_count

    def set_total(self, step_count: int) -> None:
        """Set the bar's total to `step_count`."""
        self._bar.update(self._task, total=step_count)

    def advance_step(self) -> None:
        """Increment the number of completed steps."""
        self._bar.advance(self._task)

    @contextmanager
    def pause_display(self) -> Iterator[None]:
        """Hide the bar within the context, so that it does not overwrite printed output."""
        self._bar.stop()
        yield
        self._bar.start()
