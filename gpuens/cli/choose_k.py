"""``gpuens choose-k``."""

from argparse import Namespace
from pathlib import Path

import numpy as np

import gpuens
from gpuens.cli.arguments import given
from gpuens.cli.features import read_and_prepare
from gpuens.cli.messages import listed
from gpuens.cli.model import spread
from gpuens.cli.page import page_of, seed_of
from gpuens.cli.report import Report
from gpuens.cli.results import format_evidence

# Time grows with each k tried, and most data that people test has only a few clusters.
_HIGHEST_DEFAULT_K = 10


def choose_k(options: Namespace) -> None:
    asked = options.at or []
    if asked and not options.output:
        raise ValueError("--at chooses the clusters that -o saves. Add -o FILE.")
    if options.k and (untried := [k for k in asked if k > 1 and k not in options.k]):
        raise ValueError(f"--at {untried[0]} is not among the values of -k. Add it there.")
    report = Report.of(options)
    samples, preparation, X, rows = read_and_prepare(options, report)
    usual = range(2, max(2, min(_HIGHEST_DEFAULT_K, X.shape[0] // 3)) + 1)
    parameters = given(
        n_resamples=options.resamples,
        base=options.base,
        metric=options.metric,
        random_state=seed_of(options),
    )
    with report.progress():
        choice = gpuens.choose_k(X, options.k or sorted({*usual, *asked}), **parameters)
        evidence = choice.table.reset_index().to_string(index=False, float_format="{:.3f}".format)
        contents: dict[Path | None, bytes] = {None: f"{_verdict(choice)}\n\n{evidence}\n".encode()}
        if report.table:
            contents[report.table] = format_evidence(choice.table, report.table)
        if options.output:
            columns = _clusters(choice, asked or [choice.best_k], rows, report)
            if not asked and choice.best_k == 1:
                report.say("For the clusters at a k that does not stand out, add --at K.")
            contents[report.output] = report.table_of(samples.ids, columns)
        if report.page:
            contents[report.page] = page_of(options, choice, samples, (preparation, X, rows))
        report.deliver(choice, contents)


def _verdict(choice: gpuens.KChoice) -> str:
    lines = [f"Best k: {choice.best_k}" + " (no clusters stand out)" * (choice.best_k == 1)]
    if others := [str(k) for k in choice.candidates if k != choice.best_k]:
        lines.append(f"Others that stand out, best first: {listed(others)}")
    if choice.range_too_short:
        top = choice.k_values[-1]
        lines.append(f"There may be more than {top} clusters. Try further, as with -k 2-{2 * top}.")
    return "\n".join(lines)


def _clusters(
    choice: gpuens.KChoice, k_values: list[int], rows: np.ndarray, report: Report
) -> dict[str, np.ndarray]:
    columns = {}
    for k in k_values:
        found, suffix = choice.consensus(k), f"_{k}" * (len(k_values) > 1)
        columns[f"cluster{suffix}"] = spread(found.labels, rows, -1)
        columns[f"confidence{suffix}"] = spread(found.confidence, rows, 0)
        report.summarise(columns[f"cluster{suffix}"])
    return columns
