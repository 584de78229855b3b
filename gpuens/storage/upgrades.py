"""The one way from a state of any past format to today's."""

from typing import Any

import numpy as np

FORMAT = 2
PART = "__part__"
"""The key under which a stored internal dataclass has its name."""


class NewerFormatError(ValueError):
    """The state is sound, but this release is too old to read it."""


def check_format(version: int) -> None:
    if version > FORMAT:
        raise NewerFormatError(
            f"This was stored in format {version} by a newer gpuens, and this release reads "
            f"formats up to {FORMAT}. Upgrade gpuens to open it."
        )


def upgrade(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of the public class named ``kind``, in today's format."""
    # In format 1 an estimator's state was its bare attributes, with no number.
    version = state["format"] if isinstance(state.get("format"), int) else 1
    check_format(version)
    attributes = state if version == 1 else state["attributes"]
    for step in _STEPS[version - 1 :]:
        attributes = step(kind, attributes)
    return attributes


def _from_format_1(kind: str, old: dict[str, Any]) -> dict[str, Any]:
    if kind == "Ensemble":
        labels = np.array(old["labels"].T, order="C")
        n_labels = labels.max(axis=1).astype(np.int64) + 1
        return {"table": {PART: "label table", "by_member": labels, "n_labels": n_labels}}
    if kind == "Consensus":
        problem = dict(zip(("ensemble", "method", "options", "seed"), old["recipe"], strict=True))
        answers = _answers(old["labels"])
        if problem["method"] == "auto":
            answers["linkage"] = None  # It built no tree then, whatever it does now.
        return {"_problem": {PART: "consensus problem", **problem}, "_answers": answers}
    if kind == "KChoice":
        new = dict(old["state"])
        seen = new.pop("_labels")
        return {**new, "_answers": {k: _answers(seen[k]) for k in seen if k > 1}}
    if kind == "ConsensusClustering" and "_members" in old:
        # Internal objects were pickled whole, and arrive with the attributes that they had then.
        new = dict(old)
        new["_members"] = {
            PART: "members",
            "space": {PART: "space", "sparse_axes": new.pop("_axes")},
            "groups": [_group_from_format_1(**vars(group)) for group in old["_members"].groups],
        }
        new["_classifier"] = {PART: "row classifier", **vars(old["_classifier"])}
        new["_member_columns"] = _member_columns(old)
        if "consensus_" in old:
            seen = {"confidence": old["confidence_"], "stability": old["stability_"]}
            old["consensus_"]._answers.update(seen)
        return new
    return old


def _member_columns(model: dict[str, Any]) -> dict[str, Any]:
    """All the fused members weighed the same, and those of "auto" were spectral."""
    groups, base = model["_members"].groups, model["base"]
    sizes = np.zeros(sum(len(group.n_labels) for group in groups), np.int64)
    for first, group in enumerate(groups):
        sizes[first :: len(groups)] = group.n_labels
    bases = base if isinstance(base, list | tuple) else [base]
    names = [each if isinstance(each, str) else type(each).__name__ for each in bases]
    names = ["spectral" if name == "auto" else name for name in names]
    weights = np.zeros(len(sizes))
    weights[model["selected_members_"]] = 1 / len(model["selected_members_"])
    return {
        "base": [names[member % len(names)] for member in range(len(sizes))],
        "n_clusters": model["ensemble_"].clusters_per_member if "ensemble_" in model else sizes,
        "weight": weights,
    }


def _answers(labels: np.ndarray) -> dict[str, Any]:
    return {"labels": labels, "n_clusters": int(labels.max()) + 1}


def _group_from_format_1(view: Any = None, frame: Any = None, **arrays: Any) -> dict[str, Any]:
    part = "k-means members" if view is None else "landmark members"
    frame, axes = (frame, None) if view is None else (view.frame, view.axes)
    space = {PART: "space", "frame": {PART: "frame", **vars(frame)}, "axes": axes}
    return {PART: part, "space": space, **arrays}


# Step i leads from format i + 1 to the next.
_STEPS = [_from_format_1]
