"""Open the back ends that the settings name. Each is imported only if it is used."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from genpilot.configs.settings import SEATS, AgentSettings, GeneratorSettings, Settings
from genpilot.models.preflight import check_hardware, gpu_count, served_here
from genpilot.models.remote_chat import RemoteChat
from genpilot.models.remote_images import RemoteImages
from genpilot.models.vllm import VllmServer
from genpilot.ports import GenPilotError, JobError, Models

OpenModels = Callable[[Settings], AbstractAsyncContextManager[Models]]


@dataclass(frozen=True)
class Placement:
    """The GPUs of the generator and of the vLLM servers, and each server's share of memory."""

    generator: tuple[int, ...]
    agents: tuple[int, ...]
    share: float


def place(settings: Settings, gpus: int) -> Placement:
    """vLLM takes the last GPU and the generator the rest. A single GPU is shared."""
    servers = {model.model for model in settings.models().values() if served_here(model)}
    everything, generator = tuple(range(gpus)), settings.generator
    agents = settings.agent.gpus or everything[-1:] if servers else ()
    drawing = generator.gpus or tuple(g for g in everything if g not in agents) or everything[:1]
    if generator.base_url or generator.device not in ("auto", "cuda"):
        drawing = ()
    share = 0.45 if set(drawing) & set(agents) else 0.9
    return Placement(drawing, agents, round(share / max(len(servers), 1), 2))


@asynccontextmanager
async def open_models(settings: Settings) -> AsyncIterator[Models]:
    check_hardware(settings)
    remote = all(model.base_url for model in settings.models().values())
    placement = place(settings, 0 if remote else gpu_count())
    async with AsyncExitStack() as stack:

        async def own(model: Any) -> Any:
            return await stack.enter_async_context(aclosing(model))

        servers: dict[str, VllmServer] = {}
        opened: dict[str, Any] = {}
        for name, model in settings.models().items():
            if isinstance(model, AgentSettings) and served_here(model):
                if model.model not in servers:
                    gpus, share = model.gpus or placement.agents, model.gpu_share or placement.share
                    servers[model.model] = await own(VllmServer(model, gpus, share))
                    # It measures the free memory as it starts, so nothing else may be loading.
                    await servers[model.model].ready()
                opened[name] = await own(RemoteChat(name, model, servers[model.model]))
        for name, model in settings.models().items():
            if name in opened:
                continue
            if name != "agent" and model == settings.agent:
                opened[name] = opened["agent"]
                continue
            # A seat on the agent's endpoint uses the agent's key.
            shares_host = isinstance(model, AgentSettings) and (
                model.base_url == settings.agent.base_url
            )
            try:
                opened[name] = await own(
                    await asyncio.to_thread(
                        _open, "agent" if shares_host else name, model, placement
                    )
                )
            except GenPilotError:
                raise
            except Exception as error:
                raise JobError(f"The {name}, {model.model}, cannot be loaded: {error}") from error
        yield Models(
            opened["generator"], {seat: opened.get(seat, opened["agent"]) for seat in SEATS}
        )


def _open(name: str, settings: Any, placement: Placement) -> object:
    if isinstance(settings, GeneratorSettings):
        if settings.base_url:
            return RemoteImages(settings)
        from genpilot.models.diffusion import Diffusion

        return Diffusion(settings, placement.generator)
    if settings.base_url:
        return RemoteChat(name, settings)
    from genpilot.models.local_chat import LocalChat
    from genpilot.models.local_model import LocalPlain

    return LocalChat(settings) if settings.format == "chat" else LocalPlain(settings)
