"""The answer in plain words, and how far to trust it."""

from typing import NamedTuple

import numpy as np

from gpuens.description.clustering import Clustering
from gpuens.reporting.subject import Subject
from gpuens.stability.result import KChoice

SURE, DOUBTFUL = 0.8, 0.6
"""Confidence from the first up is sure, and below the second is doubtful."""
# Real clusters that overlap lose confidence and keep their stability. Stray rows lose nearly all.
_STRAY = 0.25
# An annotation this strongly linked is worth a sentence at the top.
_CLOSE_LINK = 0.5
UNLIKELY = 0.01
"""An annotation with a higher p-value may be linked with the clusters by chance."""


class Verdict(NamedTuple):
    headline: str
    grade: str | None
    summary: list[str]
    cautions: list[str]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def percent(share: float) -> str:
    """A share that is not quite none, or not quite all, is never rounded to that."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def grade_of(confidence: float, stability: float) -> str | None:
    if np.isnan(confidence):
        return None
    if confidence >= SURE:
        return "firm"
    return "fair" if confidence >= (_STRAY if stability >= SURE else DOUBTFUL) else "weak"


def mean_confidence(clustering: Clustering) -> np.ndarray:
    """Of each cluster; NaN if the result has no confidence."""
    if clustering.confidence is None:
        return np.full(len(clustering.ids), np.nan)
    with np.errstate(invalid="ignore"):
        weights = clustering.weights
        return clustering.totals(weights * clustering.confidence) / clustering.totals(weights)


def verdict_of(subject: Subject) -> Verdict:
    clustering, asked = subject.clustering, getattr(subject.result, "n_clusters", None)
    n, k = len(clustering.labels), len(clustering.ids)
    cautions = [*_about_k(subject, k), *_about_annotations(subject), *subject.notes]
    summary = []
    if n_outside := int((clustering.labels < 0).sum()):
        summary.append(
            f"{counted(n_outside, 'sample')} {'are' if n_outside > 1 else 'is'} in no cluster."
        )
    if k < 2:
        headline = f"No clusters stand out among the {counted(n, 'sample')}"
        if k and asked == 1:
            headline = f"The {counted(n, 'sample')} form one cluster"
        return Verdict(headline, None, summary, cautions)

    sizes = clustering.totals()
    span = f"{sizes.min():,} to {sizes.max():,}" if np.ptp(sizes) else f"{sizes[0]:,}"
    summary.insert(0, f"Each holds {span} samples.")
    grade = None
    if clustering.confidence is None:
        cautions.append("This method gives no confidence, so nothing here says how sure it is.")
    else:
        table = subject.description.clusters.assign(confidence=mean_confidence(clustering))
        scores, shares = table[["confidence", "stability"]], table["share"]
        grade = grade_of(*scores.mul(shares / shares.sum(), axis=0).sum())
        weak = [label for label, *own in scores.itertuples() if grade_of(*own) == "weak"]
        summary += _about_confidence(clustering, clustering.confidence, weak)
    return Verdict(f"The {n:,} samples fall into {k:,} clusters", grade, summary, cautions)


def _about_confidence(clustering: Clustering, confidence: np.ndarray, weak: list[int]) -> list[str]:
    sure, doubtful = (
        percent(np.average(rows, weights=clustering.weights))
        for rows in (confidence >= SURE, confidence < DOUBTFUL)
    )
    lines = [f"Of the samples in them, {sure} are placed surely and {doubtful} are doubtful."]
    if len(weak) == len(clustering.ids):
        lines.append("Every cluster is weak: do not build on them without other evidence.")
    elif len(weak) > 8:
        lines.append(f"{len(weak):,} clusters are weak; the table below marks them.")
    elif weak:
        *first, last = map(str, weak)
        which = f"Clusters {', '.join(first)} and {last} are" if first else f"Cluster {last} is"
        lines.append(f"{which} weak, and may not be real.")
    return lines


def _about_k(subject: Subject, k: int) -> list[str]:
    result, lines = subject.result, []
    if isinstance(result, KChoice):
        if others := result.candidates[1:]:
            lines.append(f"Other numbers of clusters stand out too: {', '.join(map(str, others))}.")
        if result.range_too_short:
            lines.append(f"There may be more than {result.k_values[-1]} clusters, the most tried.")
    elif k > 1 and hasattr(result, "labels_") and getattr(result, "n_clusters", None):
        lines.append(
            "The number of clusters was set, not found. Any data can be divided, so this does not "
            "show that it has clusters."
        )
    return lines


def _about_annotations(subject: Subject) -> list[str]:
    table = subject.description.annotations
    close = table[(table["strength"] >= _CLOSE_LINK) & (table["p_value"] < UNLIKELY)]
    if close.empty:
        return []
    names = ", ".join(f"“{name}”" for name in close.index[:3])
    return [
        f"The clusters closely follow {names}. That supports them if it is what you sought, and "
        f"undermines them if it is an artefact, such as a batch."
    ]
