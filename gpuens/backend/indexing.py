"""Index arithmetic on runs and groups of items."""

from typing import Any

import numpy as np

from gpuens import backend


def offsets_of(sizes: Any) -> np.ndarray:
    """Where each of several consecutive runs starts, and then their total length."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners_of(sizes: np.ndarray) -> np.ndarray:
    """The run that each item belongs to."""
    return np.repeat(np.arange(len(sizes)), sizes)


def array_module(array: Any) -> Any:
    """NumPy for an array on the host, and otherwise the back end's."""
    return np if isinstance(array, np.ndarray) else backend.active().xp


def first_appearances(labels: Any, offsets: np.ndarray) -> Any:
    """The first column in which each label of each row appears, or else the number of columns.

    The labels of a row are listed from its offset on. A label of -1 is ignored.
    """
    xp = array_module(labels)
    n, n_groups = labels.shape[1], int(offsets[-1])
    first, starts = xp.full(n_groups + 1, n, np.int32), xp.asarray(offsets[:-1, None])
    # Most labels show up early, so this looks at growing runs of columns until all have.
    start, step = 0, max(1024, n_groups // len(labels))
    while start < n and bool((first[:-1] == n).any()):
        run = labels[:, start : start + step]
        columns = xp.tile(xp.arange(start, start + run.shape[1], dtype=np.int32), len(run))
        xp.minimum.at(first, xp.where(run >= 0, run + starts, n_groups).ravel(), columns)
        start, step = start + step, min(4 * step, max(1, backend.active().CHUNK_ITEMS // len(run)))
    return first[:-1]


def number_by_appearance(groups: Any, n_groups: int) -> tuple[Any, Any]:
    """Renumber from 0 in order of first appearance, keeping -1; and each group's first item.

    The groups may be on the host or the back end, and the results are in the same place.
    """
    xp = array_module(groups)
    first = first_appearances(groups[None], offsets_of([n_groups]))
    # The extra slot takes the groups that never appear.
    is_first = xp.zeros(len(groups) + 1, bool)
    is_first[first] = True
    firsts = xp.flatnonzero(is_first[:-1])
    numbers = xp.full(n_groups + 1, -1, np.int64)
    numbers[groups[firsts] + 1] = xp.arange(len(firsts))
    return numbers[groups + 1], firsts


def spare_items(groups: np.ndarray, certainty: np.ndarray, count: int) -> list[int]:
    """Up to ``count`` items, the least certain first, that can go without emptying a group."""
    sizes = np.bincount(groups)
    spare: list[int] = []
    for item in np.argsort(certainty, kind="stable"):
        if len(spare) == count:
            break
        if sizes[groups[item]] > 1:
            sizes[groups[item]] -= 1
            spare.append(int(item))
    return spare
