"""The `beatenpath evaluate` command group."""

import typer

from beatenpath_services.cli import evaluate_guides, evaluate_next, evaluate_photos, evaluate_routes

app = typer.Typer(no_args_is_help=True)
app.add_typer(evaluate_next.app)
app.add_typer(evaluate_routes.app)
app.add_typer(evaluate_photos.app)
app.add_typer(evaluate_guides.app)


@app.callback()
def define_evaluate_group() -> None:
    """Measure accuracy on held-out people, or against guides."""
