"""What the estimators share: their tags, the end of a fit, and their stored state."""

import inspect
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from gpuens import backend
from gpuens.backend.indexing import number_by_appearance
from gpuens.inputs.arguments import warn_if_too_few_rows
from gpuens.storage import Stored
from gpuens.storage.state import public_class


class Clusterer(Stored, ClusterMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _finish_fit(self, X: Any, data: Any, labels: Any, n_clusters: int) -> None:
        """Record the columns and the labels. ``data`` is X as it was checked."""
        # Only X itself has the names of its columns, or its width before a projection.
        as_given = hasattr(X, "columns") or scipy.sparse.issparse(X)
        validate_data(self, X if as_given else data, skip_check_array=True)
        self.labels_, self.n_clusters_ = labels, n_clusters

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
