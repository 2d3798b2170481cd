"""`widemargin predict`: apply a saved model to a file. It never imports scikit-learn."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from widemargin.cli.options import Decimal, Encoding, share, tell


def predict(
    model: Path,
    data: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Predict the class of each row of a file, as CSV with a prediction column.

    Example: widemargin predict flowers.wm new.csv -o predictions.csv

    Parameters
    ----------
    model
        A model file, from widemargin fit or from save.
    data
        The rows, in the same format as in training. Labels, if there, give the accuracy.
    output
        The CSV file to write. By default, standard output.
    """
    from widemargin.files.labels import count_right, meaning
    from widemargin.files.model_file import read_model
    from widemargin.files.output import check_output, write_whole
    from widemargin.files.predictions import predict_file, predictions_csv
    from widemargin.files.text import listed
    from widemargin.present.document import printable

    if output:
        check_output(output, model, data)
    saved = read_model(model)
    rows, predictions = predict_file(saved, data, encoding, decimal)
    tell(rows.notes)
    if output:
        write_whole(output, predictions_csv(predictions))
    elif sys.stdout.isatty():
        sys.stdout.write(predictions_csv(list(map(printable, predictions))))
    else:
        sys.stdout.buffer.write(predictions_csv(predictions).encode())
    sys.stdout.flush()
    right, total = count_right(predictions, rows.labels)
    if not total or saved.model.classes is None:
        return
    known, found = map(str, saved.model.classes.tolist()), list(dict.fromkeys(rows.labels))
    if right or {*map(meaning, known)} & {*map(meaning, found)}:
        tell([f"Accuracy: {share(right, total)} ({right:,} of {total:,} labelled rows)"])
    else:
        tell([f"No accuracy is given, as the model has none of these labels: {listed(found)}."])
