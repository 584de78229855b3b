"""Whether an allocation fits, asked before it is tried."""

from gpuens import backend

# Asking the system costs more than allocating this much.
ALWAYS_FITS = 1 << 24


def fits(n_bytes: float) -> bool:
    """Whether the back end has this much memory free."""
    return n_bytes <= ALWAYS_FITS or n_bytes <= backend.active().free_bytes()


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
