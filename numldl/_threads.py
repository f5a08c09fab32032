"""When a kernel may use Numba's thread pool, and how to start it without side effects."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from itertools import islice

import numba
from numba.core.compiler_lock import global_compiler_lock

# Entries below which waking the pool costs more than it saves.
PARALLEL_WORK = 1 << 17


_forked = False
requested: ContextVar[int | None] = ContextVar("threads", default=None)  # by the user


def use_pool(work: int) -> bool:
    """Only the main thread of the main process runs kernels in parallel.

    Elsewhere the host (dask, a thread pool, a DataLoader) already fills the cores. The workqueue
    layer also aborts when two threads enter it, and OpenMP does not survive a fork.
    """
    return (
        work >= PARALLEL_WORK
        and requested.get() is None
        and not _forked
        and threading.current_thread() is threading.main_thread()
        and multiprocessing.parent_process() is None
    )


def own_threads(work: int) -> int:
    """How many plain threads should share the work, which needs no pool of Numba's."""
    return (requested.get() or 1) if work >= 4 * PARALLEL_WORK else 1


def map_in_threads[T, R](function: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    """`map`, on as many threads as a parallel kernel would use here."""
    n_threads = requested.get() or 1
    if use_pool(PARALLEL_WORK):
        start_pool()
        n_threads = numba.get_num_threads()
    if n_threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        while batch := list(islice(items, 16 * n_threads)):
            yield from pool.map(function, batch)


def in_parts(function: Callable[[slice], object], length: int, step: int) -> None:
    """Call it on each slice of a range: in threads, if there are more than two."""
    parts = (slice(start, start + step) for start in range(0, length, step))
    list((map_in_threads if length > 2 * step else map)(function, parts))


@cache
def start_pool() -> None:
    """Start the pool, which by itself would change two of the host's settings."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    if _prefers_tbb():  # it takes the thread that starts it for the main one, and warns at forks
        numba.get_num_threads()
    else:  # Numba sets that thread's OpenMP thread count, and PyTorch shares that
        starter = threading.Thread(target=numba.get_num_threads)
        starter.start()
        starter.join()
    multiprocessing.set_start_method(start_method, force=True)


def _prefers_tbb() -> bool:
    try:
        import_module("numba.np.ufunc.tbbpool")
    except ImportError:
        return False
    layer, priority = numba.config.THREADING_LAYER, numba.config.THREADING_LAYER_PRIORITY
    return priority.index("tbb") < priority.index("omp") if layer == "default" else layer != "omp"


def _in_forked_child() -> None:
    global _forked
    _forked = True
    global_compiler_lock.release()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=_in_forked_child,
    )
