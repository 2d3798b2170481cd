"""`widemargin export`: a saved model in another program's format."""

from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from widemargin.cli.options import tell


def export(
    model: Path,
    /,
    *,
    to: Literal["libsvm", "onnx"],
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    json: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
) -> None:
    """Write a model for LIBSVM or for an ONNX runtime.

    Example: widemargin export flowers.wm --to onnx -o flowers.onnx

    Parameters
    ----------
    model
        A model file, from widemargin fit, from save or from LIBSVM.
    to
        The format. ONNX holds the column preparation too. LIBSVM's takes only numbers, and may
        come with OUTPUT.range, for svm-scale, and OUTPUT.labels.
    output
        The file to write.
    json
        Print the files' names and the notes as JSON.
    """
    from widemargin.files.model_file import read_model
    from widemargin.files.output import check_ending, check_output
    from widemargin.present.printable import printable

    check_output(output, model)
    if to == "onnx":
        check_ending(output, "an ONNX model", ".onnx")
    else:
        check_ending(output, "a LIBSVM model", ".model")
    saved = read_model(model)
    if to == "onnx":
        from widemargin.files.onnx.export import write_onnx

        files, notes = [output], write_onnx(output, saved)
    else:
        from widemargin.files.libsvm.export import write_libsvm

        files, notes = write_libsvm(output, saved, model)
    tell(map(printable, [f"Wrote {output}.", *notes]))
    if json:
        print(dumps({"files": list(map(str, files)), "notes": notes}, indent=2))
