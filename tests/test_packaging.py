"""Installed outside the checkout, the package has its kernels and runs."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import lacking

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def copy_sources(folder):
    for name in "gpuens", "kernels":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, folder)


def as_wheel(sources):
    # This goes through the sdist, and so checks that too.
    run(sys.executable, "-m", "build", "--no-isolation", sources)
    return next((sources / "dist").glob("*.whl"))


def as_git_url(sources):
    identity = (
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=false",
    )
    for command in ["init"], ["add", "."], [*identity, "commit", "-m", "Sources"]:
        run("git", *command, cwd=sources)
    return f"git+{sources.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_install_ships_the_kernels_and_runs_the_demo(package, tmp_path):
    if not all(map(importlib.util.find_spec, ["build", "hatchling", "pip"])) or not shutil.which(
        "git"
    ):
        lacking("packaging", "they need git and the dev dependency group")
    copy_sources(tmp_path / "sources")
    site = tmp_path / "site"
    run(
        sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index",
        "--target", site, package(tmp_path / "sources"),
    )  # fmt: skip
    shutil.rmtree(tmp_path / "sources")
    shipped = {path.name: path.read_bytes() for path in (site / "gpuens/_kernels").iterdir()}
    assert shipped == {path.name: path.read_bytes() for path in (ROOT / "kernels").iterdir()}

    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    if importlib.util.find_spec("cupy"):
        code = "from gpuens.backend.cuda import runtime as r; print(r, r.kernel_source('wct.cu'))"
        printed = run(sys.executable, "-c", code, **elsewhere)
        assert str(site) in printed
        assert "sum_triples" in printed
    # Both installs hold the same files, and each run would compile the loops anew.
    command = "demo" if package is as_wheel else "info"
    assert "back end" in run(sys.executable, site / "bin/gpuens", command, **elsewhere).lower()
