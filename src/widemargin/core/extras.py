"""The optional packages, and what a user who lacks them is told."""

from importlib.util import find_spec

from widemargin.core.errors import InputError

# For each extra: the modules that show it to be there, and its requirements in pyproject.toml.
EXTRAS = {
    "dask": (
        ["dask", "distributed"],
        ["dask[array,dataframe,distributed]>=2025.5", "pandas>=2.2.2"],
    ),
    "gpu": (["cupy", "numba_cuda"], ["cupy-cuda13x[ctk]>=14", "numba-cuda[cu13]>=0.30"]),
    "onnx": (["onnx"], ["onnx>=1.16"]),
}


def require_extra(
    extra: str, feature: str, error: type[InputError] = InputError, otherwise: str = ""
) -> None:
    """Refuse `feature` if the extra is missing. `otherwise` ends the sentence with another way.

    The message names the extra's own packages. Those install from any folder, whereas
    "widemargin[extra]" could fetch a stranger's package, as widemargin is on no registry.
    """
    modules, requirements = EXTRAS[extra]
    if not all(map(find_spec, modules)):
        command = " ".join(["pip install", *(f'"{each}"' for each in requirements)])
        ending = f", {otherwise}" if otherwise else "."
        raise error(f"{feature} needs the {extra} extra. Install it with `{command}`{ending}")
