"""Chameleon as a scikit-learn clusterer."""

import math
from typing import Any, Literal, Self

import numpy as np
import scipy.sparse
from sklearn.utils import Tags, check_array

from gpuens.chameleon.graph import from_features, from_matrix
from gpuens.chameleon.schemes import ScoreScheme, plain_clusters, threshold_scheme
from gpuens.chameleon.tuning import DEFAULT_ALPHA
from gpuens.estimators.base import Clusterer, final_labels
from gpuens.inputs.arguments import (
    check_choice,
    check_count,
    check_n_clusters,
    check_number,
    check_random_state,
)
from gpuens.inputs.features import check_data
from gpuens.solvers.space import Space


class Chameleon(Clusterer):
    """Find clusters of any shape by merging the small pieces of a neighbour graph.

    Two pieces merge when the edges between them are as many (relative interconnectivity, RI) and
    as heavy (relative closeness, RC) as those inside each. After the neighbour search, time and
    memory are about linear in the number of samples.

    Parameters
    ----------
    n_clusters : int, optional
        If given, the pair with the highest RI · RC^alpha merges until exactly that many are left.
        If None, the two thresholds decide.
    n_neighbors : int, optional
        By default it grows with the log of the number of distinct samples, from 8 to 32.
    affinity : {"euclidean", "precomputed"}
        With ``"precomputed"``, X is a square similarity, dense or sparse: higher is closer, values
        up to 0 make no edge, and where the two directions differ the higher counts.
    alpha : float
        Above 1, closeness counts for more than interconnectivity. Used only with ``n_clusters``.
    min_interconnectivity, min_closeness : float
        The least RI and RC at which clusters merge. Higher values leave more clusters. Used only
        without ``n_clusters``.
    n_partitions : int, optional
        How many parts the graph is first cut into: by default up to 128, and in any case at least
        four for each of ``n_clusters``.
    min_cluster_size : int, optional
        Smaller groups are outliers, which join a cluster instead of counting as one. It gives way
        if ``n_clusters`` cannot be reached otherwise. By default it follows the mean cluster size.
    random_state : int, NumPy generator or None

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Numbered in order of first appearance. Noise joins a cluster too.
    n_clusters_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had column names

    Notes
    -----
    Unlike the paper, we keep only edges between mutual neighbours, refine all the parts' borders
    together, split parts into connected pieces, and do not count outliers as clusters.

    References
    ----------
    Karypis, Han and Kumar (1999). Chameleon: hierarchical clustering using dynamic modeling.
    Computer 32(8).

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(1000, noise=0.05, shuffle=False, random_state=0)
    >>> Chameleon(2, random_state=0).fit(X).labels_[::250].tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_neighbors: int | None = None,
        affinity: Literal["euclidean", "precomputed"] = "euclidean",
        alpha: float = DEFAULT_ALPHA,
        min_interconnectivity: float = 0.15,
        min_closeness: float = 0.5,
        n_partitions: int | None = None,
        min_cluster_size: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.affinity = affinity
        self.alpha = alpha
        self.min_interconnectivity = min_interconnectivity
        self.min_closeness = min_closeness
        self.n_partitions = n_partitions
        self.min_cluster_size = min_cluster_size
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.affinity == "precomputed"
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster X: features, or a similarity if that is precomputed. ``y`` is ignored."""
        check_choice("affinity", self.affinity, ("euclidean", "precomputed"))
        alpha = check_number("alpha", self.alpha, 0, 1e6)
        interconnectivity, closeness = (
            check_number(name, getattr(self, name), 0, math.inf)
            for name in ("min_interconnectivity", "min_closeness")
        )
        n_neighbors, n_parts, min_size = (
            None if getattr(self, name) is None else check_count(name, getattr(self, name))
            for name in ("n_neighbors", "n_partitions", "min_cluster_size")
        )
        rng = check_random_state(self.random_state)
        is_similarity = self.affinity == "precomputed"
        data = _check_similarity(X) if is_similarity else Space.fit(X)[1]
        wanted = 0 if self.n_clusters is None else check_n_clusters(self.n_clusters, data.shape[0])

        labels = plain_clusters(data, wanted, min_size) if wanted and not is_similarity else None
        if labels is None:
            graph, node_of = (from_matrix if is_similarity else from_features)(data, n_neighbors)
            if wanted:
                labels = ScoreScheme(graph, rng, alpha, n_parts, min_size).cut(wanted)[node_of]
            else:
                labels = threshold_scheme(
                    graph, rng, interconnectivity, closeness, n_parts, min_size
                )[node_of]
        self._finish_fit(X, data, *final_labels(labels, wanted))
        return self


def _check_similarity(X: Any) -> Any:
    if scipy.sparse.issparse(X):
        matrix = scipy.sparse.csr_array(check_array(X, "csr", dtype=np.float64, input_name="X"))
    else:
        matrix = check_data(X)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"With affinity='precomputed', X must be a square similarity matrix; "
            f"got shape {matrix.shape}."
        )
    return matrix
