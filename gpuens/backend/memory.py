"""Whether an allocation fits, asked before it is tried.

Free memory changes from one moment to the next, so it may size pieces of work or refuse the work,
but never choose between two answers. Only `within_capacity` may do that.
"""

from gpuens import backend

# Asking the system costs more than allocating this much.
ALWAYS_FITS = 1 << 24
# The system and the interpreter need room too, so no job can count on the whole memory.
_USABLE_SHARE = 0.75


def within_capacity(n_bytes: float) -> bool:
    """Whether the back end could hold this much if nothing else were running."""
    return n_bytes <= ALWAYS_FITS or n_bytes <= _USABLE_SHARE * backend.active().total_bytes()


def room_for(n_bytes: int) -> int:
    """As much of this as the back end has free now."""
    if n_bytes <= ALWAYS_FITS:
        return n_bytes
    return min(n_bytes, max(backend.active().free_bytes(), ALWAYS_FITS))


def fits(n_bytes: int) -> bool:
    """Whether the back end has this much memory free now."""
    return room_for(n_bytes) == n_bytes


def require_memory(n_bytes: float, what: str, advice: str, *, on_host: bool = False) -> None:
    """Refuse an allocation that cannot fit, before trying it."""
    if n_bytes <= ALWAYS_FITS:
        return
    with backend.use_backend("numpy" if on_host else backend.get_backend()):
        free = backend.active().free_bytes()
        place = "GPU memory" if backend.get_backend() == "cuda" else "memory"
    if n_bytes > free:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.2f} GB of {place}, and {free / 1e9:,.2f} GB is free. "
            f"{advice}"
        )
