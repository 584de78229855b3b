name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/install
        with:
          packages: '".[test]" --group dev'
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: lint-imports

  cpu:
    name: CPU suite, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # The oldest that gpuens supports, and the newest for which PyMetis has wheels.
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/install
        with:
          python: ${{ matrix.python }}
          packages: '".[test]"'
      - run: pytest -n auto -m "not (nvrtc or emulated or gpu)"

  kernels:
    name: Kernels, compiled and emulated
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/install
        with:
          packages: '".[test]" --group dev'
      - run: pytest -m "nvrtc or emulated"
        env:
          GPUENS_REQUIRE: nvrtc,emulated
