"""`widemargin explain`."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from widemargin.cli.options import ASKING, FILE, OUTPUT, PROBLEM, FileOptions, option, tell
from widemargin.core.errors import InputError
from widemargin.files.reading import AS_FOUND

if TYPE_CHECKING:
    from widemargin.present.explanation import Explanation


def _typed(group: Group, **more: Any) -> Parameter:
    """An option whose value may start with a minus sign."""
    return Parameter(group=group, allow_leading_hyphen=True, **more)


def explain(
    points: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    C: Annotated[str | None, _typed(PROBLEM, name=["--C", "-C"])] = None,
    kernel: Annotated[str | None, Parameter(group=PROBLEM)] = None,
    degree: Annotated[str | None, _typed(PROBLEM)] = None,
    gamma: Annotated[str | None, _typed(PROBLEM)] = None,
    coef0: Annotated[str | None, _typed(PROBLEM, name="--coef0")] = None,
    feature_map: Annotated[str | None, _typed(PROBLEM, name="--map")] = None,
    no_intercept: Annotated[bool, option(PROBLEM)] = False,
    positive: Annotated[str | None, _typed(PROBLEM)] = None,
    steps: Annotated[bool, option(ASKING)] = False,
    line: Annotated[str | None, _typed(ASKING)] = None,
    at: Annotated[list[str] | None, _typed(ASKING, negative=(), json_list=False)] = None,
    plot: Annotated[Path | None, Parameter(group=OUTPUT)] = None,
    view: Annotated[
        Literal["auto", "data", "features", "working"], Parameter(group=OUTPUT)
    ] = "auto",
    html: Annotated[Path | None, Parameter(group=OUTPUT)] = None,
    json: Annotated[bool, option(OUTPUT)] = False,
    markdown: Annotated[bool, option(OUTPUT)] = False,
    latex: Annotated[bool, option(OUTPUT)] = False,
    all_rows: Annotated[bool, option(OUTPUT)] = False,
    target: Annotated[str | None, Parameter(group=FILE)] = None,
    columns: Annotated[str | None, Parameter(group=FILE)] = None,
    names: Annotated[str | None, Parameter(group=FILE)] = None,
    reading: FileOptions = AS_FOUND,
) -> None:
    """Solve a small two-class problem in exact fractions, and show the work.

    Parameters
    ----------
    points
        A table or LIBSVM file, or points typed in quotes: "+(2,0), -(-1,1)".
    C
        The cost of slack. Without it, the margin is hard.
    kernel
        linear, or poly for (gamma x·z + coef0)^degree.
    degree
        Of the polynomial kernel; 2 if not given.
    gamma
        Of the polynomial kernel; 1 if not given.
    coef0
        Of the polynomial kernel; 1 if not given.
    feature_map
        Your own features, such as "x, x^2".
    no_intercept
        Make the boundary pass through the origin.
    positive
        The label of the positive class.
    steps
        Add the working.
    line
        Judge your own boundary, such as "x = 0.5".
    at
        Classify new points, such as "(1,2), (3,4)".
    plot
        Write the figure to a .png, .svg or .pdf file.
    view
        Which figure --plot draws.
    html
        Write one self-contained page, with the figures and the working.
    json
        Print JSON instead of text.
    markdown
        Print Markdown instead of text.
    latex
        Print a LaTeX file instead of text.
    all_rows
        Do not cut long tables.
    target
        The column of classes; the last if not given.
    columns
        The columns of numbers, with commas between; all the others if not given.
    names
        The column that names the rows.
    """
    from widemargin.files.output import check_ending, check_output
    from widemargin.present import explanation

    if json + markdown + latex > 1:
        raise InputError("choose one of --json, --markdown and --latex")
    if plot and html and plot.resolve() == html.resolve():
        raise InputError("--plot and --html need different files")
    if view != "auto" and not plot:
        raise InputError("--view chooses the figure for --plot; add --plot figure.png")
    settings = {"degree": degree, "gamma": gamma, "coef0": coef0}
    options: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    if options and kernel == "linear":
        raise InputError(f"--{next(iter(options))} is for --kernel poly")
    options["kernel"] = kernel or ("poly" if options else "linear")
    typed = _is_typed(points)
    for output in filter(None, [plot, html]):
        check_output(output, *[points] * (not typed))
    if html:
        check_ending(html, "a web page", ".html", ".htm")

    rows: Any = points
    labels = None
    if not typed:
        from widemargin.present.explanation.points_file import read_points

        found = read_points(points, reading, target=target, names=names, columns=columns)
        rows, labels = found.points, found.labels
        tell(found.notes)
        options |= {"names": found.names, "columns": found.columns}
    elif target or columns or names:
        raise InputError("--target, --columns and --names are for a file, not for typed points")
    result = explanation.explain(
        rows, labels, C, steps=steps, line=line, at=at, all_rows=all_rows,
        feature_map=feature_map, fit_intercept=not no_intercept, positive=positive, **options,
    )  # fmt: skip
    _write_files(result, plot, view, html)
    if json or markdown or latex:
        _print(result.json() if json else result.markdown() if markdown else result.latex())
    else:
        _print(result.text(min(max(shutil.get_terminal_size((88, 0)).columns, 50), 100)))


def _is_typed(points: str) -> bool:
    """A file's name may hold brackets too, so first see if it is one, or ends as one does."""
    # Unlike Path's, this `exists` does not raise on text that is too long to be a name.
    if points == "-" or os.path.exists(points):  # noqa: PTH110
        return False
    if points.startswith("--") and "(" not in points:
        raise InputError(f"there is no option {points!r}; see `widemargin explain --help`")
    like_points = re.search(r"[(\[|]|^[-+−\d\s,]*$", points)
    return bool(like_points) and not re.search(r"\.[A-Za-z]+$", points)


def _write_files(result: "Explanation", plot: Path | None, view: Any, html: Path | None) -> None:
    from widemargin.files.output import write_whole

    if plot:
        from widemargin.present import plotting

        plotting.plot(result, path=plot, view=view)
        tell([f"Wrote {plot}."])
    if html:
        write_whole(html, result.html())
        tell([f"Wrote {html}."])


def _print(text: str) -> None:
    # A pipe on Windows defaults to a code page that has no − or √.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(text)
