"""`describe`, and what it returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from gpuens.description import nearest
from gpuens.description.annotations import (
    ANNOTATION_COLUMNS,
    associations,
    crosstabs_of,
    with_codes_as_categories,
)
from gpuens.description.clustering import Clustering
from gpuens.description.profiles import FEATURE_COLUMNS, Profiles
from gpuens.description.samples import Samples, check_annotations, check_features, in_order_of
from gpuens.inputs.arguments import check_count
from gpuens.inputs.chunked import is_dask

# Of a Dask array, rows with about this many values in all are brought to one process.
_MOST_GATHERED_VALUES, _FEWEST_GATHERED_ROWS = 2**25, 20_000
WHY_NO_P_VALUES = (
    "Features are ranked by effect, since p-values from the data that made the clusters are not "
    "valid."
)


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """What `describe` returns. docs/describe.md defines every column.

    Attributes
    ----------
    clusters : DataFrame
        A row for each cluster, whose label is the index: its ``size``, ``share``, ``stability``,
        ``nearest`` other cluster and ``top_features``.
    features : DataFrame
        A row for each ``cluster`` and ``feature``; within a cluster, the strongest first.
        ``effect`` is Cohen's d against the other clusters, and ``auc`` the chance that a sample of
        the cluster has the higher value. A category is measured at the ``level`` that the cluster
        has most in excess: ``mean`` is then that level's share, and ``lift`` its ratio to the
        share among all samples.
    annotations : DataFrame
        A row for each annotation, by the ``strength`` of its link with the clusters, from 0 to 1.
    annotation_profiles : DataFrame
        As ``features``, for the annotations.
    crosstabs : dict of DataFrame
        For each annotation that has categories, the count of each in each cluster.
    """

    clusters: pd.DataFrame
    features: pd.DataFrame
    annotations: pd.DataFrame
    annotation_profiles: pd.DataFrame
    crosstabs: dict[Any, pd.DataFrame] = field(default_factory=dict)

    def top(self, n: int = 5) -> pd.DataFrame:
        """The first ``n`` rows of ``features`` for each cluster."""
        return self.features.groupby("cluster").head(check_count("n", n))

    def _tables(self) -> list[pd.DataFrame]:
        return [self.clusters] + [self.annotations] * bool(len(self.annotations))

    def __repr__(self) -> str:
        return "\n\n".join([*(repr(table.round(3)) for table in self._tables()), WHY_NO_P_VALUES])

    def _repr_html_(self) -> str:
        tables = (
            each.to_html(float_format="{:.3g}".format, max_rows=60) for each in self._tables()
        )
        body = f"{''.join(tables)}<p>{WHY_NO_P_VALUES}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def describe(
    result: Any, X: Any, annotations: Any = None, *, feature_names: Any = None
) -> Description:
    """Say what each cluster is: its size, its stability, and the features that set it apart.

    Features are ranked by effect, since p-values from the data that made the clusters are not
    valid. Each cluster is compared with the samples of all the others; those labelled -1 take no
    part, and the sample weights of the fit hold.

    Parameters
    ----------
    result : fitted clusterer, Consensus, KChoice, or integer labels
    X : array, sparse matrix, DataFrame or None
        Any features of the samples, such as the data before it was scaled. They may be numbers,
        categories, booleans and dates, with gaps. Of a Dask array, a sample of rows is used.
    annotations : DataFrame, dict of columns or one column, optional
        What is known of the samples and took no part in the clustering.
    feature_names : list, optional
        Names for the columns of X, if it has none.

    Returns
    -------
    Description

    Examples
    --------
    >>> X = pd.DataFrame({"age": [20, 22, 61, 65], "plan": ["a", "b", "a", "b"]})
    >>> describe([0, 0, 1, 1], X).top(1)[["cluster", "feature", "auc"]].to_numpy().tolist()
    [[0, 'age', 0.0], [1, 'age', 1.0]]
    """
    return description_of(Clustering.of(result), X, annotations, feature_names)


def description_of(
    clustering: Clustering,
    X: Any,
    annotations: Any,
    feature_names: Any,
    most_rows: int | None = None,
    most_features: int | None = None,
) -> Description:
    """As `describe`, on a draw of ``most_rows``, and with ``most_features`` a cluster."""
    X = None if X is None else check_features(X, clustering)
    annotations = in_order_of(X, annotations, clustering)
    known = None if annotations is None else check_annotations(annotations, clustering)
    features, neighbours = _compare(clustering, X, feature_names, most_rows, most_features)
    if clustering.centres is not None and len(clustering.ids) > 1:
        # X may be in other units than those that were clustered.
        centres = np.nan_to_num(clustering.centres[clustering.ids])
        neighbours = nearest.nearest_of_centres(centres, clustering.metric)
    clusters = _cluster_table(clustering, features, neighbours)
    if known is None or not known.shape[1] or not clustering.weights.any():
        none = pd.DataFrame(index=pd.Index([], name="annotation"), columns=ANNOTATION_COLUMNS)
        return Description(clusters, features, none, _no_features())
    samples, ids = Samples.of(clustering), clustering.ids
    known = with_codes_as_categories(samples.take(known), len(ids))
    profiles = Profiles.of(known, samples)
    links = associations(known, samples)
    return Description(
        clusters, features, links, profiles.to_frame(ids), crosstabs_of(profiles, ids)
    )


def is_distance_matrix(X: Any, clustering: Clustering) -> bool:
    return clustering.metric == "precomputed" and X.shape[0] == X.shape[1]


def _compare(
    clustering: Clustering, X: Any, names: Any, most_rows: int | None, most_features: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of features, and the place of each cluster's nearest, or -1."""
    if np.count_nonzero(clustering.totals(clustering.weights)) < 2:
        return _no_features(), np.full(len(clustering.ids), -1)
    if X is None or (is_distance_matrix(X, clustering) and scipy.sparse.issparse(X)):
        return _no_features(), nearest.nearest_by_members(clustering)
    if is_distance_matrix(X, clustering):
        return _no_features(), nearest.nearest_by_distances(X, clustering)
    if is_dask(X) and most_rows is None:
        most_rows = max(_MOST_GATHERED_VALUES // X.shape[1], _FEWEST_GATHERED_ROWS)
    samples = Samples.of(clustering, most_rows)
    profiles = Profiles.of(samples.take(X), samples, names)
    features = profiles.to_frame(clustering.ids, most_features)
    return features, nearest.nearest_by_means(profiles, clustering.metric)


def _no_features() -> pd.DataFrame:
    kinds = dict.fromkeys(["effect", "auc", "mean", "rest_mean", "lift"], float)
    return pd.DataFrame(columns=FEATURE_COLUMNS).astype({"cluster": np.int64, **kinds})


def _cluster_table(
    clustering: Clustering, features: pd.DataFrame, neighbours: np.ndarray
) -> pd.DataFrame:
    ids, counts = clustering.ids, clustering.counts
    table = pd.DataFrame({"size": clustering.totals()}, pd.Index(ids, name="cluster"))
    total = len(clustering.labels) if counts is None else counts.sum()
    table["share"] = clustering.totals(clustering.weights) / total
    table["stability"] = np.nan if clustering.stability is None else clustering.stability[ids]
    table["nearest"] = pd.arrays.IntegerArray(ids[neighbours], neighbours < 0)
    marks: dict[int, list[str]] = {label: [] for label in ids.tolist()}
    for row in features.groupby("cluster").head(3).itertuples():
        if row.effect:
            marks[row.cluster].append(mark_of(row))
    table["top_features"] = [", ".join(each) for each in marks.values()]
    return table


def mark_of(row: Any) -> str:
    """A row of the features in a few words."""
    name = f"column {row.feature}" if isinstance(row.feature, int | np.integer) else row.feature
    if row.kind == "category":
        return f"{name} = {row.level}"
    words = ("early", "late") if row.kind == "date" else ("low", "high")
    return f"{words[int(row.effect > 0)]} {name}"
