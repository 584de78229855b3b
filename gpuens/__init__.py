"""GPU-accelerated clustering ensembles: X → generate → Ensemble → select → combine → labels."""

from gpuens import plot
from gpuens.backend import get_backend, use_backend
from gpuens.consensus import Consensus, combine
from gpuens.ensemble import Ensemble
from gpuens.estimators import MCEMS, Chameleon, ConsensusClustering
from gpuens.generation import generate
from gpuens.selection import select
from gpuens.solvers.kmeans import KMeansResult, kmeans
from gpuens.stability import KChoice, choose_k

__version__ = "0.1.0"
__all__ = [
    "MCEMS",
    "Chameleon",
    "Consensus",
    "ConsensusClustering",
    "Ensemble",
    "KChoice",
    "KMeansResult",
    "choose_k",
    "combine",
    "generate",
    "get_backend",
    "kmeans",
    "plot",
    "select",
    "use_backend",
]
