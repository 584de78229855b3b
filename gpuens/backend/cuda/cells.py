"""The launcher for ``cells.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import Kernel, blocks, dense
from gpuens.backend.interface import CELL_PANEL, VACANT, Array, Cells

_THREADS = 128
_WARP = 32
_DEPTH = 16
_PACK = Kernel("cells.cu", "pack_cells")
_SCAN = Kernel("cells.cu", "scan_cells")


def exact_search_is_cheap(n: int, d: int) -> bool:
    """An estimate: below this, all pairs take less than an index's few hundred launches."""
    return n * n * (d + 8) <= 2e11


def nearest_in_cells(cells: Cells, queries: Array, probes: Array, k: int) -> Array:
    panels, names, starts = cells
    (n_panels, d, _), n = panels.shape, len(queries)
    homes = cupy.searchsorted(starts, cupy.arange(n_panels, dtype=np.int32), side="right") - 1
    fragments = cupy.empty((n_panels, blocks(d, _DEPTH), _WARP, 4), np.uint32)
    norms = cupy.empty((n_panels, CELL_PANEL), np.float32)
    _PACK.launch(
        blocks(n_panels * _WARP, _THREADS), _THREADS,
        panels, names, starts[homes], n_panels, d, fragments, norms,
    )  # fmt: skip
    queries, lists = dense(queries, np.float32), cupy.full((n, k), VACANT, np.int64)
    for probe in dense(probes.T, np.int32):
        _SCAN.launch(
            blocks(n, _THREADS), _THREADS,
            panels, names, starts, fragments, norms, d,
            queries, n, probe, cupy.argsort(probe).astype(np.int32), k, lists,
        )  # fmt: skip
    return lists
