"""GPU-accelerated clustering ensembles: X → generate → Ensemble → select → combine → labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuens.backend import get_backend, use_backend

if TYPE_CHECKING:
    from gpuens import plot
    from gpuens.consensus import Consensus
    from gpuens.consensus.combine import combine
    from gpuens.description.describe import describe
    from gpuens.ensemble import Ensemble
    from gpuens.estimators import MCEMS, Chameleon, ConsensusClustering
    from gpuens.generation.generate import generate
    from gpuens.reporting.report import report
    from gpuens.selection.select import select
    from gpuens.solvers.kmeans import KMeansResult, kmeans
    from gpuens.stability.choose_k import choose_k
    from gpuens.stability.result import KChoice
    from gpuens.storage.files import load, save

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
    "describe",
    "generate",
    "get_backend",
    "kmeans",
    "load",
    "plot",
    "report",
    "save",
    "select",
    "use_backend",
]

# Loaded on first use, because scikit-learn alone takes a second to import.
_NAMES_BY_MODULE = {
    "consensus": ("Consensus", "combine"),
    "description": ("describe",),
    "ensemble": ("Ensemble",),
    "estimators": ("MCEMS", "Chameleon", "ConsensusClustering"),
    "generation": ("generate",),
    "reporting": ("report",),
    "selection.select": ("select",),
    "solvers.kmeans": ("KMeansResult", "kmeans"),
    "stability.choose_k": ("choose_k",),
    "stability.result": ("KChoice",),
    "storage.files": ("load", "save"),
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("gpuens.plot")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"gpuens.{module}"), name))
    raise AttributeError(f"module 'gpuens' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
