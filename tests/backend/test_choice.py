import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuens
from gpuens import backend as choice


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


def test_without_a_device_import_picks_numpy_and_loads_nothing_heavy():
    code = (
        "import sys, gpuens; print(gpuens.get_backend(), gpuens.backend.choice_reason()[:4], "
        "[m for m in ('numba', 'pymetis', 'gpuens.backend.cuda') if m in sys.modules])"
    )
    done = run_python(code, GPUENS_BACKEND="auto", CUDA_VISIBLE_DEVICES="")
    assert done.stdout == "numpy CuPy []\n", done.stderr


def test_asking_for_cuda_without_a_device_says_why():
    done = run_python("import gpuens", GPUENS_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")
    assert "The cuda back end was asked for, but CuPy" in done.stderr


def test_a_cupy_that_cannot_write_its_cache_leaves_the_cpu(tmp_path):
    (tmp_path / "cupy.py").write_text("raise PermissionError('no cache folder')")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import gpuens; "
    done = run_python(code + "print(gpuens.backend.choice_reason())", GPUENS_BACKEND="auto")
    assert done.stdout == "CuPy cannot be imported (no cache folder)\n", done.stderr


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="'auto', 'cuda' or 'numpy'"), gpuens.use_backend("gpu"):
        pass


def test_a_switch_is_undone_even_by_an_error(cuda):
    def fail_on_the_cpu():
        with gpuens.use_backend("numpy"):
            raise KeyError(gpuens.get_backend())

    with pytest.raises(KeyError, match="numpy"):
        fail_on_the_cpu()
    assert gpuens.get_backend() == "cuda"


def test_cuda_after_a_fork_says_what_to_do(monkeypatch):
    monkeypatch.setattr(choice, "_importing_process", -1)
    with pytest.raises(RuntimeError, match=r"fork.*spawn"):
        choice._load_cuda()


def fit(seed=0, backend="numpy"):
    X = np.random.default_rng(0).normal(size=(3000, 8))
    with gpuens.use_backend(backend):
        return (
            gpuens.ConsensusClustering(3, n_members=12, random_state=seed).fit(X).labels_.tolist()
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_cpu_survives_a_fork():
    expected = fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit).get(timeout=120) == expected


def test_threads_may_fit_at_once(fast_backend):
    names = [gpuens.get_backend()] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, range(4), names)) == list(map(fit, range(4), names))


def test_the_number_of_threads_changes_no_result(monkeypatch):
    from gpuens.backend.cpu import runtime

    X = np.random.default_rng(0).normal(size=(30_000, 20))
    results, members = [], []
    for threads in 1, 7:
        monkeypatch.setattr(runtime, "n_threads", lambda threads=threads: threads)
        results.append(gpuens.kmeans(X, [9, 30], max_iter=15, random_state=0))
        members.append(gpuens.generate(X[:2000], 8, n_clusters=3, random_state=0).labels)
    assert np.array_equal(*members)
    assert np.array_equal(results[0].labels, results[1].labels)
    assert np.array_equal(results[0].centers[1], results[1].centers[1])


def test_omp_num_threads_is_respected(monkeypatch):
    from gpuens.backend.cpu import runtime

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert runtime.n_threads.__wrapped__() == 1
