"""Run the GPU tests and then the GPU benchmarks, and write a report that names the card.

Usage: python -m benchmarks.gpu [REPORT.md]
"""

import os
import subprocess
import sys
from pathlib import Path

_STEPS = [
    ["pytest", "-m", "gpu", "-n", str(min(8, os.cpu_count() or 1)), "-q", "-rfE"],
    ["benchmarks.speed", "coassociation", "wct", "kmeans", "exact_linkage", "fit"],
]


def main() -> None:
    report = Path(sys.argv[1] if sys.argv[1:] else "gpu-report.md")
    environment = os.environ | {"GPUENS_BACKEND": "cuda", "GPUENS_REQUIRE": "gpu"}
    sections = []
    for step in _STEPS:
        testing = step[0] == "pytest"
        done = subprocess.run(
            [sys.executable, "-m", *step],
            env=environment | ({"OMP_NUM_THREADS": "1"} if testing else {}),
            stdout=subprocess.PIPE,
            text=True,
        )
        print(done.stdout, flush=True)
        if done.returncode:
            raise SystemExit(f"{step[0]} failed, so no report was written.")
        sections.append(f"Tests: {done.stdout.splitlines()[-1]}\n" if testing else done.stdout)
    report.write_text("\n".join(sections), "utf-8")


if __name__ == "__main__":
    main()
