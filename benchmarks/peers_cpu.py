"""The fastest ways to do each job on a CPU without gpuens."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans


def incidence(labels: np.ndarray) -> scipy.sparse.csr_array:
    """H, samples by clusters, for labels with no holes."""
    n, m = labels.shape
    sizes = labels.max(axis=0).astype(np.int32) + 1
    columns = (labels + (np.cumsum(sizes) - sizes)).ravel().astype(np.int32)
    starts = np.arange(0, n * m + 1, m, dtype=np.int32)
    return scipy.sparse.csr_array((np.ones(n * m, np.float32), columns, starts))


def sparse_coassociation(H: scipy.sparse.csr_array) -> np.ndarray:
    return (H @ H.T).toarray()


def wct_by_centres(jaccard: Any, xp: Any = np) -> Any:
    """A loop over the centres that skips zeros."""
    triples = xp.zeros_like(jaccard)
    for links in jaccard:
        touching = xp.flatnonzero(links)
        near = links[touching]
        triples[touching[:, None], touching] += xp.minimum(near[:, None], near)
    return triples


def kmeans_loop(X: np.ndarray, starts: list[np.ndarray], max_iter: int) -> np.ndarray:
    """Each run's inertia."""
    runs = (KMeans(len(start), init=start, n_init=1, max_iter=max_iter, tol=0) for start in starts)
    return np.array([run.fit(X).inertia_ for run in runs])


def sparse_linkage(labels: np.ndarray, n_clusters: int, weighted: bool = False) -> np.ndarray:
    """EAC, or with ``weighted`` LWEA, by a sparse product and fastcluster."""
    import fastcluster

    H, m = incidence(labels), labels.shape[1]
    left = H
    if weighted:
        shares = scipy.sparse.csr_array((H.T @ H) / H.sum(axis=0)[:, None])
        shares.data *= -np.log2(shares.data)
        left = H @ scipy.sparse.diags_array(np.exp(-shares.sum(axis=1) / (0.4 * m)))
    distances = 1 - squareform((left @ H.T).toarray(), checks=False) / m
    tree = fastcluster.linkage(distances, "average", preserve_input=False)
    return fcluster(tree, n_clusters, "maxclust")
