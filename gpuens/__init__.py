"""GPU-accelerated clustering ensembles: X → generate → Ensemble → combine → labels."""

from gpuens.backend import get_backend, use_backend
from gpuens.consensus import Consensus, combine
from gpuens.ensemble import Ensemble
from gpuens.estimators import ConsensusClustering
from gpuens.generation import generate
from gpuens.solvers.kmeans import KMeansResult, kmeans

__version__ = "0.1.0"
__all__ = [
    "Consensus",
    "ConsensusClustering",
    "Ensemble",
    "KMeansResult",
    "combine",
    "generate",
    "get_backend",
    "kmeans",
    "use_backend",
]
