"""What a report is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuens.consensus import Consensus
from gpuens.description.clustering import Clustering
from gpuens.description.describe import Description, description_of
from gpuens.stability.result import KChoice

# On so many rows an AUC is good to about two decimals, even among 150 clusters.
MOST_ROWS = 100_000
N_FEATURES = 5


@dataclass(frozen=True, eq=False)
class Subject:
    result: Any
    X: Any
    annotations: Any = None
    feature_names: Any = None
    sample_names: Sequence[Any] | None = None
    """These take the place of the result's own."""
    scaled: Any = None
    """X as it was clustered, where X itself is in the units that a reader knows."""
    command: str | None = None
    """The command line that repeats the run."""
    notes: Sequence[str] = ()

    @cached_property
    def clustering(self) -> Clustering:
        return Clustering.of(self.result)

    @cached_property
    def description(self) -> Description:
        parts = self.annotations, self.feature_names, MOST_ROWS, N_FEATURES
        found = description_of(self.clustering, self.X, *parts)
        if self.scaled is not None and self.clustering.centres is None:
            as_clustered = description_of(self.clustering, self.scaled, None, None, MOST_ROWS, 1)
            found.clusters["nearest"] = as_clustered.clusters["nearest"]
        return found

    @cached_property
    def consensus(self) -> Consensus | None:
        """None if there is no ensemble at hand, whole."""
        found = self.result.consensus() if isinstance(self.result, KChoice) else self.result
        found = getattr(found, "consensus_", found)
        is_whole = isinstance(found, Consensus) and not found.ensemble.table.is_chunked
        return found if is_whole else None

    def names_of(self, rows: np.ndarray) -> list[str]:
        names = self.clustering.sample_names if self.sample_names is None else self.sample_names
        return [f"row {row}" if names is None else str(names[row]) for row in rows.tolist()]
