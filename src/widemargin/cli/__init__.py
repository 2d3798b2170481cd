"""The `widemargin` command. Each command has one file, which imports heavy modules when it runs."""

import io
import os
import signal
import sys
from contextlib import suppress

from cyclopts import App

from widemargin import __version__
from widemargin.cli.evaluate import evaluate
from widemargin.cli.explain import explain
from widemargin.cli.export import export
from widemargin.cli.fit import fit
from widemargin.cli.libsvm.predict import svm_predict
from widemargin.cli.libsvm.scale import svm_scale
from widemargin.cli.libsvm.train import svm_train
from widemargin.cli.predict import predict
from widemargin.cli.startup import hasten
from widemargin.cli.usage import usage_error
from widemargin.core.errors import InputError

app = App(
    name="widemargin",
    help="Support vector machines: exact on paper, fast on real data, certified every time.",
    version=__version__,
    error_formatter=usage_error,
)
app.command(explain)
app.command(fit)
app.command(predict)
app.command(export)
app.command(evaluate)
for command, files in [
    (svm_train, "training_file [model_file]"),
    (svm_predict, "test_file model_file output_file"),
    (svm_scale, "data_file"),
]:
    name = command.__name__.replace("_", "-")
    # To LIBSVM, -h means shrinking.
    app.command(command, help_flags="--help", usage=f"Usage: widemargin {name} [options] {files}")


def main(arguments: list[str] | None = None) -> None:
    # A label that the terminal's encoding lacks is spelt out, and is no reason to fail.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exit, a request to stop removes any half-written draft of an output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if arguments is None:
        hasten(sys.argv[1:])
    try:
        try:
            app(arguments)
        finally:
            # A closed pipe or a full disk must be met here, and not as Python exits.
            sys.stdout.flush()
    except InputError as error:
        sys.exit(f"widemargin: {error}")
    except MemoryError:
        sys.exit("widemargin: there is not enough memory for this input.")
    except BrokenPipeError:
        _abandon_output(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _abandon_output(f"widemargin: {place}{error.strerror or error}.")


def _abandon_output(status: int | str) -> None:
    """Python would otherwise complain again, as it flushes at exit."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
