"""``gpuens info``."""

import platform
from argparse import Namespace
from importlib.metadata import distributions

from gpuens import __version__, backend

_REPORTED = ("numpy", "scipy", "scikit-learn", "numba", "pymetis", "pandas", "pyarrow")
_CUDA = ("cupy", "cuml")


def info(_options: Namespace) -> None:
    installed = {package.name: package.version for package in distributions()}
    lines = {
        "gpuens": __version__,
        "back end": f"{backend.get_backend()}, because {backend.choice_reason()}",
        "hardware": backend.active().describe(),
        "python": f"{platform.python_version()} on {platform.system()}",
        **{name: installed.get(name, "not installed") for name in _REPORTED},
        **{name: version for name, version in installed.items() if str(name).startswith(_CUDA)},
    }
    for name, value in lines.items():
        print(f"{name:14}{value}")
