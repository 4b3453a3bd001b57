"""Threads for NumPy work, which releases the interpreter lock."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MAX_THREADS = 16  # each holds its own scratch arrays


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """`function` of each item, in order, on as many threads as BLAS may use.

    BLAS itself gets one thread meanwhile: two pools on the same cores would fight. So `OMP_NUM_THREADS=1`, or
    threadpoolctl's `threadpool_limits(1)`, keeps kmedrift on one core.
    """
    tasks = list(items)
    allowed = max((library["num_threads"] for library in _blas().info()), default=os.cpu_count() or 1)
    workers = min(len(tasks), allowed, _MAX_THREADS)
    if workers <= 1:
        return [function(task) for task in tasks]
    with _blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, tasks))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
