"""Matches a history against one model version, and converts the result to messages."""

from beatenpath.errors import InvalidRequestError
from beatenpath.fixes import Fixes
from beatenpath.histories.continuation import Continuation
from beatenpath_services import limits
from beatenpath_services.converters.common import DROP_REASON_MAPPING, write_location
from beatenpath_services.converters.landmarks import get_localised_name
from beatenpath_services.converters.travellers import read_visits, write_visits
from beatenpath_services.registry.loader import LoadedModel
from beatenpath_services.stubs.internal.v1.traveller_pb2 import Traveller
from beatenpath_services.stubs.v1.history_pb2 import History, MatchHistoryResponse, RejectedFixes


class HistoryMatch:
    """The result of matching GPS fixes and earlier visits to a city's landmarks."""

    def __init__(self, model: LoadedModel, client_history: History, fixes: Fixes) -> None:
        """Match `fixes` against `model`, resuming from `client_history`.

        Only the visits and the continuation of `client_history` are read.

        Raises:
            InvalidRequestError: If a visit or the continuation is invalid.
        """
        self._version, self._city = model.version, model.guide.city
        self._client_visits = read_visits(client_history.visits, model.guide)
        continuation = (
            Continuation.from_bytes(client_history.continuation)
            if client_history.continuation
            else None
        )
        matcher = model.guide.create_matcher(self._client_visits.known_visits, continuation)
        matcher.add_fixes(fixes)
        self._result = matcher.compute_result()

    def to_response(self, language: str) -> MatchHistoryResponse:
        """Build the client response, with landmark names in `language`.

        Raises:
            InvalidRequestError: If the visit count would exceed `limits.MAX_VISITS`.
        """
        result, landmarks = self._result, self._city.landmarks
        visit_count = len(self._client_visits.other_city_visits) + len(result.visits)
        if visit_count > limits.MAX_VISITS:
            # The client must be able to send the response's visits in its next request.
            raise InvalidRequestError(
                "history.fixes",
                f"would extend the history to {visit_count:,} visits, and the limit is "
                f"{limits.MAX_VISITS:,}: omit the oldest visits or fixes",
            )
        visits = write_visits(result.visits, self._city.id)
        for visit in visits:
            landmark = landmarks[landmarks.index_by_id[visit.landmark_id]]
            visit.landmark_name = get_localised_name(landmark, language)
        return MatchHistoryResponse(
            visits=self._client_visits.other_city_visits + visits,
            fixes_read=result.fixes_read,
            rejected_fixes=self._build_rejected_fixes(),
            unknown_landmark_ids=self._client_visits.unknown_ids,
            continuation=result.continuation.to_bytes() if result.continuation else b"",
            model_version=self._version,
        )

    def to_traveller_message(self) -> Traveller:
        """Build the internal `Traveller` message for the interests and routes services.

        Its location is set only if the last position is outside every landmark and later than every
        visit.
        """
        result = self._result
        traveller = Traveller(
            city=self._city.id, version=self._version, visits=write_visits(result.visits)
        )
        traveller.report.fixes_read = result.fixes_read
        traveller.report.rejected_fixes.extend(self._build_rejected_fixes())
        traveller.report.unknown_landmark_ids.extend(self._client_visits.unknown_ids)
        if result.position and result.position.landmark is None:
            times_s = (visit.leave_s or visit.arrive_s or 0 for visit in result.visits)
            if (result.position_time_s or 0) > max(times_s, default=0):
                traveller.location.CopyFrom(write_location(result.position.location))
        return traveller

    def _build_rejected_fixes(self) -> list[RejectedFixes]:
        return [
            RejectedFixes(reason=number, count=count)
            for reason, number in DROP_REASON_MAPPING.number_by_member.items()
            if (count := self._result.dropped.get(reason))
        ]
