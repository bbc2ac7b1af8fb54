"""gRPC servicer of the interests service."""

from dataclasses import dataclass

import grpc

from beatenpath_services.converters.travellers import read_traveller
from beatenpath_services.registry.model_registry import ModelRegistry
from beatenpath_services.stubs.internal.v1.interests_service_pb2_grpc import (
    InterestsServiceServicer,
)
from beatenpath_services.stubs.internal.v1.traveller_pb2 import Traveller

MAX_RESPONSE_TOPICS = 5


@dataclass(frozen=True)
class InterestsServicer(InterestsServiceServicer):
    """Implements `InterestsService` with the models in `registry`."""

    registry: ModelRegistry

    def InferInterests(self, request: Traveller, context: grpc.ServicerContext) -> Traveller:
        """Set the model version, topic mixture and interests on `request`, and return it.

        Only the version is set if `request` has no known visits and no preferences.
        """
        model = self.registry.get_model(request.city, request.version)
        request.version = model.version
        parsed_traveller, _ = read_traveller(request, model.guide)
        if not parsed_traveller.visits and not parsed_traveller.preferences:
            return request
        traveller = model.guide.traveller(parsed_traveller.visits, parsed_traveller.preferences)
        if traveller.interests is not None:
            request.mixture.extend(traveller.interests.tolist())
        profile = model.guide.predictor.describe(traveller)
        for topic in profile.topics[:MAX_RESPONSE_TOPICS]:
            request.interests.topics.add(label=topic.label, weight=topic.weight)
        request.interests.carried.update(profile.carried)
        request.interests.unknown_keywords.extend(profile.unknown_keywords)
        return request
