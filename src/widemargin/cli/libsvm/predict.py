"""`widemargin svm-predict`: apply a LIBSVM model, a block of rows at a time."""

from widemargin.cli.libsvm.flags import (
    NOTHING,
    SWITCH,
    Words,
    laplace_lines,
    read_flags,
    regression_figures,
)
from widemargin.core.errors import InputError
from widemargin.core.formulation import Formulation


def svm_predict(*words: Words) -> None:
    """Predict as LIBSVM's svm-predict does, from a LIBSVM model file.

    Example: widemargin svm-predict test.txt train.model predictions.txt

    ```
    -b 0|1  write each class's probability too (0)
    -q      quiet
    ```

    The data may be gzipped, or - for standard input.
    """
    flags, (data, model, output) = read_flags(
        "svm-predict", words, {"-b": SWITCH, "-q": NOTHING}, "test_file model_file output_file"
    )
    chosen = dict(flags)
    probable = chosen.get("-b") == [1]

    import numpy as np

    from widemargin.files.libsvm.models import read_libsvm_model
    from widemargin.files.libsvm.predictions import LibsvmPredictor
    from widemargin.files.libsvm.rows import stream_libsvm
    from widemargin.files.output import check_output, writing_whole

    check_output(output, data, model)
    stored = read_libsvm_model(model)
    calibrated = stored.prob_a is not None or stored.marks is not None
    if probable and not calibrated:
        raise InputError(f"{model} has no probability estimates. Train it with -b 1.")
    predictor, results = LibsvmPredictor(stored, model, probable), []
    with writing_whole(output) as stream:
        stream.write(predictor.header())
        for rows in stream_libsvm(data):
            targets, (predictions, text) = rows.targets(), predictor(rows)
            stream.write(text)
            results.append((predictions, targets))
    if "-q" in chosen:
        return
    if calibrated and not probable:
        print("Model supports probability estimates, but disabled in prediction.")
    predictions, targets = np.concatenate(results, axis=1)
    if not Formulation(stored.svm_type).regresses:
        right, total = np.count_nonzero(predictions == targets), len(targets)
        print(f"Accuracy = {right / total * 100:g}% ({right}/{total}) (classification)")
        return
    if probable and stored.prob_a is not None:
        print(laplace_lines(f"{stored.prob_a[0]:g}"))
    error, correlation = regression_figures(predictions, targets)
    print(f"Mean squared error = {error:g} (regression)")
    print(f"Squared correlation coefficient = {correlation:g} (regression)")
