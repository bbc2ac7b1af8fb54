"""Lists the documentation pages, and extracts their code blocks and links."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "examples/*.md")
    for path in sorted(ROOT.glob(pattern))
]
NOT_RUN_MARKER = re.compile(r"<!-- not run: (\S.*?) -->\s*", re.DOTALL)


@dataclass(frozen=True)
class CodeBlock:
    line: int
    language: str
    text: str
    # The reason in the block's "not run" marker, if it has one.
    not_run: str | None


@cache
def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def parse_markdown(markdown):
    return MarkdownIt().enable("table").parse(markdown)


def list_code_blocks(markdown):
    """Return the fenced and indented code blocks of `markdown`. The latter have no language."""
    code_blocks = []
    for previous, token in pairwise([None, *parse_markdown(markdown)]):
        if token.type in ("fence", "code_block"):
            marker = (
                previous
                and previous.type == "html_block"
                and NOT_RUN_MARKER.fullmatch(previous.content)
            )
            reason = marker[1] if marker else None
            code_blocks.append(CodeBlock(token.map[0] + 1, token.info, token.content, reason))
    return code_blocks


def list_inline_tokens(markdown, *kinds):
    return [
        span
        for token in parse_markdown(markdown)
        for span in token.children or ()
        if span.type in kinds
    ]


def list_anchors(markdown):
    """Return the anchors that GitHub generates for the headings of `markdown`."""
    return {
        re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-")
        for opening, title in pairwise(parse_markdown(markdown))
        if opening.type == "heading_open"
    }


def split_commands(script):
    """Return the lines of `script`, with continuation lines joined and comments removed."""
    lines = re.sub(r"\\\n\s*", "", script).splitlines()
    return [re.sub(r"(^|\s+)# .*", "", line).strip() for line in lines]


def is_install_block(page, block):
    """Return whether `block` installs the project, and so needs its own clone and environment."""
    return page == "README.md" and bool(re.search(r"run\.py|pip install", block.text))
