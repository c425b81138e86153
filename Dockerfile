# The Dataflow worker. Its Python and Beam must be the versions that launch the job.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.79.0
FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION} AS sdk

FROM python:${PYTHON_VERSION}-slim
ARG BEAM_VERSION
# Triton compiles kernels as the job runs. The CUDA libraries come with torch's wheels.
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml setup.py README.md LICENSE /src/
COPY genpilot /src/genpilot
RUN pip install --no-cache-dir "/src[gpu,gcp]" "apache-beam==${BEAM_VERSION}" && rm -r /src

# Dataflow mounts the driver here.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=/usr/local/nvidia/bin:$PATH \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
COPY --from=sdk /opt/apache/beam /opt/apache/beam
ENTRYPOINT ["/opt/apache/beam/boot"]
