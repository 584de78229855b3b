"""From the figures of the data and of its references to one number of clusters."""

import numpy as np
from scipy.special import stdtr

SIGNIFICANCE = 0.01


def judge(ks: np.ndarray, pac: np.ndarray, scatter: np.ndarray, null: np.ndarray) -> dict:
    null_pac, null_scatter = null[0].transpose(2, 0, 1)
    count = len(null_pac)
    gap = null_scatter.mean(axis=0) - scatter
    spread = np.maximum(null_scatter.std(axis=0, ddof=1), 1e-6) * np.sqrt(1 + 1 / count)
    p_value = np.minimum(stdtr(count - 1, -gap / spread) * len(ks), 1)
    return {
        "null_pac": null_pac.mean(axis=0),
        "null_pac_sd": null_pac.std(axis=0, ddof=1),
        "gap": gap,
        "p_value": p_value,
        "score": gap * (1 - pac) ** 4,
    }


def best_k(ks: np.ndarray, columns: dict[str, np.ndarray]) -> int:
    passed = columns["p_value"] <= SIGNIFICANCE
    return int(ks[passed][columns["score"][passed].argmax()]) if passed.any() else 1
