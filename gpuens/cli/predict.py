"""``gpuens predict``."""

from argparse import Namespace
from pathlib import Path

from gpuens.cli.features import prepare_again, source_of
from gpuens.cli.model import TableModel, is_mixed
from gpuens.cli.report import Report
from gpuens.cli.tables import read_samples
from gpuens.storage.files import load


def predict(options: Namespace) -> None:
    report = Report.of(options)
    model = _open(options.model)
    names, kinds = model.preparation.names or [], model.preparation.is_category
    source = source_of(
        options,
        holds="mixed" if is_mixed(model.estimator) else "numbers",
        wanted=dict(zip(names, kinds, strict=False)),
        usual_id_column=model.id_column,
    )
    samples = read_samples(source)
    report.announce(samples, "feature")
    X, rows = prepare_again(samples, model.preparation, options.missing, report)
    with report.progress():
        labels, confidence = model.verdicts(X, rows)
        columns = {"cluster": labels, "confidence": confidence}
        if options.outlier_scores:
            columns["outlier_score"] = model.outlier_scores(X, rows)
        report.summarise(labels, model.estimator.n_clusters_)
        report.deliver(model, {report.output: report.table_of(samples.ids, columns)})


def _open(path: Path) -> TableModel:
    found = load(path)
    if isinstance(found, TableModel):
        return found
    if not hasattr(found, "predict_with_confidence"):
        raise ValueError(f"{path} holds a {type(found).__name__}, which cannot label new samples.")
    if not hasattr(found, "n_features_in_"):
        raise ValueError(f"{path} holds a model that was saved before it was fitted.")
    return TableModel.around(found)
