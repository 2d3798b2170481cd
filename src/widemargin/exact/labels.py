"""Deciding which of two labels is the positive class."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from widemargin.core.errors import InputError, quoted
from widemargin.exact.numbers import PLAIN_SIGNS, is_number, to_fraction


def signs_of(labels: Sequence[Any], positive: Any) -> tuple[tuple[int, ...], tuple[str, str]]:
    """Each label as −1 or +1, and the names of the negative and the positive class."""
    texts = [str(label).strip() for label in labels]
    meanings = {text: _meaning(text) for text in dict.fromkeys(texts)}
    for text in meanings:
        if text in ("", "nan", "<NA>") or (text == "None" and labels[texts.index(text)] is None):
            raise InputError(f"y[{texts.index(text)}] is missing; every row needs a class")
    names: dict[Fraction | str, str] = {}
    for text, meaning in meanings.items():
        names.setdefault(meaning, text)
    listed = ", ".join(map(quoted, list(names.values())[:5])) + ", …" * (len(names) > 5)
    if len(names) == 1:
        raise InputError(f"every row has the class {listed}; a boundary needs two classes")
    if len(names) > 2:
        raise InputError(
            f"there are {len(names):,} classes ({listed}), but an exact solution needs two. "
            "Check which column holds the class, or use `widemargin fit` or SVC for more."
        )
    if positive is not None:
        chosen = _meaning(str(positive).strip())
        if chosen not in names:
            raise InputError(f"positive is {quoted(positive)}, but the classes are {listed}")
    elif marked := [m for text, m in meanings.items() if text in ("+", "+1", "＋")]:
        chosen = marked[0]
    elif all(isinstance(meaning, Fraction) for meaning in names):
        chosen = max(names)
    else:
        chosen = max(names, key=lambda meaning: (meaning != "-", names[meaning]))
    sign = {text: 1 if meaning == chosen else -1 for text, meaning in meanings.items()}
    positive_name = names.pop(chosen)
    return tuple(sign[text] for text in texts), (names.popitem()[1], positive_name)


def _meaning(text: str) -> Fraction | str:
    """1, +1 and 1.0 are one class, and so are the hyphen and the minus sign."""
    return to_fraction(text, "a class label") if is_number(text) else text.translate(PLAIN_SIGNS)
