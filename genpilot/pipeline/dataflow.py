"""Dataflow's options for GPU workers, and the checks that Dataflow leaves to a failed job."""

import math
import os
import re
import sys
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from typing import Any

from genpilot.configs.settings import Settings
from genpilot.models.keys import provider_variable
from genpilot.models.memory import Machine, plan_memory
from genpilot.models.weights import weigh
from genpilot.ports import UsageError

RUNNER = "DataflowRunner"
REQUIRED = ("project", "region", "temp_location", "sdk_container_image")
# What the Dockerfile builds on. Each variable names another, for an image of the user's own.
IMAGE = {"IMAGE_PYTHON": "3.11", "IMAGE_BEAM": "2.79.0"}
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
CARDS = dict(zip(MACHINES, (22.0, 39.4, 79.2, 79.2, 79.2, 95.0), strict=True))  # GiB.


def with_defaults(given: dict[str, Any], output: str, settings: Settings) -> dict[str, Any]:
    if missing := [f"--{name}" for name in REQUIRED if not given.get(name)]:
        raise UsageError(f"Dataflow needs {', '.join(missing)}. run_dataflow.sh sets them.")
    for name, url in {"output": output, "temp_location": given["temp_location"]}.items():
        if not url.startswith("gs://"):
            raise UsageError(f"--{name} must be a gs:// URL: workers cannot reach {url}.")
    _check_keys(settings)
    _check_versions()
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
    service, chosen = given.get("dataflow_service_options", []), _accelerator(given)
    if not chosen and all(model.base_url for model in settings.models().values()):
        return options
    if any("accelerator" in hint for hint in given.get("resource_hints", [])):
        raise UsageError("Name the accelerator with worker_accelerator, not with a resource hint.")
    options["dataflow_service_options"] = service if chosen else [*service, ACCELERATOR]
    options["machine_type"] = _machine_type(chosen or ACCELERATOR, given.get("machine_type"))
    check_memory(options, settings, offline=True)
    return options


def check_memory(options: Mapping[str, Any], settings: Settings, offline: bool = False) -> None:
    """`offline`, only the presets' models and local folders are weighed."""
    if accelerator := _accelerator(options):
        kind, count = _cards(accelerator)
        # Only the L4's machines can lack the RAM to offload. They have 4 GB for each vCPU.
        cpus = options["machine_type"].removeprefix("g2-standard-")
        machine = Machine((CARDS[kind],) * count, 4 * int(cpus) if cpus.isdigit() else math.inf)
        plan_memory(settings.models(), machine, partial(weigh, offline=offline))


def _accelerator(options: Mapping[str, Any]) -> str | None:
    service = options.get("dataflow_service_options") or ()
    return next((item for item in service if item.startswith("worker_accelerator=")), None)


def _cards(accelerator: str) -> tuple[str, int]:
    parts = dict(re.findall(r"([\w-]+):?([^;]*)", accelerator.partition("=")[2]))
    kind, count = parts.get("type"), parts.get("count", "")
    if kind not in MACHINES or not count.isdigit() or "install-nvidia-driver" not in parts:
        raise UsageError(
            f"{accelerator} cannot be used. Write it as in '{ACCELERATOR}', in quotes, with one "
            f"of these types: {', '.join(MACHINES)}."
        )
    return kind, int(count)


def _machine_type(accelerator: str, machine: str | None) -> str:
    kind, count = _cards(accelerator)
    if not (fitting := MACHINES[kind].get(count)):
        counts = " or ".join(map(str, MACHINES[kind]))
        raise UsageError(f"No machine has {count} of {kind}. The count can be {counts}.")
    if machine and machine not in fitting:
        raise UsageError(f"{machine} does not carry {count} of {kind}. Use {' or '.join(fitting)}.")
    return machine or fitting[0]


def _check_versions() -> None:
    """With another Python or Beam, workers start, are billed, and cannot read the job."""
    ours = ".".join(map(str, sys.version_info[:2])), version("apache-beam")
    theirs = tuple(os.environ.get(name, stock) for name, stock in IMAGE.items())
    if ours != theirs:
        raise UsageError(
            f"This launcher has Python {ours[0]} and Beam {ours[1]}, and the workers' image "
            f"{theirs[0]} and {theirs[1]}. Launch with the image's versions; or build an image "
            "with the launcher's, and set IMAGE_PYTHON and IMAGE_BEAM to them."
        )


def _check_keys(settings: Settings) -> None:
    for name, model in settings.models().items():
        if model.secrets:
            raise UsageError(
                f"The {name}'s settings hold a key, which Dataflow would store with the job. Take "
                f"it out, and name it with {name}.api_key_secret."
            )
        needs_key = model.api_key_env or provider_variable(model)
        if model.base_url and needs_key and not model.api_key_secret:
            raise UsageError(
                f"Dataflow workers do not get your environment. Put the {name}'s key in Secret "
                f"Manager, and set {name}.api_key_secret=projects/P/secrets/S/versions/latest."
            )
