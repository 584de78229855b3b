"""``gpuens combine``."""

from argparse import Namespace

from gpuens import consensus
from gpuens.cli.job import Job
from gpuens.consensus.registry import check_method


def combine(options: Namespace) -> None:
    check_method(options.method, {})
    job = Job(options, holds_labels=True)
    with job.progress():
        result = consensus.combine(job.values, options.k, **job.given(method=options.method))
        job.deliver(result, {job.output: job.clusters(result.labels, result.confidence)})
