"""``gpuens choose-k``."""

from argparse import Namespace
from pathlib import Path

from sklearn.preprocessing import StandardScaler

import gpuens
from gpuens.cli.arguments import given
from gpuens.cli.report import Report
from gpuens.cli.results import separator_for
from gpuens.cli.tables import read_samples

# Time grows with each k tried, and most data that people test has only a few clusters.
_HIGHEST_DEFAULT_K = 10


def choose_k(options: Namespace) -> None:
    report = Report(
        options.file, options.output, options.plot, options.id_style, options.quiet, options.table
    )
    samples = read_samples(options, holds_labels=False)
    report.announce(samples, "feature")
    X = StandardScaler().fit_transform(samples.values) if options.scale else samples.values
    k_values = options.k or range(2, max(2, min(_HIGHEST_DEFAULT_K, len(X) // 3)) + 1)
    parameters = given(n_resamples=options.resamples, base=options.base, random_state=options.seed)
    with report.progress():
        choice = gpuens.choose_k(X, k_values, **parameters)
        verdict = f"Best k: {choice.best_k}" + " (no clusters stand out)" * (choice.best_k == 1)
        evidence = choice.table.reset_index().to_string(index=False, float_format="{:.3f}".format)
        contents: dict[Path | None, bytes] = {None: f"{verdict}\n\n{evidence}\n".encode()}
        if options.table:
            table = choice.table.to_csv(sep=separator_for(options.table), lineterminator="\n")
            contents[options.table] = table.encode()
        if options.output:
            best = choice.consensus()
            contents[report.output] = report.clusters(samples.ids, best.labels, best.confidence)
        report.deliver(choice, contents)
