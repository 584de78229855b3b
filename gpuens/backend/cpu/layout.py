"""Memory layouts that suit vector loads."""

from typing import Any

import numpy as np

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def panels_of(table: np.ndarray, lanes: int) -> np.ndarray:
    """Cut columns into contiguous panels, padded with zeros: (panel, row, lane)."""
    rows, columns = table.shape
    whole, rest = divmod(columns, lanes)
    panels = aligned_zeros((whole + (rest > 0), rows, lanes), table.dtype)
    panels[:whole] = table[:, : whole * lanes].reshape(rows, whole, lanes).transpose(1, 0, 2)
    panels[whole:, :, :rest] = table[:, whole * lanes :]
    return panels
