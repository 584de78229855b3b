"""``gpuens cluster``."""

from argparse import Namespace

import numpy as np

from gpuens.cli.arguments import given
from gpuens.cli.features import read_and_prepare
from gpuens.cli.messages import listed
from gpuens.cli.model import TableModel, spread
from gpuens.cli.page import page_of, seed_of
from gpuens.cli.report import Report
from gpuens.consensus.registry import check_method
from gpuens.estimators import ConsensusClustering
from gpuens.storage.files import archived


def cluster(options: Namespace) -> None:
    check_method(options.method, {})
    report = Report.of(options)
    samples, preparation, X, rows = read_and_prepare(options, report, options.k, bool(report.save))
    parameters = given(
        n_members=options.members,
        base=options.base,
        metric=options.metric,
        outliers=options.outliers,
        random_state=seed_of(options),
    )
    with report.progress():
        model = ConsensusClustering(options.k, method=options.method, **parameters).fit(X)
        columns = {
            "cluster": spread(model.labels_, rows, -1),
            "confidence": spread(model.confidence_, rows, 0),
        }
        report.summarise(columns["cluster"])
        if options.k is None and model.n_clusters_ == 1:
            report.say("No clusters stand out in this data. To divide it all the same, add -k.")
        if options.outlier_scores:
            columns["outlier_score"] = spread(model.outlier_scores_, rows, np.nan)
        if options.levels:
            levels = model.levels_
            sizes = listed(str(level.max() + 1) for level in levels)
            report.say(f"The levels, from coarse to fine, have {sizes} clusters.")
            columns |= {f"level_{at}": spread(each, rows, -1) for at, each in enumerate(levels, 1)}
        contents = {report.output: report.table_of(samples.ids, columns)}
        if report.save:
            contents[report.save] = archived(TableModel(model, preparation, samples.id_column))
        if report.page:
            contents[report.page] = page_of(options, model, samples, (preparation, X, rows))
        report.deliver(model, contents)
