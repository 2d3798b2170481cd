"""`widemargin fit --scheduler`: train on a folder of Parquet files, on a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from widemargin.cli.model_options import ModelOptions
from widemargin.cli.options import tell
from widemargin.core.errors import ClusterError, InputError, quoted
from widemargin.core.extras import require_extra
from widemargin.files.output import check_output
from widemargin.files.reading import Reading
from widemargin.files.rows.training import Choices
from widemargin.files.tables.folder import pieces_of

if TYPE_CHECKING:
    from widemargin.present.fits.record import FitRecord


def fit_on_cluster(
    scheduler: str,
    data: Path,
    output: Path,
    reading: Reading,
    choices: Choices,
    model: ModelOptions,
    scale: bool,
    score: bool,
) -> "FitRecord":
    pieces = pieces_of(data)
    check_output(output, *(piece.path for piece in pieces))
    with _connected(scheduler, model.jobs):
        from widemargin.estimators.cluster.folder_fit import fit_folder, survey

        folder = survey(pieces, str(data), reading, choices)
        tell(folder.sample.notes)
        record = fit_folder(folder, model.recipe(folder.sample.target.task, scale), score)
    tell(record.notes[len(folder.sample.notes) :])
    return record


@contextmanager
def _connected(scheduler: str, jobs: int | None) -> Iterator[None]:
    require_extra("dask", "--scheduler")
    from distributed import Client

    from widemargin.compute.budgets import thread_count
    from widemargin.compute.cluster.loopback import loopback_client

    with ExitStack() as stack:
        if scheduler == "local":
            workers = {"n_workers": thread_count(jobs), "threads_per_worker": 1}
            # An error in the data reaches us as an exception, and needs no log beside it.
            stack.enter_context(loopback_client(**workers, silence_logs=logging.CRITICAL))
        else:
            try:
                stack.enter_context(Client(scheduler))
            except (OSError, ValueError) as error:
                raise InputError(
                    f"cannot reach a Dask scheduler at {quoted(scheduler)}: {error}. "
                    "Give an address such as tcp://host:8786, or local."
                ) from None
        try:
            yield
        except ClusterError as error:
            raise InputError(str(error)) from None
