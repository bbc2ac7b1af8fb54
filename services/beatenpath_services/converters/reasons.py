"""Converts the reason for a stop or a prediction."""

from beatenpath.behaviour.interface import ReasonKind
from beatenpath.behaviour.reasons import Reason, ReasonCode
from beatenpath.guide import Guide
from beatenpath_services.converters.common import EnumMapping
from beatenpath_services.converters.landmarks import get_localised_name
from beatenpath_services.stubs.v1 import behaviour_pb2

_KIND_MAPPING = EnumMapping(ReasonKind, behaviour_pb2.ReasonKind)
_CODE_MAPPING = EnumMapping(ReasonCode, behaviour_pb2.ReasonCode)


def write_reason(
    reason: Reason, message: behaviour_pb2.Reason, guide: Guide, language: str
) -> None:
    """Fill `message` from `reason`, with the `landmark_name` parameter in `language`."""
    message.kind = _KIND_MAPPING.number_by_member[reason.kind]
    message.code = _CODE_MAPPING.number_by_member[reason.code]
    if language and (landmark_id := reason.parameters.get("landmark_id")):
        landmarks = guide.city.landmarks
        name = get_localised_name(landmarks[landmarks.index_by_id[landmark_id]], language)
        reason = Reason(reason.code, reason.parameters | {"landmark_name": name})
    message.text = reason.text
    for parameter, value in reason.parameters.items():
        message.parameters[parameter] = value


def read_reason(message: behaviour_pb2.Reason) -> Reason:
    """Convert `message` to a `Reason`."""
    return Reason(_CODE_MAPPING.member_by_number[message.code], dict(message.parameters))
