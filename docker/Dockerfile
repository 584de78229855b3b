# Build from the repository's root: docker build -f docker/Dockerfile -t gpuens .
# The small base image is enough, since CuPy and cuML bring their CUDA libraries as wheels.
FROM nvidia/cuda:13.0.2-base-ubuntu24.04

# Ubuntu drops superseded versions from its archive, so pins would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

RUN --mount=type=bind,source=docker/requirements.txt,target=/requirements.txt \
    pip install --no-cache-dir --requirement /requirements.txt
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir "/source[cuda13,cuml,io,plot]"

# The base image's own user, "ubuntu".
USER 1000:1000
ENV HOME=/home/ubuntu SHELL=/bin/bash
# Fails the build if gpuens does not run, and spares each container compiling the CPU loops.
RUN gpuens demo
COPY --chown=1000:1000 notebooks /home/ubuntu/notebooks
WORKDIR /home/ubuntu/notebooks

# Jupyter must listen on the container's interface for a published port to reach it. Its token
# stays on, and the documented `--publish 127.0.0.1:8888:8888` keeps it off the network.
EXPOSE 8888
CMD ["jupyter", "lab", "--ip=0.0.0.0", "--port=8888", "--no-browser"]
