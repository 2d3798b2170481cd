"""`widemargin fit`: train a classifier on a file, say how good it is, and save it."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from widemargin.cli.options import Decimal, Encoding, tell
from widemargin.core.errors import InputError


def fit(
    data: Path,
    /,
    *,
    target: str | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    ignore: Annotated[tuple[str, ...], Parameter(negative="", show_default=False)] = (),
    kernel: Literal["rbf", "linear", "poly"] = "rbf",
    C: Annotated[float, Parameter(name=["--C", "-C"])] = 1.0,
    gamma: str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    tol: float = 1e-3,
    max_time: float | None = None,
    jobs: int | None = None,
    scale: bool = True,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Train a classifier on a CSV or LIBSVM file, score it on held-out rows, and save it.

    Example: widemargin fit flowers.csv --target species -o flowers.wm

    Parameters
    ----------
    data
        A table of numeric columns and one of classes, or LIBSVM text.
    target
        The column of classes, by name or number. By default, the last.
    output
        The model file. By default, the data file's name ending in .wm, in this folder.
    ignore
        A column to leave out. Repeat the option for each one.
    kernel
        The kernel.
    C
        The cost of a row inside the margin. A larger C follows the data more closely.
    gamma
        The kernel's coefficient: a number, scale or auto.
    degree
        The polynomial kernel's degree.
    coef0
        The polynomial kernel's constant.
    tol
        The largest KKT violation that counts as converged.
    max_time
        Stop each fit after this many seconds, with the best model so far.
    jobs
        The number of cores to use. By default, all.
    scale
        Scale the columns, and store the scaling in the model.
    """
    from widemargin.files.examples import read_data, training_set
    from widemargin.files.output import check_output

    output = output or Path(f"{data.stem}.wm")
    check_output(output, data)
    parameters: dict[str, object] = {"kernel": kernel, "C": C, "gamma": _gamma(gamma)}
    parameters |= {"degree": degree, "coef0": coef0, "tol": tol}
    parameters |= {"max_time": max_time, "n_jobs": jobs}
    examples = training_set(read_data(data, encoding, decimal), target, ignore)
    tell(examples.notes)

    # scikit-learn is slow to import, so it waits until the file is known to be good.
    from widemargin.cli.training import train_and_save

    train_and_save(examples, parameters, scale, output)


def _gamma(text: str) -> float | str:
    try:
        return text if text in ("scale", "auto") else float(text)
    except ValueError:
        raise InputError(f"--gamma must be a number, scale or auto, not {text!r}.") from None
