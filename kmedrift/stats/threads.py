"""Threads for NumPy work, which releases the interpreter lock.

We use as many threads as BLAS may, and hold BLAS itself to one meanwhile: two pools on the same cores would fight, and
its rounding depends on its thread count. So `OMP_NUM_THREADS=1`, or threadpoolctl, keeps kmedrift on one core.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MAX_THREADS = 16  # each holds its own scratch arrays


class _BlasLimit:
    """The limit is one for the whole process, so the first holder sets it and the last one lifts it."""

    lock = threading.Lock()
    holders = 0
    allowed = 1
    lift = ExitStack()


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that it had."""
    with _BlasLimit.lock:
        if not _BlasLimit.holders:
            _BlasLimit.allowed = min((each["num_threads"] for each in _blas().info()), default=os.cpu_count() or 1)
            _BlasLimit.lift.enter_context(_blas().limit(limits=1))
        _BlasLimit.holders += 1
    try:
        yield min(_BlasLimit.allowed, _MAX_THREADS)
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if not _BlasLimit.holders:
                _BlasLimit.lift.close()


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item], *, worthwhile: bool = True) -> list[Answer]:
    """`function` of each item, in order."""
    tasks = list(items)
    return list(thread_stream(function, tasks, worthwhile=worthwhile and len(tasks) > 1))


def thread_stream(
    function: Callable[[Item], Answer], items: Iterable[Item], *, worthwhile: bool = True
) -> Iterator[Answer]:
    """Like `thread_map`, but only a few items and answers are held at once."""
    with single_threaded_blas() as workers:
        if workers <= 1 or not worthwhile:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(workers) as pool:
            pending: deque[Future[Answer]] = deque()
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, of which another thread makes the next while the caller works on one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(items, 1))
        while made := coming.result():
            coming = pool.submit(list, islice(items, 1))
            yield made.pop()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
