"""The solvers name an estimator's arguments. A command's user needs its options instead."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from widemargin.core.errors import InputError, quoted


@dataclass(frozen=True)
class Dialect:
    # Each argument's option, and the phrases that change as a whole.
    options: Mapping[str, str]
    phrases: Mapping[str, str]

    def reword(self, text: str, labels: Sequence[str] | None = None) -> str:
        """`labels` name the classes, if the solver was given their numbers."""
        for phrase, own in self.phrases.items():
            text = text.replace(phrase, own)
        name = f"(?P<name>{'|'.join(self.options)})"
        for pattern, form in (
            (rf"The '{name}' parameter", "{option}"),
            (rf"\b{name}='?(?P<value>[\w.+-]+)'?", "{option} {value}"),
            (rf"\b(?P<value>[Ll]ower|[Rr]aise|finite|larger) {name}\b", "{value} {option}"),
        ):
            text = re.sub(pattern, self._writer(form), text)
        text = re.sub(r"(?<=[a-z])_(?=[a-z])", "-", re.sub(r"be None,? or ", "be ", text))
        if not labels:
            return text
        numbers = r"(?<=the classes )(\d+) and (\d+)"
        return re.sub(
            numbers, lambda pair: " and ".join(quoted(labels[int(c)]) for c in pair.groups()), text
        )

    @contextmanager
    def rewording(self, labels: Sequence[str] | None = None) -> Iterator[None]:
        """For a block whose errors quote none of the user's text."""
        try:
            yield
        except InputError as error:
            raise InputError(self.reword(str(error), labels)) from error

    def _writer(self, form: str) -> Callable[[re.Match[str]], str]:
        return lambda found: form.format(option=self.options[found["name"]], **found.groupdict())


_SAME = ("C", "nu", "epsilon", "gamma", "degree", "coef0", "tol", "kernel", "loss", "penalty")
FIT = Dialect(
    {name: f"--{name}" for name in (*_SAME, "device")}
    | {"max_time": "--max-time", "n_jobs": "--jobs"},
    {
        "class_weight='balanced'": "--balanced",
        "; cv_results_['converged'] marks them. Scale the columns, or lower the largest C": "",
        "SVC or SVR": "--model svc or svr",
        "use SVC": "leave it out for --model svc",
        "Try SVC": "Try --model svc",
        "centre and scale the columns (StandardScaler)": "leave out any --no-scale",
        "Centre and scale the columns (StandardScaler)": "Leave out any --no-scale",
    },
)
LIBSVM = Dialect(
    {"C": "-c", "nu": "-n", "epsilon": "-p", "gamma": "-g", "degree": "-d", "tol": "-e"},
    {
        # -w is for C-SVC alone.
        ", or use class_weight='balanced'": "",
        "SVC": "-s 0",
        "kernel='rbf'": "-t 2",
        "centre and scale the columns (StandardScaler)": "scale the data with svm-scale",
        "y has no class": "-w leaves no class",
    },
)
