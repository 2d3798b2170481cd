"""A fitted model as an ONNX file. docs/export.md describes its inputs and outputs."""

from pathlib import Path

from widemargin.core.errors import InputError, quoted
from widemargin.core.extras import require_extra
from widemargin.files.model_file import SavedModel
from widemargin.files.output import write_whole
from widemargin.model.kernel_model import KernelModel


def write_onnx(path: str | Path, saved: SavedModel) -> list[str]:
    """Write the file whole or not at all, and return a line on each input and output."""
    if isinstance(saved.model, KernelModel) and saved.model.kernel.name == "precomputed":
        raise InputError(
            "A model with a precomputed kernel cannot be exported to ONNX: it holds neither the "
            "kernel nor the rows that it was computed from. Fit it with a built-in kernel."
        )
    require_extra("onnx", "Export to ONNX")
    from widemargin.files.onnx.assembly import build

    built, inputs, outputs = build(saved)
    write_whole(path, built.SerializeToString())
    return [
        f"{side} {quoted(port.name)}: {port.describe()}"
        for side, ports in (("Input", inputs), ("Output", outputs))
        for port in ports
    ]
