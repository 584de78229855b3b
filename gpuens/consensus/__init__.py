"""Fusing an ensemble into one clustering."""

from gpuens.consensus import methods
from gpuens.consensus.combine import combine
from gpuens.consensus.fusion import Consensus

__all__ = ["Consensus", "combine", "methods"]
