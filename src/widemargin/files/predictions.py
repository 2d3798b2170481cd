"""A saved model's predictions for a file, a run of rows at a time."""

from collections.abc import Iterator
from pathlib import Path

from widemargin.core.errors import InputError
from widemargin.files.data import read_parts
from widemargin.files.model_file import SavedModel, is_model, read_model
from widemargin.files.reading import Reading
from widemargin.files.rows.new_rows import NewRows, RowReader
from widemargin.model.outputs import Outputs
from widemargin.model.preparation import IndexedColumns


def model_for(model: Path, data: Path) -> SavedModel:
    if is_model(data) and model.is_file() and not is_model(model):
        raise InputError(f"the model comes first, and then the data: {data} {model}")
    return read_model(model)


class Predictor:
    def __init__(self, saved: SavedModel, n_jobs: int | None = None) -> None:
        self.reader = RowReader.of(saved)
        break_ties = bool(saved.parameters.get("break_ties", True))
        self.outputs = Outputs(saved.model, break_ties, n_jobs)
        # As the training file spelt them. None for a regression.
        self.labels = saved.preparation.labels if saved.preparation else None
        if self.outputs.is_one_class:
            self.labels = ["-1", "1"]
        elif self.labels is None and saved.model.classes is not None:
            self.labels = list(map(str, saved.model.classes.tolist()))

    def rows(self, path: Path, reading: Reading, target: str | None = None) -> Iterator[NewRows]:
        is_indexed = isinstance(self.reader.columns, IndexedColumns)
        expect_libsvm = is_indexed or self.reader.libsvm_model is not None
        return (self.reader.read(part, target) for part in read_parts(path, reading, expect_libsvm))
