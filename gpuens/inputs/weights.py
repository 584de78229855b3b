"""Sample weights, read as how many copies of itself each row counts as."""

from typing import Any

import numpy as np

from gpuens import backend

# Counts are whole so that sums cannot depend on their order, and the kernels add them in 32 bits.
_MOST_COPIES = 2**30
# Fractions are scaled up until the median row counts as this many. More would resolve them more
# finely, but let a single outlier pass for a cluster.
_MEDIAN_COPIES = 4
# Copies may take this many values, or as many as the second number of copies a row do.
_MOST_COPIED_VALUES, _FEWEST_THINNED = 2**25, 8
# Of more copies than this, only a sample is ever held.
_MOST_HELD_COPIES = 100_000
# This share of a sample may go to rows that are too light to be drawn.
_MOST_ADDED = 0.05


def check_sample_weight(sample_weight: Any, n_samples: int) -> np.ndarray | None:
    """int64 counts on the host, or None if every row counts once."""
    if sample_weight is None:
        return None
    try:
        weights = backend.to_host(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers ({error}).") from error
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight needs one value a sample, {n_samples:,} in all; got shape "
            f"{weights.shape}."
        )
    if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
        row = int(is_valid.argmin())
        raise ValueError(
            f"sample_weight must be finite and not negative; row {row} has {weights[row]}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero, which leaves no row to cluster.")
    counts = _whole(weights).astype(np.int64)
    return None if (counts == 1).all() else counts


def _whole(weights: np.ndarray) -> np.ndarray:
    if (weights == np.rint(weights)).all() and (weights / _MOST_COPIES).sum() <= 1:
        return weights
    # From here on only the ratios matter.
    weights = weights / weights.max()
    positive = weights[weights > 0]
    most = _MOST_COPIES / positive.sum()
    if positive.min() * most >= 1:
        in_lightest = weights / positive.min()
        if np.abs(in_lightest - np.rint(in_lightest)).max() < 1e-6:
            return np.rint(in_lightest)
    # Rounding up or down by chance keeps the weight of any group of rows right on average.
    scaled = weights * (_MEDIAN_COPIES / max(float(np.median(positive)), _MEDIAN_COPIES / most))
    return np.floor(scaled + np.random.default_rng(0).random(len(weights)))


def thinned(counts: np.ndarray, width: int) -> np.ndarray:
    """Fewer copies in about the same proportions, if rows this wide would take much memory."""
    room = max(_MOST_COPIED_VALUES // width, _FEWEST_THINNED * int(np.count_nonzero(counts)))
    if room >= min(int(counts.sum()), _MOST_HELD_COPIES):
        return counts
    return np.ceil(counts * (room / counts.sum())).astype(np.int64)


def rows_of_copies(counts: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Which row each of some copies is of, were every row repeated in place."""
    return np.searchsorted(np.cumsum(counts), copies, "right")


def sample_of_copies(counts: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """As `rows_of_copies`, with every row that counts if that hardly shifts the proportions."""
    drawn = rows_of_copies(counts, copies)
    missed = np.setdiff1d(np.flatnonzero(counts), drawn)
    return np.sort(np.r_[drawn, missed]) if len(missed) <= _MOST_ADDED * len(drawn) else drawn
