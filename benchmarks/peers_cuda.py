"""The fastest ways to do each job on a GPU without gpuens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any
from unittest.mock import patch

import numpy as np

from gpuens import backend


def one_hot(labels: np.ndarray) -> Any:
    """H as a dense float16 tensor, padded so that cuBLAS can use its fastest kernels."""
    import torch

    sizes = labels.max(axis=0) + 1
    columns = torch.as_tensor(labels + (np.cumsum(sizes) - sizes), device="cuda")
    H = torch.zeros((len(labels), -(-sizes.sum() // 64) * 64), dtype=torch.float16, device="cuda")
    return H.scatter_(1, columns, 1)


def wct_fused(jaccard: Any) -> Any:
    """One CuPy reduction over a broadcast, a band of rows at a time."""
    xp = backend.active().xp
    kernel = xp.ReductionKernel("T x, T y", "T z", "min(x, y)", "a + b", "z = a", "0", "min_sum")
    bands = range(0, len(jaccard), 16)
    return xp.concatenate([kernel(jaccard[at : at + 16, None], jaccard, axis=2) for at in bands])


@contextmanager
def triton_precision(name: str) -> Iterator[None]:
    """Set the precision of flash-kmeans's float32 products: "tf32", its default, or "tf32x3"."""
    from flash_kmeans import assign_euclid_triton

    # Triton's in-memory cache does not know about this setting.
    for kernel in vars(assign_euclid_triton).values():
        getattr(kernel, "device_caches", {}).clear()
    with patch.dict(os.environ, TRITON_F32_DEFAULT=name):
        yield


def flash_kmeans_loop(X: Any, starts: list[Any], max_iter: int) -> list[Any]:
    """Each run's centres. It is imported from its Triton module, so it cannot fall back."""
    import torch
    from flash_kmeans.kmeans_triton_impl import batch_kmeans_Euclid

    points, centres = torch.as_tensor(X, device="cuda"), []
    for k, same in groupby(starts, len):
        batch = torch.as_tensor(np.stack(list(same)), device="cuda")
        copies = points.repeat(len(batch), 1, 1)
        centres += batch_kmeans_Euclid(copies, k, max_iter, 0.0, batch)[1].unbind()
    return centres
