"""A parser for the arithmetic typed in a line or a feature map. Nothing is run as Python.

sum     = product {("+" | "-") product}
product = power {["*" | "/"] power}
power   = {"+" | "-"} atom ["^" whole number]
atom    = number | variable | "(" sum ")" | "|" sum "|" | "abs" atom | ("sqrt" | "√") atom
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from widemargin.core.errors import InputError, quoted
from widemargin.exact import notation
from widemargin.exact.numbers import DECIMAL, PLAIN_SIGNS, to_fraction

MAX_LENGTH = 5000
MAX_NESTING = 30
# The most numbers and variables that one term may multiply together, counting powers.
MAX_FACTORS = 40

_SPELLINGS = {"**": "^", "·": "*", "×": "*", "⋅": "*", "√": "sqrt", "==": "="}


@dataclass(frozen=True)
class Expression:
    """The function √radicand × value(point). The formula leaves the root out."""

    formula: str
    value: Callable[[Sequence[Any]], Any]
    # As a polynomial; infinite for anything else.
    degree: float
    factors: int = 1
    radicand: Fraction = Fraction(1)


def parse_expressions(
    text: str, separator: str, names: Mapping[str, int], variables: Sequence[str], place: str
) -> list[Expression]:
    """Read separated expressions. `names` gives the column of each name that may be typed."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"{place} is longer than the limit of {MAX_LENGTH:,} characters")
    parser = _Parser(text, names, variables, place)
    found = [parser.sum()]
    while parser.take(separator):
        found.append(parser.sum())
    if parser.next:
        raise parser.unexpected()
    return found


class _Parser:
    def __init__(
        self, text: str, names: Mapping[str, int], variables: Sequence[str], place: str
    ) -> None:
        self.text, self.names, self.variables, self.place = text, names, variables, place
        words = sorted([*names, *_SPELLINGS, "abs", "sqrt"], key=len, reverse=True)
        pattern = "|".join([DECIMAL, *map(re.escape, words), r"[⁰¹²³⁴-⁹]+|\w+|\S"])
        self.tokens: list[tuple[str, int]] = []
        for match in re.finditer(pattern, text.translate(PLAIN_SIGNS)):
            token = _SPELLINGS.get(match[0], match[0])
            if token[0] in "⁰¹²³⁴⁵⁶⁷⁸⁹":
                self.tokens.append(("^", match.start()))
                token = token.translate(notation.UNSCRIPT)
            self.tokens.append((token, match.start()))
        self.tokens.append(("", len(text)))
        self.position = 0
        self.open: list[str] = []

    @property
    def next(self) -> str:
        return self.tokens[self.position][0]

    def take(self, *choices: str) -> str:
        token = self.next if self.next in choices else ""
        self.position += bool(token)
        return token

    def error(self, cause: str) -> InputError:
        column = self.tokens[self.position][1] + 1
        return InputError(f"{self.place} {quoted(self.text)}, at character {column}: {cause}")

    def unexpected(self) -> InputError:
        if not self.next:
            return self.error("it ends too early")
        known = notation.to_ascii(", ".join(self.variables[:8]))
        hint = f" The variables are {known}." if self.next[0].isalnum() else ""
        return self.error(f"{quoted(self.next)} is not understood here.{hint}")

    def sum(self) -> Expression:
        terms = [self.product()]
        while self.next in ("+", "-"):
            terms.append(self.product())
        if len(terms) == 1:
            return terms[0]
        if any(term.radicand != 1 for term in terms):
            raise self.error("a square root may multiply a whole feature, but not part of a sum")
        return Expression(
            notation.combination((1, term.formula) for term in terms),
            lambda x: sum(term.value(x) for term in terms),
            max(term.degree for term in terms),
            max(term.factors for term in terms),
        )

    def product(self) -> Expression:
        result = self.power()
        while True:
            operator = self.take("*", "/")
            # Juxtaposition multiplies, as in 3x or 2(x + 1), but "x 2" is more likely a slip.
            starts_factor = self.next in self.names or self.next in ("(", "abs", "sqrt")
            if not (operator or starts_factor or (self.next == "|" and self.open[-1:] != ["|"])):
                return result
            right = self.power()
            result = _quotient(result, right) if operator == "/" else _product(result, right)
            self.limit(result.factors)

    def power(self) -> Expression:
        negative = False
        while sign := self.take("+", "-"):
            negative ^= sign == "-"
        result = self.atom()
        if self.take("^"):
            if not re.fullmatch("[0-9]{1,9}", self.next):
                raise self.error(f"a power must be a whole number from 0 to {MAX_FACTORS}")
            self.limit(result.factors * int(self.next))
            result = _power(result, int(self.take(self.next)))
        return _negated(result) if negative else result

    def atom(self) -> Expression:
        if self.next in self.names:
            column = self.names[self.take(self.next)]
            return Expression(self.variables[column], lambda x: x[column], 1)
        if re.fullmatch(DECIMAL, self.next):
            value = to_fraction(self.take(self.next), f"a number in {self.place}")
            return Expression(notation.coordinate(value), lambda x: value, 0)
        if not (opener := self.take("(", "|", "abs", "sqrt")):
            raise self.unexpected()
        if len(self.open) == MAX_NESTING:
            raise self.error(f"brackets are nested more than {MAX_NESTING} deep")
        self.open.append(opener)
        inner = self.sum() if opener in "(|" else self.atom()
        if opener in "(|" and not self.take(")" if opener == "(" else "|"):
            raise self.unexpected()
        self.open.pop()
        if opener == "sqrt":
            return self.square_root(inner)
        return inner if opener == "(" else _absolute(inner)

    def square_root(self, inner: Expression) -> Expression:
        try:
            value = inner.value([Fraction(0)] * len(self.variables)) * (inner.degree == 0)
        except ZeroDivisionError:
            value = Fraction(0)
        if value <= 0 or inner.radicand != 1 or not notation.is_readable(value):
            raise self.error("only the root of a small positive number is exact, as in sqrt(2)*x")
        outside, inside = notation.split_root(value)
        return Expression(notation.number(outside), lambda x: outside, 0, 1, Fraction(inside))

    def limit(self, factors: int) -> None:
        if factors > MAX_FACTORS:
            raise self.error(f"a term multiplies more than the limit of {MAX_FACTORS} factors")


