"""Fusing an ensemble into one clustering."""

# Importing a module of methods registers them.
from gpuens.consensus import balanced, bipartite, chameleon, hierarchical, voting  # noqa: F401
from gpuens.consensus.fusion import Consensus, combine

__all__ = ["Consensus", "combine"]
