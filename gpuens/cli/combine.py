"""``gpuens combine``."""

import warnings
from argparse import Namespace

import numpy as np

import gpuens
from gpuens.cli.features import source_of
from gpuens.cli.page import page_of, seed_of
from gpuens.cli.report import Report
from gpuens.cli.tables import read_samples
from gpuens.consensus.registry import check_method
from gpuens.ensemble import Ensemble


def combine(options: Namespace) -> None:
    check_method(options.method, {})
    report = Report.of(options)
    samples = read_samples(source_of(options, holds="labels"))
    report.announce(samples, "labeling", options.k)
    ensemble = Ensemble(samples.values)
    if samples.names:
        ensemble.member_names = np.array(samples.names, object)
    for member in np.flatnonzero(ensemble.clusters_per_member == 1)[:1]:
        name = repr(samples.names[member]) if samples.names else member + 1
        warnings.warn(
            f"Labeling {name} has only one cluster. If it is a column of remarks, leave it "
            f"out with --drop.",
            stacklevel=1,
        )
    with report.progress():
        result = gpuens.combine(
            ensemble, options.k, method=options.method, random_state=seed_of(options)
        )
        columns = {"cluster": result.labels, "confidence": result.confidence}
        report.summarise(result.labels)
        contents = {report.output: report.table_of(samples.ids, columns)}
        if report.page:
            contents[report.page] = page_of(options, result, samples)
        report.deliver(result, contents)
