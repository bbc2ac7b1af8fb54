"""Invalid requests must not affect the valid background load that runs concurrently."""

import random
from collections import Counter
from copy import deepcopy

import grpc
import pytest

from beatenpath_services.limits import MAX_MESSAGE_BYTES
from tests.api.test_authentication import INVALID_TOKENS
from tests.api.test_bad_requests import EXTREME_VALUES, list_leaf_paths, set_field
from tests.fault_injection.load_generator import get_requests, make_call_options

pytestmark = pytest.mark.system

Code = grpc.StatusCode
EXPECTED_CODES = (Code.OK, Code.INVALID_ARGUMENT, Code.NOT_FOUND, Code.FAILED_PRECONDITION)
# Invalid values in these fields must fail the request; an invalid fix or photo is only skipped and
# reported.
ESSENTIAL_FIELD_PREFIXES = (
    "city",
    "start.",
    "end.",
    "budget.seconds",
    "max_distance",
    "stop_count",
    "route_count",
)


@pytest.fixture
def raw_sender(deployment, load_generator):
    """A function that sends raw bytes to a method and returns the status code."""

    def send_request(method, body, token=load_generator.token, **options):
        call = channel.unary_unary(f"/beatenpath.v1.GuideService/{method}")
        try:
            call(body, **make_call_options(token), **options)
        except grpc.RpcError as error:
            return error.code()
        return Code.OK

    with deployment.open_channel() as channel:
        yield send_request


def test_invalid_tokens_are_rejected_on_every_method(deployment, raw_sender):
    tokens = {kind: make_token(deployment.provider) for kind, make_token in INVALID_TOKENS.items()}
    for method, request in get_requests().items():
        body = request.SerializeToString()
        assert raw_sender(method, body) is Code.OK
        codes = {kind: raw_sender(method, body, token) for kind, token in tokens.items()}
        assert codes == dict.fromkeys(tokens, Code.UNAUTHENTICATED)


def test_extreme_field_values_cause_no_server_error(raw_sender):
    """Covers two values per field; tests/api covers the remainder in a single process."""
    codes = {}
    for method, request in get_requests().items():
        for path in list_leaf_paths(request.DESCRIPTOR):
            invalid_request = deepcopy(request)
            if any(field.name == "visits" for field in path):
                invalid_request.history.visits.add(landmark_id="p3")
            for value in EXTREME_VALUES[path[-1].cpp_type][:2]:
                set_field(invalid_request, path, value)
                case = method, ".".join(field.name for field in path), repr(value)
                codes[case] = raw_sender(method, invalid_request.SerializeToString())
    print(Counter(code.name for code in codes.values()))
    assert {case: code for case, code in codes.items() if code not in EXPECTED_CODES} == {}
    accepted_cases = [case for case, code in codes.items() if code is Code.OK]
    assert [case for case in accepted_cases if case[1].startswith(ESSENTIAL_FIELD_PREFIXES)] == []


def test_malformed_and_oversized_messages_are_rejected(raw_sender):
    rng = random.Random(0)
    for method, request in get_requests().items():
        for body in (request.SerializeToString()[:-1], b"\x0a\x02\xff\xfe", rng.randbytes(500)):
            assert raw_sender(method, body) is Code.INVALID_ARGUMENT
    oversized_body = bytes(MAX_MESSAGE_BYTES + 1)
    for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
        assert (
            raw_sender("RecommendRoutes", oversized_body, compression=compression)
            is Code.RESOURCE_EXHAUSTED
        )
