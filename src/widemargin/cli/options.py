"""The options and the manners that commands which read data share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from widemargin.files.reading import Reading

PROBLEM, ASKING, COLUMNS, MODEL, RUNNING, OUTPUT, FILE = map(
    Group.create_ordered,
    ["The problem", "Questions", "Columns", "The model", "Running", "Output", "Reading a file"],
)


def option(group: Group, **more: Any) -> Parameter:
    """One with no negative form, whose default is not worth showing."""
    return Parameter(group=group, negative=(), show_default=False, **more)


# A file, or - for standard input.
DataPath = Annotated[Path, Parameter(allow_leading_hyphen=True)]
FileOptions = Annotated[
    Reading,
    Parameter(name="*", group=FILE, show_default=False, negative_iterable=(), json_list=False),
]
Jobs = Annotated[int | None, option(RUNNING, help="The number of cores to use. By default, all.")]
Json = Annotated[bool, option(OUTPUT, help="Print JSON instead of text.")]


def tell(notes: Iterable[str]) -> None:
    """Standard output is kept for results."""
    for note in notes:
        print(note, file=sys.stderr)
