"""Products with H, read straight from the labels."""

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import compiled, run_ranges

_LANES = 16
_SAMPLES = 256  # whose sums stay in the first-level cache while the members go by


@compiled
def _gather(
    start: int,
    stop: int,
    labels: np.ndarray,
    offsets: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
) -> None:
    sums = np.empty((_SAMPLES, _LANES), np.float32)
    for index in range(len(panels)):
        panel, side = panels[index], index * _LANES
        for first in range(start, stop, _SAMPLES):
            count = min(_SAMPLES, stop - first)
            sums[:] = 0
            for member in range(len(labels)):
                run, offset = labels[member, first : first + count], offsets[member]
                for i in range(count):
                    if run[i] >= 0:
                        term = simd.load(panel, (offset + run[i]) * _LANES, _LANES)
                        total = simd.add(simd.load(sums, i * _LANES, _LANES), term)
                        simd.store(sums, i * _LANES, total)
            for i in range(count):
                target = out[first + i, side : side + _LANES]
                for lane in range(len(target)):
                    target[lane] = sums[i, lane]


def sum_over_clusters(labels: np.ndarray, offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    panels = panels_of(values.astype(np.float32, copy=False), _LANES)
    out = np.empty((labels.shape[1], values.shape[1]), np.float32)
    run_ranges(_gather, len(out), 2 * labels.size * len(panels), labels, offsets, panels, out)
    return out


@compiled
def _scatter(
    start: int,
    stop: int,
    labels: np.ndarray,
    offsets: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
) -> None:
    n, width = labels.shape[1], out.shape[1]
    for index in range(len(panels)):
        panel = panels[index]
        for first in range(0, n, _SAMPLES):
            terms = panel[first : first + _SAMPLES].astype(np.float64)
            for member in range(start, stop):
                run, offset = labels[member, first : first + _SAMPLES], offsets[member]
                for i in range(len(run)):
                    if run[i] >= 0:
                        at = (offset + run[i]) * width + index * _LANES
                        term = simd.load(terms, i * _LANES, _LANES)
                        simd.store(out, at, simd.add(simd.load(out, at, _LANES), term))


def sum_over_samples(labels: np.ndarray, offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    panels = panels_of(values.astype(np.float32, copy=False), _LANES)
    out = np.zeros((offsets[-1], len(panels) * _LANES))
    run_ranges(_scatter, len(labels), 4 * labels.size * len(panels), labels, offsets, panels, out)
    return out[:, : values.shape[1]]
