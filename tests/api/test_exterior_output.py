from beatenpath_services.cli.route_formatting import format_routes
from beatenpath_services.converters.routes import read_route
from tests.api.harness import ROUTE_FIELDS

MIDNIGHT = "2026-05-06T00:30:00+02:00"


def test_exterior_stops_are_marked_in_response_and_text_at_night(client):
    response = client.RecommendRoutes(**ROUTE_FIELDS | {"departure_time": MIDNIGHT})
    flags = [stop.exterior_only for route in response.routes for stop in route.stops]
    assert any(flags)
    assert format_routes(response).count("(outside only)") == sum(flags)
    routes = map(read_route, response.routes)
    assert [stop.exterior_only for route in routes for stop in route.stops] == flags
