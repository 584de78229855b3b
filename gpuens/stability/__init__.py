"""Choosing the number of clusters by resampling, against references that have none."""

from gpuens.stability.result import KChoice
from gpuens.stability.search import choose_k

__all__ = ["KChoice", "choose_k"]
