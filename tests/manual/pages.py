"""The manual's pages, and what is in them."""

from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src" / "widemargin"
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


class Sample(NamedTuple):
    language: str
    code: str
    page: Path
    # The lines of the page that come before the code.
    line: int


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def samples(page):
    """An indented block counts too, as a sample with no language."""
    return [
        Sample(token.info.strip(), token.content, page, token.map[0] + 1)
        for token in tokens(page)
        if token.type in ("fence", "code_block")
    ]


def inline(page, kind):
    return [part for token in tokens(page) for part in token.children or () if part.type == kind]


def name_of(page):
    return page.relative_to(ROOT).as_posix()
