"""Open the back ends that the settings name. Each is imported only if it is used."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from genpilot.configs.settings import JUDGES, AgentSettings, GeneratorSettings, Settings
from genpilot.models.comfy import Comfy
from genpilot.models.memory import Berth, MemoryPlan
from genpilot.models.own import OwnGenerator, OwnJudge
from genpilot.models.preflight import check_hardware
from genpilot.models.remote_chat import RemoteChat
from genpilot.models.remote_images import RemoteImages, Unloaded
from genpilot.models.vetting import Vetted
from genpilot.models.vllm import VllmServer
from genpilot.ports import GenPilotError, JobError, Models
from genpilot.redaction import hide

OpenModels = Callable[[Settings], AbstractAsyncContextManager[Models]]


@asynccontextmanager
async def open_models(settings: Settings) -> AsyncIterator[Models]:
    async with open_named(settings, settings.models()) as opened:
        own = {seat: opened.pop(seat) for seat in JUDGES if isinstance(opened.get(seat), OwnJudge)}
        agents = {seat: opened[settings.seated(seat)] for seat in settings.seats}
        generator = opened.get("generator") or Unloaded(settings.generator)
        yield Models(generator, agents, own.get("judge"), own.get("auditor"))


@asynccontextmanager
async def open_named(settings: Settings, names: Collection[str]) -> AsyncIterator[dict[str, Any]]:
    """Open some of `settings.models()`. Those that are alike are loaded once."""
    models = {name: model for name, model in settings.models().items() if name in names}
    plan = check_hardware(models)
    async with AsyncExitStack() as stack:
        # A server measures the free memory as it starts, so servers go first, one at a time.
        served = [m for m in models.values() if isinstance(m, AgentSettings) and m.served_here]
        servers: dict[Hashable, VllmServer] = {}
        for agent in sorted(served, key=lambda agent: -agent.image_size):
            if agent.server not in servers:
                server = VllmServer(agent, plan.servers.get(agent.server, Berth()))
                servers[agent.server] = await stack.enter_async_context(aclosing(server))
                await server.ready()
        opened: dict[str, Any] = {}
        for name, model in models.items():
            if twins := [other for other in opened if models[other] == model]:
                opened[name] = opened[twins[0]]
                continue
            # A seat on the agent's endpoint uses the agent's key.
            shared = name != "generator" and model.base_url == settings.agent.base_url
            try:
                back_end = await asyncio.to_thread(
                    _open, "agent" if shared else name, model, plan, servers
                )
            except GenPilotError:
                raise
            except Exception as error:
                said = f"{hide(str(error), model.secrets)} {model.hint}".strip()
                raise JobError(f"The {name}, {model.model}, cannot be loaded: {said}") from None
            await stack.enter_async_context(aclosing(back_end))
            opened[name] = Vetted(back_end, model.model) if name == "generator" else back_end
        yield opened


def _open(
    name: str, settings: Any, plan: MemoryPlan, servers: Mapping[Hashable, VllmServer]
) -> Any:
    if isinstance(settings, GeneratorSettings):
        if settings.factory:
            return OwnGenerator(settings)
        if settings.base_url:
            return RemoteImages(settings) if settings.workflow is None else Comfy(settings)
        from genpilot.models.diffusion import Diffusion

        return Diffusion(settings, plan.generator, plan.offload)
    if settings.factory:
        return OwnJudge(settings)
    if settings.base_url or settings.served_here:
        return RemoteChat(name, settings, servers.get(settings.server))
    from genpilot.models.local_chat import LocalChat
    from genpilot.models.local_model import LocalPlain

    return LocalChat(settings) if settings.format == "chat" else LocalPlain(settings)
