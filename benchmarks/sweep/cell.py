"""One cell of the sweep: a feature, an input and the peers that can do the same job.

To add cells, write a module in this folder with a function `cells()`, and name it in `FAMILIES`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Each family's module, and its title on the page.
FAMILIES = {
    "kernel": "Kernel models",
    "linear": "Linear models",
    "search": "Searches",
    "exact": "Exact solutions",
    "commands": "Commands and files",
    "cluster": "Dask",
}
SIZES = (100, 3_000, 100_000)


@dataclass(frozen=True)
class Trial:
    """Only `run` is timed. `check` gets its result, and says what is wrong with it, or None.

    A wrong answer of ours fails the sweep. A peer with a wrong answer tries again as `tighter`,
    and is left out when there is none.
    """

    run: Callable[[], Any]
    check: Callable[[Any], str | None] = lambda result: None
    tighter: "Trial | None" = None


# From a contender's name and the data folder. It runs in that contender's own process, so it must
# pickle, as a `functools.partial` of a module's function does. A peer that raises is left out.
Prepare = Callable[[str, Path], Trial]


@dataclass(frozen=True)
class Cell:
    """`start_up` is for commands: ours on a few rows, whose time this cell may lose by."""

    feature: str
    shape: str
    rows: int
    prepare: Prepare
    peers: tuple[str, ...]
    start_up: Prepare | None = None
    # The peers do an easier job, so their time is shown and not judged.
    for_orientation: bool = False

    @property
    def name(self) -> str:
        return f"{self.feature}, {self.shape}, {self.rows}"
