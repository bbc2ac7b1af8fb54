"""Example backend client: predict landmarks for newsletter readers with a service key.

Usage: python examples/python/backend.py [URL], with the optional service key in $KEY.
"""

import os
import sys

from phone import CITY, DEADLINE_S, open_channel

from beatenpath_services.stubs.v1.guide_service_pb2_grpc import GuideServiceStub
from beatenpath_services.stubs.v1.predict_next_pb2 import PredictNextRequest

KEYWORDS_BY_READER = {"Likes art": ["art"], "Likes sport": ["sport"]}


def main(url="http://127.0.0.1:50051"):
    headers = [("x-api-key", os.environ["KEY"])] if "KEY" in os.environ else []
    with open_channel(url) as channel:
        stub = GuideServiceStub(channel)
        for reader, keywords in KEYWORDS_BY_READER.items():
            request = PredictNextRequest(city=CITY, preferences={"keywords": keywords}, count=3)
            response = stub.PredictNext(request, timeout=DEADLINE_S, metadata=headers)
            print(
                f"{reader}:",
                ", ".join(prediction.landmark.name for prediction in response.predictions),
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
