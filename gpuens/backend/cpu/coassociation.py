"""Co-association by comparing one sample's labels with 64 others' at a time."""

from typing import Any

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import compiled, inlined, run_ranges

_LANES = 64
_ROWS = 16  # left samples that share a panel while it is in cache


@inlined
def _tally(rows: np.ndarray, gains: np.ndarray, panels: np.ndarray, row: int, panel: int) -> Any:
    """The sum of a row's gains over the members in which it matches each sample of a panel."""
    m = rows.shape[1]
    total = simd.zeros_like(simd.broadcast(gains, 0, _LANES))
    for member in range(m):
        label = simd.broadcast(rows, row * m + member, _LANES)
        others = simd.load(panels, (panel * m + member) * _LANES, _LANES)
        gain = simd.broadcast(gains, row * m + member, _LANES)
        total = simd.add(total, simd.where_equal(label, others, gain, simd.zeros_like(gain)))
    return simd.to_float32(total)


@compiled
def _fill_rows(
    start: int,
    stop: int,
    rows: np.ndarray,
    gains: np.ndarray,
    panels: np.ndarray,
    votes: np.ndarray,
    labelled: np.ndarray,
    all_votes: float,
    out: np.ndarray,
) -> None:
    """``all_votes`` is the denominator, or 0 if holes make it differ from pair to pair."""
    n = out.shape[1]
    tail = np.empty(_LANES, np.float32)
    ones = np.ones_like(rows[:1])
    for first in range(start, stop, _ROWS):
        for panel in range(len(panels)):
            for row in range(first, min(first + _ROWS, stop)):
                voters = simd.splat(np.float32(all_votes), _LANES)
                if not all_votes:
                    voters = _tally(ones, votes[row], labelled, 0, panel)
                    voters = simd.maximum(voters, simd.splat(np.float32(1e-37), _LANES))
                share = simd.divide(_tally(rows, gains, panels, row, panel), voters)
                column = panel * _LANES
                if column + _LANES <= n:
                    simd.store(out, row * n + column, share)
                else:
                    simd.store(tail, 0, share)
                    for lane in range(n - column):
                        out[row, column + lane] = tail[lane]


def match_share(
    left: np.ndarray,
    right: np.ndarray,
    n_labels: int,
    has_holes: bool,
    weighting: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    m = len(left)
    present = np.ascontiguousarray(left.T >= 0)
    if weighting is None:
        # The narrowest type that holds every count, and every label beside the code for a hole.
        kind = np.min_scalar_type(max(n_labels, m))
        gains = votes = present.astype(kind)
        all_votes = float(m)
    else:
        kind = np.dtype(np.uint32)
        gains, votes = np.ascontiguousarray(weighting[0].T), present * weighting[1]
        all_votes = float(np.cumsum(weighting[1])[-1])  # rounded as the matches will be
    panels = panels_of(right.astype(kind), _LANES)
    labelled = panels_of((right >= 0).astype(kind), _LANES) if has_holes else panels
    out = np.empty((left.shape[1], right.shape[1]), np.float32)
    run_ranges(
        _fill_rows, len(out), out.size * m / 8,
        left.T.astype(kind, order="C"), gains, panels, votes, labelled,
        0.0 if has_holes else all_votes, out,
    )  # fmt: skip
    return out
