"""Making an ensemble's members from data."""

from gpuens.generation.members import generate

__all__ = ["generate"]
