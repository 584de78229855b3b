"""From the flags and the file to what an estimator takes, saying what was done on the way."""

import warnings
from argparse import Namespace
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuens.cli.messages import counted, listed
from gpuens.cli.preparation import Preparation, gaps_in, take_columns, variances
from gpuens.cli.report import Report
from gpuens.cli.tables import Samples, Source, read_samples

# With this share in one column, the others together are a third as wide, and hardly count.
_DOMINANT_SHARE = 0.9
# Enough rows to know a share of the variance to a few percent.
_SURVEYED_ROWS = 10_000
_OTHER_FORMATS = {".xls", ".ods", ".h5", ".rds", ".npz", ".mtx", ".zip", ".loom", ".feather"}
_UNSUITED_FLAGS = {
    "gower": ("scale", "top_variable"),
    "precomputed": ("scale", "top_variable", "missing"),
}


def source_of(options: Namespace, **facts: Any) -> Source:
    if (suffix := options.file.suffix.lower()) in _OTHER_FORMATS:
        raise ValueError(f"Cannot read {suffix} files. Save the table as CSV or Parquet.")
    for name, suited in ("sheet", ".xlsx"), ("matrix", ".h5ad"):
        if getattr(options, name) and suffix != suited:
            raise ValueError(f"--{name} is for {suited} files, and {options.file} is not one.")
    names = {field.name for field in fields(Source)}
    return Source(**{name: value for name, value in vars(options).items() if name in names} | facts)


def read_and_prepare(
    options: Namespace, report: Report, k: int | None = None, reusable: bool = False
) -> tuple[Samples, Preparation, Any, np.ndarray]:
    """The samples, how they were prepared, the result, and a mask of the samples that it holds."""
    metric = options.metric or "euclidean"
    for name in _UNSUITED_FLAGS.get(metric, ()):
        if getattr(options, name):
            raise ValueError(f"--{name.replace('_', '-')} does not go with --metric {metric}.")
    if options.category and metric != "gower":
        raise ValueError("--category needs --metric gower.")
    samples = read_samples(source_of(options, holds="mixed" if metric == "gower" else "numbers"))
    report.announce(samples, "feature", k)
    if metric == "precomputed":
        _check_square(samples)
    _refuse_infinity(samples)

    positions = _choose(samples, options.missing == "drop-features", options.top_variable, report)
    values = take_columns(samples.values, positions)
    is_mixed = isinstance(values, pd.DataFrame)
    unasked: Any = "keep" if metric == "gower" else "refuse"
    preparation = Preparation(
        samples.values.shape[1],
        positions,
        samples.names and [samples.names[at] for at in positions],
        [kind.kind != "f" for kind in values.dtypes] if is_mixed else [False] * len(positions),
        options.missing if options.missing in ("impute", "drop") else unasked,
    )
    if (gaps := gaps_in(values)) is not None and (void := positions[gaps.all(axis=0)]).size:
        raise ValueError(
            f"There is no value at all in {_named(samples, void)}. Leave such features out with "
            f"--drop, or with --missing drop-features."
        )
    _tell_of_gaps(samples, positions, gaps, preparation.missing, report, "drop-features")
    if options.missing == "drop" and gaps is not None and (~gaps.any(axis=1)).sum() < (k or 2):
        raise ValueError("Too few samples have every value. Try --missing impute.")
    if reusable or preparation.missing == "impute":
        preparation = preparation.with_fills(values)
    if options.scale:
        preparation = preparation.with_scale(values)
    X, rows = preparation.apply(values)
    if metric in ("euclidean", "cosine") and not options.scale:
        _warn_of_dominance(samples, positions, X)
    return samples, preparation, X.apply(_typed) if is_mixed else X, rows


def prepare_again(
    samples: Samples, preparation: Preparation, missing: Any, report: Report
) -> tuple[Any, np.ndarray]:
    """New samples, as `Preparation.apply` returns them."""
    preparation = replace(preparation, missing=missing or preparation.missing)
    try:
        positions = preparation.locate(samples.names, samples.values.shape[1])
    except ValueError as error:
        is_turned = set(preparation.names or ()) & set(samples.ids or ())
        hint = " They name its rows, so add --transpose, or take it away."
        raise ValueError(f"{error}{hint if is_turned else ''}") from None
    if preparation.names is None or samples.names is None:
        report.say("Matched the features by position, for want of names.")
    elif spare := samples.values.shape[1] - len(positions):
        report.say(f"Left out {counted(spare, 'feature')} that the model does not use.")
    _refuse_infinity(samples)
    values = take_columns(samples.values, positions)
    gaps = gaps_in(values)
    if (
        gaps is not None
        and preparation.fills is None
        and preparation.missing not in ("keep", "drop")
    ):
        place = samples.place(*_first(gaps, positions))
        raise ValueError(
            f"{place}: the value is missing, and this model holds none to impute with. Add "
            f"--missing drop to leave such samples out."
        )
    _tell_of_gaps(samples, positions, gaps, preparation.missing, report)
    return preparation.apply(values)


