#!/usr/bin/env bash
# The GPU benchmark on a machine that has only torch and transformers, and no network.
#   scripts/gpu_benchmark.sh pack 3.12     here: put the wheels for its Python into .wheels
#   scripts/gpu_benchmark.sh run           there, with this checkout and .wheels
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# With transformers, since ours is pinned and that machine's may be older.
packages=(accelerate annotated-types anyio certifi charset-normalizer click diffusers fsspec h11 hf-xet
    httpcore2 httpx2 huggingface_hub idna importlib_metadata pillow psutil pydantic pydantic_core requests
    safetensors tokenizers transformers truststore typing_extensions typing-inspection urllib3 zipp)

case "${1:-}" in
pack)
    .venv/bin/pip download --quiet --no-deps --only-binary=:all: --dest .wheels \
        --python-version "${2:?name the Python of that machine, as in 3.12}" \
        --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
        --constraint constraints.txt "${packages[@]}"
    ;;
run)
    site="$(mktemp -d)"
    "${PYTHON:-python3}" -m pip install --quiet --no-index --no-deps --no-compile --target "$site" .wheels/*.whl
    PYTHONPATH="$site:." "${PYTHON:-python3}" -m benchmarks.gpu "${@:2}"
    ;;
*)
    sed -n '2,4s/^# //p' "${BASH_SOURCE[0]}" >&2
    exit 2
    ;;
esac
