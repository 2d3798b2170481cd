import io
import sys

import pytest
from sklearn.datasets import load_digits

from widemargin import SVC
from widemargin.present.fits import progress
from widemargin.solvers.progress import Report


def test_the_bar_fills_on_a_log_scale_after_a_quiet_start():
    stream = io.StringIO()
    line = progress.ProgressLine("Fitting", stream)
    for violation, seconds in [(10, 0.01), (0.1, 1), (0.09, 1.001), (1e-4, 2)]:
        line.update(Report(violation, 1e-3, 1, seconds))
    line.clear()
    half, full, blank, _ = stream.getvalue().split("\r")
    assert half == "Fitting [##########..........] violation 1.0e-01, goal 1e-03, 1 s"
    assert "#" * 20 in full
    assert blank == " " * len(full)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_fit_shows_progress_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    X, y = load_digits(return_X_y=True)
    with progress.showing_progress("Fitting"):
        SVC().fit(X, y % 2)
    assert ("Fitting [" in capsys.readouterr().err) == is_terminal
