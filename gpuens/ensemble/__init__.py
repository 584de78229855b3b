"""The label table, read as the 0/1 matrix H of samples by clusters, and what follows from it."""

from gpuens.ensemble.ensemble import Ensemble

__all__ = ["Ensemble"]
