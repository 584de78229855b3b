"""One HTML file that says what was found and how far to trust it."""

from gpuens.reporting.report import report

__all__ = ["report"]
