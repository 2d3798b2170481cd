"""A document as Markdown, with formulas between dollar signs."""

import re
from collections.abc import Iterable, Sequence

from widemargin.exact.notation import to_latex
from widemargin.present.explanation.formats import document as doc

# Anything that can start inline markup, a table cell, a formula, an emoji or a bare link.
_ACTIVE = re.compile(r"[\\`*_\[\]<>$|&~#@^]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def write_markdown(blocks: Iterable[doc.Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks))) + "\n"


def _block(block: doc.Block) -> str:
    match block:
        case doc.Heading(text, level):
            return f"{'#' * (level + 1)} {_line((text,))}"
        case doc.Paragraph(line):
            return _line(line)
        case doc.Formulas(rows) if any(remark for _, remark in rows):
            return "\n".join(f"- ${to_latex(f)}$ ({_line(remark)})" for f, remark in rows)
        case doc.Formulas(rows):
            return "\n\n".join(f"$$\n{to_latex(formula)}\n$$" for formula, _ in rows)
        case doc.Facts(rows):
            return "\n".join(f"- **{label}:** {_line(line)}" for label, line in rows)
        case doc.Table(header, body, align):
            rule = "|" + "|".join(":--" if side == "l" else "--:" for side in align) + "|"
            return "\n".join([_row(header), rule, *map(_row, body)])
    return ""


def _row(cells: Sequence[doc.Line]) -> str:
    return f"| {' | '.join(map(_line, cells))} |"


def _line(line: doc.Line) -> str:
    return "".join(
        f"${to_latex(s.formula)}$" if isinstance(s, doc.Math) else _ACTIVE.sub(r"\\\g<0>", s)
        for s in line
    )
