"""An object in a child process, so that it can be stopped and shares no threads with a rival."""

import multiprocessing
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

import psutil

if "forkserver" in multiprocessing.get_all_start_methods():
    _CONTEXT: Any = multiprocessing.get_context("forkserver")
    # Otherwise every child would spend a second on this import.
    _CONTEXT.set_forkserver_preload(["sklearn.svm"])
else:
    _CONTEXT = multiprocessing.get_context("spawn")


class WorkerError(Exception):
    """The child raised an error, died or ran out of time."""


class TooSlowError(WorkerError):
    """The child ran out of time."""


class Worker:
    def __init__(self, build: Callable[..., Any], *arguments: Any) -> None:
        self._pipe, far_end = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()
        self.call(build, *arguments)

    def call(self, method: Callable[..., Any], *arguments: Any, limit: float | None = None) -> Any:
        """Run a method of the child's object. After an error, the child is gone."""
        try:
            self._pipe.send((method, arguments))
            if self._pipe.poll(limit):
                error, result = self._pipe.recv()
            else:
                self.stop()
                raise TooSlowError(f"stopped after {limit:.3g} s")
        except (EOFError, ConnectionError):
            error = "the process died"
        if error:
            self.stop()
            raise WorkerError(error)
        return result

    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def stop(self) -> None:
        if self._pipe.closed:
            return
        with suppress(psutil.NoSuchProcess):
            for descendant in psutil.Process(self._process.pid).children(recursive=True):
                descendant.kill()
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore", FutureWarning)
    # joblib starts no processes from a daemon, and `GridSearchCV` would then have one core.
    multiprocessing.current_process().daemon = False
    subject = None
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            if subject is None:
                subject, result = function(*arguments), None
            else:
                result = function(subject, *arguments)
        except Exception as error:
            pipe.send((f"{type(error).__name__}: {error}", None))
        else:
            pipe.send((None, result))
