#!/usr/bin/env bash
# Set up .venv and call `genpilot run` with these arguments. With none, run the demo.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"

if [[ $# -eq 0 ]]; then
    set -- builtin:demo/catalog.csv --config demo --output out/demo
    "$root/scripts/environment.sh"
elif nvidia-smi --list-gpus >/dev/null 2>&1; then
    "$root/scripts/environment.sh" gpu
else
    "$root/scripts/environment.sh"
fi
if [[ "$*" == *gs://* ]]; then
    "$root/scripts/environment.sh" gcp
fi
exec "$root/.venv/bin/genpilot" run "$@"
