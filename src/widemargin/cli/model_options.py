"""The options of `widemargin fit` that choose an estimator and its arguments."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from widemargin.cli.options import MODEL, RUNNING, Jobs, option
from widemargin.core.errors import InputError
from widemargin.core.kernel import KERNEL_PARAMETERS

if TYPE_CHECKING:
    from widemargin.estimators.tables.recipe import Recipe
    from widemargin.files.rows.targets import Task

ModelName = Literal["svc", "nu-svc", "linear-svc", "svr", "nu-svr", "linear-svr", "one-class"]
LossName = Literal[
    "hinge", "squared-hinge", "crammer-singer", "epsilon-insensitive", "squared-epsilon-insensitive"
]

MODELS: dict[str, tuple[str, "Task"]] = {
    "svc": ("SVC", "classification"),
    "nu-svc": ("NuSVC", "classification"),
    "linear-svc": ("LinearSVC", "classification"),
    "svr": ("SVR", "regression"),
    "nu-svr": ("NuSVR", "regression"),
    "linear-svr": ("LinearSVR", "regression"),
    "one-class": ("OneClassSVM", "one-class"),
}
SEARCHABLE = ("svc", "svr", "linear-svc")
# The estimator's own default would call half of all rows outliers.
ONE_CLASS_NU = 0.05

_OPTION_OF = {"class_weight": "balanced", "n_jobs": "jobs", "multi_class": "loss crammer-singer"}


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """
    Parameters
    ----------
    model
        By default, svc or svr. The linear ones are far quicker on large or very wide data.
    search
        Choose C and gamma by cross-validation.
    balanced
        Weight the classes so that each counts equally.
    probability
        Calibrate class probabilities, for predict --probabilities.
    kernel
        By default, rbf.
    C
        The cost of an error; 1 if not given. A larger C follows the data more closely.
    gamma
        The kernel's coefficient: a number, auto, or by default scale.
    degree
        The polynomial kernel's degree; 3 if not given.
    coef0
        The polynomial or sigmoid kernel's constant; 0 if not given.
    nu
        The largest share of margin errors: 0.5, or for one-class 0.05, if not given.
    epsilon
        The error that costs a regression nothing, in standard deviations of its target.
    loss
        A linear model's loss: hinge, squared-hinge, crammer-singer, epsilon-insensitive or
        squared-epsilon-insensitive.
    penalty
        For linear-svc, l1 sets weights to exactly zero.
    tol
        The tolerance of the certificate.
    max_time
        Stop each fit after this many seconds, with the best model so far.
    device
        Where to fit: cpu, or cuda for a GPU.
    """

    model: Annotated[ModelName | None, option(MODEL)] = None
    search: Annotated[bool, option(MODEL)] = False
    balanced: Annotated[bool, option(MODEL)] = False
    probability: Annotated[bool, option(MODEL)] = False
    kernel: Annotated[Literal["rbf", "linear", "poly", "sigmoid"] | None, option(MODEL)] = None
    C: Annotated[float | None, option(MODEL, name=["--C", "-C"])] = None
    gamma: Annotated[str | None, option(MODEL)] = None
    degree: Annotated[int | None, option(MODEL)] = None
    coef0: Annotated[float | None, option(MODEL, name="--coef0")] = None
    nu: Annotated[float | None, option(MODEL)] = None
    epsilon: Annotated[float | None, option(MODEL)] = None
    loss: Annotated[LossName | None, option(MODEL, show_choices=False)] = None
    penalty: Annotated[Literal["l1", "l2"] | None, option(MODEL)] = None
    tol: Annotated[float | None, option(RUNNING)] = None
    max_time: Annotated[float | None, option(RUNNING)] = None
    jobs: Jobs = None
    device: Annotated[str | None, option(RUNNING)] = None

    def task(self, given: "Task | None") -> "Task | None":
        """The task that --task names, or that these options leave no doubt about."""
        if self.model is None:
            if given or not (self.balanced or self.probability or self.epsilon is not None):
                return given
            return "classification" if self.epsilon is None else "regression"
        own = MODELS[self.model][1]
        if given not in (None, own):
            raise InputError(f"--model {self.model} is for {own}, but --task is {given}.")
        return own

    def recipe(self, task: "Task", scale: bool) -> "Recipe":
        from widemargin.estimators.tables.recipe import PARAMETERS, Recipe

        name = self.model or self._usual_model(task)
        if self.search and name not in SEARCHABLE:
            raise InputError(f"--search is for {', '.join(SEARCHABLE)}, and not for {name}.")
        estimator, parameters = MODELS[name][0], self._parameters()
        for parameter in sorted(parameters.keys() - PARAMETERS[estimator]):
            spelt = _OPTION_OF.get(parameter, parameter)
            raise InputError(f"--{spelt} does not apply to --model {name}.")
        for parameter in ("gamma", "degree", "coef0"):
            kernels = [kernel for kernel, used in KERNEL_PARAMETERS.items() if parameter in used]
            if parameter in parameters and (self.kernel or "rbf") not in kernels:
                raise InputError(f"--{parameter} is for --kernel {' or '.join(kernels)}.")
        if self.probability:
            parameters["random_state"] = 0
        if name == "one-class":
            parameters.setdefault("nu", ONE_CLASS_NU)
        return Recipe(estimator, parameters, scale, self.search)

    def _usual_model(self, task: "Task") -> str:
        if task == "one-class":
            return task
        family = "nu-" if self.nu is not None else "linear-" if self.loss or self.penalty else ""
        return family + ("svc" if task == "classification" else "svr")

    def _parameters(self) -> dict[str, Any]:
        same = ("kernel", "C", "degree", "coef0", "nu", "epsilon", "penalty", "tol", "max_time")
        loss = self.loss and self.loss.replace("-", "_")
        parameters = {name: getattr(self, name) for name in same} | {
            "gamma": self.gamma and _gamma(self.gamma),
            "multi_class" if loss == "crammer_singer" else "loss": loss,
            "class_weight": "balanced" if self.balanced else None,
            "probability": self.probability or None,
            "n_jobs": self.jobs,
            "device": None if self.device == "cpu" else self.device,
        }
        return {name: value for name, value in parameters.items() if value is not None}


ModelChoice = Annotated[ModelOptions, Parameter(name="*")]
AS_USUAL = ModelOptions()


def _gamma(text: str) -> float | str:
    try:
        return text if text in ("scale", "auto") else float(text)
    except ValueError:
        raise InputError(f"--gamma must be a number, scale or auto, not {text!r}.") from None