def _typed(column: pd.Series) -> pd.Series:
    """Text as Gower should take it: dates if it is all ISO dates, and otherwise categories."""
    if column.dtype.kind == "f":
        return column
    column = column.astype("category")
    if column.cat.categories.str.match(r"\d{4}-\d\d-\d\d").all():
        with suppress(ValueError):
            return pd.to_datetime(column.astype(object), utc=True)
    return column


def _choose(samples: Samples, complete: bool, top: int | None, report: Report) -> np.ndarray:
    """The positions of the features to use."""
    positions = np.arange(samples.values.shape[1])
    if complete and (gaps := gaps_in(samples.values)) is not None:
        lacking = gaps.any(axis=0)
        if lacking.all():
            raise ValueError("Every feature has a missing value. Try --missing impute.")
        report.say(f"Left out {_named(samples, positions[lacking])}, for missing values.")
        positions = positions[~lacking]
    if top and top < len(positions):
        report.say(f"Kept the {top:,} most variable of {counted(len(positions), 'feature')}.")
        order = np.argsort(-variances(samples.values)[positions], kind="stable")
        positions = np.sort(positions[order[:top]])
    return positions


def _tell_of_gaps(
    samples: Samples,
    positions: np.ndarray,
    gaps: np.ndarray | None,
    missing: str,
    report: Report,
    other_way: str = "",
) -> None:
    if gaps is None:
        return
    in_row = gaps.any(axis=1)
    amount = f"{counted(gaps.sum(), 'missing value')} in {counted(in_row.sum(), 'sample')}"
    if missing == "refuse":
        raise ValueError(
            f"{samples.place(*_first(gaps, positions))}: the value is missing. The table "
            f"has {amount} and {_named(samples, positions[gaps.any(axis=0)])}. Add --missing "
            f"impute to fill them in, or --missing drop to leave those samples out"
            + f", or --missing {other_way} for those features" * bool(other_way)
            + "."
        )
    outcomes = {
        "impute": f"Imputed {amount}.",
        "drop": f"Left out {counted(in_row.sum(), 'sample')} with missing values, as cluster -1.",
        "keep": f"Kept {amount}; samples are compared on the features that they have.",
    }
    report.say(outcomes[missing])


def _refuse_infinity(samples: Samples) -> None:
    values = samples.values
    if isinstance(values, pd.DataFrame):
        values = values.isin([np.inf, -np.inf]).to_numpy()
    elif isinstance(values, np.ndarray):
        values = np.isinf(values)
    else:
        return  # The estimator checks a sparse matrix.
    if values.any():
        place = samples.place(*_first(values, np.arange(values.shape[1])))
        raise ValueError(f"{place}: the value is infinite. Mend it, or write NA if it is missing.")


def _check_square(samples: Samples) -> None:
    n, width = samples.values.shape
    if n != width:
        raise ValueError(f"--metric precomputed needs a square table, not {n:,} by {width:,}.")
    rows, columns = samples.ids or [], samples.names or []
    if rows != columns and set(rows) == set(columns):
        raise ValueError("The columns are not in the order of the rows. Sort both alike.")


def _warn_of_dominance(samples: Samples, positions: np.ndarray, X: Any) -> None:
    found = variances(X[:: 1 + X.shape[0] // _SURVEYED_ROWS])
    if np.count_nonzero(found) > 1 and (share := found.max() / found.sum()) > _DOMINANT_SHARE:
        warnings.warn(
            f"Feature {_name(samples, positions[found.argmax()])} carries {int(100 * share)}% of "
            f"the variance, so the others hardly count. If their units differ, add --scale.",
            stacklevel=1,
        )


def _first(mask: np.ndarray, positions: np.ndarray) -> tuple[int, int]:
    """The sample and the feature of the first masked value."""
    row = int(mask.any(axis=1).argmax())
    return row, positions[mask[row].argmax()]


def _named(samples: Samples, positions: np.ndarray) -> str:
    return (
        f"{counted(len(positions), 'feature')} ({listed(_name(samples, at) for at in positions)})"
    )


def _name(samples: Samples, position: int) -> str:
    return repr(samples.names[position]) if samples.names else str(position + 1)
