"""The whole pipeline as one estimator."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpuens.consensus import Consensus, combine
from gpuens.consensus.classifier import split_verdicts
from gpuens.consensus.hierarchy import Hierarchy
from gpuens.consensus.registry import check_method
from gpuens.ensemble import Ensemble
from gpuens.estimators.base import Clusterer
from gpuens.estimators.predictor import Predictor
from gpuens.estimators.prototypes import Prototypes
from gpuens.generation.generate import FittedEnsemble, fit_ensemble
from gpuens.generation.outlier_scores import OutlierScorer, with_outliers
from gpuens.inputs.arguments import (
    check_choice,
    check_count,
    check_random_state,
    warn_if_too_few_rows,
)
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
        None finds the number, which may be 1.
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
    outliers : "assign" or "noise"
        ``"noise"`` gives the label -1 to rows whose outlier score is above 0.5.
    random_state : int, NumPy generator or None
    verbose : bool or "auto"
        ``"auto"`` shows progress on long work in a terminal or a notebook.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    confidence_ : ndarray of shape (n_samples,)
        From 0 to 1: a sample's membership of its own cluster, lowered near a border that is not
        sharp, and far from the data.
    memberships_ : ndarray of shape (n_samples, n_clusters_)
        How much of a sample's co-association goes to each cluster, worked out when first read.
    outlier_scores_ : ndarray of shape (n_samples,)
        From 0 to 1; higher is further from every cluster.
    stability_ : ndarray of shape (n_clusters_,)
        The mean membership of each cluster's own samples.
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        Each cluster's mean in the columns of X, under any metric. For a table with categories or
        dates it is a DataFrame, with the commonest value of each category.
    exemplars_ : list of ndarray
        For each cluster, the row numbers of up to ten of its most typical samples, best first.
    levels_ : list of ndarray of shape (n_samples,)
        Up to six stable partitions, from coarse to fine. Each is nested in the one before, and one
        is ``labels_``. They are worked out when first read.
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The tree of ``levels_`` and `cut`, in SciPy's format.
    n_clusters_ : int
    members_ : DataFrame
        A row for each member: its ``base``, its ``n_clusters``, and its ``weight`` in the answer.
    ensemble_ : Ensemble
        All the members, selected or not.
    selected_members_ : ndarray of int
        The members that were fused; best first under ``selection``.
    consensus_ : Consensus
        What `combine` gave, which knows nothing of distances or outliers.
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

    consensus_: Consensus
    # Models from before outlier scores have no scorer.
    _scorer: OutlierScorer | None = None
    _prototypes: Prototypes | None = None
    _marks_noise = False
    _drawn_seed: int | None = None
    _cut_from: tuple[int | None] | None = None
    """The ``n_clusters`` of the fit, if this model is a cut of it."""
    _hierarchy: Hierarchy | None = None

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
        outliers: Literal["assign", "noise"] = "assign",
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
        self.outliers = outliers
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
        check_choice("outliers", self.outliers, ("assign", "noise"))
        # With no seed given, one is drawn, so that a report can say how to repeat the fit.
        drawn = self.random_state is None
        seed = int(check_random_state(None).integers(2**32)) if drawn else self.random_state
        rng = check_random_state(seed)
        with verbosity(self.verbose):
            fitted = self._generate(X, sample_weight, rng)
            selected, k = self._select(fitted, rng)
            fused = fitted.ensemble if self.selection is None else fitted.ensemble.subset(selected)
            consensus = combine(fused, k, method=method, random_state=rng, **options)
            if self.sample_fraction == 1:
                classifier = consensus.classifier
            else:
                # Every member labels a new row, so predict must learn from rows like that.
                classifier = consensus.classifier_for(fitted.unmasked.take_members(selected))
            scorer, found = OutlierScorer.fit(
                fitted, consensus.sample_labels, consensus.n_clusters, self.max_fit_samples
            )
            predictor = Predictor(fitted.members, selected, classifier, scorer)
            marks_noise = self.outliers == "noise"
            is_noise = with_outliers(consensus.sample_labels, 1, found["score"], marks_noise)[0] < 0
            if isinstance(population := fitted.data.population, Chunked):
                found = predictor.answers(population)
            answers = _answers_of(consensus, found["score"], marks_noise, found["staying"])
            group: Any = scorer.landmarks or fitted.members.groups[0]
            prototypes = Prototypes.fit(
                X, fitted.data, group.space, consensus, is_noise, answers["labels_"]
            )

        self._finish_fit(X, fitted.data, consensus.labels, consensus.n_clusters)
        self.__dict__.update(answers)
        self._members, self._classifier, self._scorer = fitted.members, classifier, scorer
        self._marks_noise, self._hierarchy, self._prototypes = marks_noise, None, prototypes
        self._drawn_seed, self._cut_from = seed if drawn else None, None
        self.ensemble_, self.selected_members_ = fitted.ensemble, selected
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

    def _select(self, fitted: FittedEnsemble, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
        """The members to fuse, and the number of clusters if it is known by then."""
        if self.selection is None:
            return np.arange(fitted.ensemble.n_members), self.n_clusters
        sample, X = Ensemble(fitted.ensemble.table.sample()), fitted.data.take(None)
        k = self.n_clusters or combine(sample, random_state=rng).n_clusters
        kept = select(sample, k, X=X, method=self.selection, keep=self.keep, random_state=rng)
        # Weighted members were made for the K that was found, whichever of them are kept.
        return kept, self.n_clusters if sample.table.member_weights is None else k

    @property
    def members_(self) -> "pd.DataFrame":
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self._member_columns).rename_axis("member")

    @property
    def memberships_(self) -> Any:
        check_is_fitted(self)
        return self.consensus_.memberships

    @property
    def cluster_centers_(self) -> Any:
        kept, names = self._kept("cluster_centers_"), getattr(self, "feature_names_in_", None)
        return kept.centres.means(kept.group_labels, self.n_clusters_, names)

    @property
    def exemplars_(self) -> list[np.ndarray]:
        return [rows.copy() for rows in self._kept("exemplars_").exemplars]

    def _kept(self, name: str) -> Prototypes:
        check_is_fitted(self)
        if self._prototypes is None:
            raise AttributeError(f"This model was stored before gpuens gave {name}. Fit it again.")
        return self._prototypes

    @property
    def levels_(self) -> list[Any]:
        ks = self._tree().level_ks(self.n_clusters_)
        return [self.labels_ if k == self.n_clusters_ else self._labels_at(k) for k in ks]

    @property
    def linkage_(self) -> np.ndarray:
        hierarchy = self._tree()
        self.ensemble_.table.require_whole("The linkage", "Read levels_, or call cut(k).")
        return hierarchy.tree.expanded(hierarchy.leaf_of).to_scipy()

    def cut(self, n_clusters: int) -> Self:
        """A fitted copy with that many clusters, nested with ``labels_``. Nothing is refitted.

        Its predictions are nested with this model's too.
        """
        hierarchy, wanted = self._tree(), check_count("n_clusters", n_clusters)
        k = min(wanted, hierarchy.tree.n_leaves)
        warn_if_too_few_rows(k, wanted, "The tree of the ensemble", stacklevel=2)
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), n_clusters=wanted)
        other._cut_from = self._cut_from or (self.n_clusters,)
        if k != self.n_clusters_:
            consensus = self.consensus_.nested(hierarchy.cut(k), self._classifier)
            scores = getattr(self, "outlier_scores_", None)
            other.__dict__.update(_answers_of(consensus, scores, self._marks_noise))
            other._classifier = consensus.classifier
            if self._prototypes is not None:
                other._prototypes = self._prototypes.at(consensus, other.labels_)
            weights = np.zeros(self.ensemble_.n_members)
            weights[self.selected_members_] = consensus.ensemble.weights
            other._member_columns = {**self._member_columns, "weight": weights}
        return other

    def _labels_at(self, k: int) -> Any:
        if self.ensemble_.table.is_chunked:
            consensus = self.consensus_.nested(self._tree().cut(k), self._classifier)
            scores = getattr(self, "outlier_scores_", None)
            return _answers_of(consensus, scores, self._marks_noise)["labels_"]
        return np.where(self.labels_ < 0, -1, self._tree().cut(k))

    def _tree(self) -> Hierarchy:
        check_is_fitted(self)
        if "consensus_" not in vars(self):
            raise AttributeError(
                "Levels and cuts need the ensemble, and a model that was fitted on chunked data is "
                "stored without it. Call cut before storing the model."
            )
        if self._hierarchy is None:
            centres = None if self._scorer is None else self._scorer.centres
            self._hierarchy = self.consensus_.hierarchy(centres)
        return self._hierarchy

    def predict(self, X: Any) -> Any:
        """The cluster of each new row, in the ids of ``labels_``, with no refit.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 where no member labels the row, or under ``outliers="noise"`` for an outlier. For a
            Dask array it is a lazy Dask array.
        """
        return self.predict_with_confidence(X)[0]

    def predict_with_confidence(self, X: Any) -> tuple[Any, Any]:
        """As `predict`, and each row's confidence on the scale of ``confidence_``."""
        answers = self._answers_for(X)
        return with_outliers(*split_verdicts(answers), answers["score"], self._marks_noise)

    def score_outliers(self, X: Any) -> Any:
        """For each new row, a score on the scale of ``outlier_scores_``."""
        check_is_fitted(self)
        if self._scorer is None:
            raise ValueError("This model was stored before gpuens scored outliers. Fit it again.")
        return self._answers_for(X)["score"].copy()

    def _answers_for(self, X: Any) -> Any:
        check_is_fitted(self)
        X, space = self._new_rows(X, self._members.space)
        members = replace(self._members, space=space)
        predictor = Predictor(members, self.selected_members_, self._classifier, self._scorer)
        with verbosity("auto" if self.verbose else False):
            return predictor.answers(Chunked(X, members.items_per_row))

    def _attributes(self) -> dict[str, Any]:
        """What lives in a cluster or a mapped file stays behind; `predict` needs none of it."""
        if not hasattr(self, "ensemble_") or not self.ensemble_.table.is_chunked:
            return super()._attributes()
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("ensemble_", "consensus_", "_hierarchy") and not is_dask(value)
        }


def _answers_of(
    consensus: Consensus, scores: Any, marks_noise: bool, staying: Any = 1
) -> dict[str, Any]:
    """The fitted attributes that follow from a consensus, and from any outlier scores."""
    labels, confidence, answers = consensus.labels, consensus.confidence, {}
    if scores is not None:
        labels, confidence = with_outliers(labels, confidence * staying, scores, marks_noise)
        answers["outlier_scores_"] = scores
    return answers | {
        "consensus_": consensus,
        "labels_": labels,
        "n_clusters_": consensus.n_clusters,
        "confidence_": confidence,
        "stability_": consensus.stability,
    }
