"""`report`."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from sklearn.base import BaseEstimator

from gpuens.consensus import Consensus
from gpuens.description.describe import WHY_NO_P_VALUES
from gpuens.reporting import cards, evidence, figures, verdict
from gpuens.reporting.provenance import provenance_of
from gpuens.reporting.subject import MOST_ROWS, Subject
from gpuens.stability.result import KChoice
from gpuens.storage.drafts import drafted


def report(
    result: Any,
    X: Any,
    path: str | os.PathLike[str],
    annotations: Any = None,
    *,
    feature_names: Any = None,
) -> None:
    """Write one HTML file that says what was found, and how far to trust it.

    The page holds its own pictures, runs no script and loads nothing. A write that fails leaves
    an earlier file whole.

    Parameters
    ----------
    result : fitted clusterer, Consensus or KChoice
    X : array, sparse matrix, DataFrame or None
        Any features of the samples, as for `describe`.
    path : str or path
    annotations : DataFrame, dict of columns or one column, optional
        What is known of the samples and took no part in the clustering.
    feature_names : list, optional
        Names for the columns of X, if it has none.
    """
    subject, path = Subject(result, X, annotations, feature_names), Path(path)
    if not isinstance(result, BaseEstimator | Consensus | KChoice):
        raise TypeError(
            "Report on a fitted clusterer, or the result of combine or choose_k, "
            f"not a {type(result).__name__}."
        )
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    # The draft is opened first, so that a path that cannot be written shows before the work.
    with drafted(path, lambda file: file.write(render(subject))) as put_in_place:
        put_in_place()


def render(subject: Subject) -> bytes:
    result, clustering, found = subject.result, subject.clustering, subject.description
    page = _templates().get_template("report.html")
    return page.render(
        verdict=verdict.verdict_of(subject),
        n_samples=len(clustering.labels),
        n_clusters=len(clustering.ids),
        is_weighted=clustering.counts is not None,
        has_features=not found.features.empty,
        n_measured=MOST_ROWS if (clustering.weights > 0).sum() > MOST_ROWS else None,
        cards=cards.cards_of(subject),
        annotations=found.annotations.reset_index().to_dict("records"),
        doubtful=cards.doubtful_of(subject),
        outliers=cards.outliers_of(subject),
        choice=result if isinstance(result, KChoice) else None,
        choice_rows=evidence.choice_rows(subject),
        is_k_found=hasattr(result, "labels_") and getattr(result, "n_clusters", 0) is None,
        levels=evidence.level_counts(subject),
        families=evidence.families_of(subject),
        pictures=figures.pictures_of(subject),
        can_draw=figures.can_draw(),
        run=provenance_of(subject),
    ).encode(errors="backslashreplace")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpuens.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "colour": cards.colour_of,
        "counted": verdict.counted,
        "percent": verdict.percent,
        "whole": "{:,}".format,
        "figure": lambda value, style="z.2f": "–" if pd.isna(value) else format(value, style),
    }
    templates.tests["known"] = pd.notna
    templates.globals |= {
        "SURE": verdict.SURE,
        "DOUBTFUL": verdict.DOUBTFUL,
        "WHY_NO_P_VALUES": WHY_NO_P_VALUES,
    }
    return templates