def _leading(formula: str) -> str:
    """As the first factor, a formula needs brackets only if it is a sum."""
    return notation.grouped(formula) if " " in formula else formula


def _product(a: Expression, b: Expression) -> Expression:
    if "1" in (a.formula, b.formula):
        formula = b.formula if a.formula == "1" else a.formula
    else:
        left = _leading(a.formula)
        formula = left + ("·" if "/" in left else "") + notation.factor(b.formula)
    return Expression(
        formula,
        lambda x: a.value(x) * b.value(x),
        a.degree + b.degree,
        a.factors + b.factors,
        a.radicand * b.radicand,
    )


def _quotient(a: Expression, b: Expression) -> Expression:
    below = b.formula if _is_single(b.formula) else f"({b.formula})"
    return Expression(
        a.formula if below == "1" else f"{_leading(a.formula)}/{below}",
        lambda x: a.value(x) / b.value(x),
        a.degree if b.degree == 0 else math.inf,
        a.factors + b.factors,
        a.radicand / b.radicand,
    )


def _power(a: Expression, exponent: int) -> Expression:
    base = a.formula if _is_single(a.formula) else f"({a.formula})"
    return Expression(
        base + notation.superscript(exponent),
        lambda x: a.value(x) ** exponent,
        a.degree * exponent if exponent else 0,
        a.factors * max(1, exponent),
        a.radicand**exponent,
    )


def _negated(a: Expression) -> Expression:
    return replace(a, formula=f"−{notation.grouped(a.formula)}", value=lambda x: -a.value(x))


def _absolute(a: Expression) -> Expression:
    degree = math.inf if a.degree else 0
    return replace(a, formula=f"|{a.formula}|", value=lambda x: abs(a.value(x)), degree=degree)


def _is_single(formula: str) -> bool:
    return re.fullmatch(r"[0-9.]+|[a-z][₀-₉]*", formula) is not None
