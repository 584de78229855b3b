"""The page behind ``--report``."""

import secrets
import shlex
from argparse import Namespace
from typing import Any

import numpy as np

from gpuens.cli.messages import counted
from gpuens.cli.preparation import Preparation, take_columns
from gpuens.cli.tables import Samples


def seed_of(options: Namespace) -> int | None:
    """A run with a report always has a seed, since the report says how to repeat it."""
    if options.page and options.seed is None:
        options.seed = secrets.randbelow(2**31)
        options.words = ["gpuens", options.command, "--seed", str(options.seed), *options.words[2:]]
    return options.seed


def page_of(
    options: Namespace,
    result: Any,
    samples: Samples,
    prepared: tuple[Preparation, Any, np.ndarray] | None = None,
) -> bytes:
    """``prepared`` is how the features were prepared, the outcome, and a mask of its samples."""
    from gpuens.reporting.report import render
    from gpuens.reporting.subject import Subject

    n = samples.values.shape[0]
    # As in the table of clusters, samples without ids are numbered from 1.
    ids = np.arange(1, n + 1) if samples.ids is None else np.array(samples.ids, object)
    parts: dict[str, Any] = {"X": None, "sample_names": ids}
    if prepared is not None:
        preparation, X, rows = prepared
        names = preparation.names or [f"column {at + 1}" for at in preparation.positions]
        parts = {"X": X, "feature_names": names, "sample_names": ids[rows]}
        if options.scale:
            unscaled = take_columns(samples.values, preparation.positions)
            parts |= {"X": unscaled if rows.all() else unscaled[rows], "scaled": X}
        if n_dropped := int((~rows).sum()):
            parts["notes"] = [f"Left out for missing values: {counted(n_dropped, 'more sample')}."]
    return render(Subject(result, command=shlex.join(options.words), **parts))
