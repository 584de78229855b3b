"""Every kernel, as the launchers instantiate it, compiles for real GPUs without spilling."""

import importlib
import re
from pathlib import Path

import pytest

from tests.conftest import lacking

FILES = sorted(path.name for path in (Path(__file__).parents[2] / "kernels").glob("*.cu"))


@pytest.fixture(scope="module")
def nvrtc():
    try:
        library = importlib.import_module("cupy_backends.cuda.libs.nvrtc")
        library.getVersion()
    except (ImportError, RuntimeError, OSError):
        lacking("nvrtc", "they need CuPy and the nvidia-cuda-nvrtc package")
    return library


@pytest.mark.nvrtc
@pytest.mark.parametrize("architecture", [75, 80, 89, 90, 120])
@pytest.mark.parametrize("file", FILES)
def test_compiles_without_spills(nvrtc, file, architecture):
    from gpuens.backend.cuda import runtime

    if architecture not in nvrtc.getSupportedArchs():
        lacking("nvrtc", f"this NVRTC does not know sm_{architecture}")
    source = runtime.kernel_source(file)
    names = [kernel.name for kernel in runtime.KERNELS if kernel.file == file]
    assert len({name.partition("<")[0] for name in names}) == source.count("__global__")
    program = nvrtc.createProgram(source, file, [], [])
    for name in names:
        nvrtc.addNameExpression(program, name)
    options = [f"-arch=sm_{architecture}", "-ftz=true", "--ptxas-options=-v"]
    if nvrtc.getVersion() >= (12, 9):
        options.append("--no-cache")  # a cached build has no report
    try:
        nvrtc.compileProgram(program, [*runtime.COMPILE_OPTIONS, *options])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    log = nvrtc.getProgramLog(program)
    nvrtc.destroyProgram(program)
    assert re.findall(r"(\d+) bytes spill stores", log) == ["0"] * len(names), log
