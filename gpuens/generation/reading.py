"""Reading X in the way that the metric, the bases and the members' shares call for."""

from dataclasses import replace
from typing import Any

import scipy.sparse

from gpuens.generation.data import Data
from gpuens.generation.third_party_metrics import check_agrees, is_pairwise
from gpuens.inputs.arguments import check_choice, check_number
from gpuens.solvers.space import METRICS


def read_data(
    X: Any,
    bases: list[Any],
    n_members: int,
    may_sample: bool,
    metric: str,
    sample_weight: Any,
    feature_fraction: Any,
) -> Data:
    """Options that contradict each other are refused before X is touched."""
    check_choice("metric", metric, METRICS)
    for base in bases:
        check_agrees(base, metric)
    by_column = check_number("feature_fraction", feature_fraction, 0, 1, open_low=True) < 1
    if metric == "euclidean" and any(map(is_pairwise, bases)):
        if all(map(is_pairwise, bases)) and not scipy.sparse.issparse(X):
            return Data.of_pairs(X, sample_weight)
        metric = "precomputed"
    if by_column and metric == "precomputed":
        raise ValueError(
            "feature_fraction must be 1 under metric='precomputed', as distances have no features "
            "to leave out. sample_fraction leaves out rows together with their columns."
        )
    data = Data.of(X, n_members, may_sample, metric, sample_weight, by_column)
    return replace(data, is_mixed=metric == "gower")
