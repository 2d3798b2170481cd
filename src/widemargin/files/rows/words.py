"""Which cells are the same label or category."""

import unicodedata
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.numerals import plain_decimal

# Letter case tells codes of up to this length apart, as in the genotypes AA, Aa and aa.
CODE_LENGTH = 2
# A column of only these holds answers, and not codes.
_INITIALS = ({"", "y", "n"}, {"", "t", "f"}, {"", "m", "f"})


def folded(text: str) -> str:
    """The same for any spacing or Unicode form, and for a word in any case or with a full stop."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    word = text.removesuffix(".").casefold()
    return word if len(word) > CODE_LENGTH or word == "no" else text


def word_key(texts: list[str]) -> Callable[[str], str]:
    """What makes two of a column's texts the same."""
    are_initials = any({text.casefold() for text in texts} <= pair for pair in _INITIALS)
    return str.casefold if are_initials else folded


def label_number(text: str) -> float | None:
    """The labels 1, +1 and 1.0 are one number. Those that a float could merge are none."""
    spelling = plain_decimal(text, "point") if set(text) <= set("0123456789+-−.eE") else None
    return float(spelling) if spelling and abs(float(spelling)) < 2**53 else None


@dataclass(frozen=True, eq=False)
class Grouping:
    # In order, each group's key and its commonest spelling.
    keys: list[Any]
    spellings: list[str]
    # Each row's group.
    codes: Array
    # The spellings that were read as another.
    merged: dict[str, str]


def group(texts: list[str], codes: Array, key: Callable[[str], Any]) -> Grouping:
    """Join the `texts` that have one key. `codes` is each row's place among them."""
    keys = list(map(key, texts))
    rarest_first = np.argsort(-np.bincount(codes, minlength=len(texts)), kind="stable")[::-1]
    spelling = {keys[t]: texts[t] for t in rarest_first.tolist()}
    order = sorted(spelling)
    place = {k: number for number, k in enumerate(order)}
    return Grouping(
        keys=order,
        spellings=[spelling[k] for k in order],
        codes=np.array([place[k] for k in keys])[codes],
        merged={
            text: spelling[k] for text, k in zip(texts, keys, strict=True) if text != spelling[k]
        },
    )


class Vocabulary:
    """Finds a new file's spellings among a model's labels or categories."""

    def __init__(self, known: Sequence[str]) -> None:
        self._readings: list[tuple[Callable[[str], Hashable], dict[Hashable, int]]] = []
        for key in (str, folded, _loosely):
            places: dict[Hashable, int] = {}
            for place, text in enumerate(known):
                # A spelling that could be either of two is neither.
                places[key(text)] = -1 if key(text) in places else place
            self._readings.append((key, places))

    def find(self, text: str) -> int:
        """The text's place, or −1."""
        for key, places in self._readings:
            if (place := places.get(key(text))) is not None:
                return place
        return -1


def _loosely(text: str) -> Hashable:
    # 1,000 may be a thousand as well as one.
    is_doubtful = "," in text and plain_decimal(text, "point") is not None
    number = None if is_doubtful else label_number(text.replace(",", "."))
    if number is not None:
        return number
    # One program writes True where another writes 1.
    if (truth := {"true": 1.0, "false": 0.0}.get(text.casefold())) is not None:
        return truth
    # pandas reads the word None as a gap.
    return "" if text.casefold() == "none" else folded(text).casefold()
