"""Why this many clusters, and which members were trusted."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from gpuens.reporting.subject import Subject
from gpuens.stability.result import KChoice

_COMPARED_ROWS, _MOST_COMPARED = 10_000, 200


def choice_rows(subject: Subject) -> list[dict[str, Any]]:
    if not isinstance(choice := subject.result, KChoice):
        return []
    table = choice.table
    table = table.assign(p=table.filter(regex="^p_").max(axis=1))
    return table.reset_index().to_dict("records")


def level_counts(subject: Subject) -> list[int]:
    """The numbers of clusters at which an estimator's tree is stable."""
    if subject.consensus is None or not hasattr(subject.result, "consensus_"):
        return []
    return [int(labels.max()) + 1 for labels in subject.result.levels_]


def families_of(subject: Subject) -> list[dict[str, Any]]:
    """Members by what made them. The user's own labelings are each listed alone."""
    consensus, members = subject.consensus, getattr(subject.result, "members_", None)
    if isinstance(members, pd.DataFrame):
        ensemble = None if consensus is None else subject.result.ensemble_
    elif consensus is None or isinstance(subject.result, KChoice):
        return []
    else:
        ensemble = consensus.ensemble
        own = ensemble.member_names
        names = [f"member {at}" for at in range(ensemble.n_members)] if own is None else own
        columns = {"n_clusters": ensemble.clusters_per_member, "weight": ensemble.weights}
        members = pd.DataFrame({"base": list(map(str, names)), **columns})
    members["agreement"] = np.nan
    if ensemble is not None and len(subject.clustering.ids) > 1:
        labels = subject.clustering.labels
        rows = np.random.default_rng(0).permutation(len(labels))[:_COMPARED_ROWS]
        table = ensemble.labels[rows]
        for member in members.nlargest(_MOST_COMPARED, "weight").index:
            seen = (table[:, member] >= 0) & (labels[rows] >= 0)
            members.loc[member, "agreement"] = adjusted_rand_score(
                labels[rows][seen], table[seen, member]
            )
    families = members.groupby("base", sort=False).agg(
        count=("weight", "size"),
        fewest=("n_clusters", "min"),
        most=("n_clusters", "max"),
        weight=("weight", "sum"),
        agreement=("agreement", "mean"),
    )
    families = families.round({"weight": 9}).sort_values(["weight", "agreement"], ascending=False)
    return families.reset_index().to_dict("records")
