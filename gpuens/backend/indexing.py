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


def number_by_appearance(groups: Any, n_groups: int) -> tuple[Any, Any]:
    """Renumber from 0 in order of first appearance, keeping -1; and each group's first item."""
    xp = backend.active().xp
    n = len(groups)
    first = xp.full(n_groups + 1, n, np.int32)
    items = xp.arange(n, dtype=np.int32)
    xp.minimum.at(first, groups + 1, items)
    first = first[groups + 1]
    opens = (first == items) & (groups >= 0)
    return xp.where(groups >= 0, (xp.cumsum(opens) - 1)[first], -1), xp.flatnonzero(opens)
