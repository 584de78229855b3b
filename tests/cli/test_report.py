import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from gpuens.reporting import figures


@pytest.fixture(autouse=True)
def _files(_in_empty_folder, monkeypatch):
    monkeypatch.setattr(figures, "_DPI", 20)
    X, y = make_blobs(60, 3, centers=3, random_state=1)
    ids = pd.Index([f"<s{i}>" for i in range(60)], name="id")
    table = pd.DataFrame(X + np.array([0, 0, 5000]), ids, ["a", "<b>", "income"])
    table.iloc[0, 0] = np.nan
    table.to_csv("data.csv")
    pd.DataFrame({"first": y, "<second>": y}, ids).to_csv("labels.csv")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cluster data.csv -k 3 --members 6 --scale --missing drop", r"&lt;s\d+&gt;"),
        ("choose-k data.csv -k 2-4 --resamples 6 --scale --missing impute", r"<td>[45],\d{3}"),
        ("combine labels.csv -k 3", "&lt;second&gt;"),
    ],
)
def test_the_report_has_the_files_names_and_a_command_that_repeats_it(run, line, expected):
    first = run(f"{line} --report out.html")
    assert first.status == 0, first.err
    page = Path("out.html").read_text("utf-8")
    assert re.search(expected, page)
    command = html.unescape(re.search("<pre>gpuens (.*)</pre>", page)[1])
    assert "--seed" in command
    assert run(command).out == first.out
    assert Path("out.html").read_text("utf-8") == page


@pytest.mark.parametrize(("name", "cause"), [("out.pdf", ".html"), ("no/out.html", "written")])
def test_a_bad_name_is_refused_before_the_work(run, name, cause):
    outcome = run(f"cluster absent.csv --report {name}")
    assert outcome.status == 1
    assert cause in outcome.err
