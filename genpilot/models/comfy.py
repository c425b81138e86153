"""A generator behind a ComfyUI server."""

import asyncio
import json
import time
from functools import partial
from typing import Any
from urllib.parse import urlencode

from genpilot.configs.settings import GeneratorSettings
from genpilot.models.endpoint import Endpoint, Send, parsed
from genpilot.models.faults import Fault
from genpilot.models.remote_images import estimated_spare_tokens
from genpilot.models.vetting import read_picture
from genpilot.models.workflow import Workflow
from genpilot.picture import Picture
from genpilot.ports import HARMLESS, JobError
from genpilot.records import PLAIN, Frame

POLL_SECONDS, POLLS_FOR_QUEUE = 0.2, 10


class Comfy:
    seeded = True

    def __init__(self, settings: GeneratorSettings) -> None:
        self._endpoint, self._token_limit = Endpoint("generator", settings), settings.token_limit
        self._patience = settings.timeout + settings.max_outage  # A first job loads the models.
        self._workflow = Workflow(settings.workflow or {})

    async def spare_tokens(self, text: str) -> int:
        return estimated_spare_tokens(text, self._token_limit)

    async def draw(self, text: str, seed: int, frame: Frame = PLAIN) -> Picture:
        own = partial(self._run, self._workflow.filled(text, seed, frame))
        harmless = partial(self._run, self._workflow.filled(HARMLESS, seed))
        return await self._endpoint.insist(own, harmless)

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def _run(self, nodes: dict[str, Any], send: Send) -> Picture:
        body = {"prompt": nodes}
        ticket = await send("/prompt", body, partial(parsed, lambda reply: reply["prompt_id"]))
        record = await _finished(ticket, send, self._patience)
        if not (images := record["outputs"].get(self._workflow.output, {}).get("images")):
            # The last message says how it ended. It also repeats the failed node's inputs.
            event, details = record["status"]["messages"][-1]
            said = (details.get(name) for name in ("node_type", "exception_message"))
            raise Fault(500, ": ".join(filter(None, [f"no image, after {event}", *said])))
        return await send(f"/view?{urlencode(images[0])}", None, read_picture)


async def _finished(ticket: str, send: Send, patience: float) -> Any:
    polls, lost, running, since = 0, False, list[str](), time.monotonic()
    while not (record := (await send(f"/history/{ticket}", None, json.loads)).get(ticket)):
        if lost:  # Only now, since a job may end between the reading of the two.
            raise Fault(503, "it has lost a job, perhaps in a restart", wait=POLL_SECONDS)
        await asyncio.sleep(POLL_SECONDS)
        if (polls := polls + 1) % POLLS_FOR_QUEUE == 0:
            now_running, pending = await send("/queue", None, _tickets)
            lost = ticket not in now_running + pending
            if now_running != running:
                running, since = now_running, time.monotonic()
            elif time.monotonic() - since > patience:
                raise JobError(f"ComfyUI has been at one job for {patience:.0f} s. Start it again.")
    return record


def _tickets(reply: bytes) -> list[list[str]]:
    queue = json.loads(reply)
    return [[job[1] for job in queue[part]] for part in ("queue_running", "queue_pending")]
