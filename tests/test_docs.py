"""The manual's examples, the notebooks and the benchmarks run."""

import os
import re
import runpy
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from benchmarks import common, papers, speed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
BENCHMARKS = sorted(
    path.stem
    for path in (ROOT / "benchmarks").glob("*.py")
    if "run_sections(__doc__" in path.read_text("utf-8")
)
# These sections time new processes, imports and compiling included, so they have no toy size.
WHOLE_PROCESSES = {("pipeline", "startup"), ("survey", "cli")}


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
def test_notebooks_run_and_their_findings_hold(path, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, 4)
    *_, checks, finding = notebook.cells
    assert "\nassert " in checks.source
    assert finding.cell_type == "markdown"
    client = NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


@pytest.fixture(scope="module")
def toy_data(tmp_path_factory):
    """A data folder with tiny stand-ins for the sets and pools that benchmarks ask for by name."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "sets").mkdir()
    (folder / "pools").mkdir()
    X, y = make_blobs(60, 3, cluster_std=3, random_state=0)
    for each in "iris", "atom", *papers.SETS:
        np.savez(folder / "sets" / each, X=X, y=y)
    rows = [f"{each}\tshapes\tnone\t60\t3\t3\n" for each in ("iris", "atom")]
    (folder / "sets" / "index.tsv").write_text(
        "name\tgroup\tscaling\tn\td\tclasses\n" + "".join(rows)
    )
    members = np.where(np.random.default_rng(0).random((60, 100)) < 0.2, 0, y[:, None])
    for each in "pd", "lr":
        np.savez(folder / "pools" / each, members=members, y=y)
    (folder / "pools" / "published_nmi.tsv").write_text("method\tpd\neac\t0.5\n")
    return folder


@pytest.fixture
def run_benchmark(monkeypatch, capsys, toy_data):
    """Runs a benchmark with ``--quick``, in this process and with each job timed once."""
    import distributed

    run_sections, time_once = (
        common.run_sections,
        cache(partial(common.seconds, repeats=1, warm_up=False)),
    )
    monkeypatch.setattr(common, "seconds", lambda job, *_, **__: time_once(job))
    monkeypatch.setattr(common, "in_new_process", lambda job, *values: (job(*values), 0.0))
    in_threads = partial(distributed.LocalCluster, processes=False, protocol="tcp://")
    monkeypatch.setattr(
        distributed, "LocalCluster", lambda **options: in_threads(**options | {"memory_limit": 0})
    )

    def run(module):
        def toy_sections(description, sections):
            kept = [each for each in sections if (module, each.__name__) not in WHOLE_PROCESSES]
            run_sections(description, kept)

        monkeypatch.setattr(common, "run_sections", toy_sections)
        monkeypatch.setattr(sys, "argv", [module, "--quick", "--data", str(toy_data)])
        runpy.run_path(str(ROOT / "benchmarks" / f"{module}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("module", BENCHMARKS)
def test_a_benchmark_runs_at_toy_size(run_benchmark, module):
    sections = run_benchmark(module).split("\n## ")[1:]
    assert sections
    for section in sections:
        assert re.search(r"---\|\n\| .*\d", section) or "skipped" in section.lower()


def test_the_speed_benchmark_runs_on_each_back_end(backend, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["speed", "--quick"])
    monkeypatch.setattr(speed, "seconds", lambda job, *_, **__: common.seconds(job, 1, False))
    monkeypatch.setattr(speed, "find_spec", lambda module: None)
    speed.main()
    printed = capsys.readouterr().out
    assert backend.describe() in printed
    assert printed.count("×") >= 6
