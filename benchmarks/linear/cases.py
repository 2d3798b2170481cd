"""The linear problems that are timed."""

from benchmarks.cases import Case, class_2_or_not, over_255, standardised

_CLASSIFICATION = {
    "ijcnn1": ("ijcnn1", ()),
    "a9a": ("a9a", ()),
    "covtype": ("covtype", (class_2_or_not, standardised)),
    "raw-covtype": ("covtype", (class_2_or_not,)),
    "sector": ("sector", ()),
    "mnist": ("mnist", (over_255,)),
    # The solvers are never tuned on these two.
    "connect4": ("connect4", ()),
    "codrna": ("codrna", ()),
}
HELD_OUT = ("connect4", "codrna")
_REGRESSION = {
    "cadata": ("cadata", (standardised,)),
    "raw-cadata": ("cadata", ()),
    "cpusmall": ("cpusmall", (standardised,)),
    "raw-cpusmall": ("cpusmall", ()),
}


def _both_losses(sets: dict, group: str, estimator: str, loss: str) -> list[Case]:
    return [
        Case(f"{name}-{short}", group, f"{file}.npz", {"loss": prefix + loss}, estimator, steps)
        for name, (file, steps) in sets.items()
        for short, prefix in (("squared", "squared_"), (loss.split("_")[0], ""))
    ]


CASES = [
    *_both_losses(_CLASSIFICATION, "fit", "LinearSVC", "hinge"),
    *_both_losses(_REGRESSION, "regression", "LinearSVR", "epsilon_insensitive"),
    *(Case(f"svc-{n}", "kernel", f"{n}.npz", {"kernel": "linear"}) for n in ("a9a", "ijcnn1")),
]
