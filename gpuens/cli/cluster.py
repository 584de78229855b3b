"""``gpuens cluster``."""

from argparse import Namespace

from gpuens.cli.arguments import given
from gpuens.cli.features import read_and_prepare
from gpuens.cli.model import TableModel, spread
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
        random_state=options.seed,
    )
    with report.progress():
        model = ConsensusClustering(options.k, method=options.method, **parameters).fit(X)
        columns = {
            "cluster": spread(model.labels_, rows, -1),
            "confidence": spread(model.confidence_, rows, 0),
        }
        report.summarise(columns["cluster"])
        contents = {report.output: report.table_of(samples.ids, columns)}
        if report.save:
            contents[report.save] = archived(TableModel(model, preparation, samples.id_column))
        report.deliver(model, contents)
