"""``gpuens cluster``."""

from argparse import Namespace

from sklearn.preprocessing import StandardScaler

from gpuens.cli.arguments import given
from gpuens.cli.report import Report
from gpuens.cli.tables import read_samples
from gpuens.consensus.registry import check_method
from gpuens.estimators import ConsensusClustering


def cluster(options: Namespace) -> None:
    check_method(options.method, {})
    report = Report(options.file, options.output, options.plot, options.id_style, options.quiet)
    samples = read_samples(options, holds_labels=False)
    report.announce(samples, "feature", options.k)
    X = StandardScaler().fit_transform(samples.values) if options.scale else samples.values
    parameters = given(n_members=options.members, base=options.base, random_state=options.seed)
    with report.progress():
        model = ConsensusClustering(options.k, method=options.method, **parameters).fit(X)
        table = report.clusters(samples.ids, model.labels_, model.confidence_)
        report.deliver(model, {report.output: table})
