"""Launchers for ``kmeans.cu`` and ``seeding.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import Kernel, blocks, dense, multiprocessors
from gpuens.backend.interface import MAX_TRIALS, Array, KMeansBatch, pad_centres, score_tolerance

_THREADS = 128
_PANEL = _DEPTH = 16
_PACK = Kernel("kmeans.cu", "pack_fragments")
_ASSIGN = {steps: Kernel("kmeans.cu", f"assign<{steps}>") for steps in (0, 1, 2, 3, 4)}
_RESIDUALS = Kernel("kmeans.cu", "measure_residuals")
_SEED = Kernel("seeding.cu", "seed_centres")


def seed_centres(
    pool: Array,
    weights: Array,
    features: Array | None,
    offsets: np.ndarray,
    n_trials: np.ndarray,
    uniforms: np.ndarray,
) -> Array:
    (n, d), n_members = pool.shape, len(weights)
    padded = blocks(n, 4) * 4
    by_feature = cupy.zeros((d, padded), np.float32)
    by_feature[:, :n] = pool.T
    padded_weights = cupy.zeros((n_members, padded), np.float32)
    padded_weights[:, :n] = weights
    scratch = cupy.empty((n_members, MAX_TRIALS + 1, padded), np.float32)
    chosen = cupy.empty(len(uniforms), np.int32)
    _SEED.launch(
        n_members, 512, by_feature, padded, d, padded_weights, features, dense(offsets, np.int32),
        dense(n_trials, np.int32), dense(uniforms, np.float64), scratch, chosen,
    )  # fmt: skip
    return chosen


def _pack(vectors: Array, sources: Array | None, n_slots: int, sign: int) -> tuple[Array, Array]:
    n, d = vectors.shape
    fragments = cupy.empty((n_slots, blocks(d, _DEPTH) * _DEPTH), np.uint32)
    half_norms = cupy.empty(n_slots, np.float32)
    _PACK.launch(
        blocks(n_slots * 4, _THREADS), _THREADS,
        vectors, sources, n, d, n_slots, sign, fragments, half_norms,
    )  # fmt: skip
    return fragments, half_norms


class _TensorCoreAssigner:
    def __init__(self, batch: KMeansBatch) -> None:
        self._batch = batch
        n, d = batch.points.shape
        padded_offsets, sources = pad_centres(batch.offsets, _PANEL)
        self._offsets = dense(batch.offsets, np.int32)
        self._padded_offsets = dense(padded_offsets, np.int32)
        self._sources = dense(sources, np.int32)
        self._packed_points = _pack(batch.points, None, blocks(n, 32) * 32, 1)
        self._kernel = _ASSIGN.get(blocks(d, _DEPTH), _ASSIGN[0])
        self._blocks_to_fill = 16 * multiprocessors()
        self.sums = cupy.zeros((int(batch.offsets[-1]), d), np.float64)
        self.counts = cupy.zeros(len(self.sums), np.float64)

    def _grid(self, n_threads: int, members: np.ndarray) -> tuple[int, int]:
        """Split the members between blocks only as far as it takes to fill the device."""
        across = blocks(n_threads, _THREADS)
        return across, min(len(members), blocks(self._blocks_to_fill, across))

    def assign(self, centres: Array, members: np.ndarray, tally: bool = True) -> Array:
        batch = self._batch
        n, d = batch.points.shape
        changed = cupy.zeros(len(batch.labels), np.int32)
        self._kernel.launch(
            self._grid(n, members), _THREADS,
            batch.points, *self._packed_points, batch.weights, n, d,
            dense(centres.T, np.float32), *_pack(centres, self._sources, len(self._sources), -1),
            self._offsets, self._padded_offsets, len(centres), batch.features,
            dense(members, np.int32), len(members), score_tolerance(d),
            batch.labels, self.sums if tally else None, self.counts, changed,
        )  # fmt: skip
        return changed

    def residuals(self, centres: Array, members: np.ndarray) -> Array:
        batch = self._batch
        n, d = batch.points.shape
        out = cupy.empty((len(members), n), np.float32)
        _RESIDUALS.launch(
            self._grid(8 * n, members), _THREADS,
            batch.points, n, d, centres, self._offsets, batch.features,
            dense(members, np.int32), len(members), batch.labels, out,
        )  # fmt: skip
        return out


def assigner(batch: KMeansBatch) -> _TensorCoreAssigner:
    return _TensorCoreAssigner(batch)
