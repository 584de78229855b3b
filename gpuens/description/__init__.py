"""From labels to findings: what sets each cluster apart."""

from gpuens.description.describe import Description, describe

__all__ = ["Description", "describe"]
