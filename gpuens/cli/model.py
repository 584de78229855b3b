"""What ``--save`` stores."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from gpuens.cli.preparation import Preparation, take_columns
from gpuens.cli.tables.source import numbered
from gpuens.cli.tables.values import as_categories
from gpuens.storage import Stored


class TableModel(Stored):
    """A fitted estimator, with the choice of columns, imputing and scaling that it was fitted on.

    Its methods take a DataFrame, in which they find the features by name and ignore other columns,
    or an array with the columns that the fit was offered.

    Attributes
    ----------
    estimator : ConsensusClustering
    preparation : Preparation
    id_column : str or None
    """

    def __init__(
        self, estimator: Any, preparation: Preparation, id_column: str | None = None
    ) -> None:
        self.estimator, self.preparation, self.id_column = estimator, preparation, id_column

    @classmethod
    def around(cls, estimator: Any) -> Self:
        """For an estimator that was fitted from Python, and takes its features as they are."""
        width, names = estimator.n_features_in_, getattr(estimator, "feature_names_in_", None)
        bare = Preparation(width, np.arange(width), None if names is None else list(names), [])
        if not is_mixed(estimator):
            return cls(estimator, replace(bare, is_category=[False] * width))
        # Gower holds a column of booleans as the levels 0 and 1, which are read as numbers.
        columns = estimator._members.space.embedding.columns
        is_text = [each.kind != "number" and not _is_binary(each.levels) for each in columns]
        return cls(estimator, replace(bare, is_category=is_text, missing="keep"))

    def __repr__(self) -> str:
        return f"TableModel({self.estimator!r}, {len(self.preparation.positions):,} features)"

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster; -1 for a row that is left out for its missing values."""
        return self.predict_with_confidence(X)[0]

    def predict_with_confidence(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.verdicts(*self.preparation.apply(self._features(X)))

    def score_outliers(self, X: Any) -> np.ndarray:
        """From 0 to 1; NaN for a row that is left out for its missing values."""
        return self.outlier_scores(*self.preparation.apply(self._features(X)))

    def verdicts(self, prepared: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Clusters and confidence, from what `Preparation.apply` returned."""
        if not rows.any():
            return np.full(len(rows), -1), np.zeros(len(rows))
        labels, confidence = self.estimator.predict_with_confidence(self._named(prepared))
        return spread(labels, rows, -1), spread(confidence, rows, 0)

    def outlier_scores(self, prepared: Any, rows: np.ndarray) -> np.ndarray:
        """From what `Preparation.apply` returned."""
        scores = self.estimator.score_outliers(self._named(prepared)) if rows.any() else np.zeros(0)
        return spread(scores, rows, np.nan)

    def _named(self, values: Any) -> Any:
        """With the column names that the estimator was fitted with, if any."""
        names = getattr(self.estimator, "feature_names_in_", None)
        if names is None:
            return values
        values = values.toarray() if scipy.sparse.issparse(values) else values
        return pd.DataFrame(values).set_axis(names, axis=1)

    def _features(self, X: Any) -> Any:
        """As the command line would have read them."""
        X = X if hasattr(X, "shape") else np.asarray(X)
        if len(X.shape) != 2:
            raise ValueError(f"X must be a table of samples by features; got shape {X.shape}.")
        names = (
            numbered([str(name).strip() for name in X.columns]) if hasattr(X, "columns") else None
        )
        X = X.tocsr() if scipy.sparse.issparse(X) else X
        X = take_columns(X, self.preparation.locate(names, X.shape[1]))
        if not any(kinds := self.preparation.is_category):
            return X if names is None else _floats(X)
        pairs = zip(pd.DataFrame(X).items(), kinds, strict=True)
        columns = [as_categories(c) if is_text else _floats(c) for (_, c), is_text in pairs]
        return pd.DataFrame(dict(enumerate(columns)))


def _is_binary(levels: np.ndarray | None) -> bool:
    return levels is not None and set(levels) <= {"0", "1"}


def _floats(values: Any) -> np.ndarray:
    return values.to_numpy(np.float64, na_value=np.nan)


def is_mixed(estimator: Any) -> bool:
    return getattr(estimator, "metric", None) == "gower"


def spread(values: np.ndarray, rows: np.ndarray, rest: float) -> np.ndarray:
    """The values at the masked rows, among others that get ``rest``."""
    whole = np.full(len(rows), rest, values.dtype)
    whole[rows] = values
    return whole
