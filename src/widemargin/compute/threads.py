"""Running Python functions side by side, where their time goes to BLAS or to compiled code."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

# Tasks that may be under way or waiting to be collected, for each thread. Results can be large.
_AHEAD = 4
# A pass over this many entries takes milliseconds, which is worth a thread.
_RUN_ENTRIES = 2**22


def each(
    function: Callable[[int], Result],
    items: Sequence[int],
    threads: int,
    on_error: Callable[[], None] = lambda: None,
    ahead: int = _AHEAD,
) -> Iterator[Result]:
    """The results in order. After an error or Ctrl-C, `on_error` can hurry the running tasks."""
    if threads == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    executor = ThreadPoolExecutor(threads, "widemargin")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > ahead * threads:
                yield _wait(pending.popleft())
        while pending:
            yield _wait(pending.popleft())
    except BaseException:
        on_error()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


def over_rows(function: Callable[[slice], object], shape: tuple[int, int], threads: int) -> None:
    """Call `function` on runs of rows that together cover a matrix of this shape."""
    step = 1 + _RUN_ENTRIES // max(shape[1], 1)
    starts = range(0, shape[0], step)
    list(each(lambda first: function(slice(first, min(first + step, shape[0]))), starts, threads))


def _wait(future: Future[Result]) -> Result:
    while True:
        try:
            # On some systems, a wait with no limit cannot be interrupted.
            return future.result(0.1)
        except TimeoutError:
            if future.done():
                return future.result()
