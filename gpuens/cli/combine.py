"""``gpuens combine``."""

import warnings
from argparse import Namespace

import numpy as np

import gpuens
from gpuens.cli.report import Report
from gpuens.cli.tables import read_samples
from gpuens.consensus.registry import check_method
from gpuens.ensemble import Ensemble


def combine(options: Namespace) -> None:
    check_method(options.method, {})
    report = Report(options.file, options.output, options.plot, options.id_style, options.quiet)
    samples = read_samples(options, holds_labels=True)
    report.announce(samples, "labeling", options.k)
    ensemble = Ensemble(samples.values)
    for member in np.flatnonzero(ensemble.clusters_per_member == 1)[:1]:
        warnings.warn(
            f"Labeling {member + 1} has only one cluster. If it is a column of remarks, leave it "
            f"out with --drop.",
            stacklevel=1,
        )
    with report.progress():
        result = gpuens.combine(
            ensemble, options.k, method=options.method, random_state=options.seed
        )
        table = report.clusters(samples.ids, result.labels, result.confidence)
        report.deliver(result, {report.output: table})
