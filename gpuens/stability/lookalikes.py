"""Skewed clouds under each metric.

A metric bends a cloud: cosine turns a round one into a ring, which splits far better. So the cloud
is drawn in the user's own columns, and then measured as X was.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from gpuens import backend
from gpuens.backend import Array
from gpuens.inputs.mixed import Column, as_frame
from gpuens.solvers.neighbour_graphs import MOST_NEIGHBOURS
from gpuens.solvers.space import Space
from gpuens.stability import tuning
from gpuens.stability.skewed import SkewedCloud

Lookalike = Callable[[np.random.Generator], Array]
"""Draws the features of one cloud."""

# Correlation ignores a row's baseline. Past this share of the variance it would drown the columns'
# own shapes, and is taken off. Below it, taking it off would only mix those shapes.
_BASELINE_SHARE = 0.75
# Under Gower, a column with no more values than this is a rating or a flag, and keeps them.
_FEW_VALUES = 10
# So many rows show the dimension of a cloud, and place the others by their distances.
_N_PROBES = 300
# In more dimensions than this, one cloud's graph is much like another's.
_MOST_DIMENSIONS = 30
# In more than this, the curve of a metric is lost among the leading axes.
_MOST_CURVED_DIMENSIONS = 8


def lookalike_of(
    X: Any, space: Space, rows: np.ndarray, features: Array, n_axes: int, rng: np.random.Generator
) -> Lookalike:
    """For some rows of a checked X, whose ``features`` are given too."""
    if (metric := space.metric) == "gower":
        return _of_mixed(as_frame(X).iloc[rows], rng)
    if metric == "precomputed" and (curved := _of_distances(X, space, rows)):
        return curved
    count = max(tuning.SKEWED_COLUMNS, n_axes)
    if metric in ("euclidean", "precomputed"):
        return _of_numbers(features, "euclidean", count, rng)
    if scipy.sparse.issparse(X) and X.shape[1] > features.shape[1]:
        # The angles were measured after a projection.
        return _of_numbers(features, "cosine", count, rng)
    values = X[rows].toarray() if scipy.sparse.issparse(X) else backend.to_host(X)[rows]
    if metric != "cosine":
        baselines = values.mean(axis=1, keepdims=True, dtype=np.float64)
        if baselines.var() > _BASELINE_SHARE * values.var(axis=0, dtype=np.float64).mean():
            values = values - baselines
    return _of_numbers(backend.active().to_device(values), metric, count, rng)


def _of_numbers(values: Array, metric: str, count: int, rng: np.random.Generator) -> Lookalike:
    ops = backend.active()
    if values.shape[1] > count:
        spreads = ops.to_host(Space().around(values).enter(values).var(axis=0))
        values = values[:, ops.to_device(np.argsort(-spreads, kind="stable")[:count])]
    cloud = SkewedCloud.like(ops.to_host(values).T.astype(np.float64, order="C"), rng)
    return lambda rng: _measured(cloud.draw(rng), metric)


def _of_mixed(frame: Any, rng: np.random.Generator) -> Lookalike:
    """Categories and gaps are shuffled, so a category that goes with nothing is no cluster."""
    import pandas as pd

    columns = [(Column.of(cells), cells) for _, cells in frame.items()]
    values = np.array([column.read(cells, 0) for column, cells in columns])
    is_category = np.array([column.kind == "category" for column, _ in columns])
    known = [each[~np.isnan(each)] for each in values]
    smooth = np.flatnonzero(~is_category & [len(np.unique(each)) > _FEW_VALUES for each in known])
    filled = [
        np.where(np.isnan(values[at]), rng.choice(known[at], len(frame)), values[at])
        for at in smooth
    ]
    cloud = SkewedCloud.like(np.array(filled), rng) if filled else None

    def draw(rng: np.random.Generator) -> Array:
        drawn = rng.permuted(values, axis=1)
        if cloud is not None:
            drawn[smooth] = np.where(np.isnan(drawn[smooth]), np.nan, cloud.draw(rng).T)
        kinds = dict.fromkeys(np.flatnonzero(is_category).tolist(), "category")
        return _measured(pd.DataFrame(drawn.T).astype(kinds), "gower")

    return draw


def _of_distances(X: Any, space: Space, rows: np.ndarray) -> Lookalike | None:
    """A uniform cloud of the data's own dimension, if the features lie on a curved surface.

    Those of a graph do, and so do those of other distances than Euclid's, such as Manhattan's.
    """
    n, probes = len(rows), rows[:: -(-len(rows) // _N_PROBES)]
    if scipy.sparse.issparse(X):
        shape = n, _dimension([X.data[X.indptr[row] : X.indptr[row + 1]] for row in probes])
        count = int(np.clip(np.median(np.diff(X.indptr)), 1, min(n - 1, MOST_NEIGHBOURS)))
        return lambda rng: _measured(
            kneighbors_graph(rng.random(shape), count, mode="distance"), "precomputed"
        )
    shape = n, _dimension(np.sort(X[probes])[:, : tuning.N_NEIGHBOURS + 1])
    if not space.is_squared or shape[1] > _MOST_CURVED_DIMENSIONS:
        return None

    def draw(rng: np.random.Generator) -> Array:
        cloud = rng.random(shape)
        distances = cdist(cloud, cloud[:_N_PROBES], "cityblock")
        return Space.learn(distances[:_N_PROBES], "precomputed").read(distances)

    return draw


def _dimension(nearest: Any) -> int:
    """How fast each row's nearest neighbours crowd in with distance (Levina and Bickel 2004)."""
    lengths = [np.sort(each[each > 0]) for each in nearest]
    logs = np.concatenate([np.log(each[-1:] / each[:-1]) for each in lengths])
    return int(np.clip(round(len(logs) / (float(logs.sum()) or 1.0)), 1, _MOST_DIMENSIONS))


def _measured(table: Any, metric: str) -> Array:
    return Space.learn(table, metric).read(table)
