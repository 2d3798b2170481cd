"""Points and lines as people type them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from widemargin.core.errors import InputError, quoted
from widemargin.exact.expression import parse_expressions
from widemargin.exact.numbers import PLAIN_SIGNS, Vector, to_fraction
from widemargin.exact.problem import Problem
from widemargin.exact.variables import typed_names

EXAMPLE = '"+(2,0), -(-1,1)"'

_POINT = re.compile(r"\(([^()]*)\)")
_GAP = " \t\r\n,;|"


@dataclass(frozen=True)
class TypedPoints:
    points: list[Vector]
    labels: list[str]
    names: list[str] | None


def parse_labelled_points(text: str) -> TypedPoints:
    """Read "+(2,0), -(-1,1)", "A (2,0) +, B (-1,1) -", or "(-1,1) | (2,0)", negatives first."""
    text = _round_brackets(text)
    if "|" in text and not re.search(r"[-+]\s*\(|\)\s*[-+]", text.translate(PLAIN_SIGNS)):
        if len(sides := text.split("|")) != 2:
            raise InputError('the points have more than one "|"; it goes between the two classes')
        rows = [
            (name, point, sign)
            for sign, side in zip("−+", sides, strict=True)
            for name, point in _named_points(side, "the points")
        ]
    else:
        rows = list(_signed_points(text))
    if not rows:
        raise InputError(f"no points were given; type them like {EXAMPLE}")
    names, points, labels = map(list, zip(*rows, strict=True))
    for number, point in enumerate(points, 1):
        of_width(point, len(points[0]), f"point {number}", "point 1")
    numbered = [name or str(number) for number, name in enumerate(names, 1)]
    return TypedPoints(points, labels, numbered if any(names) else None)


def parse_points(text: str, width: int, place: str) -> list[Vector]:
    """Read "(1,2), (3,4)". Brackets may be left off a single point, or in one dimension."""
    text = _round_brackets(text)
    points = [point for _, point in _named_points(text, place)]
    if "(" not in text and width > 1:
        points = [tuple(value for (value,) in points)]
    return [of_width(point, width, f"{place} {quoted(text)}") for point in points or [()]]


def of_width(point: Vector, width: int, place: str, model: str = "the data") -> Vector:
    if len(point) != width:
        count = f"{len(point)} coordinate{'s' * (len(point) != 1)}"
        raise InputError(f"{place} has {count}, but {model} has {width}")
    return point


def parse_line(text: str, problem: Problem) -> tuple[Vector, Fraction]:
    """The w and b of an equation such as "y = 3x - 1", with everything moved to the left."""
    names = typed_names(problem.variables, problem.columns)
    sides = parse_expressions(text, "=", names, problem.variables, "the line")
    if len(sides) > 2:
        raise InputError(f"the line {quoted(text)} has more than one equals sign")
    if any(side.degree > 1 for side in sides):
        raise InputError(f"the line {quoted(text)} is not straight; write it like 3x - y = 1")
    if any(side.radicand != 1 for side in sides):
        raise InputError(f"the line {quoted(text)} has a square root; use fractions or decimals")

    def at(*point: Fraction) -> Fraction:
        try:
            return sides[0].value(point) - sum(side.value(point) for side in sides[1:])
        except ZeroDivisionError:
            raise InputError(f"the line {quoted(text)} divides by zero") from None

    zeros = [Fraction(0)] * len(problem.variables)
    b = at(*zeros)
    return tuple(at(*zeros[:j], Fraction(1), *zeros[j + 1 :]) - b for j in range(len(zeros))), b


def _round_brackets(text: str) -> str:
    """Square brackets hold the points, unless round ones do. Then they are part of a name."""
    return text if "(" in text else text.replace("[", "(").replace("]", ")")


def _named_points(text: str, place: str) -> Iterator[tuple[str, Vector]]:
    if "(" not in text:
        if text.strip(_GAP):
            yield from (("", (v,)) for v in _coordinates(text.strip(_GAP), place))
        return
    pieces = _pieces(text, place)
    if pieces[-1].strip(_GAP):
        raise InputError(f"{place}: {quoted(pieces[-1].strip(_GAP))} is not a point in brackets")
    for before, inside in zip(pieces[::2], pieces[1::2], strict=False):
        yield _name(before, place), _coordinates(inside, place)


def _signed_points(text: str) -> Iterator[tuple[str, Vector, str]]:
    pieces = _pieces(text, "the points")
    # The first point decides whether signs go before the brackets or after them.
    leading = pieces[0].translate(PLAIN_SIGNS).rstrip().endswith(("+", "-"))
    for k in range(1, len(pieces), 2):
        side = k - 1 if leading else k + 1
        rest = pieces[side].rstrip() if leading else pieces[side].lstrip(" :")
        sign = (rest[-1:] if leading else rest[:1]).translate(PLAIN_SIGNS)
        if sign not in ("+", "-"):
            raise InputError(
                f"point {k // 2 + 1}, {quoted(f'({pieces[k]})')}, has no class. "
                f"Put + or - before each point, as in {EXAMPLE}"
            )
        pieces[side] = rest[:-1] if leading else re.sub(r"^1(?![^,;\s])", "", rest[1:])
        yield (
            _name(pieces[k - 1], "the points"),
            _coordinates(pieces[k], "the points"),
            sign.replace("-", "−"),
        )
    if left := pieces[-1].strip(_GAP):
        raise InputError(f"{quoted(left)} is not a point; type points like {EXAMPLE}")


def _pieces(text: str, place: str) -> list[str]:
    """The text outside brackets and inside them, alternately."""
    if text.count("(") == text.count(")") and re.search(r"\([^)]*\(", text):
        raise InputError(
            f"there are brackets inside brackets in {place}. A point holds only numbers such as "
            f"2, 0.5 or 1/3, as in {EXAMPLE}"
        )
    pieces = _POINT.split(text)
    for outside in pieces[::2]:
        if "(" in outside or ")" in outside:
            raise InputError(f"{place}: a bracket in {quoted(outside.strip(_GAP))} has no partner")
    return pieces


def _name(text: str, place: str) -> str:
    name = text.lstrip(_GAP).rstrip(" \t\r\n:=")
    if re.search("[,;|]|^[-+]$", name.translate(PLAIN_SIGNS)):
        raise InputError(f"{place}: {quoted(name)} is neither a point nor a point's name")
    return name


def _coordinates(text: str, place: str) -> Vector:
    if "," in text and ";" in text:
        # "1,5; 2" is two numbers where the comma is the decimal mark, and never three.
        raise InputError(
            f"{place}: {quoted(text)} has both commas and semicolons. Write a decimal with a "
            "point, and each point in its own brackets, as in (1.5, 2)"
        )
    cells = re.split("[,;]", text)
    place = f"in {place}, a value" + f" of {quoted(text)}" * (len(cells) > 1)
    return tuple(to_fraction(cell.strip(), place) for cell in cells)
