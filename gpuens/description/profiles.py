"""Each cluster's profile over the columns of a table, whatever they hold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from gpuens.description.numbers import Contrast, contrast_numbers, effect_size
from gpuens.description.samples import Samples
from gpuens.inputs.mixed import Column

# Only the commonest values of a column are compared, so a column of ids costs little.
_MOST_LEVELS = 1_000
FEATURE_COLUMNS = [
    "cluster",
    "feature",
    "effect",
    "auc",
    "mean",
    "rest_mean",
    "level",
    "lift",
    "kind",
]


@dataclass(frozen=True, eq=False)
class Profiles:
    """Arrays of features by clusters. A category is measured by its most telling level."""

    names: np.ndarray
    kinds: np.ndarray
    contrast: Contrast
    levels: dict[int, np.ndarray]
    """For each column of categories, the level that marks each cluster."""
    crosstabs: dict[int, pd.DataFrame]
    """For each column of categories, the weight of each cluster in each level."""

    @classmethod
    def of(cls, table: Any, samples: Samples, names: Any = None) -> Self:
        """``table`` has the rows of ``samples``, on the host."""
        d = table.shape[1]
        if names is None:
            names = getattr(table, "columns", range(d))
        names, kinds = pd.Index(names).to_flat_index().to_numpy(), np.full(d, "number", object)
        if len(names) != d:
            raise ValueError(f"feature_names has {len(names):,} names for {d:,} columns.")
        if isinstance(table, pd.DataFrame) and all(map(_is_plain_number, table.dtypes)):
            table = table.to_numpy()
        if isinstance(table, np.ndarray) and table.dtype.kind == "f":
            _refuse_infinity(table, names)
        if scipy.sparse.issparse(table) or _is_plain_number(getattr(table, "dtype", None)):
            return cls(names, kinds, contrast_numbers(table, samples), {}, {})

        contrast = Contrast(*np.full((4, d, samples.n_groups), np.nan))
        numbers, levels, crosstabs = {}, {}, {}
        for place, (_, cells) in enumerate(pd.DataFrame(table).items()):
            column = Column.of(cells)
            values = column.read(cells, 0)
            if column.levels is None:
                kinds[place], numbers[place] = column.kind, values
                continue
            kinds[place] = "category"
            crosstabs[place] = _crosstab(values, _level_names(column.levels, cells), samples)
            levels[place], own = _contrast_levels(crosstabs[place])
            for whole, part in zip(contrast, own, strict=True):
                whole[place] = part
        if numbers:
            own = contrast_numbers(np.array(list(numbers.values())).T, samples)
            for whole, part in zip(contrast, own, strict=True):
                whole[list(numbers)] = part
        return cls(names, kinds, contrast, levels, crosstabs)

    def to_frame(self, ids: np.ndarray, most: int | None = None) -> pd.DataFrame:
        """A row for each cluster and feature that can be compared, strongest first in a cluster."""
        effect = self.contrast.effect.T
        # Of two equal effects, what a cluster has says more than what it lacks.
        strength = np.where(effect > 0, effect * (1 + 1e-9), -effect)
        order = np.argsort(-strength, axis=1, kind="stable")[:, :most]
        clusters, ranks = np.nonzero(~np.isnan(np.take_along_axis(effect, order, axis=1)))
        features = order[clusters, ranks]
        columns = {name: of[features, clusters] for name, of in self.contrast._asdict().items()}
        level, lift = np.full(len(features), None), np.full(len(features), np.nan)
        for place, crosstab in self.crosstabs.items():
            rows = np.flatnonzero(features == place)
            chosen = self.levels[place][clusters[rows]]
            overall = crosstab.to_numpy().sum(axis=0)
            level[rows] = crosstab.columns.to_numpy()[chosen]
            lift[rows] = columns["mean"][rows] * overall.sum() / overall[chosen]
        columns |= {"cluster": ids[clusters], "feature": self.names[features]}
        columns |= {"level": level, "lift": lift, "kind": self.kinds[features]}
        return pd.DataFrame({name: columns[name] for name in FEATURE_COLUMNS}, copy=False)


def _refuse_infinity(table: np.ndarray, names: np.ndarray) -> None:
    if len(columns := names[np.isinf(table).any(axis=0)].tolist()):
        raise ValueError(f"Column {columns[0]!r} holds infinity. Make it NaN if it is missing.")


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _level_names(levels: np.ndarray, cells: pd.Series) -> list[str]:
    if pd.api.types.infer_dtype(cells.dropna()) == "boolean":
        return [str(level == "1") for level in levels]
    return list(levels)


def _crosstab(codes: np.ndarray, levels: list[str], samples: Samples) -> pd.DataFrame:
    if len(levels) > _MOST_LEVELS:
        codes, levels = np.minimum(codes, _MOST_LEVELS), [*levels[:_MOST_LEVELS], "(other)"]
    known, k = codes >= 0, samples.n_groups
    cells = samples.groups[known] * len(levels) + codes[known].astype(np.int64)
    weights = np.bincount(cells, samples.weights[known], k * len(levels)).reshape(k, len(levels))
    return pd.DataFrame(weights, columns=levels).loc[:, weights.any(axis=0)]


def _contrast_levels(crosstab: pd.DataFrame) -> tuple[np.ndarray, Contrast]:
    """The level that each cluster has most in excess, and its contrast as a column of 0 and 1."""
    inside, k = crosstab.to_numpy(), len(crosstab)
    if not inside.size:
        return np.zeros(k, np.intp), Contrast(*np.full((4, k), np.nan))
    with np.errstate(invalid="ignore"):
        own, rest = (of / of.sum(axis=1, keepdims=True) for of in (inside, inside.sum(0) - inside))
    effect = effect_size(own - rest, own * (1 - own) + rest * (1 - rest))
    best = effect.argmax(axis=1)
    parts = effect, (1 + own - rest) / 2, own, rest
    return best, Contrast(*(part[np.arange(k), best] for part in parts))
