"""The whole pipeline as one estimator."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpuens.consensus import combine
from gpuens.consensus.classifier import VERDICT, RowClassifier, split_verdicts
from gpuens.consensus.registry import check_method
from gpuens.ensemble import Ensemble
from gpuens.estimators.base import Clusterer
from gpuens.generation.generate import FittedEnsemble, fit_ensemble
from gpuens.generation.members import Members
from gpuens.inputs.arguments import check_random_state
from gpuens.inputs.chunked import Chunked, is_dask
from gpuens.progress import verbosity
from gpuens.selection.select import Selection, check_selection, select
from gpuens.solvers.space import Metric

if TYPE_CHECKING:
    import pandas as pd


class ConsensusClustering(Clusterer):
    """Cluster the data many times and fuse the runs into one answer that says how sure it is.

    It runs `generate`, then `select` if asked, then `combine`. With the defaults, time and memory
    are linear in the number of samples.

    X may be a Dask array, or an array beyond the machine's capacity. The three steps then run on a
    sample of ``max_fit_samples`` rows, and the others are labelled in chunks. From a Dask array,
    per-sample results are Dask arrays. docs/dask.md has the details.

    Parameters
    ----------
    n_clusters : int, optional
        None picks the number from the ensemble.
    n_members, base, k_range, sample_fraction, feature_fraction, max_fit_samples, n_jobs
        How the members are made; see `generate`.
    metric : str
        ``"euclidean"``, ``"cosine"``, ``"correlation"``, ``"spearman"``, ``"gower"`` or
        ``"precomputed"``. It holds for the members and for `predict`; see docs/metrics.md.
    selection : str, optional
        Fuse only the members that this method of `select` keeps. With ``"hybrid"`` and a named
        ``base``, ``k_range`` defaults to the published (2, 2 · ``n_clusters``).
    keep : int or float
        How many members ``selection`` keeps, as a count or a fraction.
    method : str
        The consensus function; see `combine`.
    method_params : dict, optional
        Its options.
    random_state : int, NumPy generator or None
    verbose : bool or "auto"
        ``"auto"`` shows progress on long work in a terminal or a notebook.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    confidence_ : ndarray of shape (n_samples,)
        From 0 to 1: how much of a sample's co-association goes to its own cluster.
    memberships_ : ndarray of shape (n_samples, n_clusters_)
        The same for every cluster, worked out when first read.
    stability_ : ndarray of shape (n_clusters_,)
        Each cluster's mean confidence.
    n_clusters_ : int
    members_ : DataFrame
        A row for each member: its ``base``, its ``n_clusters``, and its ``weight`` in the answer.
    ensemble_ : Ensemble
        All the members, selected or not.
    selected_members_ : ndarray of int
        The members that were fused; best first under ``selection``.
    consensus_ : Consensus
        Its ``cut`` gives other numbers of clusters with no new fit.
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had column names
    sample_names_ : ndarray or None
        The index of X, if it was a DataFrame with one.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], shuffle=False, random_state=0)
    >>> model = ConsensusClustering(3, random_state=0).fit(X)
    >>> model.labels_[::100].tolist(), model.predict([[19, 1]]).tolist()
    ([0, 1, 2], [1])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_members: int = 50,
        base: Any = "auto",
        metric: Metric = "euclidean",
        k_range: tuple[int, int] | None = None,
        sample_fraction: float = 1.0,
        feature_fraction: float = 1.0,
        max_fit_samples: int | Literal["auto"] | None = "auto",
        n_jobs: int | None = None,
        selection: Selection | None = None,
        keep: float = 0.3,
        method: str = "auto",
        method_params: dict[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool | Literal["auto"] = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.n_members = n_members
        self.base = base
        self.metric = metric
        self.k_range = k_range
        self.sample_fraction = sample_fraction
        self.feature_fraction = feature_fraction
        self.max_fit_samples = max_fit_samples
        self.n_jobs = n_jobs
        self.selection = selection
        self.keep = keep
        self.method = method
        self.method_params = method_params
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster X, of shape (n_samples, n_features). ``y`` is ignored.

        A ``sample_weight`` of 2 acts as a copied row, and a row of weight 0 is only labelled.
        A fit that fails or is interrupted leaves an earlier one in place.
        """
        method, options = check_method(self.method, self.method_params or {})
        if self.selection is not None:
            check_selection(self.selection, self.keep, self.n_members)
        rng = check_random_state(self.random_state)
        with verbosity(self.verbose):
            fitted = self._generate(X, sample_weight, rng)
            selected = self._select(fitted, rng)
            fused = fitted.ensemble if self.selection is None else fitted.ensemble.subset(selected)
            consensus = combine(fused, self.n_clusters, method=method, random_state=rng, **options)
            if self.sample_fraction == 1:
                classifier = consensus.classifier
            else:
                # Every member labels a new row, so predict must learn from rows like that.
                classifier = consensus.classifier_for(fitted.unmasked.take_members(selected))
            confidence, stability = consensus.confidence, consensus.stability

        self._finish_fit(X, fitted.data, consensus.labels, consensus.n_clusters)
        self._members, self._classifier = fitted.members, classifier
        self.ensemble_, self.selected_members_ = fitted.ensemble, selected
        self.consensus_, self.confidence_, self.stability_ = consensus, confidence, stability
        weights = np.zeros(fitted.ensemble.n_members)
        weights[selected] = fused.weights
        sizes = fitted.ensemble.clusters_per_member
        self._member_columns = {"base": fitted.bases, "n_clusters": sizes, "weight": weights}
        return self

    def _generate(self, X: Any, sample_weight: Any, rng: np.random.Generator) -> FittedEnsemble:
        return fit_ensemble(
            X,
            rng,
            n_members=self.n_members,
            base=self.base,
            metric=self.metric,
            sample_weight=sample_weight,
            n_clusters=self.n_clusters,
            k_range=self.k_range,
            sample_fraction=self.sample_fraction,
            feature_fraction=self.feature_fraction,
            max_fit_samples=self.max_fit_samples,
            n_jobs=self.n_jobs,
            coarse=self.selection == "hybrid" and self.base != "auto",
        )

    def _select(self, fitted: FittedEnsemble, rng: np.random.Generator) -> np.ndarray:
        if self.selection is None:
            return np.arange(fitted.ensemble.n_members)
        sample, X = Ensemble(fitted.ensemble.table.sample()), fitted.data.take(None)
        k = self.n_clusters or combine(sample, random_state=rng).n_clusters
        return select(sample, k, X=X, method=self.selection, keep=self.keep, random_state=rng)

    @property
    def members_(self) -> "pd.DataFrame":
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self._member_columns).rename_axis("member")

    @property
    def memberships_(self) -> Any:
        check_is_fitted(self)
        return self.consensus_.memberships

    def predict(self, X: Any) -> Any:
        """The cluster of each new row, in the ids of ``labels_``, with no refit.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 where no member labels the row. For a Dask array it is a lazy Dask array.
        """
        return self.predict_with_confidence(X)[0]

    def predict_with_confidence(self, X: Any) -> tuple[Any, Any]:
        """As `predict`, and each row's confidence on the scale of ``confidence_``."""
        check_is_fitted(self)
        X, space = self._new_rows(X, self._members.space)
        members = replace(self._members, space=space)
        step = partial(_predict, members, self.selected_members_, self._classifier)
        with verbosity("auto" if self.verbose else False):
            return split_verdicts(Chunked(X, members.items_per_row).map(step, VERDICT))

    def _attributes(self) -> dict[str, Any]:
        """What lives in a cluster or a mapped file stays behind; `predict` needs none of it."""
        if not hasattr(self, "ensemble_") or not self.ensemble_.table.is_chunked:
            return super()._attributes()
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("ensemble_", "consensus_") and not is_dask(value)
        }


def _predict(
    members: Members, selected: np.ndarray, classifier: RowClassifier, piece: Any, first_row: int
) -> np.ndarray:
    return classifier.verdicts(members.label(piece, first_row).take_members(selected))
