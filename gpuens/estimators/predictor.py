"""From new rows to their labels, confidence and outlier scores, in one pass."""

from typing import Any, NamedTuple

import numpy as np

from gpuens import backend
from gpuens.consensus.classifier import VERDICT, RowClassifier
from gpuens.generation.members import Members
from gpuens.generation.outlier_scores import OutlierScorer
from gpuens.inputs.chunked import Chunked

_ANSWER = np.dtype([*VERDICT.descr, ("score", np.float32), ("staying", np.float32)])


class Predictor(NamedTuple):
    members: Members
    selected: np.ndarray
    classifier: RowClassifier
    scorer: OutlierScorer | None
    """Without one, every score is 0."""

    def answers(self, rows: Chunked) -> Any:
        """Records of ``label``, ``confidence``, ``score`` and ``staying``: lazy on Dask."""
        return rows.map(self._of_piece, _ANSWER)

    def _of_piece(self, piece: Any, first_row: int) -> np.ndarray:
        if self.scorer is None:
            table = self.members.label(piece, first_row)
        else:
            X = self.members.space.read(piece, first_row)
            table, log_radii, staying = self.scorer.measure(self.members, X)
        table, out = table.take_members(self.selected), np.zeros(table.n_rows, _ANSWER)
        out["label"], out["confidence"] = map(backend.to_host, self.classifier.classify(table))
        if self.scorer is not None:
            # Outliers are measured by the clusters of the fit, however those were cut since.
            root, labels = self.classifier, out["label"]
            while root.parent is not None:
                root = root.parent
            if root is not self.classifier:
                labels = backend.to_host(root.classify(table)[0])
            else:
                out["staying"] = staying
                out["confidence"] *= staying
            out["score"] = self.scorer.scores(log_radii, labels)
        return out
