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

    basis = images = xp.empty((size, 0))
    directions = ops.to_device(rng.standard_normal((size, width)))
    for _ in range(_MAX_STEPS):
        with serial_blas():
            block = _orthonormal(directions, basis)
        basis = xp.concatenate([basis, block], axis=1)
        images = xp.concatenate([images, multiply(block.astype(np.float32))], axis=1)
        with serial_blas():
            projected = basis.T @ images
            values, rotation = ops.eigh((projected + projected.T) / 2)
            values, leading = values[::-1][:width], rotation[:, ::-1][:, :width].copy()
            vectors = basis @ leading
            directions = images @ leading - vectors * values
            if basis.shape[1] > (_BLOCKS - 1) * width:
                kept = rotation[:, -2 * width :].copy()
                basis, images = basis @ kept, images @ kept
        errors = ops.to_host(xp.sqrt(xp.square(directions).sum(axis=0)))
        if errors[:count].max() < _TOLERANCE:
            break
        directions = directions[:, ops.to_device(np.flatnonzero(errors > _TOLERANCE / 4))]
    return values[:count], vectors[:, :count]


def _orthonormal(block: Array, basis: Array) -> Array:
    """An orthonormal basis for the part of ``block`` outside ``basis``, less any dependence."""
    ops = backend.active()
    for _ in range(2):
        block = block - basis @ (basis.T @ block)
        values, vectors = np.linalg.eigh(ops.to_host(block.T @ block))
        kept = values > 1e-12 * values[-1]
        block = block @ ops.to_device(vectors[:, kept] / np.sqrt(values[kept]))
    return block
