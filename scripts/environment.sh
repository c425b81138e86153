#!/usr/bin/env bash
# Create or update .venv with the named extras. It does nothing when they are in place.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
venv="$root/.venv"
stamp="$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum | cut -d' ' -f1)"

missing=no
for extra in base "$@"; do
    [[ -e "$venv/.installed-$stamp-$extra" ]] || missing=yes
done
[[ $missing == yes ]] || exit 0

if [[ " $* " == *" gpu "* ]]; then
    driver="$(nvidia-smi --query-gpu=driver_version --format=csv,noheader | sed -n 1p)"
    if [[ "${driver%%.*}" -lt 580 ]]; then
        echo "The GPU's libraries need NVIDIA's driver 580 or later, and this is $driver. Update it." >&2
        echo "For models on endpoints, run scripts/environment.sh, and then .venv/bin/genpilot." >&2
        exit 2
    fi
fi

if [[ ! -x "$venv/bin/pip" ]]; then
    python="${PYTHON:-$(command -v python3.11 || command -v python3.12 || echo python3)}"
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "GenPilot needs Python 3.11 or later. Name one with PYTHON=/path/to/python." >&2
        exit 2
    fi
    "$python" -m venv "$venv"
fi

# vLLM decides the versions on a GPU. The pins are for the set-up without one.
pins=(--constraint "$root/constraints.txt")
if [[ " $* " == *" gpu "* || -x "$venv/bin/vllm" ]]; then
    pins=()
fi
extras="$(IFS=,; echo "${*:-}")"
echo "Installing GenPilot into .venv. The first time takes a few minutes." >&2
"$venv/bin/pip" install --quiet --disable-pip-version-check ${pins[@]+"${pins[@]}"} \
    --editable "$root${extras:+[$extras]}" >&2
for extra in base "$@"; do
    touch "$venv/.installed-$stamp-$extra"
done
