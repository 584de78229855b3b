name: Image

on:
  push:
    branches: [main]
  pull_request:
    paths: [docker/**, .dockerignore, pyproject.toml, .github/workflows/image.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - name: Make room for the CUDA libraries
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: docker build -f docker/Dockerfile -t gpuens .
      - name: It is not root, and falls back to the CPU
        shell: bash
        run: |
          test "$(docker run --rm gpuens id -u)" = 1000
          docker run --rm gpuens gpuens info | grep "back end *numpy"
          docker run --rm gpuens gpuens demo
      - name: JupyterLab starts, and asks for its token
        shell: bash
        run: |
          docker run --detach --name lab --publish 127.0.0.1:8888:8888 gpuens
          curl --fail --retry 30 --retry-delay 1 --retry-all-errors http://127.0.0.1:8888/api
          status=$(curl --output /dev/null --write-out '%{http_code}' http://127.0.0.1:8888/api/contents)
          test "$status" = 403
