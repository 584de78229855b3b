"""Blocks of rows whose temporaries suit the back end, and threads to work on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gpuens import backend

MIN_PRODUCT_ROWS = 256
"""A matrix product of fewer rows than this runs well below the speed of BLAS."""


def row_chunks(n_rows: int, items_per_row: int, min_rows: int = 1) -> Iterator[slice]:
    """Consecutive slices whose temporaries suit the back end's caches and memory."""
    return slices(n_rows, max(min_rows, backend.active().CHUNK_ITEMS // max(1, int(items_per_row))))


def map_row_chunks(
    task: Callable[[slice], Any], n_rows: int, items_per_row: int, min_rows: int = 1
) -> list[Any]:
    """``task`` on each of the `row_chunks`, side by side where that helps."""
    chunks = list(row_chunks(n_rows, items_per_row, min_rows))
    return backend.active().side_by_side(task, chunks, n_rows * items_per_row)


def on_host_threads(task: Callable[[Any], Any], items: Sequence[Any], work: float) -> list[Any]:
    """Work on host arrays, side by side under either back end."""
    with backend.use_backend("numpy"):
        return backend.active().side_by_side(task, items, work)


def slices(n_rows: int, step: int) -> Iterator[slice]:
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
