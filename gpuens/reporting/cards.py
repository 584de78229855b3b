"""A card for each cluster, and the samples that fit least well."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuens import backend
from gpuens.plot.canvas import colours_of
from gpuens.reporting.subject import Subject
from gpuens.reporting.verdict import DOUBTFUL, UNLIKELY, grade_of, mean_confidence, percent

# These keep the file small, whatever the data.
_MOST_CARDS, _MOST_LISTED, _N_TYPICAL = 500, 20, 3
# Cohen's bound for a small effect.
_LEAST_EFFECT = 0.2
_OUTLIER_SCORE = 0.5


class Listing(NamedTuple):
    total: int
    rows: list[dict[str, Any]]


def colour_of(label: int) -> str:
    return "#" + bytes(np.rint(255 * colours_of(label)).astype(np.uint8)).hex()


def cards_of(subject: Subject) -> list[dict[str, Any]]:
    """In the order of the labels. Of very many clusters, only the largest get one."""
    found = subject.description
    table = found.clusters.assign(confidence=mean_confidence(subject.clustering))
    table = table.nlargest(_MOST_CARDS, "size").sort_index()
    linked = found.annotations.index[found.annotations["p_value"] < UNLIKELY]
    profiles = found.annotation_profiles[found.annotation_profiles["feature"].isin(linked)]
    features, known = _lines(found.features, table.index), _lines(profiles, table.index, 3)
    exemplars = getattr(subject.result, "exemplars_", None)
    return [
        row
        | {
            "label": label,
            "grade": grade_of(row["confidence"], row["stability"]),
            "features": features.get(label, []),
            "known": known.get(label, []),
            "typical": [] if exemplars is None else subject.names_of(exemplars[label][:_N_TYPICAL]),
        }
        for label, row in table.to_dict("index").items()
    ]


def _lines(table: pd.DataFrame, labels: Any, most: int = 5) -> dict[int, list[dict[str, Any]]]:
    table = table[(table["effect"].abs() >= _LEAST_EFFECT) & table["cluster"].isin(labels)]
    lines: dict[int, list[dict[str, Any]]] = {}
    for row in table.groupby("cluster").head(most).itertuples():
        name = f"column {row.feature}" if isinstance(row.feature, int) else str(row.feature)
        own, rest = _values(row.mean, row.rest_mean, row.kind)
        line = {
            "name": name if row.level is None else f"{name} = {row.level}",
            "effect": row.effect,
        }
        lines.setdefault(row.cluster, []).append(line | {"own": own, "rest": rest, "auc": row.auc})
    return lines


def _values(own: float, rest: float, kind: str) -> list[str]:
    if kind == "category":
        return [percent(own), percent(rest)]
    if kind == "date":
        return [str(np.datetime64(round(each), "s"))[:10] for each in (own, rest)]
    if kind == "duration":
        return [str(pd.Timedelta(seconds=round(each))) for each in (own, rest)]
    # Enough digits to show the difference, as between the years 2,019 and 2,021.
    size = max(abs(own), abs(rest))
    decimals = 1 - int(np.floor(np.log10(min(abs(own - rest) or size, size) or 1)))
    style = f"z,.{max(decimals, 0)}f" if size < 1e12 and decimals <= 6 else ".3g"
    return [format(each, style) for each in (own, rest)]


def outliers_of(subject: Subject) -> Listing | None:
    if (scores := subject.clustering.outlier_scores) is None:
        return None
    rows = np.flatnonzero(scores > _OUTLIER_SCORE)
    return _listing(subject, rows, -scores, scores)[0]


def doubtful_of(subject: Subject) -> Listing | None:
    """Outliers have a list of their own."""
    clustering = subject.clustering
    if (confidence := clustering.confidence) is None or len(clustering.ids) < 2:
        return None
    is_doubtful = (confidence < DOUBTFUL) & (clustering.labels >= 0)
    if clustering.outlier_scores is not None:
        is_doubtful &= clustering.outlier_scores <= _OUTLIER_SCORE
    listing, shown = _listing(subject, np.flatnonzero(is_doubtful), confidence, confidence)
    if subject.consensus is not None and len(shown):
        table = subject.consensus.ensemble.table.whole()
        table = table.take_rows(backend.active().to_device(shown))
        shares = subject.consensus.classifier.memberships(table)
        shares[np.arange(len(shown)), clustering.labels[shown]] = 0
        for row, others in zip(listing.rows, shares, strict=True):
            row["rival"] = int(others.argmax()) if others.any() else None
    return listing


def _listing(
    subject: Subject, rows: np.ndarray, keys: np.ndarray, values: np.ndarray
) -> tuple[Listing, np.ndarray]:
    shown = rows[np.argsort(keys[rows], kind="stable")[:_MOST_LISTED]]
    labels = subject.clustering.labels[shown].tolist()
    listed = [
        {"name": name, "label": label, "value": value, "rival": None}
        for name, label, value in zip(subject.names_of(shown), labels, values[shown], strict=True)
    ]
    return Listing(len(rows), listed), shown
