"""The commands from end to end."""

import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import gpuens
from gpuens.cli import destinations, figures
from gpuens.cli.results import format_clusters
from tests.examples import same_partition

X, CLASSES = make_blobs(60, centers=[[0, 0], [30, 0], [15, 26]], random_state=0)
IDS = [f"s{row}" for row in np.random.default_rng(0).permutation(60)]
COMBINED = (
    "id,cluster,confidence\nc1,0,1.0000\nc2,0,1.0000\nc3,1,1.0000\nc4,1,1.0000\nc5,-1,0.0000\n"
)
PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
posix = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX files and signals.")


@pytest.fixture(autouse=True)
def _inputs(_in_empty_folder):
    pd.DataFrame(X, IDS, ["x", "y"]).to_csv("data.csv")
    Path("labels.csv").write_text("cell,a,b\nc1,1,x\nc2,1,x\nc3,2,y\nc4,2,y\nc5,NA,NA\n")


def test_cluster_gives_what_the_library_gives(run):
    status, out, err = run("cluster data.csv -k 4 --seed 3 --members 9 --method eac -o out.tsv")
    assert (status, out) == (0, "")
    assert err.startswith("Read 60 samples, 2 features; header on line 1; ids from column 1.\n")
    model = gpuens.ConsensusClustering(4, n_members=9, method="eac", random_state=3).fit(X)
    table = pd.read_csv("out.tsv", sep="\t")
    assert list(table) == ["id", "cluster", "confidence"]
    assert (table["id"].tolist(), table["cluster"].tolist()) == (IDS, model.labels_.tolist())
    np.testing.assert_allclose(table["confidence"], model.confidence_, atol=5.1e-5)


def test_cluster_picks_k_and_numbers_rows_without_ids(run):
    np.save("data.npy", X)
    status, out, err = run("cluster data.npy --seed 0 --quiet")
    table = pd.read_csv(io.StringIO(out))
    assert (status, err, table["id"].tolist()) == (0, "", list(range(1, 61)))
    assert same_partition(table["cluster"], CLASSES)


def test_scale_keeps_a_wide_feature_from_drowning_the_others(run):
    noise = np.random.default_rng(0).uniform(size=60)
    np.save("data.npy", np.column_stack([np.tile(X, 3), 1e6 * noise]))
    for flag, found in ("--scale", True), ("", False):
        out = run(f"cluster data.npy -k 3 --seed 0 --base kmeans {flag}").out
        assert same_partition(pd.read_csv(io.StringIO(out))["cluster"], CLASSES) == found


@pytest.mark.parametrize("k", ["-k 2", ""])
def test_combine(run, k):
    status, out, err = run(f"combine labels.csv {k}")
    assert (status, out) == (0, COMBINED)
    assert "cluster -1 holds 1 with no label" in err


def test_choose_k(run):
    status, out, _ = run(
        "choose-k data.csv -k 2-4,6 --seed 0 --table k.csv -o out.csv --plot k.svg"
    )
    assert (status, out.splitlines()[0]) == (0, "Best k: 3")
    evidence = pd.read_csv("k.csv", index_col="k")
    assert (evidence.index.tolist(), evidence["pac"].idxmin()) == ([2, 3, 4, 6], 3)
    assert same_partition(pd.read_csv("out.csv")["cluster"], CLASSES)
    assert all(title in Path("k.svg").read_text() for title in ("Consensus CDF", "3 clusters"))


def test_choose_k_gives_the_clusters_at_any_k(run):
    np.save("cloud.npy", np.random.default_rng(1).normal(size=(60, 3)))
    line = "choose-k cloud.npy -k 3,4 --resamples 10 --seed 0 -o out.csv"
    _, out, err = run(line)
    assert (out.startswith("Best k: 1"), "add --at K" in err) == (True, True)
    run(f"{line} --at 4")
    alone = pd.read_csv("out.csv")["cluster"]
    run(f"{line} --at 3-4")
    both = pd.read_csv("out.csv")
    assert (alone.nunique(), both["cluster_3"].nunique()) == (4, 3)
    assert both["cluster_4"].tolist() == alone.tolist()


