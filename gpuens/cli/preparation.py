"""What is done to a table's features before an estimator sees them, at the fit and ever after."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.preprocessing import StandardScaler

from gpuens.cli.messages import counted, listed
from gpuens.storage import stored_as

Missing = Literal["refuse", "keep", "impute", "drop"]


@stored_as("preparation")
@dataclass(frozen=True)
class Preparation:
    """Its values are an array or a sparse matrix of numbers, or a DataFrame with categories."""

    n_offered: int
    """The number of features that the table had."""
    positions: np.ndarray
    """Those that are used."""
    names: list[str] | None
    is_category: list[bool]
    """Dates count too, since they are read as text."""
    missing: Missing = "refuse"
    fills: list[Any] | None = None
    """Each feature's median, or its commonest category."""
    centres: np.ndarray | None = None
    spreads: np.ndarray | None = None

    def locate(self, names: list[str] | None, width: int) -> np.ndarray:
        """Where a table with these columns has the features: by name, if both have names."""
        if self.names is None or names is None:
            if width != self.n_offered:
                raise ValueError(
                    f"The model was fitted on {counted(self.n_offered, 'column')}, and here are "
                    f"{width:,}. With no names to go by, they must be the same, in the same order."
                )
            return self.positions
        found = {name: at for at, name in enumerate(names)}
        if lacking := [name for name in self.names if name not in found]:
            raise ValueError(
                f"The table lacks {len(lacking):,} of the model's "
                f"{counted(len(self.names), 'feature')}: {listed(lacking)}."
            )
        return np.array([found[name] for name in self.names])

    def with_fills(self, values: Any) -> Self:
        if scipy.sparse.issparse(values):
            return self
        if isinstance(values, np.ndarray):
            return replace(self, fills=np.nanmedian(values, axis=0).tolist())
        pairs = zip(values.items(), self.is_category, strict=True)
        fills = [c.mode()[0] if is_text else float(c.median()) for (_, c), is_text in pairs]
        return replace(self, fills=fills)

    def with_scale(self, values: Any) -> Self:
        """Centring would fill a sparse matrix, and changes no Euclidean distance."""
        centred = not scipy.sparse.issparse(values)
        scaler = StandardScaler(with_mean=centred).fit(self.apply(values)[0])
        return replace(self, centres=scaler.mean_ if centred else None, spreads=scaler.scale_)

    def apply(self, values: Any) -> tuple[Any, np.ndarray]:
        """From the features that are used: the rows to cluster, and a mask of which they are."""
        rows: Any = np.ones(values.shape[0], bool)
        if self.missing != "keep" and (gaps := gaps_in(values)) is not None:
            if self.missing == "drop":
                values = values[rows := ~gaps.any(axis=1)]
            elif self.missing == "refuse" or self.fills is None:
                lacking = np.array(self.names or self.positions)[gaps.any(axis=0)]
                raise ValueError(f"Values are missing in columns {listed(map(str, lacking))}.")
            elif isinstance(values, pd.DataFrame):
                values = values.fillna(dict(zip(values.columns, self.fills, strict=True)))
            else:
                values = np.where(gaps, np.array(self.fills, values.dtype), values)
        if self.spreads is None:
            return values, rows
        dtype = np.float32 if values.dtype == np.float32 else np.float64
        if self.centres is not None:
            dense = values.toarray() if scipy.sparse.issparse(values) else values
            return ((dense - self.centres) / self.spreads).astype(dtype, copy=False), rows
        return values @ scipy.sparse.diags_array(1 / self.spreads, dtype=dtype), rows


def take_columns(values: Any, positions: np.ndarray) -> Any:
    if np.array_equal(positions, np.arange(values.shape[1])):
        return values
    return values.iloc[:, positions] if isinstance(values, pd.DataFrame) else values[:, positions]


def gaps_in(values: Any) -> np.ndarray | None:
    """A mask of the missing values, if there are any. What a sparse matrix omits is 0."""
    if scipy.sparse.issparse(values):
        return None
    gaps = np.asarray(pd.isna(values))
    return gaps if gaps.any() else None


def variances(values: Any) -> np.ndarray:
    """Of each feature's values that are present."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(StandardScaler(with_mean=False).fit(values).var_)
