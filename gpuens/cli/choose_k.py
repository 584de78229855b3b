"""``gpuens choose-k``."""

from argparse import Namespace
from pathlib import Path

import gpuens
from gpuens.cli.job import Job
from gpuens.cli.results import separator_for

_HIGHEST_DEFAULT_K = 10


def choose_k(options: Namespace) -> None:
    job = Job(options)
    k_values = options.k or range(2, max(2, min(_HIGHEST_DEFAULT_K, len(job.values) // 3)) + 1)
    parameters = job.given(n_resamples=options.resamples, base=options.base)
    with job.progress():
        choice = gpuens.choose_k(job.values, k_values, **parameters)
        verdict = f"Best k: {choice.best_k}" + " (no clusters stand out)" * (choice.best_k == 1)
        evidence = choice.table.reset_index().to_string(index=False, float_format="{:.3f}".format)
        contents: dict[Path | None, bytes] = {None: f"{verdict}\n\n{evidence}\n".encode()}
        if options.table:
            table = choice.table.to_csv(sep=separator_for(options.table), lineterminator="\n")
            contents[options.table] = table.encode()
        if options.output:
            best = choice.consensus()
            contents[job.output] = job.clusters(best.labels, best.confidence)
        job.deliver(choice, contents)
