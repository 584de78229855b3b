"""Products with sparse matrices. H is read straight from the labels."""

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import compiled, leaf, run_ranges
from gpuens.backend.interface import SPARSE_COLUMNS

_LANES = SPARSE_COLUMNS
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


@leaf
def _multiply_rows(
    start: int,
    stop: int,
    row_starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    width, zero = values.shape[1], simd.splat(np.float32(0), _LANES)
    for row in range(start, stop):
        first, last = row_starts[row], row_starts[row + 1]
        for side in range(0, width, _LANES):
            # Two running sums, so that one multiply need not wait for the last.
            even, odd = simd.subtract(zero, simd.load(out, row * width + side, _LANES)), zero
            for edge in range(first, last):
                term = simd.load(values, columns[np.uintp(edge)] * width + side, _LANES)
                even, odd = (
                    odd,
                    simd.multiply_add(simd.broadcast(weights, edge, _LANES), term, even),
                )
            simd.store(out, row * width + side, simd.add(even, odd))


def sparse_product(
    graph: tuple[np.ndarray, np.ndarray, np.ndarray], values: np.ndarray, minus: np.ndarray | None
) -> np.ndarray:
    if values.shape[1] % _LANES or not values.flags.c_contiguous:
        raise ValueError(f"values must be C-contiguous, with a multiple of {_LANES} columns.")
    out = np.zeros((len(graph[0]) - 1, values.shape[1]), np.float32) if minus is None else minus
    run_ranges(_multiply_rows, len(out), len(graph[1]) * values.shape[1] / 32, *graph, values, out)
    return out
