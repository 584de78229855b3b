"""Columns of a few values, such as flags and ratings, which slice every cluster into sheets.

Where their steps are longer than the way to a neighbour, no edge leads from one sheet to the next.
A cut between sheets then looks like a deep valley, though any such column has one.
"""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.landscape import Landscape


def sheet_share(columns: Array, landscape: Landscape) -> float:
    """From 0 to 1: how far such columns, of the landmarks as given, discredit the graph."""
    step = -(-len(columns) // tuning.SURVEYED_POINTS)
    values = np.sort(backend.to_host(columns[::step]), axis=0)
    gaps, variances = np.diff(values, axis=0), values.var(axis=0, dtype=np.float64)
    n_values = np.count_nonzero(gaps, axis=0) + 1
    n_rows = landscape.counts.sum() // step
    is_coarse = (n_values > 1) & (n_values <= min(tuning.MOST_STEPS, n_rows // 5))
    if not is_coarse.any():
        return 0.0
    steps = np.where(gaps[:, is_coarse] > 0, gaps[:, is_coarse], np.inf).min(axis=0)
    # The landscape has a scale of its own, so both lengths are taken relative to the spread.
    xp, squared = backend.active().xp, landscape.lists.squared[:, : tuning.NEAREST_NEIGHBOURS]
    reach = float(xp.median(squared[:, -1]) / landscape.points.var(axis=0).sum())
    apart = np.minimum(1, np.square(steps, dtype=np.float64) / (variances.sum() * reach + 1e-30))
    return min(1.0, float(variances[is_coarse] @ apart / variances.sum()) / tuning.ALL_SHEETS)
