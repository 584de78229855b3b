"""The manual's examples, the notebooks and the benchmarks all run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(path):
    return path.name


@pytest.fixture
def checkout_on_path(monkeypatch):
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))


def run(*arguments, cwd):
    environment = os.environ | {"MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.usefixtures("checkout_on_path")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=name
)
def test_examples_run(page, tmp_path):
    run("-c", "\n".join(EXAMPLE.findall(page.read_text("utf-8"))), cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.usefixtures("checkout_on_path")
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=name)
def test_notebooks_run(path, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    client = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}})
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_the_speed_benchmark_runs_at_toy_size(backend, monkeypatch, capsys):
    from benchmarks import common, speed

    monkeypatch.setattr(sys, "argv", ["speed", "--quick"])
    monkeypatch.setattr(speed, "seconds", lambda job, *_, **__: common.seconds(job, 1, False))
    monkeypatch.setattr(speed, "find_spec", lambda module: None)
    speed.main()
    printed = capsys.readouterr().out
    assert backend.describe() in printed
    assert printed.count("×") >= 6
