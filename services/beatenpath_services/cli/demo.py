"""The `beatenpath demo` command."""

from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from beatenpath.simulation.cities import load_rome
from beatenpath.simulation.people import simulate_photos
from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath.training.pipeline import train
from beatenpath_services.cli.options import WebPortOption
from beatenpath_services.cli.route_formatting import format_routes
from beatenpath_services.cli.serve import wait_for_signal
from beatenpath_services.converters.common import write_duration, write_waypoint
from beatenpath_services.launcher import run_services
from beatenpath_services.runtime.logs import configure_logging
from beatenpath_services.settings import LOOPBACK_HOST, Settings
from beatenpath_services.stubs.v1.history_pb2 import History, Visit
from beatenpath_services.stubs.v1.recommend_routes_pb2 import RecommendRoutesRequest

app = typer.Typer()

CITY_ID = "rome"
PEOPLE_COUNT = 2000
PHOTO_COUNT = 40_000
START_LANDMARK_ID = "piazza-del-popolo"
BUDGET_S = 3 * 3600
VISITED_IDS_BY_TRAVELLER = {
    "An art lover": ("capitoline-museums", "vatican-museums", "palazzo-massimo", "villa-farnesina"),
    "A sports fan": ("circus-maximus", "stadio-olimpico", "stadio-dei-marmi", "foro-italico"),
}


def publish_demo_city(store: str) -> None:
    """Train a model of Rome on simulated photos, and publish it to the path or URL `store`."""
    simulated_city = load_rome()
    city = train(
        CITY_ID,
        simulate_photos(simulated_city, PHOTO_COUNT, PEOPLE_COUNT, trips_per_person=2),
        simulated_city.places,
    )
    publish(ModelStore(store), city, name="Rome (simulated)")


@app.command()
def demo(
    serve: Annotated[bool, typer.Option(help="Keep serving after printing the routes.")] = True,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Gateway gRPC port. Default: 50051.")
    ] = None,
    web_port: WebPortOption = None,
) -> None:
    """Train on a simulated Rome, and print routes for two travellers."""
    simulated_city = load_rome()
    typer.echo(
        f"Training on {PHOTO_COUNT:,} simulated photos by {PEOPLE_COUNT:,} simulated people "
        f"at {len(simulated_city.places)} real landmarks of Rome.\n"
        "The first run is slower because of JIT compilation."
    )
    name_by_id = {poi.id: poi.name for poi in simulated_city.places}
    configure_logging("warning")
    with TemporaryDirectory(prefix="beatenpath-demo-") as store:
        publish_demo_city(store)
        ports = {"port": port, "web_port": web_port} if serve else {"port": 0, "web_port": 0}
        settings = Settings.from_environment(store=store, host=LOOPBACK_HOST, **ports)
        with run_services(settings) as server, server.open_client() as client:
            for traveller, visited_ids in VISITED_IDS_BY_TRAVELLER.items():
                request = RecommendRoutesRequest(
                    city=CITY_ID,
                    start=write_waypoint(START_LANDMARK_ID),
                    budget=write_duration(BUDGET_S),
                    route_count=1,
                    history=History(
                        visits=[Visit(landmark_id=landmark_id) for landmark_id in visited_ids]
                    ),
                )
                typer.secho(
                    f"\n{traveller}, at {name_by_id[START_LANDMARK_ID]} with 3 hours", bold=True
                )
                typer.echo(
                    f"Has seen {', '.join(name_by_id[landmark_id] for landmark_id in visited_ids)}"
                    ".\n"
                )
                typer.echo(format_routes(client.RecommendRoutes(request)))
            if serve:
                typer.echo(f"\nServing the API on {server.address}. Press Ctrl-C to stop.")
                typer.secho(f"The map is at {server.web_url}", bold=True)
                wait_for_signal()
