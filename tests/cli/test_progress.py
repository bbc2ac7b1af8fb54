import pytest

from beatenpath_services.cli.progress import ProgressDisplay


def run_task_with_progress(logged):
    with ProgressDisplay(log_lines=logged) as progress:
        progress.set_description("[red]Asking[/]")
        update_count = progress.make_count_callback("Read {} of {}")
        for completed_count in range(1, 451):
            update_count(completed_count, 450)
        with progress.pause_display():
            print("result")


@pytest.mark.parametrize(
    ("logged", "expected_lines"),
    [
        (False, []),
        (True, ["[red]Asking[/]", "Read 200 of 450", "Read 400 of 450", "Read 450 of 450"]),
    ],
)
def test_progress_logs_throttled_lines_without_tty_only_when_enabled(
    capsys, monkeypatch, logged, expected_lines
):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    run_task_with_progress(logged)
    captured = capsys.readouterr()
    assert (captured.out, captured.err.splitlines()) == ("result\n", expected_lines)


def test_progress_bar_is_written_to_stderr_on_tty(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    run_task_with_progress(logged=True)
    captured = capsys.readouterr()
    assert captured.out == "result\n"
    assert "Read 450 of 450" in captured.err
    assert "━" in captured.err
