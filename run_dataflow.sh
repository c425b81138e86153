#!/usr/bin/env bash
# Set up .venv and call `genpilot run` with these arguments, on Dataflow. See docs/dataflow.md.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"

for name in PROJECT REGION BUCKET IMAGE; do
    if [[ -z "${!name:-}" ]]; then
        echo "Set $name. This script needs PROJECT, REGION, BUCKET and IMAGE." >&2
        exit 2
    fi
done
bucket="${BUCKET#gs://}"

"$root/scripts/environment.sh" gcp
exec "$root/.venv/bin/genpilot" run \
    --runner=DataflowRunner \
    --project="$PROJECT" \
    --region="$REGION" \
    --temp_location="gs://${bucket%/}/tmp" \
    --sdk_container_image="$IMAGE" \
    "$@"
