"""Describing a parameter once, for all the public names that have it."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented")

_REFERENCE = re.compile(r"^(\w[\w, ]*)\n    As for `(\w+)`\.$", re.MULTILINE)


def borrowing(*lenders: Any) -> Callable[[Documented], Documented]:
    """Replace each docstring entry that says only "As for `Lender`." by the lender's own.

    The entry may list several names. An editor that reads the source still shows the reference.
    """
    texts = {lender.__name__: inspect.cleandoc(lender.__doc__ or "") for lender in lenders}

    def entries(reference: re.Match[str]) -> str:
        names, lender = reference.groups()
        return "\n".join(_entry(name, lender, texts[lender]) for name in names.split(", "))

    def complete(borrower: Documented) -> Documented:
        borrower.__doc__ = _REFERENCE.sub(entries, inspect.cleandoc(borrower.__doc__ or ""))
        return borrower

    return complete


def _entry(name: str, lender: str, docstring: str) -> str:
    found = re.search(rf"^{name} : .*(?:\n    .*)*", docstring, re.MULTILINE)
    return found[0] if found else f"{name}\n    As for `{lender}`."
