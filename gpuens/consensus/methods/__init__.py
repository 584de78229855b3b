"""The consensus functions. Importing a module registers its methods."""

from gpuens.consensus.methods import balanced, bipartite, chameleon, hierarchical, voting

__all__ = ["balanced", "bipartite", "chameleon", "hierarchical", "voting"]
