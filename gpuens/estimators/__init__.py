"""scikit-learn estimators."""

from gpuens.estimators.chameleon import Chameleon
from gpuens.estimators.consensus_clustering import ConsensusClustering
from gpuens.estimators.mcems import MCEMS

__all__ = ["MCEMS", "Chameleon", "ConsensusClustering"]
