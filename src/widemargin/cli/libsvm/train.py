"""`widemargin svm-train`: LIBSVM's flags. The work is in `training`."""

import math
from pathlib import Path
from typing import Any

from widemargin.cli.libsvm.flags import NOTHING, NUMBER, SWITCH, Value, Words, read_flags, whole
from widemargin.cli.options import tell
from widemargin.core.errors import InputError

_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
_POSITIVE = Value("a number above 0", lambda x: 0 < x < math.inf)
_NOT_NEGATIVE = Value("a number that is not negative", lambda x: 0 <= x < math.inf)
_FLAGS = {
    "-s": whole(0, 4),
    "-t": whole(0, 4),
    "-d": whole(0, 1000),
    "-g": _NOT_NEGATIVE,
    "-r": NUMBER,
    "-c": Value("a number", lambda x: True),
    "-n": NUMBER,
    "-p": NUMBER,
    "-m": _POSITIVE,
    "-e": _POSITIVE,
    "-h": SWITCH,
    "-b": SWITCH,
    "-w*": _NOT_NEGATIVE,
    "-v": whole(2, 2**31 - 1),
    "-q": NOTHING,
}
_DEFAULTS = {"-s": 0, "-t": 2, "-d": 3, "-g": 0, "-r": 0, "-c": 1, "-n": 0.5, "-p": 0.1}
_DEFAULTS |= {"-m": 100, "-e": 0.001, "-h": 1, "-b": 0, "-v": 0}
# As in LIBSVM, these are checked and used only by the types of SVM that have them.
_TYPE_FLAGS = {
    "-c": ("C", ("c_svc", "epsilon_svr", "nu_svr")),
    "-n": ("nu", ("nu_svc", "one_class", "nu_svr")),
    "-p": ("epsilon", ("epsilon_svr",)),
}


def svm_train(*words: Words) -> None:
    """Train as LIBSVM's svm-train does, and write its model file.

    Example: widemargin svm-train -c 2 -g 0.5 -w-1 5 train.txt train.model

    ```
    -s type     0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR (0)
    -t kernel   0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed (2)
    -d degree   of the polynomial (3)
    -g gamma    the kernel's coefficient (1 / the largest index)
    -r coef0    the polynomial's or the sigmoid's constant (0)
    -c cost     C, for -s 0, 3 and 4 (1)
    -n nu       for -s 1, 2 and 4 (0.5)
    -p epsilon  the half-width of the tube, for -s 3 (0.1)
    -m size     the kernel cache, in MB (100)
    -e tol      the largest KKT violation (0.001)
    -h 0|1      shrinking (1)
    -b 0|1      fit probabilities too (0)
    -wLABEL x   multiply that class's C by x, for -s 0 (1)
    -v folds    cross-validate, and write no model
    -q          quiet
    ```

    The data may be gzipped, or - for standard input. By default, the model is
    the data file's name with .model added, in this folder.
    """
    flags, files = read_flags("svm-train", words, _FLAGS, "training_file [model_file]")
    chosen = _DEFAULTS | {flag: values[0] for flag, values in flags if values}
    weights: dict[int, float] = {}
    for flag, values in flags:
        if flag.startswith("-w"):
            label = int(whole(-(2**31), 2**31 - 1).read("the label in -wLABEL", flag[2:]))
            weights[label] = weights.get(label, 1.0) * values[0]
    parameters = _parameters(chosen)
    if weights and parameters["formulation"] != "c_svc":
        tell(["WARNING: -w applies only to C-SVC (-s 0), so it is ignored."])
        weights = {}

    from widemargin.cli.libsvm.training import Training
    from widemargin.files.output import check_output

    data, *named = files
    if not chosen["-v"]:
        if data == "-" and not named:
            raise InputError("name the model file, as the data comes from standard input.")
        output = Path(named[0] if named else f"{Path(data).name}.model")
        check_output(output, data)
    training = Training(data, parameters, weights, quiet="-q" in dict(flags))
    if chosen["-v"]:
        training.cross_validate(int(chosen["-v"]))
    else:
        training.fit_and_save(output)


def _parameters(chosen: dict[str, float]) -> dict[str, Any]:
    from widemargin.files.libsvm.models import KERNELS
    from widemargin.present.fits.option_words import LIBSVM
    from widemargin.training.parameters import check_parameters

    svm_type = _TYPES[int(chosen["-s"])]
    own = {name: chosen[flag] for flag, (name, types) in _TYPE_FLAGS.items() if svm_type in types}
    with LIBSVM.rewording():
        check_parameters(own)
    return own | {
        "formulation": svm_type,
        "kernel": list(KERNELS.values())[int(chosen["-t"])],
        "degree": int(chosen["-d"]),
        "gamma": chosen["-g"],
        "coef0": chosen["-r"],
        "cache_size": chosen["-m"],
        "tol": chosen["-e"],
        "shrinking": bool(chosen["-h"]),
        "probability": bool(chosen["-b"]),
    }
