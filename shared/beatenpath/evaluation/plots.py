"""Result charts modelled on figures 4 to 6 of Kurashima et al. (2010)."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from beatenpath.evaluation.statistics import Estimate
from beatenpath.optional_dependencies import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def prepare_output_directory(output_directory: Path) -> None:
    """Create `output_directory` and verify that matplotlib is installed.

    Call before the evaluation to fail early.
    """
    with require_extra("plots"):
        import_module("matplotlib")
    output_directory.mkdir(parents=True, exist_ok=True)


def plot_lines(
    path: Path,
    xs: Sequence[float],
    lines: Mapping[str, Sequence[float]],
    x_label: str,
    y_label: str,
) -> None:
    """Save a line chart to `path`; `lines` maps each legend label to its values at `xs`."""
    with _open_chart(path, x_label, y_label) as axes:
        for (label, ys), marker in zip(lines.items(), cycle("os^Dv"), strict=False):
            axes.plot(xs, ys, marker=marker, label=label)
        axes.legend()


def plot_bars(path: Path, bars: Mapping[str, Estimate], y_label: str) -> None:
    """Save a chart of `bars` to `path`, with error bars of one standard error."""
    with _open_chart(path, "", y_label) as axes:
        errors = [bar.standard_error or 0.0 for bar in bars.values()]
        axes.bar(list(bars), [bar.value for bar in bars.values()], yerr=errors, capsize=4)


@contextmanager
def _open_chart(path: Path, x_label: str, y_label: str) -> Iterator["Axes"]:
    from matplotlib.figure import Figure  # Optional dependency.

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y", alpha=0.3)
    yield axes
    figure.savefig(path, dpi=150)
