"""The shell examples of docs/cli.md run, and print the lines shown below them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


@pytest.mark.skipif(not shutil.which("sh"), reason="The examples are for a POSIX shell.")
def test_examples(run, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    page = MANUAL.read_text(encoding="utf-8")
    examples = re.findall(r"```sh\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```sh") > 0
    for commands, shown in examples:
        printed = ""
        for line in commands.splitlines():
            if line.startswith("gpuens "):
                status, out, err = run(line.removeprefix("gpuens "))
                assert status == 0, err
                printed += err + out
            else:
                printed += subprocess.check_output(line, shell=True, text=True)
        assert set(shown.splitlines()) <= set(printed.splitlines()), printed
