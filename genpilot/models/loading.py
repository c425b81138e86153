"""Open the back ends that the settings name. Each is imported only if it is used."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from genpilot.configs.settings import JUDGES, SEATS, AgentSettings, GeneratorSettings, Settings
from genpilot.models.own import OwnGenerator, OwnJudge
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
    async with open_named(settings, settings.models()) as opened:
        own = {seat: opened.pop(seat) for seat in JUDGES if isinstance(opened.get(seat), OwnJudge)}
        agents = {seat: opened.get(seat, opened["agent"]) for seat in SEATS}
        yield Models(opened["generator"], agents, own.get("judge"), own.get("auditor"))


@asynccontextmanager
async def open_named(settings: Settings, names: Collection[str]) -> AsyncIterator[dict[str, Any]]:
    """Open some of `settings.models()`. Those that are alike are loaded once."""
    models = {name: model for name, model in settings.models().items() if name in names}
    check_hardware(models)
    placement = place(settings, gpu_count() if any(m.loaded_here for m in models.values()) else 0)
    async with AsyncExitStack() as stack:
        # A server measures the free memory as it starts, so servers go first, one at a time.
        servers: dict[str, VllmServer] = {}
        for model in models.values():
            if (
                isinstance(model, AgentSettings)
                and served_here(model)
                and model.model not in servers
            ):
                gpus, share = model.gpus or placement.agents, model.gpu_share or placement.share
                server = await stack.enter_async_context(aclosing(VllmServer(model, gpus, share)))
                servers[model.model] = server
                await server.ready()
        opened: dict[str, Any] = {}
        for name, model in models.items():
            if twins := [other for other in opened if models[other] == model]:
                opened[name] = opened[twins[0]]
                continue
            # A seat on the agent's endpoint uses the agent's key.
            shared = name != "generator" and model.base_url == settings.agent.base_url
            serving = servers[model.model] if served_here(model) else None
            try:
                back_end = await asyncio.to_thread(
                    _open, "agent" if shared else name, model, placement, serving
                )
            except GenPilotError:
                raise
            except Exception as error:
                raise JobError(f"The {name}, {model.model}, cannot be loaded: {error}") from error
            opened[name] = await stack.enter_async_context(aclosing(back_end))
        yield opened


def _open(name: str, settings: Any, placement: Placement, server: VllmServer | None) -> Any:
    if isinstance(settings, GeneratorSettings):
        if settings.factory:
            return OwnGenerator(settings)
        if settings.base_url:
            return RemoteImages(settings)
        from genpilot.models.diffusion import Diffusion

        return Diffusion(settings, placement.generator)
    if settings.factory:
        return OwnJudge(settings)
    if settings.base_url or server:
        return RemoteChat(name, settings, server)
    from genpilot.models.local_chat import LocalChat
    from genpilot.models.local_model import LocalPlain

    return LocalChat(settings) if settings.format == "chat" else LocalPlain(settings)
