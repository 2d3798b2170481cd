"""`widemargin predict`: apply a saved model to a file. It never imports scikit-learn."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from widemargin.cli.options import OUTPUT, DataPath, FileOptions, Jobs, option, tell
from widemargin.files.reading import AS_FOUND


def predict(
    model: Path,
    data: DataPath,
    /,
    *,
    output: Annotated[Path | None, option(OUTPUT, name=["--output", "-o"])] = None,
    probabilities: Annotated[bool, option(OUTPUT)] = False,
    decision_values: Annotated[bool, option(OUTPUT)] = False,
    copy: Annotated[tuple[str, ...], option(OUTPUT, json_list=False)] = (),
    json: Annotated[bool, option(OUTPUT)] = False,
    jobs: Jobs = None,
    reading: FileOptions = AS_FOUND,
) -> None:
    """Predict for each row of a file, as CSV with a prediction column.

    Examples:

    ```
    widemargin predict penguins.wm new.csv -o predictions.csv
    cat new.csv | widemargin predict churn.wm - --copy customer --probabilities
    ```

    Parameters
    ----------
    model
        A model file, from widemargin fit, from save or from LIBSVM.
    data
        The rows, in any format that fit reads; - is standard input.
    output
        The file to write. By default, standard output.
    probabilities
        Add each class's probability. The model must have been fitted with --probability.
    decision_values
        Add the decision value, or with over two classes one for each.
    copy
        A column of the data to repeat in the output, such as an identifier. May be repeated.
    json
        Write JSON instead of CSV: a list with an object for each row.
    """
    from widemargin.files.output import (
        check_ending,
        check_output,
        check_standard_output,
        writing_whole,
    )
    from widemargin.files.prediction_text import PredictionCsv, PredictionJson
    from widemargin.files.predictions import Predictor, model_for
    from widemargin.present.fits.running_score import RunningScore
    from widemargin.present.printable import printable

    output = None if str(output) == "-" else output
    check_standard_output(model, data)
    if output:
        check_output(output, model, data)
        check_ending(output, *(("JSON", ".json") if json else ("CSV", ".csv")))
    predictor = Predictor(model_for(model, data), jobs)
    shown = printable if not output and sys.stdout.isatty() else str
    form = PredictionJson if json else PredictionCsv
    writer = form(predictor, probabilities, decision_values, copy, shown)
    score = RunningScore(predictor)
    with writing_whole(output) if output else nullcontext(sys.stdout.buffer) as stream:
        for rows in predictor.rows(data, reading):
            predictions = predictor.outputs.predictions(rows.X)
            texts = writer.text(rows, predictions)
            stream.writelines(text.encode(errors="replace") for text in texts)
            stream.flush()
            score.add(rows, predictions)
        stream.write(writer.ending.encode())
    tell([*predictor.reader.notes(), *writer.notes, *score.notes()])
