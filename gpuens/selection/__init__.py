"""Choosing the members of an ensemble that are worth fusing."""

from gpuens.selection.choice import check_selection, select

__all__ = ["check_selection", "select"]
