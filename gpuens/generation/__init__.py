"""Making an ensemble's members from data. Importing a base's module registers it."""

from gpuens.generation import (
    agglomerative,
    auto,
    density,
    gmm,
    kmeans_members,
    leiden,
    pam,
    spectral,
)
from gpuens.generation.generate import generate

__all__ = [
    "agglomerative", "auto", "density", "generate", "gmm", "kmeans_members", "leiden", "pam",
    "spectral",
]  # fmt: skip
