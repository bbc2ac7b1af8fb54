"""Extraction of the visible content of HTML fragments in Wikimedia Commons metadata."""

import re
from html.parser import HTMLParser
from typing import NamedTuple

_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_HIDDEN_TAGS = frozenset({"style", "script"})
# These have no end tag, so they cannot open a hidden subtree.
_VOID_TAGS = frozenset({"br", "hr", "img", "link", "meta", "wbr"})
_WORD_BREAK_TAGS = frozenset({"br", "hr", "p", "div", "li", "dt", "dd", "td", "th"})


class VisibleContent(NamedTuple):
    text: str
    # The `datetime` attributes of the visible `<time>` elements.
    datetimes: list[str]


def parse_visible_content(markup: str) -> VisibleContent:
    """Return what a browser renders of the HTML fragment `markup`, with whitespace collapsed."""
    parser = _VisibleContentParser()
    parser.feed(markup)
    parser.close()
    return VisibleContent(" ".join("".join(parser.chunks).split()), parser.datetimes)


class _VisibleContentParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.chunks: list[str] = []
        self.datetimes: list[str] = []
        # The tag of the outermost hidden element, and how many elements with that tag are open.
        self._hidden_tag, self._hidden_depth = "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if self._hidden_depth:
            self._hidden_depth += tag == self._hidden_tag
        elif tag not in _VOID_TAGS and (
            tag in _HIDDEN_TAGS
            or "hidden" in attributes
            or _HIDDEN_STYLE.search(attributes.get("style") or "")
        ):
            self._hidden_tag, self._hidden_depth = tag, 1
        elif tag in _WORD_BREAK_TAGS:
            self.chunks.append(" ")
        elif tag == "time":
            self.datetimes.append(attributes.get("datetime") or "")

    def handle_endtag(self, tag: str) -> None:
        if self._hidden_depth:
            self._hidden_depth -= tag == self._hidden_tag
        elif tag in _WORD_BREAK_TAGS:
            self.chunks.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden_depth:
            self.chunks.append(data)
