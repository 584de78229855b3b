"""Cutting one graph at several k: k-means on about its first k eigenvectors."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import LEFT_OUT
from gpuens.solvers import lloyd
from gpuens.solvers.frame import Frame
from gpuens.solvers.graph_embedding import draw_start, embed_graph
from gpuens.solvers.islands import group_islands
from gpuens.solvers.neighbour_graphs import Graph

# Clusters in an embedding are well apart, so k-means settles early or not at all.
_MAX_ITER = 30
# Members of one batch share the width of the embedding. Each further width costs a batch.
_EMBEDDING_WIDTHS = 2


class Cutter:
    """It draws its random numbers when it is made, so that several can cut at the same time."""

    def __init__(self, ks: np.ndarray, n: int, unit_rows: bool, rng: np.random.Generator) -> None:
        self._ks, self._unit_rows = ks, unit_rows
        self._start = draw_start(n, int(ks.max()), rng)
        distinct = np.unique(ks)
        # Members of similar k share a batch.
        groups = np.array_split(distinct, min(len(distinct), _EMBEDDING_WIDTHS) if unit_rows else 1)
        batches = [np.flatnonzero(np.isin(ks, similar)) for similar in groups]
        self._batches = [(members, lloyd.Draws.of(ks[members], n, rng)) for members in batches]

    def cut(self, graph: Graph, points: Array, hidden: np.ndarray | None) -> Array:
        """A row of labels for each k. ``hidden`` marks the points that k-means must not fit on."""
        ops = backend.active()
        embedding = embed_graph(graph, int(self._ks.max()), self._start)
        labels = ops.xp.empty((len(self._ks), len(points)), np.int32)
        for members, draws in self._batches:
            unseen = None if hidden is None else hidden[members]
            labels[members] = self._cluster(embedding, self._ks[members], unseen, draws)
        for k, groups in group_islands(graph, points, self._ks).items():
            labels[np.flatnonzero(self._ks == k)] = ops.to_device(groups)
        return labels

    def _cluster(
        self, points: Array, ks: np.ndarray, hidden: np.ndarray | None, draws: lloyd.Draws
    ) -> Array:
        ops = backend.active()
        xp, features = ops.xp, None
        if self._unit_rows:
            points = points[:, : int(np.median(ks))]
            lengths = xp.sqrt(xp.square(points).sum(axis=1, keepdims=True))
            points = points / xp.maximum(lengths, 1e-30)
        else:
            features = ops.to_device(np.arange(points.shape[1]) < ks[:, None])
        points = Frame.around(points, len(points)).enter(points)
        batch = lloyd.new_batch(points, ks, features=features)
        if hidden is not None:
            batch.labels[ops.to_device(hidden)] = LEFT_OUT
        centres = lloyd.iterate(batch, lloyd.seed(batch, draws), _MAX_ITER, lloyd.DEFAULT_TOL)[1]
        return batch.labels if hidden is None else lloyd.label(points, centres, ks, features)
