"""`widemargin fit`: train a model on a file, say how good it is, and save it."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from widemargin.cli.model_options import AS_USUAL, ModelChoice
from widemargin.cli.options import (
    COLUMNS,
    OUTPUT,
    RUNNING,
    DataPath,
    FileOptions,
    Json,
    option,
    tell,
)
from widemargin.core.errors import InputError
from widemargin.files.reading import AS_FOUND

if TYPE_CHECKING:
    from widemargin.files.data import Data
    from widemargin.files.rows.training import Choices, TrainingSet
    from widemargin.present.fits.record import FitRecord

Names = Annotated[tuple[str, ...], option(COLUMNS, json_list=False)]


def fit(
    data: DataPath,
    /,
    *,
    target: Annotated[str | None, option(COLUMNS)] = None,
    task: Annotated[
        Literal["classification", "regression", "one-class"] | None, option(COLUMNS)
    ] = None,
    ignore: Names = (),
    keep: Names = (),
    categorical: Names = (),
    no_scale: Annotated[bool, option(COLUMNS)] = False,
    model: ModelChoice = AS_USUAL,
    no_score: Annotated[bool, option(RUNNING)] = False,
    scheduler: Annotated[str | None, option(RUNNING)] = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], group=OUTPUT)] = None,
    report: Annotated[Path | None, option(OUTPUT)] = None,
    json: Json = False,
    reading: FileOptions = AS_FOUND,
) -> None:
    """Train a model on a table or LIBSVM file, score it on held-out rows, and save it.

    Examples:

    ```
    widemargin fit penguins.csv --target species
    widemargin fit sales.xlsx --target price --search --report price.html
    widemargin fit news.libsvm.gz --model linear-svc -o news.wm
    ```

    Parameters
    ----------
    data
        CSV, TSV, Excel, Parquet or LIBSVM text, gzipped or not; - is standard input.
    target
        The column to predict, by name or number. By default, the last.
    task
        By default, judged from the target.
    ignore
        A column to leave out. Repeat the option for each one.
    keep
        A column to use although it looks like an identifier or a copy of the target.
    categorical
        A column whose numbers are only names for categories.
    no_scale
        Use numbers as they are, in the target too.
    no_score
        Skip the held-out scores, which take up to five more fits.
    scheduler
        A Dask scheduler's address, or local. DATA is then a folder of Parquet files.
    output
        The model file. By default, the data file's name ending in .wm, in this folder.
    report
        Write one self-contained page about the model.
    """
    from widemargin.files.data import read_data
    from widemargin.files.output import check_ending, check_output
    from widemargin.files.rows.training import Choices
    from widemargin.files.text import data_chunks

    if data.is_dir() and not scheduler:
        raise InputError(
            f"{data} is a folder. Name a file, or for a folder of Parquet files add "
            "--scheduler local."
        )
    if data.suffix == ".wm" and data.is_file():
        # A model given as data would otherwise be refused as its own output.
        data_chunks(data, whole=False)
    output = output or _usual_output(data)
    for path in filter(None, [output, report]):
        check_output(path, data)
    check_ending(output, "a model", ".wm")
    _check_replaceable(output)
    if report:
        if report.resolve() == output.resolve():
            raise InputError("--output and --report need different files.")
        check_ending(report, "a web page", ".html", ".htm")
    choices = Choices(target, model.task(task), ignore, keep, categorical)
    if scheduler:
        from widemargin.cli.fit_on_cluster import fit_on_cluster

        if report:
            raise InputError("--report cannot be used with --scheduler: it needs all the rows.")
        steps = model, not no_scale, not no_score
        deliver(
            fit_on_cluster(scheduler, data, output, reading, choices, *steps), output, None, json
        )
        return
    examples = _examples(read_data(data, reading), choices, implied=not (task or model.model))
    tell(examples.notes)

    # Numba is slow to import, so it waits until the file is known to be good.
    from widemargin.estimators.tables.file_fit import fit_examples

    record = fit_examples(examples, model.recipe(examples.target.task, not no_scale), not no_score)
    tell(record.notes[len(examples.notes) :])
    deliver(record, output, report, json)


def _check_replaceable(output: Path) -> None:
    """Someone who takes -o for the predictions, or slips, must not lose their data."""
    from widemargin.files.model_file import is_model

    holds_something = output.is_file() and output.stat().st_size
    if holds_something and output.suffix != ".wm" and not is_model(output):
        raise InputError(
            f"{output} exists and is no model, so it is not replaced. -o names the model file: "
            "give a name that ends in .wm."
        )


def _examples(data: "Data", choices: "Choices", implied: bool) -> "TrainingSet":
    """An option that only implies classes must not turn a measurement into dozens of them."""
    from widemargin.files.rows.targets import FEW_CLASSES
    from widemargin.files.rows.training import training_set

    examples = training_set(data, choices)
    classes = examples.target.classes
    if not (implied and choices.task) or classes is None or len(classes) <= FEW_CLASSES:
        return examples
    if training_set(data, replace(choices, task=None)).target.task == "regression":
        raise InputError(
            "--balanced and --probability are for classes, but the target seems to be a "
            f"quantity. If its {len(classes):,} values are classes, say --task classification."
        )
    return examples


def _usual_output(data: Path) -> Path:
    name = "model" if str(data) == "-" else Path(data.name.removesuffix(".gz")).stem
    return Path(f"{name}.wm")


def deliver(record: "FitRecord", output: Path, report: Path | None, json: bool) -> None:
    """Save the model, print the summary, and write the page."""
    from widemargin.files.model_file import write_model
    from widemargin.present.fits import summary as fit_summary
    from widemargin.present.printable import printable

    write_model(output, record.saved)
    if report:
        from widemargin.files.output import write_whole
        from widemargin.present.report import report_page

        write_whole(report, report_page(record))
        tell([f"Wrote {printable(str(report))}."])
    if json:
        sys.stdout.write(
            fit_summary.json_text(fit_summary.fields(record) | {"model_file": str(output)})
        )
    else:
        saved = {"Saved": f"{printable(str(output))}, fitted on all rows"}
        sys.stdout.write(fit_summary.aligned(fit_summary.facts(record) | saved))
