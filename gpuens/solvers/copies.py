"""Finding the rows that are copies of one another, on the host."""

from collections.abc import Iterable

import numpy as np

from gpuens import backend
from gpuens.backend import Array


def distinct_keys(keys: Iterable[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Each key's number in order of first appearance, and where each number first appears."""
    seen: dict[bytes, int] = {}
    first = np.array([seen.setdefault(key, place) for place, key in enumerate(keys)])
    firsts = np.array(list(seen.values()))
    return np.searchsorted(firsts, first), firsts


def distinct_points(points: Array) -> tuple[np.ndarray, np.ndarray]:
    """As `distinct_keys`, for the rows of an array on either side."""
    # Adding zero turns −0.0 into 0.0.
    return distinct_keys(map(np.ndarray.tobytes, backend.active().to_host(points) + 0))
