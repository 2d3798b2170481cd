"""How exact quantities are written.

A formula is one line of Unicode, such as "|𝐰|² = 2/5". It is the single source of the plain text
and of the LaTeX. The brackets ⟮ ⟯ group a numerator, denominator or radicand: text shows them as
ordinary brackets, and typesetting drops them. A user's own text never goes into a formula.
"""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, ROUND_DOWN, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

from flint import fmpq, fmpz

# A fraction with a longer numerator or denominator is unreadable, so its decimal is shown.
READABLE = 10**7
# Vectors and sums with more terms than this are cut short.
MAX_TERMS = 30

_SUPER, _SUB = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖ₊₋"
_RAISE = str.maketrans("0123456789-", _SUPER)
_LOWER = str.maketrans("0123456789", _SUB[:10])
UNSCRIPT = str.maketrans(_SUPER + _SUB, "0123456789-0123456789ijk+-")
_TEXT = str.maketrans({"⟮": "(", "⟯": ")", "𝐰": "w", "𝐱": "x", "𝐳": "z"})


def superscript(n: int) -> str:
    return str(n).translate(_RAISE)


def subscript(n: int) -> str:
    return str(n).translate(_LOWER)


def in_full(value: Fraction) -> str:
    """The fraction in ASCII, at any length. Python's own str stops at 4,300 digits."""
    return str(fmpq(value.numerator, value.denominator))


def is_readable(*values: Fraction) -> bool:
    return all(abs(v.numerator) < READABLE and v.denominator < READABLE for v in values)


def number(value: Fraction | int) -> str:
    """A fraction, or where that is too long, its first digits and "…"."""
    value = Fraction(value)
    if is_readable(value):
        return str(value).replace("-", "−")
    return _finite_decimal(value) or _written(_decimal(value, 6, ROUND_DOWN), "…")


def coordinate(value: Fraction | int) -> str:
    """An input, which was most likely typed as a decimal if it is one."""
    return _finite_decimal(Fraction(value)) or number(value)


def vector(values: Sequence[Fraction]) -> str:
    return bracketed([number(v) for v in values[: MAX_TERMS + 1]])


def point(values: Sequence[Fraction]) -> str:
    return bracketed([coordinate(v) for v in values[: MAX_TERMS + 1]])


def rooted_vector(values: Sequence[Fraction], radicands: Sequence[Fraction]) -> str:
    """The vector of each value times the root of its radicand."""
    pairs = zip(values[: MAX_TERMS + 1], radicands, strict=False)
    return bracketed([number(v) if r == 1 else "−" * (v < 0) + root(v * v * r) for v, r in pairs])


def times_root(value: Fraction | int, radicand: Fraction, name: str) -> tuple[Fraction, str]:
    """value × √radicand × name, as a term for `combination`."""
    if not value or radicand == 1:
        return Fraction(value), name
    size = root(value**2 * radicand)
    return Fraction(1 if value > 0 else -1), times(size, name)


def times(size: str, name: str) -> str:
    """A positive number, already written, in front of a name."""
    if not name or size == "1":
        return name or size
    if "/" in size:
        return f"⟮{size}⟯{factor(name)}"
    # Without the dot, √2xy could be read as one root.
    return size + "·" * ("√" in size) + factor(name)


def surd(square: Fraction) -> str | None:
    """√square in lowest terms, or None if that is too long to read."""
    if square.numerator * square.denominator >= READABLE**4:
        return None
    outside, inside = split_root(square)
    if not is_readable(outside, Fraction(inside)):
        return None
    if inside == 1:
        return number(outside)
    top = f"{outside.numerator if outside.numerator > 1 else ''}√{inside}"
    return top if outside.denominator == 1 else f"{top}/{outside.denominator}"


