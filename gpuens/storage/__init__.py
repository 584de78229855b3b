"""One versioned state for every public class, under pickle and in files. See docs/storage.md."""

from gpuens.storage.state import Stored, blank, stored_as

__all__ = ["Stored", "blank", "stored_as"]
