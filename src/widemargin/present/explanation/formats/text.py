"""A document for the terminal."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len

from widemargin.exact.notation import to_text
from widemargin.present.explanation.formats import document as doc

WIDTH = 88
# Holds a short formula together while a paragraph is wrapped. `printable` keeps it out of names.
_TIE = "\0"


def write_text(blocks: Iterable[doc.Block], width: int = WIDTH) -> str:
    parts = ("\n".join(map(str.rstrip, _lines(block, width))) for block in blocks)
    return "\n\n".join(filter(None, parts)) + "\n"


def _lines(block: doc.Block, width: int) -> Iterator[str]:
    match block:
        case doc.Heading(text, level):
            yield from (text, ("=" if level == 1 else "-") * len(text))
        case doc.Paragraph(line):
            yield from _wrapped(line, width, "")
        case doc.Formulas(rows):
            room = max(len(formula) for formula, _ in rows)
            for formula, remark in rows:
                if remark:
                    yield f"    {to_text(formula):{room}}    {_plain(remark)}"
                else:
                    yield from _wrapped(doc.math(formula), width, "    ", 4)
        case doc.Facts(rows):
            room = max(len(label) for label, _ in rows) + 2
            for label, line in rows:
                yield from _wrapped(line, width, label.ljust(room))
        case doc.Table():
            yield from _table(block)


def _plain(line: doc.Line) -> str:
    return "".join(to_text(s.formula) if isinstance(s, doc.Math) else s for s in line)


def _wrapped(line: doc.Line, width: int, first: str, hang: int = 0) -> list[str]:
    def tied(span: str | doc.Math) -> str:
        text = _plain((span,))
        if isinstance(span, str):
            return text
        short = len(text) <= min(48, width - len(first))
        return re.sub(" " if short else "(?<=[=+−≈]) ", _TIE, text)

    lines = textwrap.wrap(
        "".join(map(tied, line)),
        width,
        initial_indent=first,
        subsequent_indent=" " * (len(first) + hang),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [text.replace(_TIE, " ") for text in lines]


def _table(table: doc.Table) -> Iterator[str]:
    body = [[_plain(cell) for cell in row] for row in table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*body, strict=True)]
    # A title in words goes on several lines if that keeps its column narrow.
    titles = [
        textwrap.wrap(_plain(title), max(width, 8), break_long_words=False)
        if all(isinstance(span, str) for span in title)
        else [_plain(title)]
        for title, width in zip(table.header, widths, strict=True)
    ]
    widths = [max([w, *map(cell_len, title)]) for w, title in zip(widths, titles, strict=True)]

    def row(cells: Sequence[str]) -> str:
        padded = []
        for cell, width, side in zip(cells, widths, table.align, strict=True):
            gap = " " * (width - cell_len(cell))
            padded.append(cell + gap if side == "l" else gap + cell)
        return "  ".join(padded)

    yield from map(row, reversed(list(zip_longest(*map(reversed, titles), fillvalue=""))))
    yield row(["-" * width for width in widths])
    yield from map(row, body)
