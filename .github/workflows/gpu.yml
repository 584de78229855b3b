name: GPU

# By hand only: a pull request must never run code on a self-hosted machine.
on:
  workflow_dispatch:
    inputs:
      extras:
        description: The extras that suit the runner's driver
        type: choice
        options: ["cuda13,cuml", cuda13, cuda12]
        default: cuda13,cuml

permissions:
  contents: read

jobs:
  gpu:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: nvidia-smi
      - uses: ./.github/actions/install
        with:
          python: "3.12"
          packages: '".[test,${{ inputs.extras }}]"'
      - run: gpuens info
      - run: pytest -m gpu
        env:
          GPUENS_REQUIRE: gpu
