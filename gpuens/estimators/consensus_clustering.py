"""The whole pipeline as one estimator."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from gpuens.consensus import combine
from gpuens.consensus.registry import check_method
from gpuens.generation import generate
from gpuens.validation import check_data, check_n_clusters, check_random_state


class ConsensusClustering(ClusterMixin, BaseEstimator):
    """Cluster the data many times and fuse the runs into one answer.

    Parameters
    ----------
    n_clusters : int
    n_members, base, k_range, sample_fraction, feature_fraction, max_fit_samples
        How the members are made; see `generate`.
    method : str
        The consensus function; see `combine`.
    method_params : dict, optional
        Its options.
    random_state : int, NumPy generator or None

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    confidence_ : ndarray of shape (n_samples,)
        From 0 to 1: how much of a sample's co-association goes to its own cluster.
    n_clusters_ : int
    ensemble_ : Ensemble
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had column names

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], shuffle=False, random_state=0)
    >>> ConsensusClustering(3, random_state=0).fit(X).labels_[::100].tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_members: int = 50,
        base: Any = "auto",
        k_range: tuple[int, int] | None = None,
        sample_fraction: float = 1.0,
        feature_fraction: float = 1.0,
        max_fit_samples: int | str | None = "auto",
        method: str = "auto",
        method_params: dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_members = n_members
        self.base = base
        self.k_range = k_range
        self.sample_fraction = sample_fraction
        self.feature_fraction = feature_fraction
        self.max_fit_samples = max_fit_samples
        self.method = method
        self.method_params = method_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster X, of shape (n_samples, n_features). ``y`` is ignored."""
        method, options = check_method(self.method, self.method_params or {})
        rng = check_random_state(self.random_state)
        data = check_data(X)
        check_n_clusters(self.n_clusters, len(data))
        ensemble = generate(
            data,
            self.n_members,
            base=self.base,
            n_clusters=self.n_clusters,
            k_range=self.k_range,
            sample_fraction=self.sample_fraction,
            feature_fraction=self.feature_fraction,
            max_fit_samples=self.max_fit_samples,
            random_state=rng,
        )
        consensus = combine(ensemble, self.n_clusters, method=method, random_state=rng, **options)
        self.confidence_ = consensus.confidence
        self.labels_, self.n_clusters_ = consensus.labels, consensus.n_clusters
        self.ensemble_ = ensemble
        validate_data(self, X if hasattr(X, "columns") else data, skip_check_array=True)
        return self
