"""Reading the tables that R, pandas, NumPy and spreadsheets write.

The first rows of a `text` settle its `layout`: the `header`, and the roles of the `columns`. pandas
then parses the `body`. Whatever could be read in two ways raises a ValueError that names the flag
to give.
"""

from gpuens.cli.tables.flags import Flags
from gpuens.cli.tables.reading import Samples, read_samples

__all__ = ["Flags", "Samples", "read_samples"]