def test_choose_k_says_when_its_range_was_too_short(run):
    np.save("many.npy", make_blobs(240, 10, centers=12, cluster_std=0.1, random_state=0)[0])
    assert "more than 5 clusters" in run("choose-k many.npy -k 2-5 --seed 0").out


def test_tables_as_parquet(run):
    pd.DataFrame(X, ["=1+1", *IDS[1:]], ["x", "y"]).to_csv("data.csv")
    assert run("choose-k data.csv -k 2-4 --seed 0 -o out.parquet --table k.parquet").status == 0
    table = pd.read_parquet("out.parquet")
    assert table["id"].tolist() == ["=1+1", *IDS[1:]]
    assert same_partition(table["cluster"], CLASSES)
    assert pd.read_parquet("k.parquet")["k"].tolist() == [2, 3, 4]


@pytest.mark.parametrize("line", ["cluster data.csv -k 2", "combine labels.csv -k 2"])
def test_plot(run, line):
    assert run(f"{line} --plot plot.SVG").status == 0
    assert "2 clusters" in Path("plot.SVG").read_text()


def test_warnings_take_one_line_and_survive_quiet(run):
    Path("labels.csv").write_text(",a,note\nc1,1,ok\nc1,1,ok\nc3,2,ok\n")
    status, out, err = run("combine labels.csv -k 3 -q")
    repeats, constant, too_few = err.splitlines()
    assert (status, len(out.splitlines())) == (0, 4)
    assert repeats.startswith("gpuens: warning: Some ids repeat, such as 'c1'")
    assert constant.startswith("gpuens: warning: Labeling 'note' has only one cluster")
    assert too_few.startswith("gpuens: warning: The ensemble has only 2 distinct rows")


def test_id_styles():
    ids = ["007", "NA", "-5", "=1+1", "@a", "-b", "+c", 'x,"y"']

    def written(style):
        content = format_clusters(ids, {"cluster": np.zeros(8, int)}, style, None)
        return pd.read_csv(io.BytesIO(content), dtype=str, na_filter=False)["id"].tolist()

    assert written("exact") == ids
    with pytest.warns(UserWarning, match="4 ids.*--id-style exact"):
        assert written("safe") == ["007", "NA", "-5", "'=1+1", "'@a", "'-b", "'+c", 'x,"y"']
    assert written("spreadsheet")[::7] == ['="007"', '="x,""y"""']


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster data.csv -k 0", "-k: needs a whole number from 1"),
        ("cluster data.csv --seed -1", "--seed: needs a whole number from 0"),
        ("cluster data.csv --method best", "method must be one of.*lmcla"),
        ("combine labels.csv --method best", "method must be one of.*lmcla"),
        ("choose-k data.csv -k 5-2", "such as 2-10"),
        ("cluster data.csv --encoding rot13", "no text encoding"),
        ("cluster data.csv -o data.csv", "is also the input"),
        ("cluster data.csv -o out.png --plot ./out.png", "is also the file for -o"),
        ("choose-k data.csv --table none/k.csv", "--table none.k.csv cannot be written"),
        ("cluster data.csv -o data.csv/out.csv", "cannot be written"),
        ("cluster data.csv --save data.csv", "is also the input"),
        ("predict labels.csv data.csv -o labels.csv", "is also the model"),
        ("cluster data.csv --metric gower --scale", "--scale does not go with --metric gower"),
        ("cluster data.csv --category x", "needs --metric gower"),
        ("cluster data.csv --matrix X_pca", "--matrix is for .h5ad files"),
        ("choose-k data.csv --at 4", "Add -o"),
        ("choose-k data.csv -k 2-3 --at 4 -o out.csv", "not among the values of -k"),
        ("cluster data.csv -o .", "is a folder"),
        ("cluster data.csv -o out.xlsx", "End the name in .csv"),
        ("cluster data.csv --plot heatmap", "end the name in one of .png"),
    ],
)
def test_bad_arguments_are_refused_before_reading(run, line, message):
    for name in "data.csv", "labels.csv":
        Path(name).write_text("")  # Reading it would fail with another message.
    status, out, err = run(line)
    assert (status in (1, 2), out) == (True, "")
    assert re.fullmatch(f"gpuens.*: error: .*{message}.*\n", err)
    assert sorted(os.listdir()) == ["data.csv", "labels.csv"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster absent.csv", "absent.csv: No such file"),
        ("cluster book.ods", "Save the table as CSV"),
        ("cluster data.csv -k 61", "-k 61 is more than the 60 samples"),
        ("choose-k data.csv -k 2-50", "a subsample holds only 48"),
        ("combine data.csv", "data.csv: Not every column holds labels: x"),
    ],
)
def test_a_failure_takes_one_line_and_spares_the_output(run, line, message):
    Path("out.csv").write_text("precious")
    status, out, err = run(f"{line} -q -o out.csv")
    assert (status, out, Path("out.csv").read_text()) == (1, "", "precious")
    assert re.fullmatch(f"gpuens: error: .*{message}.*\n", err)


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (OSError(28, "Full"), 1)])
def test_a_stop_while_writing_the_last_file_spares_them_all(run, monkeypatch, error, status):
    def fail_on_the_picture(descriptor):
        if os.fstat(descriptor).st_size == len("picture"):
            raise error

    monkeypatch.setattr(figures, "render", lambda *_: b"picture")
    monkeypatch.setattr(destinations.os, "fsync", fail_on_the_picture)
    Path("out.csv").write_text("precious")
    assert run("combine labels.csv -k 2 -o out.csv --plot plot.png").status == status
    assert Path("out.csv").read_text() == "precious"
    assert sorted(os.listdir()) == ["data.csv", "labels.csv", "out.csv"]


