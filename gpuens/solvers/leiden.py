"""Communities of a graph by the Leiden algorithm (Traag, Waltman and van Eck 2019), in batches.

The refinement is greedy: a lone node joins the part that gains most, where the paper draws one.
"""

from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.inputs.arguments import check_count
from gpuens.solvers.neighbour_graphs import Graph

# As a share of the heaviest edge. It keeps every edge clear of float32's denormal range.
_LIGHTEST = 1e-30


def leiden(
    graph: Graph,
    resolutions: Any,
    rng: np.random.Generator,
    start: Array | None = None,
    n_iterations: int = 2,
) -> Array:
    """A row of int32 labels for each resolution, numbered without gaps. Communities are connected.

    The quality is modularity: the sum, over pairs i, j of one community, of A(i, j) − resolution ·
    s(i) · s(j) / Σ s, where s is a row's sum, with its diagonal entry. ``start`` gives each member
    labels to begin from, each from 0 to n − 1. Otherwise every node begins alone.
    """
    ops = backend.active()
    xp, n = ops.xp, len(graph.row_starts) - 1
    n_iterations = check_count("n_iterations", n_iterations)
    resolutions = np.asarray(resolutions, np.float64)
    if resolutions.ndim != 1 or not (np.isfinite(resolutions) & (resolutions >= 0)).all():
        raise ValueError("resolutions must be a list of finite numbers, none of them negative.")
    labels = xp.empty((len(resolutions), n), np.int32)
    if start is not None:
        start = ops.to_device(start)
        if start.shape != labels.shape or bool(((start < 0) | (start >= n)).any()):
            raise ValueError(f"start must have shape {labels.shape}, and labels from 0 to {n - 1}.")
    labels[:] = xp.arange(n, dtype=np.int32) if start is None else start
    heaviest = float(graph.weights.max())
    if not (np.isfinite(heaviest) and float(graph.weights.min()) >= 0):
        raise ValueError("The graph's weights must be finite, and none of them negative.")
    weights = graph.weights.astype(np.float64) / (heaviest or 1.0)
    is_loop = graph.rows == graph.columns
    loops, kept = xp.zeros(n), xp.flatnonzero(~is_loop & (weights > 0))
    loops[graph.rows[is_loop]] = weights[is_loop]
    edges = (
        xp.searchsorted(kept, graph.row_starts.astype(kept.dtype)).astype(np.int32),
        graph.columns[kept].astype(np.int32, copy=False),
        xp.maximum(weights[kept], _LIGHTEST).astype(np.float32),
    )
    prices = resolutions / (float(weights.sum()) or 1.0)
    seeds = rng.integers(1 << 32, size=len(resolutions), dtype=np.uint32)
    ops.leiden(edges, loops, prices, seeds, labels, n_iterations)
    return labels
