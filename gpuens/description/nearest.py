"""Which other cluster each cluster is most like."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.stats import rankdata
from sklearn.metrics import pairwise_distances_chunked

from gpuens.description.clustering import Clustering
from gpuens.description.profiles import Profiles
from gpuens.description.samples import Samples
from gpuens.solvers.space import METRICS


def nearest_by_means(profiles: Profiles, metric: str) -> np.ndarray:
    """By the distance between the clusters' means, in the metric of the fit."""
    means = profiles.contrast.mean[profiles.kinds != "category"].T
    means = pd.DataFrame(means).pipe(lambda table: table.fillna(table.mean())).fillna(0).to_numpy()
    if metric in ("gower", "precomputed") or metric not in METRICS or profiles.crosstabs:
        spans = np.ptp(means, axis=0)
        shares = [
            of.div(2 * of.sum(axis=1), axis=0).fillna(0) for of in profiles.crosstabs.values()
        ]
        return _nearest(np.hstack([means / np.where(spans > 0, spans, 1), *shares]), "manhattan")
    return nearest_of_centres(means, metric)


def nearest_of_centres(means: np.ndarray, metric: str) -> np.ndarray:
    if metric == "spearman":
        means = rankdata(means, axis=1)
    if metric != "cosine":
        means = means - means.mean(axis=0 if metric == "euclidean" else 1, keepdims=True)
    means = means / (abs(means).max() or 1)
    return _nearest(means, "euclidean" if metric == "euclidean" else "cosine")


def _nearest(points: np.ndarray, metric: str) -> np.ndarray:
    def of_chunk(distances: np.ndarray, start: int) -> np.ndarray:
        np.fill_diagonal(distances[:, start:], np.inf)
        return distances.argmin(axis=1)

    chunks = pairwise_distances_chunked(points, reduce_func=of_chunk, metric=metric)
    return np.concatenate(list(chunks))


def nearest_by_distances(matrix: Any, clustering: Clustering) -> np.ndarray:
    """By the mean of the given distances between two clusters' samples."""
    samples = Samples.of(clustering)
    shares = samples.weights / np.bincount(samples.groups, samples.weights)[samples.groups]
    shape = samples.n_groups, len(clustering.labels)
    averaging = scipy.sparse.csr_array((shares, (samples.groups, samples.rows)), shape)
    means = averaging @ (averaging @ np.asarray(matrix)).T
    np.fill_diagonal(means, np.inf)
    return means.argmin(axis=1)


def nearest_by_members(clustering: Clustering) -> np.ndarray:
    """By how often members put two clusters' samples together; -1 if they never do."""
    k, ensemble = len(clustering.ids), clustering.ensemble
    if ensemble is None or ensemble.table.is_chunked:
        return np.full(k, -1)
    samples = Samples.of(clustering, 100_000)
    shares = samples.weights / np.bincount(samples.groups, samples.weights)[samples.groups]
    together = scipy.sparse.csr_array((k, k))
    for labels, size in zip(ensemble.labels.T, ensemble.clusters_per_member, strict=True):
        labels = labels[samples.rows]
        seen = labels >= 0
        held = scipy.sparse.csr_array(
            (shares[seen], (samples.groups[seen], labels[seen])), (k, size)
        )
        together += held @ held.T
    together = together - scipy.sparse.diags_array(together.diagonal())
    return np.where(together.sum(axis=1) > 0, np.ravel(together.argmax(axis=1)), -1)
