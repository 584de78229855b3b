"""Compiled loops, the threads that run them, and host memory."""

import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numba
import numpy as np
import psutil

from gpuens import backend
from gpuens.backend.blas import serial_blas

CHUNK_ITEMS = 1 << 21
# Waking the pool takes about as long as this many simple operations.
_MIN_PARALLEL_WORK = 400_000
# Wrappers that nothing calls would take a good part of the time to compile.
_ALWAYS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_in_pool = ContextVar("gpuens_in_pool", default=False)
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first call, without the GIL, and keep the result on disk where possible."""
    jit = numba.njit(nogil=True, **_ALWAYS, **options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        jit.enable_caching()
    return jit


def leaf(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `compiled`, for a loop that allocates nothing.

    It keeps no reference counts, whose atomic updates would make threads wait for one another.
    """
    return compiled(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of compiled loops that allocates nothing, and that Python cannot call."""
    return numba.njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, **_ALWAYS)(function)


@cache
def n_threads() -> int:
    """The cores that this process may use, or ``OMP_NUM_THREADS`` if that is lower."""
    cores = joblib.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads(), thread_name_prefix="gpuens")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def threads_for(work: float) -> int:
    """How many threads repay their start on about this many operations."""
    return 1 if _in_pool.get() else int(max(1, min(n_threads(), work / _MIN_PARALLEL_WORK)))


def run_all(task: Callable[[Any], Any], items: Iterable[Any], work: float) -> list[Any]:
    """Call ``task`` on every item, on several threads if ``work`` is large enough."""
    return list((_pool().map if threads_for(work) > 1 else map)(task, items))


def side_by_side(task: Callable[[Any], Any], items: Sequence[Any], work: float) -> list[Any]:
    """As `run_all`, for whole algorithms. Each keeps to its thread, or the pool could deadlock."""
    if len(items) < 2 or threads_for(work) == 1:
        return [task(item) for item in items]
    context = copy_context()
    context.run(_in_pool.set, True)
    with serial_blas():
        return run_all(lambda item: context.copy().run(task, item), items, work)


def run_ranges(loop: Callable[..., Any], n: int, work: float, *arguments: Any) -> None:
    """Call ``loop(start, stop, *arguments)`` over ranges that cover ``range(n)``."""
    threads = threads_for(work)
    # Many ranges even out the load, and short ones let Ctrl-C through.
    parts = min(n, max(4 * threads, int(work // 1e9))) if threads > 1 else 1
    bounds = [n * part // parts for part in range(parts + 1)] if n else [0]
    run_all(lambda i: loop(bounds[i], bounds[i + 1], *arguments), range(len(bounds) - 1), work)


def describe() -> str:
    return f"{platform.machine()} CPU, {n_threads()} threads"


def to_host(array: Any) -> np.ndarray:
    return np.asarray(array)


def to_device(array: Any, dtype: Any = None) -> np.ndarray:
    return backend.to_host(array, dtype)


def _limits() -> Iterator[tuple[int, int]]:
    """The limits on the machine, the container and the process, each with the bytes in use."""
    machine, process = psutil.virtual_memory(), psutil.Process()
    used = process.memory_info()
    yield machine.total, machine.total - machine.available
    for path in map(Path, _CGROUP_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            yield int(limit), used.rss - used.shared  # Mapped files can be paged out.
    if hasattr(psutil, "RLIMIT_AS"):
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            yield address_space, used.vms


def total_bytes() -> int:
    return min(limit for limit, _ in _limits())


def free_bytes() -> int:
    return max(0, min(limit - used for limit, used in _limits()))


def synchronize() -> None:
    """Work on the CPU is finished when its call returns."""


def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.linalg.eigh(matrix)
