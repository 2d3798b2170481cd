"""Small problems in LIBSVM text, and a way to run commands on them."""

import io
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
from command_line import exit_code


def run(line, fails=False, **files):
    """Write the files, and give the command's output, or its notes and error if it `fails`."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = exit_code(line.split(), **files)
    assert fails is None or bool(code) == fails, code
    run.notes = err.getvalue()
    out.seek(0)
    return str(code) if code else out.read()


def as_text(X, y, first_index=1):
    rows = (
        " ".join([str(label), *(f"{j}:{x!r}" for j, x in enumerate(row, first_index) if x)])
        for label, row in zip(y.tolist(), X.tolist(), strict=True)
    )
    return "\n".join(rows) + "\n"


def problem(svm_type=0, labels=(7, -2, 30, 1), n=120):
    """Overlapping classes that first appear out of order, or a smooth target, with some zeros."""
    rng = np.random.default_rng(0)
    codes = np.arange(n) % len(labels)
    X = (rng.normal(size=(n, 5)) + 1.5 * np.eye(5)[codes]).round(3) * (rng.random((n, 5)) < 0.8)
    y = (np.sin(X[:, 0]) + X[:, 1] / 2).round(3) if svm_type > 2 else np.array(labels)[codes]
    return X, y


def column(path):
    return np.loadtxt(path, ndmin=1)
