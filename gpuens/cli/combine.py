"""``gpuens combine``."""

import warnings
from argparse import Namespace

import numpy as np

from gpuens import consensus
from gpuens.cli.job import Job
from gpuens.consensus.registry import check_method
from gpuens.ensemble import Ensemble


def combine(options: Namespace) -> None:
    check_method(options.method, {})
    job = Job(options, holds_labels=True)
    ensemble = Ensemble(job.values)
    for member in np.flatnonzero(ensemble.clusters_per_member == 1)[:1]:
        warnings.warn(
            f"Labeling {member + 1} has only one cluster. If it is a column of remarks, leave it "
            f"out with --drop.",
            stacklevel=1,
        )
    with job.progress():
        result = consensus.combine(ensemble, options.k, **job.given(method=options.method))
        job.deliver(result, {job.output: job.clusters(result.labels, result.confidence)})
