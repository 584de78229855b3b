"""Finding the rows that are copies of one another, on the host."""

from collections.abc import Iterable

import numpy as np


def distinct_keys(keys: Iterable[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Each key's number in order of first appearance, and where each number first appears."""
    seen: dict[bytes, int] = {}
    first = np.array([seen.setdefault(key, place) for place, key in enumerate(keys)])
    firsts = np.array(list(seen.values()))
    return np.searchsorted(firsts, first), firsts
