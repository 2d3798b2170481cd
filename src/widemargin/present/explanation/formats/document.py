"""A document as plain data, which each output format writes in its own way.

Every `str` in a line is literal text, and each format escapes it. Only `Math` is markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias

from widemargin.exact import notation
from widemargin.exact.audit import Audit
from widemargin.exact.solution import ExactSolution, Overlap
from widemargin.present.printable import printable

Subject: TypeAlias = ExactSolution | Overlap | Audit
View: TypeAlias = Literal["auto", "data", "features", "working"]


@dataclass(frozen=True)
class Math:
    formula: str


Line: TypeAlias = tuple[str | Math, ...]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Formulas:
    """Displayed formulas, each with a remark, which may be empty."""

    rows: Sequence[tuple[str, Line]]


@dataclass(frozen=True)
class Facts:
    rows: Sequence[tuple[str, Line]]


@dataclass(frozen=True)
class Table:
    header: Sequence[Line]
    rows: Sequence[Sequence[Line]]
    # "l" or "r" for each column.
    align: str


@dataclass(frozen=True)
class Figure:
    """Only the page draws these."""

    subject: Subject
    view: View
    caption: str


Block: TypeAlias = Heading | Paragraph | Formulas | Facts | Table | Figure


def line(template: str, *values: str | int | Fraction) -> Line:
    """Fill each {} of a template whose formulas are between $ signs.

    The template is split before it is filled, so a value can never open or close a formula.
    A fraction is a formula wherever it stands.
    """
    spans: list[str | Math] = []
    remaining = iter(values)
    for k, part in enumerate(template.split("$")):
        first, *rest = part.split("{}")
        pieces: list[str | Math] = [first]
        for literal in rest:
            value = next(remaining)
            if isinstance(value, Fraction):
                pieces.append(Math(notation.number(value)))
            else:
                pieces.append(printable(value) if isinstance(value, str) else f"{value:,}")
            pieces.append(literal)
        if k % 2:
            pieces = [Math("".join(p.formula if isinstance(p, Math) else p for p in pieces))]
        spans += filter(None, pieces)
    return tuple(spans)


def say(template: str, *values: str | int | Fraction) -> Paragraph:
    return Paragraph(line(template, *values))


def display(*formulas: str) -> Formulas:
    return Formulas([(formula, ()) for formula in formulas])


def math(value: str | Fraction) -> Line:
    return line("${}$", value)
