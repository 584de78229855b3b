"""scikit-learn estimators."""

from gpuens.estimators.consensus_clustering import ConsensusClustering

__all__ = ["ConsensusClustering"]