@posix
def test_links_permissions_and_devices_are_respected(run):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    assert run("combine labels.csv -k 2 -o link.csv").status == 0
    assert (Path("real.csv").read_text(), Path("real.csv").stat().st_mode & 0o777) == (
        COMBINED,
        0o600,
    )
    os.link("labels.csv", "twin.csv")
    assert "is also the input" in run("combine labels.csv -k 2 -o twin.csv").err

    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert run("combine labels.csv -k 2 -o pipe").status == 0
    assert os.read(reader, 1000).decode() == COMBINED
    os.close(reader)


@posix
def test_ctrl_c():
    # A test run in the background would hand down SIGINT as ignored.
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from gpuens.cli import main; main(['cluster', '-', '-o', 'out.csv'])"
    )
    with subprocess.Popen([sys.executable, "-c", script], **PIPES) as child:
        # More than a pipe holds, so this returns only once the command is reading.
        child.stdin.write(b"1.5,2.5\n" * 200_000)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60) == (b"", b"gpuens: interrupted\n")
    assert child.returncode == 130
    assert not Path("out.csv").exists()


@posix
def test_from_a_pipe_into_one_that_closes():
    with subprocess.Popen(
        [sys.executable, "-m", "gpuens", "combine", "-", "-k2", "-q"], **PIPES
    ) as child:
        child.stdin.write(b"a,b\n" + b"1,1\n2,2\n" * 20_000)
        child.stdin.close()
        assert child.stdout.read(33) == b"id,cluster,confidence\n1,0,1.0000\n"
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_help_imports_no_command():
    script = (
        "import atexit, sys, gpuens; before = set(sys.modules); from gpuens.cli import main; "
        "atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr)); main(['-h'])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert all(name in result.stdout for name in ("cluster", "combine", "choose-k", "demo", "info"))
    loaded = {
        name for name in result.stderr.split() if name.split(".")[0] not in sys.stdlib_module_names
    }
    assert loaded == {"gpuens.cli", "gpuens.cli.arguments", "gpuens.cli.messages"}


def test_info(run):
    status, out, _ = run("info")
    assert status == 0
    assert re.search(r"back end +numpy, because it was asked for\n", out)
    assert re.search(rf"numpy +{re.escape(np.__version__)}\n", out)


def test_demo_beats_k_means(run):
    status, out, _ = run("demo")
    ari = {line[:22].strip(): float(line[22:28]) for line in out.splitlines()[-3:]}
    assert status == 0
    assert 0.6 < ari["k-means, best of 10"] < ari["gpuens, default"]
