"""Fusing an ensemble into one clustering."""

from gpuens.consensus import methods
from gpuens.consensus.fusion import Consensus, combine

__all__ = ["Consensus", "combine", "methods"]
