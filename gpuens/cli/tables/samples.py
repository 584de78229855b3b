"""What a reader returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Samples:
    values: np.ndarray
    """Samples by features, or by members."""
    ids: list[str] | None
    notes: list[str]
    """How the file was understood, and what was left out."""
