"""The consensus functions. Importing a module registers its methods."""

from gpuens.consensus.methods import (
    auto,
    balanced,
    bipartite,
    chameleon,
    hierarchical,
    matching,
    mixture,
    voting,
)

__all__ = [
    "auto", "balanced", "bipartite", "chameleon", "hierarchical", "matching", "mixture", "voting",
]  # fmt: skip
