"""Example mobile client: upload a track, store visits, plan, re-plan, and work offline.

Usage: python examples/python/phone.py [URL [DIRECTORY]], with the optional user token in $TOKEN.
"""

import os
import sys
from datetime import timedelta
from pathlib import Path

import grpc
from google.protobuf.json_format import Parse
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from beatenpath_services.stubs.v1.guide_service_pb2_grpc import GuideServiceStub
from beatenpath_services.stubs.v1.history_pb2 import History, MatchHistoryRequest
from beatenpath_services.stubs.v1.obstacle_pb2 import NoRoute
from beatenpath_services.stubs.v1.recommend_routes_pb2 import (
    RecommendRoutesRequest,
    RecommendRoutesResponse,
)

EXAMPLES = Path(__file__).resolve().parent.parent
CITY = "rome"
DEADLINE_S = 10
OFFLINE_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


def open_channel(url):
    scheme, _, address = url.partition("://")
    options = [("grpc.service_config", (EXAMPLES / "service-config.json").read_text())]
    if scheme == "http":
        return grpc.insecure_channel(address, options, grpc.Compression.Gzip)
    credentials = grpc.ssl_channel_credentials()
    return grpc.secure_channel(address, credentials, options, grpc.Compression.Gzip)


def call_rpc(method, request):
    """Call `method` with a deadline and the bearer token. The channel handles retries.

    An app would get a current token from its authentication library here.
    """
    token = os.environ.get("TOKEN")
    headers = [("authorization", f"Bearer {token}")] if token else []
    return method(request, timeout=DEADLINE_S, metadata=headers)


def unpack_error_detail(error, message):
    """Unpack the matching detail of `error` into `message`, which stays empty if absent."""
    status = rpc_status.from_call(error)
    for detail in status.details if status else ():
        detail.Unpack(message)
    return message


def upload_fixes(stub, fixes, history_path):
    """Send `fixes` with the history in `history_path`, and overwrite it with the result."""
    history = History.FromString(history_path.read_bytes()) if history_path.exists() else History()
    history.fixes.extend(fixes)
    match = call_rpc(stub.MatchHistory, MatchHistoryRequest(city=CITY, history=history))
    updated_history = History(visits=match.visits, continuation=match.continuation)
    history_path.write_bytes(updated_history.SerializeToString())
    return match.visits


def print_route(title, response):
    print(title)
    for stop in response.routes[0].stops:
        print(f"  {stop.local_arrive_time[11:16]} {stop.landmark.name}: {stop.reason.text}")
    for credit in response.credits:
        print(f"  {credit}")


def run_trip(stub, state_directory):
    fixes = Parse((EXAMPLES / "history.json").read_text(), History()).fixes
    upload_fixes(stub, fixes[:8], state_directory / "history.bin")
    visits = upload_fixes(stub, fixes[8:], state_directory / "history.bin")
    print("Seen:", ", ".join(visit.landmark_name for visit in visits))

    request = RecommendRoutesRequest(
        city=CITY,
        start={"location": fixes[-1].location},
        departure_time=fixes[-1].time,
        budget=timedelta(hours=3),
        history={"visits": visits},
    )
    response = call_rpc(stub.RecommendRoutes, request)
    print_route("Plan", response)

    # Re-plan after the first stop. An app would get this visit and position from its next upload.
    visited_stop, *remaining_stops = response.routes[0].stops
    request.history.visits.add(
        landmark_id=visited_stop.landmark.id,
        arrive_time=visited_stop.arrive_time,
        leave_time=visited_stop.leave_time,
    )
    request.start.location.CopyFrom(visited_stop.landmark.location)
    request.budget.seconds -= visited_stop.leave_time.seconds - request.departure_time.seconds
    request.departure_time.CopyFrom(visited_stop.leave_time)
    request.current_plan.extend(stop.landmark.id for stop in remaining_stops)
    response = call_rpc(stub.RecommendRoutes, request)
    print_route("The plan holds" if response.kept_current_plan else "A better plan", response)
    (state_directory / "plan.bin").write_bytes(response.SerializeToString())

    request.must_visit.append("vatican-museums")
    request.budget.seconds = 1800
    try:
        print_route("With the Vatican", call_rpc(stub.RecommendRoutes, request))
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
            raise
        for obstacle in unpack_error_detail(error, NoRoute()).obstacles:
            print("No route:", obstacle.text)


def main(url="http://127.0.0.1:50051", state_directory="phone"):
    state_directory = Path(state_directory)
    state_directory.mkdir(mode=0o700, exist_ok=True)
    plan_path = state_directory / "plan.bin"
    try:
        with open_channel(url) as channel:
            run_trip(GuideServiceStub(channel), state_directory)
    except grpc.RpcError as error:
        if error.code() not in OFFLINE_CODES or not plan_path.exists():
            sys.exit(
                f"{error.code().name} {unpack_error_detail(error, ErrorInfo()).reason}: "
                f"{error.details()}"
            )
        print_route(
            "Offline: the saved plan", RecommendRoutesResponse.FromString(plan_path.read_bytes())
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
