"""`widemargin evaluate`: score a saved model on a file. It never imports scikit-learn."""

import sys
from pathlib import Path
from typing import Annotated

from widemargin.cli.options import COLUMNS, DataPath, FileOptions, Jobs, Json, option, tell
from widemargin.files.reading import AS_FOUND


def evaluate(
    model: Path,
    data: DataPath,
    /,
    *,
    target: Annotated[str | None, option(COLUMNS)] = None,
    json: Json = False,
    jobs: Jobs = None,
    reading: FileOptions = AS_FOUND,
) -> None:
    """Score a saved model on rows whose targets are known, beside a trivial baseline.

    Examples:

    ```
    widemargin evaluate penguins.wm next-year.csv
    widemargin evaluate price.wm test.parquet --json
    ```

    Parameters
    ----------
    model
        A model file, from widemargin fit, from save or from LIBSVM.
    data
        The rows, in any format that fit reads; - is standard input.
    target
        The column of true values. By default, the one that the model was fitted to.
    """
    from widemargin.files.predictions import Predictor, model_for
    from widemargin.present.fits.evaluation import evaluate_rows
    from widemargin.present.fits.summary import aligned, json_text

    predictor = Predictor(model_for(model, data), jobs)
    found = evaluate_rows(predictor, predictor.rows(data, reading, target))
    tell(found.notes)
    sys.stdout.write(
        json_text(found.fields | {"notes": found.notes}) if json else aligned(found.facts)
    )