def split_root(square: Fraction) -> tuple[Fraction, int]:
    """The r and the square-free n for which √square = r√n."""
    if square == 0:
        return Fraction(0), 1
    factors = fmpz(square.numerator * square.denominator).factor()
    outside = math.prod(int(prime) ** (power // 2) for prime, power in factors)
    inside = math.prod(int(prime) for prime, power in factors if power % 2)
    return Fraction(outside, square.denominator), inside


def root(square: Fraction) -> str:
    """√square as a surd, or else as its first digits."""
    return surd(square) or _written(_context(6, ROUND_DOWN).plus(_root(square)), "…")


def length(square: Fraction) -> str:
    """√square as a surd beside its decimal: √10/2 ≈ 1.5811."""
    exact, value = surd(square), _root(square)
    if exact is None or exact.isdigit():
        return root(square)
    rounded = _context(max(4, value.adjusted() + 5), ROUND_HALF_EVEN).plus(value)
    if Fraction(rounded) ** 2 == square:
        return f"{exact} = {_written(rounded.normalize())}"
    return f"{exact} ≈ {_written(rounded)}"


def percent(square: Fraction) -> str:
    """√square as a percentage, rounded down so that only 1 shows as 100%."""
    return f"{math.isqrt(math.floor(square * 10**6)) / 10:g}%"


def combination(terms: Iterable[tuple[Fraction | int, str]]) -> str:
    """Σ coefficient × name, such as "3x − y − 1". The constant's name is ""."""
    kept = [(Fraction(c), name) for c, name in terms if c]
    if len(kept) > MAX_TERMS:
        return f"{combination(kept[: MAX_TERMS - 1])} + ⋯ {_signed_term(*kept[-1])}"
    text = " ".join(_signed_term(c, name) for c, name in kept) or "+ 0"
    return text[2:] if text[0] == "+" else "−" + text[2:]


def affine(w: Sequence[Fraction], b: Fraction, names: Sequence[str]) -> str:
    return combination([*zip(w, names, strict=True), (b, "")])


def whole_scale(values: Sequence[Fraction], any_length: bool = False) -> Fraction:
    """The positive factor that makes these the smallest whole numbers, or 1 if those are long."""
    scale = Fraction(
        math.lcm(*(v.denominator for v in values)), math.gcd(*(v.numerator for v in values))
    )
    return scale if any_length or all(is_readable(scale * v) for v in values) else Fraction(1)


def equation(w: Sequence[Fraction], b: Fraction, names: Sequence[str], level: str = "0") -> str:
    """w·x + b = level, in smallest whole numbers if they are short. Levels: 0, 1, −1 and ±1."""
    scale = whole_scale([*w, b, Fraction(level != "0")])
    side = level if level == "0" else level[:-1] + number(scale)
    return f"{affine([scale * v for v in w], scale * b, names)} = {side}"


def boundary(w: Sequence[Fraction], b: Fraction, names: Sequence[str]) -> str:
    """The same at level 0, but solved for the variable if there is only one: x = 0.5."""
    used = [k for k, value in enumerate(w) if value]
    if len(used) > 1:
        return equation(w, b, names)
    return f"{names[used[0]]} = {coordinate(-b / w[used[0]])}"


def factor(name: str) -> str:
    """The name, in brackets if a coefficient in front of it would otherwise change its meaning."""
    return f"({name})" if re.search(r"^[0-9−]|[ /]", name) else name


def grouped(formula: str) -> str:
    """The formula, in brackets if it is a sum or has a sign."""
    outside_bars = re.sub(r"^\|[^|]*\|$", "", formula)
    return f"({formula})" if " " in outside_bars or formula.startswith("−") else formula


def to_text(formula: str) -> str:
    return formula.translate(_TEXT)


def to_ascii(formula: str) -> str:
    """The formula as it would be typed."""
    text = re.sub(f"[{_SUPER}]+", r"^\g<0>", to_text(formula)).translate(UNSCRIPT)
    return text.translate(str.maketrans({"−": "-", "·": "*", "φ": "phi"}))


LATEX_SYMBOLS = {
    "−": "-",
    "½": r"\frac{1}{2}",
    "′": "'",
    "⟮": "(",
    "⟯": ")",
    "𝐰": r"\mathbf{w}",
    "𝐱": r"\mathbf{x}",
    "𝐳": r"\mathbf{z}",
    **{
        symbol: f"\\{name} "
        for symbol, name in {
            "α": "alpha", "ξ": "xi", "μ": "mu", "φ": "phi", "Σ": "sum", "∂": "partial",
            "·": "cdot", "×": "times", "±": "pm", "≈": "approx", "≤": "le", "≥": "ge",
            "…": "ldots", "⋯": "cdots", "⇒": "Rightarrow", "|": "vert",
        }.items()
    },
}  # fmt: skip
_TO_LATEX = str.maketrans(LATEX_SYMBOLS)
_PART = r"⟮[^⟮⟯]*⟯|\|[^|]*\||[0-9]*\\sqrt\{[^{}]*\}|[0-9]+|∂[^ /]+|𝐰|\bd\b"


def to_latex(formula: str) -> str:
    def bare(part: str) -> str:
        return part.removeprefix("⟮").removesuffix("⟯")

    text = re.sub(r"√(⟮[^⟮⟯]*⟯|[0-9]+)", lambda m: rf"\sqrt{{{bare(m[1])}}}", formula)
    text = re.sub(
        rf"(?<![0-9./])({_PART})/({_PART})(?![0-9.{_SUPER}])",
        lambda m: rf"\frac{{{bare(m[1])}}}{{{bare(m[2])}}}",
        text,
    )
    text = re.sub(r"⟮(\\frac[^⟮⟯]*)⟯", r"\1", text)
    text = re.sub(f"[{_SUPER}]+", lambda m: f"^{{{m[0].translate(UNSCRIPT)}}}", text)
    text = re.sub(f"[{_SUB}]+", lambda m: f"_{{{m[0].translate(UNSCRIPT)}}}", text)
    return re.sub(" +", " ", text.translate(_TO_LATEX)).strip()


def _signed_term(coefficient: Fraction, name: str) -> str:
    if coefficient == 1 and name.startswith("−"):
        return f"− {name[1:]}"
    if coefficient == -1:
        name = grouped(name)
    return f"{'+' if coefficient > 0 else '−'} {times(number(abs(coefficient)), name)}"


def bracketed(parts: list[str]) -> str:
    if len(parts) > MAX_TERMS:
        parts = [*parts[:MAX_TERMS], "…"]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"


def _context(digits: int, rounding: str) -> Context:
    return Context(digits, rounding, MIN_EMIN, MAX_EMAX, traps=[])


def _decimal(value: Fraction, digits: int, rounding: str) -> Decimal:
    return _context(digits, rounding).divide(Decimal(value.numerator), Decimal(value.denominator))


def _root(square: Fraction) -> Decimal:
    return _decimal(square, 40, ROUND_DOWN).sqrt(_context(30, ROUND_HALF_EVEN))


def _finite_decimal(value: Fraction) -> str | None:
    """The decimal, if it ends within the 17 digits that a float can have."""
    decimal = _decimal(value, 17, ROUND_DOWN).normalize(_context(17, ROUND_DOWN))
    return _written(decimal) if Fraction(decimal) == value else None


def _written(value: Decimal, tail: str = "") -> str:
    sign, digits, _ = value.as_tuple()
    # Cut digits may not be padded with zeros, which would claim that they are known.
    if -5 <= value.adjusted() < (len(digits) if tail else 12):
        return f"{value:f}{tail}".replace("-", "−")
    mantissa = Decimal((sign, digits, 1 - len(digits)))
    return f"{_written(mantissa, tail)}×10{superscript(value.adjusted())}"
