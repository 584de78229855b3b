"""The emulator must fail on broken kernels, or its passes mean nothing."""

from functools import cache

import numpy as np
import pytest

from gpuens import Ensemble
from tests import oracles
from tests.emulator.module import KernelError
from tests.examples import random_table

TABLE = random_table(70, 5, 4)


@pytest.fixture
def plant(emulated, monkeypatch):
    """Edit the real kernel source for one test."""
    runtime = emulated.runtime
    source = runtime.kernel_source

    def edit(old, new):
        assert source("coassociation.cu").count(old) == 1
        monkeypatch.setattr(runtime, "kernel_source", lambda file: source(file).replace(old, new))
        for name in "_module", "_function":
            monkeypatch.setattr(runtime, name, cache(getattr(runtime, name).__wrapped__))

    return edit


def is_right():
    return np.allclose(Ensemble(TABLE).coassociation(), oracles.coassociation(TABLE))


def test_a_harmless_edit_passes(plant):
    plant("= share[i][j];\n    __syncthreads();", "= share[i][j];\n    __syncthreads(); ;")
    assert is_right()


def test_a_removed_barrier_is_caught(plant):
    plant("= share[i][j];\n    __syncthreads();", "= share[i][j];")
    assert not is_right()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("top + first + row < n_left", "top + first + row <= n_left", "out-of-bounds"),
        ("n_right + side + column;", "n_right + side + column - 1;", "out-of-bounds"),
        ("tile[TILE][TILE + 1]", "tile[TILE][TILE - 2]", "undefined behaviour"),
        ("= share[i][j];\n    __sync", "= share[i][j];\n    if (threadIdx.x) __sync", "barrier"),
    ],
    ids=["past the end", "before the start", "in shared memory", "divergent barrier"],
)
def test_a_planted_fault_is_caught(plant, old, new, message):
    plant(old, new)
    with pytest.raises(KernelError, match=message):
        is_right()


def test_host_and_device_arrays_do_not_mix(emulated):
    on_device = emulated.to_device(np.ones(3))
    for mistake in (
        lambda: on_device + np.ones(3),
        lambda: np.ones(3) * on_device,
        lambda: np.asarray(on_device),
        lambda: emulated.xp.sqrt(np.ones(3)),
    ):
        with pytest.raises(TypeError):
            mistake()
