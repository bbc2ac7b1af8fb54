"""Converts `NoRouteError` to `ApiError`, adding the nearest city for outside locations."""

from beatenpath.geo import Location
from beatenpath.guide import Guide
from beatenpath.routes.request import Waypoint
from beatenpath.routes.resolved_request import is_outside_city
from beatenpath.routes.route import NoRouteError, Obstacle, ObstacleKind
from beatenpath_services.converters.routes import write_obstacle
from beatenpath_services.errors import ApiError
from beatenpath_services.registry.model_registry import ModelRegistry


def make_no_route_error(
    error: NoRouteError, registry: ModelRegistry, guide: Guide, *endpoints: Waypoint | None
) -> ApiError:
    """Convert the obstacles of `error` to a `NO_ROUTE` API error.

    An `OUTSIDE_CITY` obstacle names the city in `registry` nearest to the first of `endpoints` that
    is outside the city of `guide`.
    """
    messages = []
    for obstacle in error.obstacles:
        messages.append(message := write_obstacle(obstacle))
        if obstacle.kind is ObstacleKind.OUTSIDE_CITY and (
            location := _find_outside_location(guide, *endpoints)
        ):
            for nearest_city in registry.list_cities(near=location)[:1]:
                message.nearest_city, message.nearest_city_name = nearest_city.id, nearest_city.name
                message.text += f" The nearest city is {nearest_city.name}."
    return ApiError.from_obstacles(messages)


def require_start_in_city(registry: ModelRegistry, guide: Guide, start: Waypoint | None) -> None:
    """Raise a `NO_ROUTE` `ApiError` if `start` is a location outside the city of `guide`."""
    if _find_outside_location(guide, start):
        obstacle = Obstacle(ObstacleKind.OUTSIDE_CITY, "The start is outside this city.")
        raise make_no_route_error(NoRouteError(obstacle), registry, guide, start)


def _find_outside_location(guide: Guide, *waypoints: Waypoint | None) -> Location | None:
    locations = (waypoint for waypoint in waypoints if isinstance(waypoint, Location))
    return next(
        (location for location in locations if is_outside_city(guide.city.landmarks, location)),
        None,
    )
