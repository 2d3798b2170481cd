"""Showing a long fit closing in on its tolerance."""

import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TextIO

from widemargin.solvers.progress import Report, Tally, watching

# A quicker fit would only make the line flicker.
QUIET_SECONDS = 0.5
REDRAW_SECONDS = 0.1
BAR_WIDTH = 20


class ProgressLine:
    def __init__(self, title: str, stream: TextIO) -> None:
        self.title, self.stream = title, stream
        self.worst, self.due, self.width = 0.0, QUIET_SECONDS, 0

    def update(self, report: Report | Tally) -> None:
        if isinstance(report, Report) and math.isfinite(report.violation):
            self.worst = max(self.worst, report.violation)
        # A search's final fit starts its own clock.
        if report.seconds >= self.due or (self.width and report.seconds < self.due - QUIET_SECONDS):
            self.due = report.seconds + REDRAW_SECONDS
            filled = round(BAR_WIDTH * self._share_done(report))
            self._draw(f"{self.title} [{'#' * filled:.<{BAR_WIDTH}}] {_describe(report)}")

    def clear(self) -> None:
        if self.width:
            self._draw("")

    def _share_done(self, report: Report | Tally) -> float:
        """A fit's is on a log scale, since the violation falls by a steady factor."""
        if isinstance(report, Tally):
            return report.cells / report.planned
        if report.violation <= report.tol:
            return 1.0
        if not report.violation < self.worst:
            return 0.0
        return math.log(self.worst / report.violation) / math.log(self.worst / report.tol)

    def _draw(self, text: str) -> None:
        text = text[: shutil.get_terminal_size().columns - 1]
        # The cursor rests at the start, so that any other message simply replaces the line.
        self.stream.write(f"{text:{self.width}}\r")
        self.stream.flush()
        self.width = len(text)


class ProgressLog:
    """Whole lines, for a notebook or a file: the first round, and then ever less often."""

    def __init__(self, title: str, stream: TextIO) -> None:
        self.title, self.stream, self.due = title, stream, 0.0

    def update(self, report: Report | Tally) -> None:
        if report.seconds >= self.due:
            self.due = 1.25 * report.seconds + 1.0
            print(f"{self.title}: {_describe(report)}", file=self.stream, flush=True)


def _describe(report: Report | Tally) -> str:
    if isinstance(report, Tally):
        return f"{report.cells} cells, best score {report.best_score:.4g}, {report.seconds:.0f} s"
    return f"{report.measure} {report.violation:.1e}, goal {report.tol:.0e}, {report.seconds:.0f} s"


@contextmanager
def showing_progress(title: str, always: bool = False) -> Iterator[None]:
    """Show the progress of a fit made in this block, on a terminal or else only if `always`."""
    if not sys.stderr.isatty():
        with watching(ProgressLog(title, sys.stderr).update) if always else nullcontext():
            yield
        return
    line = ProgressLine(title, sys.stderr)
    try:
        with watching(line.update):
            yield
    finally:
        line.clear()
