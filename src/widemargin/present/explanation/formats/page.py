"""A document as HTML that needs nothing else: MathML for formulas, and embedded figures."""

import re
from collections.abc import Iterable

from latex2mathml.converter import convert
from markupsafe import Markup, escape

from widemargin.core.errors import InputError
from widemargin.exact.notation import to_latex
from widemargin.present.explanation.figures.panels import panels_of
from widemargin.present.explanation.formats import document as doc
from widemargin.present.figures.sheet import draw_panels, encoded
from widemargin.present.pages import render, svg_address

# A formula longer than this may not fit across a phone, and MathML never breaks a line itself.
BREAK_ABOVE = 24
_STAND_INS = {"+": "Ж", "−": "Ш", "±": "Ю"}


def write_html(blocks: Iterable[doc.Block], whole_page: bool = True) -> str:
    """A whole page, or a fragment for a notebook."""
    template = "explanation_page.html" if whole_page else "explanation.html"
    named = [(type(block).__name__, block) for block in blocks]
    return render(template, blocks=named, written=_line, mathml=_mathml, image_of=_image)


def _line(line: doc.Line) -> Markup:
    parts, spans = [], list(line)
    while spans:
        span = spans.pop(0)
        if isinstance(span, str):
            parts.append(escape(span))
        elif spans and isinstance(following := spans[0], str) and following[0] in ".,:":
            parts.append(_mathml(span.formula, stop=following[0]))
            spans[0] = following[1:]
        else:
            parts.append(_mathml(span.formula))
    return Markup().join(parts)


def _mathml(formula: str, displayed: bool = False, stop: str = "") -> Markup:
    """`stop` is punctuation that must stay on the formula's last line."""
    *pieces, last = _pieces(formula) if len(formula) > BREAK_ABOVE else [formula]
    style = r"\displaystyle " * displayed

    def typeset(piece: str, tail: str = "") -> str:
        # MathML spaces every sign as a subtraction unless told otherwise, so those with no space
        # after them go through the converter as stand-in letters.
        marked = re.sub(r"[+−±](?=\S)", lambda sign: _STAND_INS[sign[0]], piece)
        mathml = convert(style + to_latex(marked) + tail)
        for sign, letter in _STAND_INS.items():
            mathml = mathml.replace(f"<mi>{letter}</mi>", f'<mo form="prefix">{sign}</mo>')
        return mathml

    # The empty group keeps a piece's last operator spaced as one that has something after it.
    opening = "".join(typeset(piece, "{}") + "<wbr>" for piece in pieces)
    return Markup(f'{opening}<span class="whole">{typeset(last)}{stop}</span>')


def _pieces(formula: str) -> list[str]:
    """Cut after operators and commas, but never inside a fraction, root, bars or short bracket."""
    pieces = [""]
    for part in re.split(r"(?<=[=+−≈⇒,] )", formula):
        last = pieces[-1]
        in_bracket = last.count("(") > last.count(")") and len(last) < BREAK_ABOVE - 6
        if in_bracket or last.count("⟮") > last.count("⟯") or last.count("|") % 2:
            pieces[-1] += part
        else:
            pieces.append(part)
    return list(filter(None, pieces))


def _image(figure: doc.Figure) -> str | None:
    """The figure as an address that holds its own data, or None if it cannot be drawn."""
    try:
        ax = draw_panels(panels_of(figure.subject, figure.view), in_pyplot=False)
        return svg_address(encoded(ax.figure, "svg"))
    except InputError:
        return None
