"""Reading the tables that R, pandas, NumPy and spreadsheets write.

A text file is read once, from top to bottom. Its first rows settle the layout (`records`, `header`,
`columns`), and the rest is converted a block at a time (`body`, `values`). Whatever could be read
in two ways raises a ValueError that names the flag to give.
"""

from gpuens.cli.tables.reading import read_samples
from gpuens.cli.tables.samples import Samples

__all__ = ["Samples", "read_samples"]
