"""What the `svm-*` commands share: LIBSVM's style of flags, and its results for a regression."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from cyclopts import Parameter

from widemargin.core.errors import InputError, quoted

# Cyclopts hands these over untouched: `-h` is no call for help, and `-w-1` is a flag.
Words = Annotated[str, Parameter(allow_leading_hyphen=True, show=False)]


class Value(NamedTuple):
    """What follows a flag: `n_words` numbers, or a file's name if there is no `holds`."""

    description: str
    holds: Callable[[float], bool] | None = None
    n_words: int = 1

    def read(self, flag: str, text: str) -> Any:
        if self.holds is None:
            return text
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if math.isnan(number) or not self.holds(number):
            raise InputError(f"{flag} takes {self.description}, not {quoted(text)}.")
        return number


def whole(least: int, most: int) -> Value:
    return Value(
        f"a whole number from {least:,} to {most:,}", lambda x: least <= x <= most and x % 1 == 0
    )


NUMBER = Value("a number", math.isfinite)
SWITCH = Value("0 or 1", lambda x: x in (0, 1))
FILE = Value("a file's name")
NOTHING = Value("nothing", n_words=0)


def read_flags(
    command: str, words: Sequence[str], flags: Mapping[str, Value], files: str
) -> tuple[list[tuple[str, list[Any]]], list[str]]:
    """Each flag with its values, and the other words, which `files` names as in a usage line.

    A key such as "-w*" stands for the flags that start that way.
    """
    found, names, remaining = [], [], iter(words)
    for word in remaining:
        if not word.startswith("-") or word == "-":
            names.append(word)
            continue
        value = flags.get(word) or flags.get(f"{word[:2]}*")
        if value is None:
            raise InputError(
                f"{command} has no option {quoted(word)}. widemargin {command} --help lists them."
            )
        texts = [text for _, text in zip(range(value.n_words), remaining, strict=False)]
        if len(texts) < value.n_words:
            raise InputError(f"{quoted(word)} takes {value.description}, but is at the end.")
        found.append((word, [value.read(word[:2], text) for text in texts]))
    if not len(files.split()) - files.count("[") <= len(names) <= len(files.split()):
        raise InputError(
            f"usage: widemargin {command} [options] {files}. --help lists the options."
        )
    return found, names


def regression_figures(predictions: Any, targets: Any) -> tuple[float, float]:
    """The mean squared error, and the squared correlation, which is NaN if a side is constant."""
    import numpy as np

    with np.errstate(all="ignore"):
        ours, theirs = (side - side[0] - (side - side[0]).mean() for side in (predictions, targets))
        correlation = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
        return float(np.square(predictions - targets).mean()), float(correlation**2)


def laplace_lines(scale: str) -> str:
    return (
        "Prob. model for test data: target value = predicted value + z,\n"
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={scale}"
    )
