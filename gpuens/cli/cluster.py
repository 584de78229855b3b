"""``gpuens cluster``."""

from argparse import Namespace

from gpuens.cli.job import Job
from gpuens.consensus.registry import check_method
from gpuens.estimators import ConsensusClustering


def cluster(options: Namespace) -> None:
    check_method(options.method, {})
    job = Job(options)
    parameters = job.given(n_members=options.members, base=options.base, method=options.method)
    with job.progress():
        model = ConsensusClustering(options.k, **parameters).fit(job.values)
        job.deliver(model, {job.output: job.clusters(model.labels_, model.confidence_)})
