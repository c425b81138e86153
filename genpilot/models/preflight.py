"""Find out before any work starts whether the models can be had and can run here."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from huggingface_hub import errors, hf_hub_download

from genpilot.configs.load import preset_names
from genpilot.configs.settings import AgentSettings, ModelSettings, locate
from genpilot.models.own import find_factory
from genpilot.models.vllm import search_path
from genpilot.ports import UsageError


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def served_here(model: ModelSettings) -> bool:
    return isinstance(model, AgentSettings) and model.engine == "vllm" and model.loaded_here


def check_hardware(models: Mapping[str, ModelSettings]) -> None:
    for factory in filter(None, (model.factory for model in models.values())):
        find_factory(factory)
    local = {name: model for name, model in models.items() if model.loaded_here}
    stock = AgentSettings.model_fields["server_command"].default
    servers = [m for m in local.values() if isinstance(m, AgentSettings) and served_here(m)]
    needy = [m for m in local.values() if m.device == "cuda" or m.gpus]
    needy += [m for m in servers if m.server_command == stock and m not in needy]
    if needy and not gpu_count():
        raise UsageError(
            f"A CUDA GPU is needed for {' and '.join(dict.fromkeys(m.model for m in needy))}, and "
            "none works here. Try --config demo, which runs on a laptop; or use endpoints, with "
            "--config openai and --set agent.base_url=URL; or set agent.engine=transformers for "
            f"a small agent. The presets are: {', '.join(preset_names())}."
        )
    for name, model in local.items():
        if model.gpus and max(model.gpus) >= gpu_count():
            raise UsageError(f"{name}.gpus names GPU {max(model.gpus)}; there are {gpu_count()}.")
    for model in servers:
        if not shutil.which(model.server_command[0], path=search_path()):
            raise UsageError(
                f"The command {model.server_command[0]} is not installed. Install genpilot[gpu], "
                "or point agent.base_url at a running server."
            )


def find_revisions(models: Mapping[str, ModelSettings]) -> dict[str, str]:
    """The commit of each model that comes from the hub. Only its configuration is fetched."""
    revisions = {}
    for name, model in models.items():
        if not model.loaded_here:
            continue
        if isinstance(model, AgentSettings) and model.engine == "endpoint":
            raise UsageError(f"{model.model} needs an endpoint. Add --set {name}.base_url=URL.")
        index = "config.json" if isinstance(model, AgentSettings) else "model_index.json"
        if not (folder := Path(locate(model.model))).exists():
            revisions[name] = _revision(name, model, index)
        elif not (folder / index).is_file():
            raise UsageError(f"{name}.model is {model.model}, which is not a folder with {index}.")
    return revisions


def _revision(name: str, model: ModelSettings, index: str) -> str:
    try:
        return Path(hf_hub_download(model.model, index, revision=model.revision)).parent.name
    except errors.GatedRepoError:
        cause = "it is gated. Accept its licence on Hugging Face, and set HF_TOKEN"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        cause = "there is no such folder, and no such model that your HF_TOKEN can see"
    except errors.RevisionNotFoundError:
        cause = f"it has no revision {model.revision}"
    except errors.RemoteEntryNotFoundError:
        cause = f"it has no {index}, so it is not that kind of model"
    except (OSError, errors.HfHubHTTPError):
        cause = "Hugging Face refused it or cannot be reached. Check the network and HF_TOKEN"
    raise UsageError(
        f"The {name}, {model.model}, cannot be downloaded: {cause}. "
        f"{name}.model can also name a folder."
    )
