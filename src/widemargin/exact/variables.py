"""What the columns are called in formulas, and what may be typed for them."""

import re
from collections.abc import Sequence

from widemargin.exact.notation import UNSCRIPT, subscript


def choose_variables(count: int, columns: Sequence[str] | None) -> tuple[str, ...]:
    """The columns' own names if they are x, y, z or x1, x2, …; otherwise those standard names."""
    own = [_as_variable(name) for name in columns or ()]
    if own and all(own) and len(set(own)) == count:
        return tuple(own)
    letters = tuple("xyz"[:count])
    clash = any(name in letters and letters[i] != name for i, name in enumerate(own[:3]))
    if count <= 3 and not clash:
        return letters
    return tuple(f"x{subscript(i + 1)}" for i in range(count))


def typed_names(variables: Sequence[str], columns: Sequence[str] | None) -> dict[str, int]:
    """Each name that a line or a map may use, with its column. Later spellings win a clash."""
    names = {letter: i for i, letter in enumerate("xyz"[: len(variables)]) if len(variables) <= 3}
    for i in range(len(variables)):
        names |= dict.fromkeys([f"x{i + 1}", f"x_{i + 1}", f"x{subscript(i + 1)}"], i)
    for i, name in enumerate(variables):
        digits = name[1:].translate(UNSCRIPT)
        names |= dict.fromkeys([name, name[0] + digits, f"x_{digits}" if digits else name], i)
    names |= {name.upper(): i for name, i in names.items()}
    for i, name in enumerate(columns or ()):
        if name[:1].isalpha() and _as_variable(name) not in variables:
            names[name] = i
    return names


def _as_variable(name: str) -> str:
    match = re.fullmatch(r"([xyz])|x_?([0-9]{1,4})", name.lower().translate(UNSCRIPT))
    return "" if match is None else match[1] or f"x{subscript(int(match[2]))}"
