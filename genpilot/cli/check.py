"""`genpilot check`."""

from typing import TYPE_CHECKING

from genpilot.cli.arguments import Configs, Values
from genpilot.cli.terminal import console, errors, plain
from genpilot.configs.load import load_settings, parse_values
from genpilot.configs.settings import AgentSettings, ModelSettings
from genpilot.ports import JobError, UsageError

if TYPE_CHECKING:
    from genpilot.models.memory import MemoryPlan

OFFLOADS = {False: "", True: ", with idle parts in RAM", "layers": ", a layer at a time from RAM"}


def check(configs: Configs = None, values: Values = None) -> None:
    """Try the models, as every job does first, and show what they support."""
    try:
        settings = load_settings(configs or (), parse_values(values or ()))
        with errors.status("Checking (a first run downloads the models)"):
            from genpilot.pipeline import check

            plan = check.preflight(settings)
            found = check.check(settings)
    except UsageError as error:
        raise JobError(str(error)) from None  # Whatever the cause, the check has failed.
    for name, model in settings.models().items():
        health, unit = found[name], "an image" if name == "generator" else "a request"
        console.print(plain(f"{name}: {model.model}, {_place(model, plan)}", "bold"))
        if not health.seconds:
            console.print("  not checked")
            continue
        console.print(f"  {health.seconds:.2f} seconds for {unit}")
        for feature, value in health.supports.items():
            said = value if isinstance(value, str) else "yes" if value else "no"
            console.print(plain(f"  {feature}: {said}"))
    console.print("The models pass.", style="green")


def _place(model: ModelSettings, plan: "MemoryPlan") -> str:
    if not model.loaded_here:
        return f"at {model.base_url}" if model.base_url else "your own"
    gpus, how = plan.generator, OFFLOADS[plan.offload]
    if isinstance(model, AgentSettings):
        gpus, share = plan.servers.get(model.server, ((), None))
        how = f", in {share:.0%} of its memory" if share else ""
    return f"on GPU {', '.join(map(str, gpus))}{how}" if gpus else "on this machine"
