"""Which distance a third-party clusterer measures by, and whether that suits ``metric=``."""

from typing import Any

from sklearn import preprocessing

# Each of these gives the same distances on a metric's features as that metric does on the rows.
_SAME_ON_FEATURES = {
    "cosine": ("cosine",),
    "correlation": ("cosine", "correlation"),
    "spearman": ("cosine", "correlation"),
}
_COLUMN_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def steps_of(model: Any) -> list[Any]:
    """The estimators that data passes through, in order."""
    if not hasattr(model, "steps"):
        return [] if model is None or isinstance(model, str) else [model]
    return [inner for _, step in model.steps for inner in steps_of(step)]


def metric_of(step: Any) -> dict[str, Any] | None:
    """A step's distance as options of ``NearestNeighbors``; None if it is Euclidean."""
    parameters = step.get_params()
    affinity = parameters.get("affinity")
    if affinity == "precomputed":
        return {"metric": "similarity"}
    metric = parameters.get("metric") or ("cosine" if affinity == "cosine" else "euclidean")
    if affinity == "precomputed_nearest_neighbors":
        metric = "precomputed"
    options = dict(parameters.get("metric_params") or {})
    p = options.pop("p", parameters.get("p")) or 2
    if metric in ("euclidean", "l2") or (metric == "minkowski" and p == 2 and not options):
        return None
    return {"metric": metric, "p": p, "metric_params": options or None}


def _own_metric(base: Any) -> Any:
    """That of the step which sees the rows. Named bases have none of their own."""
    steps = steps_of(base)
    return ((metric_of(steps[0]) if steps else None) or {}).get("metric")


def is_pairwise(base: Any) -> bool:
    """Whether it takes a square matrix in place of features."""
    return _own_metric(base) in ("precomputed", "similarity")


def check_agrees(base: Any, metric: str) -> None:
    """Under the default, a clusterer may measure as it likes. Any other metric binds it."""
    if metric == "euclidean" or isinstance(base, str):
        return
    name, own = type(base).__name__, _own_metric(base)
    if isinstance(first := steps_of(base)[0], _COLUMN_SCALERS):
        raise ValueError(
            f"The {type(first).__name__} in base would rescale the features that stand for "
            f"metric={metric!r}, and so undo it. Scale X beforehand, or leave that step out."
        )
    if own not in (None, "precomputed", "sqeuclidean", *_SAME_ON_FEATURES.get(metric, ())):
        what = "takes similarities" if own == "similarity" else f"measures by {own!r}"
        raise ValueError(
            f"{name} in base {what}, which contradicts metric={metric!r}. Leave it Euclidean, and "
            f"it gets features that stand for that metric; or give it metric='precomputed', and "
            f"it gets the distances themselves."
        )
