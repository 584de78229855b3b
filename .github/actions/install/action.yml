name: Install gpuens
description: Sets up Python and installs the checkout into a new virtual environment.

inputs:
  python:
    description: The version of Python.
    default: "3.11"
  packages:
    description: The arguments of `pip install`.
    required: true

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python }}
    # A self-hosted runner would otherwise keep the packages of earlier jobs.
    - shell: bash
      run: |
        python -m venv --clear "$RUNNER_TEMP/venv"
        echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
    # --group needs pip 25.1.
    - shell: bash
      run: |
        python -m pip install --upgrade "pip>=25.1"
        python -m pip install ${{ inputs.packages }}
