"""One map for all bulk work: on this machine's processes, or on a Dask cluster."""

import asyncio
import contextlib
import contextvars
import functools
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from typing import TypeVar

import attrs
import loky

from nextview.base import logs
from nextview.base.errors import NextviewError

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_S = 15
_IDLE_S = 300
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


@attrs.frozen
class _Workers:
    scheduler: str | None
    jobs: int
    executor: Callable[[], Executor]  # starts or connects when first called


_chosen: contextvars.ContextVar[_Workers | None] = contextvars.ContextVar("workers", default=None)


@contextlib.contextmanager
def workers(scheduler: str | None = None, jobs: int | None = None) -> Iterator[None]:
    """Within this block, `parallel_map` uses the Dask `scheduler`, or else `jobs` local processes; 1 is this one.

    With neither, an enclosing block's choice holds, or else there is a process for each core.
    """
    if jobs is not None and jobs < 1:
        raise NextviewError(f"jobs must be at least 1, not {jobs}")
    if scheduler is None and jobs is None and _chosen.get():
        yield
        return
    count = jobs or loky.cpu_count()
    with contextlib.ExitStack() as stack:
        start = functools.cache(lambda: stack.enter_context(_cluster(scheduler) if scheduler else _processes(count)))
        stack.callback(_chosen.reset, _chosen.set(_Workers(scheduler, count, start)))
        yield


def parallel_map(function: Callable[[T], R], items: Iterable[T], what: str = "Working", worth: int = 2) -> list[R]:
    """`[function(item) for item in items]`, with a progress bar. The first error ends it.

    The function and items are pickled, and a cluster's workers must see the same files under the same paths. Fewer
    than `worth` items are not worth the second that local processes take to start. A map within a map is serial.
    """
    items = list(items)
    with workers():
        chosen = _chosen.get()
        assert chosen is not None
        if not chosen.scheduler and (chosen.jobs == 1 or len(items) < worth):
            return [function(item) for item in logs.progress(items, what)]
        try:
            # Not `Executor.map`: it cancels what is left after an error, and loky then fails to kill its workers.
            futures = [chosen.executor().submit(_alone, function, item) for item in items]
            return [future.result() for future in logs.progress(futures, what)]
        except BrokenExecutor:
            raise NextviewError("a worker process died, perhaps for lack of memory; try fewer --jobs") from None


async def aside(function: Callable[[T], R], item: T) -> R:
    """`function(item)` in a process that is kept for a while. In a thread, it would starve the others of the GIL."""
    pool = loky.get_reusable_executor(
        1,
        timeout=_IDLE_S,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
        env=dict.fromkeys(_THREAD_LIMITS, "1"),
    )
    try:
        result: R = await asyncio.wrap_future(pool.submit(_alone, function, item))
    except BrokenExecutor:
        raise NextviewError("a worker process died, perhaps for lack of memory") from None
    return result


def _alone(function: Callable[[T], R], item: T) -> R:
    with workers(jobs=1):
        return function(item)


@contextlib.contextmanager
def _processes(count: int) -> Iterator[Executor]:
    # Workers keep a method and its library between items, which loky takes for a leak.
    warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
    pool = loky.ProcessPoolExecutor(
        count, initializer=functools.partial(logs.configure, **logs.options), env=dict.fromkeys(_THREAD_LIMITS, "1")
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextlib.contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    """The scheduler gives a dead worker's tasks to the others."""
    try:
        import distributed
    except ImportError:
        raise NextviewError("--scheduler needs Dask; install it with: pip install 'nextview[cluster]'") from None
    with contextlib.ExitStack() as stack:
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=_CONNECT_S, set_as_default=False))
            client.wait_for_workers(1, _CONNECT_S)
        except (OSError, ValueError) as error:
            raise NextviewError(f"cannot use the Dask scheduler at {scheduler}: {error}") from None
        yield client.get_executor(pure=False)
