"""One suite for every back end: a test that takes `backend` runs on each."""

import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings

import gpuens
from tests import emulator as emulation

settings.register_profile(
    "quick",
    max_examples=20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")

EMULATED = pytest.param("emulated", marks=pytest.mark.emulated)
GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def lacking(layer, reason):
    """Skip a test of that layer, unless GPUENS_REQUIRE lists it, as CI does."""
    if layer in os.environ.get("GPUENS_REQUIRE", "").split(","):
        pytest.fail(f"The {layer} tests are required, but {reason}.")
    pytest.skip(f"The {layer} tests cannot run: {reason}.")


@pytest.fixture(scope="session")
def emulator(request, tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("g++"):
        lacking("emulated", "they need g++ on Linux")
    cache = getattr(request.config, "cache", None)
    return emulation.load_backend(
        cache.mkdir("emulator") if cache else tmp_path_factory.mktemp("cu")
    )


def _use(request, monkeypatch):
    if request.param == "emulated":
        module = request.getfixturevalue("emulator")
        monkeypatch.setattr(gpuens.backend, "_cuda_obstacle", lambda: None)
        monkeypatch.setattr(gpuens.backend, "_load_cuda", lambda: module)
    elif request.param == "gpu" and (obstacle := gpuens.backend._cuda_obstacle()):
        lacking("gpu", obstacle.partition(" (")[0])
    elif request.param == "gpu" and os.environ.get("GPUENS_NO_POOL"):
        # CuPy's pool would hide stray accesses from compute-sanitizer.
        emulation.real_cupy.cuda.set_allocator(None)
    with gpuens.use_backend("numpy" if request.param == "numpy" else "cuda"):
        yield gpuens.backend.active()


@pytest.fixture(autouse=True)
def _numpy_unless_asked():
    with gpuens.use_backend("numpy"):
        yield


@pytest.fixture(params=["numpy", EMULATED, GPU])
def backend(request, monkeypatch, _numpy_unless_asked):
    """Each back end in turn; the value is its module of primitives."""
    yield from _use(request, monkeypatch)


@pytest.fixture(params=["numpy", GPU])
def fast_backend(request, monkeypatch, _numpy_unless_asked):
    """For inputs too large to emulate."""
    yield from _use(request, monkeypatch)


@pytest.fixture(params=[EMULATED, GPU])
def cuda(request, monkeypatch, _numpy_unless_asked):
    yield from _use(request, monkeypatch)


@pytest.fixture(params=[EMULATED])
def emulated(request, monkeypatch, _numpy_unless_asked):
    yield from _use(request, monkeypatch)
