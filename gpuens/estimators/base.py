"""What the estimators share: their tags, the end of a fit, and their stored state."""

import inspect
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuens import backend
from gpuens.backend.indexing import number_by_appearance
from gpuens.consensus.summary import summary_html
from gpuens.inputs.arguments import warn_if_too_few_rows
from gpuens.inputs.chunked import is_dask, is_host_table
from gpuens.inputs.features import check_dask_rows, check_data
from gpuens.inputs.mixed import check_table
from gpuens.inputs.names import row_names
from gpuens.solvers.space import Space
from gpuens.storage import Stored
from gpuens.storage.state import public_class


class Clusterer(Stored, ClusterMixin, BaseEstimator):
    _sample_names: np.ndarray | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        metric = getattr(self, "metric", None)
        tags.input_tags.sparse = metric != "gower"
        tags.input_tags.pairwise = tags.input_tags.positive_only = metric == "precomputed"
        tags.input_tags.allow_nan = tags.input_tags.string = metric == "gower"
        return tags

    def _finish_fit(self, X: Any, data: Any, labels: Any, n_clusters: int) -> None:
        """Record the columns and the labels. ``data`` is X as it was checked."""
        # Only X itself has the names of its columns, or its width before a projection.
        as_given = hasattr(X, "shape") or hasattr(X, "__array__") or isinstance(X, list | tuple)
        as_given = as_given and not (is_dask(X) and np.isnan(X.shape[1]))
        validate_data(self, X if as_given else data, skip_check_array=True)
        self.labels_, self.n_clusters_ = labels, n_clusters
        self._sample_names = row_names(X)

    @property
    def sample_names_(self) -> np.ndarray | None:
        """The index of the DataFrame that was fitted, unless that just numbered the rows."""
        check_is_fitted(self)
        return self._sample_names

    def _repr_html_(self) -> str:
        """Once fitted, what was found says more than scikit-learn's diagram of parameters."""
        if not hasattr(self, "n_clusters_"):
            return estimator_html_repr(self)
        labels, stability = getattr(self, "labels_", None), getattr(self, "stability_", None)
        return summary_html(type(self).__name__, repr(self), labels, stability)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        if get_config()["display"] == "diagram":
            bundle["text/html"] = self._repr_html_()
        return bundle

    def _new_rows(self, X: Any, space: Space) -> tuple[Any, Space]:
        """Rows with the fitted columns, for `Chunked`, and the space that reads a piece of them."""
        if is_dask(X):
            X = check_dask_rows(X)
        elif not hasattr(X, "shape") or len(X.shape) != 2:
            X = check_table(X) if space.metric == "gower" else check_data(X)
        if space.metric == "precomputed" and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: under metric='precomputed', each new "
                f"row's distances to all the fitted rows."
            )
        validate_data(self, X, reset=False, skip_check_array=True)
        if is_dask(X) or is_host_table(X):
            return X, space
        # Only arrays and DataFrames can be read a piece at a time, so the rest are read now.
        return space.read(X), Space()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the state gets its default."""
        super().__setstate__(state)
        for kind in type(self), public_class(self):
            for name, parameter in inspect.signature(kind).parameters.items():
                if parameter.default is not parameter.empty and not hasattr(self, name):
                    setattr(self, name, parameter.default)


def final_labels(labels: np.ndarray, wanted: int) -> tuple[np.ndarray, int]:
    """Labels in order of first appearance, and their count. It warns of fewer than ``wanted``."""
    ops = backend.active()
    numbered, firsts = number_by_appearance(ops.to_device(labels), int(labels.max()) + 1)
    warn_if_too_few_rows(len(firsts), wanted, "X", stacklevel=3)
    return ops.to_host(numbered), len(firsts)
