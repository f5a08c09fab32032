"""Choosing how many cores a call uses."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._checks import whole_number
from ._threads import requested


@contextmanager
def use_threads(n: int) -> Iterator[None]:
    """Within this block, large calls on the current thread use ``n`` cores.

    Without it they use all cores on the main thread of the main process, and one anywhere else,
    where the host usually shares the cores out. This is safe in any thread or forked process, and
    changes no bit of a result. It does not reach into dask's tasks.

    Parameters
    ----------
    n : int
        At least 1.

    Returns
    -------
    context manager

    Examples
    --------
    >>> from numldl import chebyshev
    >>> with use_threads(2):
    ...     chebyshev([0.5, 0.5], [0.25, 0.75]).item()
    0.25
    """
    token = requested.set(whole_number(n, "n", 1, 4096))
    try:
        yield
    finally:
        requested.reset(token)
