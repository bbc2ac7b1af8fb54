"""Page tokens, which encode a model version, an offset and a checksum of the filters."""

import base64
import re
import zlib
from dataclasses import dataclass
from typing import Self

from beatenpath.errors import InvalidRequestError
from beatenpath_services.limits import MAX_ITEMS
from beatenpath_services.stubs.v1.city_pb2 import ListCitiesRequest
from beatenpath_services.stubs.v1.landmark_pb2 import ListLandmarksRequest

DEFAULT_PAGE_SIZE = 100
PAGE_TOKEN_PATTERN = re.compile(
    r"(?P<version>[0-9a-f-]*):(?P<offset>[0-9]{1,9}):(?P<filters>[0-9]{1,10})"
)


def make_page_token_error() -> InvalidRequestError:
    """Return the error for a `page_token` that is malformed, expired or for other filters."""
    return InvalidRequestError(
        "page_token", "is invalid, expired or for other filters; omit it to get the first page"
    )


@dataclass(frozen=True, slots=True)
class PageCursor:
    """The model version, row range and filter checksum of a requested page."""

    # Empty on the first page.
    version: str
    row_slice: slice
    filter_checksum: int

    @classmethod
    def from_request(cls, request: ListCitiesRequest | ListLandmarksRequest) -> Self:
        """Parse the `page_size` and `page_token` of `request`.

        Raises:
            InvalidRequestError: If `page_token` is malformed or was issued for other filters.
        """
        page_size = min(request.page_size or DEFAULT_PAGE_SIZE, MAX_ITEMS)
        filter_request = type(request).FromString(request.SerializeToString())
        filter_request.page_size, filter_request.page_token = 0, ""
        filter_checksum = zlib.crc32(filter_request.SerializeToString())
        if not request.page_token:
            return cls("", slice(0, page_size), filter_checksum)
        try:
            token = PAGE_TOKEN_PATTERN.fullmatch(
                base64.urlsafe_b64decode(request.page_token).decode()
            )
        except ValueError:
            token = None
        if token is None or int(token["filters"]) != filter_checksum:
            raise make_page_token_error()
        offset = int(token["offset"])
        return cls(token["version"], slice(offset, offset + page_size), filter_checksum)

    def make_next_token(self, total_count: int, version: str = "") -> str:
        """Return the next page's token for `version`, or "" if no row of `total_count` remains."""
        if self.row_slice.stop >= total_count:
            return ""
        token = f"{version}:{self.row_slice.stop}:{self.filter_checksum}"
        return base64.urlsafe_b64encode(token.encode()).decode()
