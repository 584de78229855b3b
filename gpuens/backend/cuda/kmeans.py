"""Launchers for ``kmeans.cu`` and ``seeding.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import Kernel, blocks, dense, multiprocessors, to_host
from gpuens.backend.interface import MAX_TRIALS, Array, KMeansBatch, pad_centres, score_tolerance

_THREADS = 128
_PANEL = _DEPTH = 16
_PACK = Kernel("kmeans.cu", "pack_fragments")
_ASSIGN = {steps: Kernel("kmeans.cu", f"assign<{steps}>") for steps in (0, 1, 2, 3, 4, 8)}
_MOVE = Kernel("kmeans.cu", "move_centres")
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


def _fragment_buffers(n_slots: int, d: int) -> tuple[Array, Array]:
    fragments = cupy.empty((n_slots, blocks(d, _DEPTH) * _DEPTH), np.uint32)
    return fragments, cupy.empty(n_slots, np.float32)


def _pack(
    vectors: Array,
    sources: Array | None,
    sign: int,
    out: tuple[Array, Array],
    by_feature: Array | None,
) -> None:
    n_slots = len(out[0])
    _PACK.launch(
        blocks(n_slots * 4, _THREADS), _THREADS,
        vectors, sources, *vectors.shape, n_slots, sign, *out, by_feature,
    )  # fmt: skip


class _TensorCoreAssigner:
    def __init__(self, batch: KMeansBatch) -> None:
        self._batch = batch
        (n, d), n_centres = batch.points.shape, int(batch.offsets[-1])
        padded_offsets, sources = pad_centres(batch.offsets, _PANEL)
        self._offsets = dense(batch.offsets, np.int32)
        self._padded_offsets = dense(padded_offsets, np.int32)
        self._sources = dense(sources, np.int32)
        self._packed_points = _fragment_buffers(blocks(n, 32) * 32, d)
        _pack(batch.points, None, 1, self._packed_points, None)
        self._packed_centres = _fragment_buffers(len(sources), d)
        self._by_feature = cupy.empty((d, n_centres), np.float32)
        self._changed = cupy.zeros(len(batch.labels), np.int32)
        self._running: tuple[np.ndarray, Array] = np.array([-1]), None
        self._kernel = _ASSIGN.get(blocks(d, _DEPTH), _ASSIGN[0])
        self._blocks_to_fill = 16 * multiprocessors()
        self.sums = cupy.zeros((n_centres, d), np.float64)
        self.counts = cupy.zeros(n_centres, np.float64)

    def _grid(self, n_threads: int, members: Array) -> tuple[int, int]:
        """Split the members between blocks only as far as it takes to fill the device."""
        across = blocks(n_threads, _THREADS)
        return across, min(len(members), blocks(self._blocks_to_fill, across))

    def _assign(self, centres: Array, members: Array, sums: Array | None) -> None:
        batch = self._batch
        n, d = batch.points.shape
        _pack(centres, self._sources, -1, self._packed_centres, self._by_feature)
        self._kernel.launch(
            self._grid(n, members), _THREADS,
            batch.points, *self._packed_points, batch.weights, n, d,
            self._by_feature, *self._packed_centres, self._offsets, self._padded_offsets,
            len(centres), batch.features, members, len(members), score_tolerance(d),
            batch.labels, sums, self.counts, self._changed,
        )  # fmt: skip

    def member_groups(self) -> list[np.ndarray]:
        return [np.arange(len(self._batch.labels))]

    def label(self, centres: Array, members: np.ndarray) -> None:
        self._assign(centres, dense(members, np.int32), None)

    def step(self, centres: Array, members: np.ndarray) -> np.ndarray:
        # The list changes only when a member stops.
        if not np.array_equal(members, self._running[0]):
            self._running = members.copy(), dense(members, np.int32)
        listed, report = self._running[1], cupy.empty((len(members), 3), np.float64)
        self._assign(centres, listed, self.sums)
        _MOVE.launch(
            len(members), 512,
            self.sums, self.counts, centres.shape[1], self._offsets, self._batch.features, listed,
            self._changed, centres, report,
        )  # fmt: skip
        return to_host(report)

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
