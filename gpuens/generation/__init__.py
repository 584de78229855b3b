"""Making an ensemble's members from data. Importing a base's module registers it."""

from gpuens.generation import agglomerative, auto, kmeans_members, spectral
from gpuens.generation.generate import generate

__all__ = ["agglomerative", "auto", "generate", "kmeans_members", "spectral"]
