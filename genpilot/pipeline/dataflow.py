"""Dataflow's options for GPU workers, and the checks that Dataflow leaves to a failed job."""

import re
from typing import Any

from genpilot.configs.settings import Settings
from genpilot.models.keys import key_variable
from genpilot.ports import UsageError

RUNNER = "DataflowRunner"
REQUIRED = ("project", "region", "temp_location", "sdk_container_image")
# The default models need two cards of 24 GB, or one of 80 GB.
ACCELERATOR = "worker_accelerator=type:nvidia-l4;count:2;install-nvidia-driver:latest"
# The machines that carry each number of each accelerator, the one to prefer first.
MACHINES: dict[str, dict[int, tuple[str, ...]]] = {
    "nvidia-l4": {
        1: tuple(f"g2-standard-{cpus}" for cpus in (16, 4, 8, 12, 32)),
        **{count: (f"g2-standard-{12 * count}",) for count in (2, 4, 8)},
    },
    "nvidia-tesla-a100": {count: (f"a2-highgpu-{count}g",) for count in (1, 2, 4, 8)},
    "nvidia-a100-80gb": {count: (f"a2-ultragpu-{count}g",) for count in (1, 2, 4, 8)},
    "nvidia-h100-80gb": {count: (f"a3-highgpu-{count}g",) for count in (1, 2, 4, 8)},
    "nvidia-h100-mega-80gb": {8: ("a3-megagpu-8g",)},
    "nvidia-rtx-pro-6000": {count: (f"g4-standard-{48 * count}",) for count in (1, 2, 4, 8)},
}


def with_defaults(given: dict[str, Any], output: str, settings: Settings) -> dict[str, Any]:
    if missing := [f"--{name}" for name in REQUIRED if not given.get(name)]:
        raise UsageError(f"Dataflow needs {', '.join(missing)}. run_dataflow.sh sets them.")
    for name, url in {"output": output, "temp_location": given["temp_location"]}.items():
        if not url.startswith("gs://"):
            raise UsageError(f"--{name} must be a gs:// URL: workers cannot reach {url}.")
    _check_endpoints(settings)
    workers = given.get("max_num_workers") or given.get("num_workers") or 4
    options = {
        "staging_location": given["temp_location"],
        "sdk_location": "container",
        "disk_size_gb": 200,  # The image and the weights.
        "max_num_workers": workers,
        "num_workers": workers,
        # Autoscaling goes by CPU use, and takes workers away from a job that keeps its GPUs busy.
        "autoscaling_algorithm": "NONE",
        # Both threads share the models. The second starts a shard while the first's drains.
        "number_of_worker_harness_threads": 2,
        **given,
        "runner": RUNNER,
        # By default every vCPU gets a process, and each would load the models.
        "experiments": [*given.get("experiments", []), "no_use_multiple_sdk_containers"],
    }
    service = list(given.get("dataflow_service_options", []))
    chosen = next((item for item in service if item.startswith("worker_accelerator=")), None)
    if not chosen and all(model.base_url for model in settings.models().values()):
        return options
    if any("accelerator" in hint for hint in given.get("resource_hints", [])):
        raise UsageError("Name the accelerator with worker_accelerator, not with a resource hint.")
    return options | {
        "dataflow_service_options": service if chosen else [*service, ACCELERATOR],
        "machine_type": _machine(chosen or ACCELERATOR, given.get("machine_type")),
    }


def _machine(accelerator: str, machine: str | None) -> str:
    parts = dict(re.findall(r"([\w-]+):?([^;]*)", accelerator.partition("=")[2]))
    kind, count = parts.get("type"), parts.get("count", "")
    if kind not in MACHINES or not count.isdigit() or "install-nvidia-driver" not in parts:
        raise UsageError(
            f"{accelerator} cannot be used. Write it as in '{ACCELERATOR}', in quotes, with one "
            f"of these types: {', '.join(MACHINES)}."
        )
    if not (fitting := MACHINES[kind].get(int(count))):
        counts = " or ".join(map(str, MACHINES[kind]))
        raise UsageError(f"No machine has {count} of {kind}. The count can be {counts}.")
    if machine and machine not in fitting:
        raise UsageError(f"{machine} does not carry {count} of {kind}. Use {' or '.join(fitting)}.")
    return machine or fitting[0]


def _check_endpoints(settings: Settings) -> None:
    for name, model in settings.models().items():
        needs_key = model.api_key_env or key_variable(name, model) == "OPENAI_API_KEY"
        if model.base_url and needs_key and not model.api_key_secret:
            raise UsageError(
                f"Dataflow workers do not get your environment. Put the {name}'s key in Secret "
                f"Manager, and set {name}.api_key_secret=projects/P/secrets/S/versions/latest."
            )
