"""Leading eigenvectors of a symmetric operator, safe on repeated eigenvalues."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas

_EXTRA_VECTORS = 6
_BLOCKS = 5
# A flat spectrum converges slowly, but then any of its vectors serves as well as another.
_MAX_STEPS = 60
_TOLERANCE = 1e-5
_THREADED_WORK = 1e8


def leading_eigenvectors(
    multiply: Callable[[Array], Array], size: int, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The ``count`` largest eigenvalues, falling, and their eigenvectors.

    ``multiply`` applies an operator of norm about 1 to a float32 block of columns. The method is
    block Lanczos with restarts. Clean ensembles repeat the top eigenvalue once for each cluster,
    and a single-vector method would find only one copy.
    """
    ops = backend.active()
    xp = ops.xp
    width = count + _EXTRA_VECTORS
    if size <= 2 * _BLOCKS * width:
        matrix = multiply(xp.eye(size, dtype=np.float32)).astype(np.float64)
        with serial_blas() if size < 512 else nullcontext():
            values, vectors = ops.eigh((matrix + matrix.T) / 2)
        return values[::-1][:count], vectors[:, ::-1][:, :count]

    # Their vectors are rows, so that the part in use is contiguous.
    basis, images = xp.empty((2, _BLOCKS * width, size))
    projected, used = xp.empty((_BLOCKS * width,) * 2), 0
    directions = ops.to_device(rng.standard_normal((size, width))).T
    threads = serial_blas if size * width**2 < _THREADED_WORK else nullcontext
    for _ in range(_MAX_STEPS):
        with threads():
            block = _orthonormal(directions, basis[:used])
        new, used = slice(used, used + len(block)), used + len(block)
        basis[new], images[new] = block, multiply(xp.ascontiguousarray(block.T, np.float32)).T
        with threads():
            projected[new, :used] = images[new] @ basis[:used].T
            projected[:used, new] = projected[new, :used].T.copy()
            values, rotation = ops.eigh(projected[:used, :used])
            values, rotation = values[::-1], rotation[:, ::-1].T.copy()
            restarts = used > (_BLOCKS - 1) * width
            turn = rotation[: 2 * width if restarts else width]
            vectors, their_images = turn @ basis[:used], turn @ images[:used]
        if restarts:
            used = len(turn)
            basis[:used], images[:used] = vectors, their_images
            projected[:used, :used] = xp.diag(values[:used])
        directions = their_images[:width] - vectors[:width] * values[:width, None]
        errors = ops.to_host(xp.sqrt(xp.square(directions).sum(axis=1)))
        if errors[:count].max() < _TOLERANCE:
            break
        directions = directions[ops.to_device(np.flatnonzero(errors > _TOLERANCE / 4))]
    return values[:count], xp.ascontiguousarray(vectors[:count].T)


def _orthonormal(block: Array, basis: Array) -> Array:
    """Orthonormal rows for the part of ``block`` outside ``basis``, less any dependence."""
    ops = backend.active()
    for _ in range(2):
        block = block - (block @ basis.T) @ basis if len(basis) else block
        values, vectors = np.linalg.eigh(ops.to_host(block @ block.T))
        kept = values > 1e-12 * values[-1]
        block = ops.to_device(vectors[:, kept] / np.sqrt(values[kept])).T @ block
    return block
